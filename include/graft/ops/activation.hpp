#pragma once

#include <graft/ops/detail/elementwise.hpp>
#include <graft/ops/detail/shape_arithmetic.hpp>
#include <graft/ops/signature.hpp>

#include <cmath>
#include <limits>
#include <numbers>
#include <string>
#include <string_view>

namespace graft::ops {
namespace detail {
/// NaN stays NaN, and `high` wins over a `low` above it.
template <class T>
T clipped(T x, T low, T high) {
  const T raised = x < low ? low : x;
  return raised > high ? high : raised;
}
}  // namespace detail

struct relu : detail::unary<relu> {
  static constexpr auto signature =
      detail::function_of("Relu", detail::any_float(13).since(14, types::signed_integers));
  static auto apply(auto x) { return x < 0 ? 0 : x; }
};

struct leaky_relu : detail::shape_preserving {
  static constexpr auto signature =
      detail::function_of("LeakyRelu", detail::any_float(16)).attributes(attribute<float>("alpha", 0.01F));

  template <class T>
  static void compute(call<leaky_relu> op) {
    detail::map_each<T>(op, [alpha = T{op[attr<"alpha">]}](T x) { return x < 0 ? alpha * x : x; });
  }
};

struct prelu {
  static constexpr auto signature =
      detail::function_of("PRelu", detail::any_float(16).since(9, types::wide_integers))
          .inputs(port("X", "T"), port("slope", "T"));

  static void infer(const node_inference& op) {
    const symbolic_shape& x = op.shape(0);
    const symbolic_shape both = broadcast(x, op.shape(1));
    bool fits = both.size() == x.size();
    for (std::size_t axis = 0; fits && axis < x.size(); ++axis) fits = !differ(both[axis], x[axis]);
    require(fits, "a slope of shape ", op.shape(1), " does not broadcast to ", x);
    op.output().shape = x;
  }

  template <class T>
  static void compute(const node_call& op) {
    detail::map_pairs<T, T>(op, [](T x, T slope) {
      return x >= T{} ? x : static_cast<T>(detail::wrapping(x) * detail::wrapping(slope));
    });
  }
};

struct sigmoid : detail::unary<sigmoid> {
  static constexpr auto signature = detail::function_of("Sigmoid", detail::any_float(13));

  template <class T>
  static T apply(T x) {
    const T small = std::exp(-std::fabs(x));
    return (x < 0 ? small : 1) / (1 + small);
  }
};

struct hard_sigmoid : detail::shape_preserving {
  static constexpr auto signature =
      detail::function_of("HardSigmoid", detail::any_float(22))
          .attributes(attribute<float>("alpha", 0.2F), attribute<float>("beta", 0.5F));

  template <class T>
  static void compute(call<hard_sigmoid> op) {
    const T alpha = op[attr<"alpha">];
    const T beta = op[attr<"beta">];
    detail::map_each<T>(op, [=](T x) { return detail::clipped<T>(alpha * x + beta, 0, 1); });
  }
};

struct hard_swish : detail::unary<hard_swish> {
  static constexpr auto signature = detail::function_of("HardSwish", detail::any_float(22)).since(14);

  template <class T>
  static T apply(T x) {
    return x * detail::clipped<T>(x * (T{1} / 6) + T{0.5}, 0, 1);
  }
};

struct gelu {
  static constexpr auto signature =
      detail::function_of("Gelu", type_variable("T", types::floats))
          .since(20)
          .attributes(attribute<std::string>("approximate", "none").among("none|tanh"));

  static void infer(inference<gelu> op) { op.output().shape = op.shape(0); }

  template <class T>
  static T apply(T x, bool exact) {
    constexpr T root_half = std::numbers::sqrt2_v<T> / 2;
    constexpr T root_two_over_pi = std::numbers::sqrt2_v<T> * std::numbers::inv_sqrtpi_v<T>;
    constexpr auto cubic = static_cast<T>(0.044715);
    return x / 2 *
           (1 + (exact ? std::erf(x * root_half) : std::tanh(root_two_over_pi * (x + cubic * x * x * x))));
  }

  template <class T>
  static void compute(call<gelu> op) {
    detail::map_each<T>(op, [exact = op[attr<"approximate">] == "none"](T x) { return apply(x, exact); });
  }
};

struct clip {
  static constexpr auto signature =
      detail::function_of("Clip", detail::any_float(13).since(12, types::integers), "input", "output")
          .inputs(port("input", "T"), port("min", "T").optional().attribute_before(11),
                  port("max", "T").optional().attribute_before(11));

  static void infer(const node_inference& op) {
    for (std::size_t bound = 1; bound <= 2; ++bound) {
      if (op.has_input(bound)) detail::lone_value(op, bound);
    }
    op.output().shape = op.shape(0);
  }

  template <class T>
  static void compute(const node_call& op) {
    const std::span<const T> low = op.read<T>(1);
    const std::span<const T> high = op.read<T>(2);
    // An omitted limit is the last finite number, so it still clips an infinity.
    const T lowest = low.empty() ? std::numeric_limits<T>::lowest() : low[0];
    const T highest = high.empty() ? std::numeric_limits<T>::max() : high[0];
    detail::map_each<T>(op, [=](T x) { return detail::clipped(x, lowest, highest); });
  }
};

struct elu : detail::shape_preserving {
  static constexpr auto signature =
      detail::function_of("Elu", detail::any_float(22)).attributes(attribute<float>("alpha", 1));

  static void compute(call<elu> op) {
    const double alpha = op[attr<"alpha">];
    detail::map_doubles(op, [=](double x) { return x < 0 ? alpha * std::expm1(x) : x; });
  }
};

struct selu : detail::shape_preserving {
  static constexpr auto signature =
      detail::function_of("Selu", detail::any_float(22))
          .attributes(attribute<float>("alpha", 1.67326319F), attribute<float>("gamma", 1.05070102F));

  static void compute(call<selu> op) {
    const double alpha = op[attr<"alpha">];
    const double gamma = op[attr<"gamma">];
    detail::map_doubles(op, [=](double x) { return gamma * (x < 0 ? alpha * std::expm1(x) : x); });
  }
};

struct celu : detail::shape_preserving {
  static constexpr auto signature =
      detail::function_of("Celu", type_variable("T", types::float32).since(28, types::floats))
          .since(12)
          .attributes(attribute<float>("alpha", 1));

  static void compute(call<celu> op) {
    const double alpha = op[attr<"alpha">];
    detail::map_doubles(op, [=](double x) { return x < 0 ? alpha * std::expm1(x / alpha) : x; });
  }
};

struct softplus : detail::rare_unary<softplus> {
  static constexpr auto signature = detail::function_of("Softplus", detail::any_float(22));
  static double apply(double x) { return relu::apply(x) + std::log1p(std::exp(-std::fabs(x))); }
};

struct softsign : detail::rare_unary<softsign> {
  static constexpr auto signature = detail::function_of("Softsign", detail::any_float(22), "input", "output");
  static double apply(double x) { return x / (1 + std::fabs(x)); }
};

struct mish : detail::rare_unary<mish> {
  static constexpr auto signature = detail::function_of("Mish", detail::any_float(22)).since(18);
  static double apply(double x) { return x * std::tanh(softplus::apply(x)); }
};

struct swish : detail::shape_preserving {
  static constexpr auto signature = detail::function_of("Swish", type_variable("T", types::floats))
                                        .since(24)
                                        .attributes(attribute<float>("alpha", 1));

  template <class T>
  static void compute(call<swish> op) {
    detail::map_each<T>(op, [alpha = T{op[attr<"alpha">]}](T x) { return x * sigmoid::apply(alpha * x); });
  }
};

struct thresholded_relu : detail::shape_preserving {
  static constexpr auto signature = detail::function_of("ThresholdedRelu", detail::any_float(22))
                                        .since(10)
                                        .attributes(attribute<float>("alpha", 1));

  static void compute(call<thresholded_relu> op) {
    const double alpha = op[attr<"alpha">];
    detail::map_doubles(op, [=](double x) { return x > alpha ? x : 0; });
  }
};

struct shrink : detail::shape_preserving {
  static constexpr auto signature =
      detail::function_of("Shrink", type_variable("T", detail::classic_numbers), "input", "output")
          .since(9)
          .attributes(attribute<float>("bias", 0), attribute<float>("lambd", 0.5F));

  static void compute(call<shrink> op) {
    const double bias = op[attr<"bias">];
    const double limit = op[attr<"lambd">];
    detail::map_doubles(op, [=](double x) { return x < -limit ? x + bias : x > limit ? x - bias : 0; });
  }
};

using activation_family = family<relu, leaky_relu, prelu, sigmoid, hard_sigmoid, hard_swish, gelu, clip, elu,
                                 selu, celu, softplus, softsign, mish, swish, thresholded_relu, shrink>;

}  // namespace graft::ops
