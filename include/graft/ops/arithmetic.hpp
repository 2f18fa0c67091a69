#pragma once

#include <graft/ops/detail/disputed_values.hpp>
#include <graft/ops/detail/elementwise.hpp>
#include <graft/ops/detail/shape_arithmetic.hpp>
#include <graft/ops/signature.hpp>

#include <cmath>
#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

namespace graft::ops {
namespace detail {
constexpr auto arithmetic(std::string_view name) {
  return standard(name)
      .inputs(port("A", "T"), port("B", "T"))
      .outputs(port("C", "T"))
      .types(type_variable("T", types::ieee_floats | types::wide_integers)
                 .since(13, types::bfloat16)
                 .since(14, types::narrow_integers))
      .traits(trait::elementwise);
}

constexpr auto variadic_arithmetic(std::string_view name, std::string_view result, type_variable type) {
  return standard(name)
      .inputs(port("data_0", "T").variadic())
      .outputs(port(result, "T"))
      .types(type)
      .traits(trait::elementwise | trait::commutative);
}

inline constexpr type_variable extremum_type = any_float(13).since(12, types::integers);

/// Writes `f(f(first, second), third)` and so on over all the inputs, broadcast, and returns the result.
template <class T, class F>
std::span<T> fold_inputs(const node_call& op, F f) {
  const std::span<T> out = op.write<T>();
  const extents shape = op.output_shape();
  for (std::size_t input = 0; input < op.input_count(); ++input) {
    const std::span<const T> x = op.read<T>(input);
    for_each_row(shape, {broadcast_strides(op.shape(input), shape.size())}, [&](const row r) {
      for (std::size_t i = 0; i < r.size; ++i) {
        out[r.first + i] = input == 0 ? x[r.at(0, i)] : f(out[r.first + i], x[r.at(0, i)]);
      }
    });
  }
  return out;
}

/// Base of Min and Max.
template <class Op>
struct extremum {
  static void infer(const node_inference& op) {
    infer_broadcast(op);
    follow_elementwise(op, [](std::span<const dim> operands) {
      dim result = operands[0];
      for (const dim& d : operands.subspan(1)) result = Op::follow(result, d);
      return result;
    });
  }

  template <class T>
  static void compute(const node_call& op) {
    fold_inputs<T>(op, [](T a, T b) { return Op::apply(a, b); });
  }
};
}  // namespace detail

struct add : detail::binary<add> {
  static constexpr auto signature = detail::arithmetic("Add").traits(trait::commutative);
  template <class T>
  static T apply(T a, T b) {
    return static_cast<T>(detail::wrapping(a) + detail::wrapping(b));
  }
  static dim follow(const dim& a, const dim& b) { return a + b; }
};

struct sub : detail::binary<sub> {
  static constexpr auto signature = detail::arithmetic("Sub");
  template <class T>
  static T apply(T a, T b) {
    return static_cast<T>(detail::wrapping(a) - detail::wrapping(b));
  }
  static dim follow(const dim& a, const dim& b) { return a - b; }
};

struct mul : detail::binary<mul> {
  static constexpr auto signature = detail::arithmetic("Mul").traits(trait::commutative);
  template <class T>
  static T apply(T a, T b) {
    return static_cast<T>(detail::wrapping(a) * detail::wrapping(b));
  }
  static dim follow(const dim& a, const dim& b) { return a * b; }
};

struct div : detail::binary<div> {
  static constexpr auto signature = detail::arithmetic("Div");

  template <class T>
  static T apply(T a, T b) {
    if constexpr (std::is_integral_v<T>) require(b != 0, "integer division by zero");
    if constexpr (std::is_same_v<T, std::int64_t>) {
      if (b == -1) return sub::apply(T{0}, a);  // The lowest integer over -1 traps.
    }
    return a / b;
  }

  /// Div truncates and dims round down, which is the same only without negative numbers.
  static dim follow(const dim& a, const dim& b) {
    if (same(b, 0)) return {};
    if (a.is_number() && b.is_number()) return apply(a.number(), b.number());
    if (same(b, 1)) return a;
    return detail::at_least(a, 0) && detail::at_least(b, 0) ? a / b : dim{};
  }
};

struct pow {
  static constexpr auto signature = standard("Pow")
                                        .inputs(port("X", "T"), port("Y", "T1"))
                                        .outputs(port("Z", "T"))
                                        .types(detail::any_float(13).since(12, types::indices),
                                               detail::any_float(15, "T1").since(12, types::integers))
                                        .traits(trait::elementwise);

  static void infer(const node_inference& op) { detail::infer_broadcast(op); }

  static std::optional<dispute> disputed(const node_inference& op) {
    const tensor& base = op.input(0).constant;
    const tensor& exponent = op.input(1).constant;
    if (!is_integer(base.type()) || !exponent) return std::nullopt;
    const auto largest = [](const tensor& t) {
      double found = 0;
      for (const double x : t.values<double>()) found = std::fmax(found, std::fabs(x));
      return found;
    };
    return detail::disputed_magnitude(base.type(), std::pow(largest(base), largest(exponent)));
  }

  static void compute(const node_call& op) {
    const element_type base = op.input(0).type();
    const element_type exponent = op.input(1).type();
    if (is_integer(base) && is_integer(exponent)) {
      detail::map_pairs<std::int64_t, std::int64_t>(op, [&](std::int64_t x, std::int64_t n) {
        return n < 0 && exponent != element_type::uint64 ? inverse_power(x, n)
                                                         : power(x, detail::wrapping(n));
      });
    } else if (is_integer(base)) {  // ONNX Runtime multiplies squares and cubes out, so they too wrap around.
      detail::map_pairs<std::int64_t, double>(op, [&](std::int64_t x, double y) {
        return y == 2 || y == 3
                   ? power(x, y == 2 ? 2 : 3)
                   : graft::detail::convert_element<std::int64_t>(std::pow(static_cast<double>(x), y));
      });
    } else if (base == element_type::float32 && exponent == base) {
      detail::map_pairs<float, float>(op, [](float x, float y) { return y == 2 ? x * x : std::pow(x, y); });
    } else {
      detail::map_pairs<double, double>(op, [](double x, double y) { return std::pow(x, y); });
    }
  }

 private:
  static std::int64_t power(std::int64_t x, std::uint64_t n) {
    std::int64_t result = 1;
    for (; n != 0; n /= 2, x = mul::apply(x, x)) {
      if (n % 2 != 0) result = mul::apply(result, x);
    }
    return result;
  }

  static std::int64_t inverse_power(std::int64_t x, std::int64_t n) {
    require(x != 0, "integer division by zero: 0 to the power ", n);
    return x == 1 || x == -1 ? power(x, detail::wrapping(n)) : 0;
  }
};

struct mod {
  static constexpr auto signature = detail::arithmetic("Mod")
                                        .since(10)
                                        .types(detail::any_number())
                                        .attributes(attribute<bool>("fmod", false));

  /// The remainder has the sign of `a` with `fmod`, and otherwise that of `b`.
  template <class T>
  static T apply(T a, T b, bool fmod) {
    if constexpr (std::is_floating_point_v<T>) {
      const T rest = std::fmod(a, b);
      if (fmod) return rest;
      return rest == 0 ? std::copysign(rest, b) : (rest < 0) != (b < 0) ? rest + b : rest;
    } else {
      require(b != 0, "integer division by zero");
      if constexpr (std::is_signed_v<T>) {
        const T rest = b == -1 ? 0 : a % b;
        return !fmod && rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
      }
      return a % b;
    }
  }

  static void infer(inference<mod> op) {
    const bool fmod = op[attr<"fmod">];
    detail::infer_broadcast(op);
    detail::follow_elementwise(op, [&](std::span<const dim> d) -> dim {
      if (same(d[1], 0)) return {};
      if (d[0].is_number() && d[1].is_number()) return apply(d[0].number(), d[1].number(), fmod);
      return d[0] - (fmod ? div::follow(d[0], d[1]) : d[0] / d[1]) * d[1];
    });
  }

  template <class T>
  static void compute(call<mod> op) {
    detail::map_pairs<T, T>(op, [fmod = op[attr<"fmod">]](T a, T b) { return apply(a, b, fmod); });
  }
};

struct neg : detail::unary<neg> {
  static constexpr auto signature =
      detail::function_of("Neg", detail::any_float(13).since(0, types::signed_integers));
  template <class T>
  static T apply(T x) {
    return static_cast<T>(-detail::wrapping(x));
  }
  static dim follow(const dim& x) { return 0 - x; }
};

struct abs : detail::unary<abs> {
  static constexpr auto signature = detail::function_of("Abs", detail::any_number());
  template <class T>
  static T apply(T x) {
    if constexpr (std::is_floating_point_v<T>) {
      return std::fabs(x);
    } else {
      return x > 0 ? x : neg::apply(x);
    }
  }
  static dim follow(const dim& x) { return detail::at_least(x, 0) ? x : larger(x, 0 - x); }
};

struct sign : detail::unary<sign> {
  static constexpr auto signature =
      detail::function_of("Sign", detail::any_number(), "input", "output").since(9);
  template <class T>
  static T apply(T x) {
    return is_nan(x) ? x : static_cast<T>(x > 0 ? 1 : x == 0 ? 0 : -1);
  }
};

struct reciprocal : detail::unary<reciprocal> {
  static constexpr auto signature = detail::function_of("Reciprocal", detail::any_float(13));
  static auto apply(auto x) { return 1 / x; }
};

struct sqrt : detail::unary<sqrt> {
  static constexpr auto signature = detail::function_of("Sqrt", detail::any_float(13));
  static auto apply(auto x) { return std::sqrt(x); }
};

struct min : detail::extremum<min> {
  static constexpr auto signature = detail::variadic_arithmetic("Min", "min", detail::extremum_type);
  template <class T>
  static T apply(T a, T b) {
    return b < a || is_nan(b) ? b : a;
  }
  static dim follow(const dim& a, const dim& b) { return smaller(a, b); }
};

struct max : detail::extremum<max> {
  static constexpr auto signature = detail::variadic_arithmetic("Max", "max", detail::extremum_type);
  template <class T>
  static T apply(T a, T b) {
    return b > a || is_nan(b) ? b : a;
  }
  static dim follow(const dim& a, const dim& b) { return larger(a, b); }
};

struct sum {
  static constexpr auto signature = detail::variadic_arithmetic("Sum", "sum", detail::any_float(13));
  static void infer(const node_inference& op) { detail::infer_broadcast(op); }
  static void compute(const node_call& op) { detail::fold_inputs<double>(op, &add::apply<double>); }
};

struct mean {
  static constexpr auto signature = detail::variadic_arithmetic("Mean", "mean", detail::any_float(13));
  static void infer(const node_inference& op) { detail::infer_broadcast(op); }
  static void compute(const node_call& op) {
    for (double& total : detail::fold_inputs<double>(op, &add::apply<double>))
      total /= static_cast<double>(op.input_count());
  }
};

using arithmetic_family =
    family<add, sub, mul, div, pow, mod, neg, abs, sign, reciprocal, sqrt, min, max, sum, mean>;

}  // namespace graft::ops
