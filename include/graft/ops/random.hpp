#pragma once

#include <graft/ops/detail/elementwise.hpp>
#include <graft/ops/detail/shape_arithmetic.hpp>
#include <graft/ops/signature.hpp>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <optional>
#include <string_view>
#include <vector>

namespace graft::ops {
namespace detail {

/// SplitMix64. Unlike the standard distributions, it gives the same numbers with every library.
class random_stream {
 public:
  /// The key names no node, so that a rewritten model draws what the original drew.
  [[gnu::noinline]] random_stream(const node_call& op, std::string_view distribution,
                                  std::optional<double> seed)
      : state_{hash_name(distribution)} {
    if (seed) absorb(std::bit_cast<std::uint64_t>(*seed));
    for (const std::int64_t extent : op.output_shape()) absorb(wrapping(extent));
    state_ = op.host().draw_seed(state_);
  }

  /// In [0, 1).
  double uniform() { return static_cast<double>(next() >> 11U) * 0x1p-53; }

  /// By Box and Muller's transform.
  double normal() {
    const double radius = std::sqrt(-2 * std::log(1 - uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

 private:
  void absorb(std::uint64_t word) { state_ = next() ^ word; }

  std::uint64_t next() {
    std::uint64_t z = state_ += 0x9e3779b97f4a7c15U;
    z = (z ^ (z >> 30U)) * 0xbf58476d1ce4e5b9U;
    z = (z ^ (z >> 27U)) * 0x94d049bb133111ebU;
    return z ^ (z >> 31U);
  }

  std::uint64_t state_;
};

constexpr auto drawing(std::string_view name) {
  return standard(name).outputs(port("output", "T2")).attributes(optional_attribute<float>("seed")).random();
}

constexpr auto drawing_shaped(std::string_view name) {
  return drawing(name)
      .types(any_float(22, "T2"))
      .attributes(attribute<element_type>("dtype", element_type::float32), required_attribute<ints>("shape"));
}

constexpr auto drawing_like(std::string_view name) {
  return drawing(name)
      .inputs(port("input", "T1"))
      .types(any_unpacked(22, "T1"), any_float(22, "T2"))
      .attributes(optional_attribute<element_type>("dtype"))
      .traits(trait::unranked);
}

/// Base of an operator whose output has the type `dtype`, and the shape `shape` or that of its input.
template <class Op>
struct sampler {
  static void infer(inference<Op> op) {
    value_info& output = op.output();
    if constexpr (has_attribute<Op, "shape">) {
      output = {op[attr<"dtype">], to_symbolic(op[attr<"shape">])};
      for (const dim& d : *output.shape) checked_extent(d);
    } else {
      output = {op[attr<"dtype">].value_or(op.input(0).type), op.input(0).shape};
    }
    const type_set allowed = schema_of<Op>.types_of(schema_of<Op>.outputs[0]);
    require(output.type == element_type::unknown || allowed.contains(output.type), "cannot draw ",
            output.type, "; expected one of ", allowed);
  }
};

template <class Op>
struct normal_sampler : sampler<Op> {
  static void compute(call<Op> op) {
    random_stream stream{op, "normal", op[attr<"seed">]};
    const double mean = op[attr<"mean">];
    const double scale = op[attr<"scale">];
    for (double& x : op.template write<double>()) x = mean + scale * stream.normal();
  }
};

template <class Op>
struct uniform_sampler : sampler<Op> {
  static void compute(call<Op> op) {
    random_stream stream{op, "uniform", op[attr<"seed">]};
    const double low = op[attr<"low">];
    const double high = op[attr<"high">];
    for (double& x : op.template write<double>()) x = low + (high - low) * stream.uniform();
  }
};

}  // namespace detail

/// Outside training it passes its input on, and draws nothing.
struct dropout {
  static constexpr auto signature =
      standard("Dropout")
          .inputs(port("data", "T"), port("ratio", "T1").optional().attribute_before(12),
                  port("training_mode", types::boolean).optional().since(12))
          .outputs(port("output", "T"), port("mask", types::boolean).optional().since(10))
          .types(detail::any_float(13), detail::any_float(22, "T1"))
          .attributes(optional_attribute<std::int64_t>("seed").since(12))
          .traits(trait::unranked)
          .random();

  static void infer(const node_inference& op) {
    for (std::size_t i = 1; i <= 2; ++i) {
      if (op.has_input(i)) detail::lone_value(op, i);
    }
    op.output(0).shape = op.output(1).shape = op.input(0).shape;
  }

  static void compute(call<dropout> op) {
    const double ratio = op.has_input(1) ? op.read<double>(1)[0] : 0.5;
    if (!op.has_input(2) || op.read<std::uint8_t>(2)[0] == 0 || ratio == 0) {
      op.set_output(0, op.input(0));
      if (op.output_count() < 2) return;
      for (bool& kept : op.write<bool>(1)) kept = true;
      return;
    }
    require(ratio > 0 && ratio < 1, "the ratio must be at least 0 and below 1, but is ", ratio);
    detail::random_stream stream{op, "dropout", std::optional<double>{op[attr<"seed">]}};
    bool* kept = op.write<bool>(1).data();
    detail::map_doubles(op, [&](double x) {
      *kept = stream.uniform() >= ratio;
      return x * (*kept++ ? 1 / (1 - ratio) : 0);
    });
  }
};

struct random_normal : detail::normal_sampler<random_normal> {
  static constexpr auto signature =
      detail::drawing_shaped("RandomNormal")
          .attributes(attribute<float>("mean", 0), attribute<float>("scale", 1));
};

struct random_normal_like : detail::normal_sampler<random_normal_like> {
  static constexpr auto signature =
      detail::drawing_like("RandomNormalLike")
          .attributes(attribute<float>("mean", 0), attribute<float>("scale", 1));
};

struct random_uniform : detail::uniform_sampler<random_uniform> {
  static constexpr auto signature = detail::drawing_shaped("RandomUniform")
                                        .attributes(attribute<float>("low", 0), attribute<float>("high", 1));
};

struct random_uniform_like : detail::uniform_sampler<random_uniform_like> {
  static constexpr auto signature = detail::drawing_like("RandomUniformLike")
                                        .attributes(attribute<float>("low", 0), attribute<float>("high", 1));
};

struct bernoulli : detail::sampler<bernoulli> {
  static constexpr auto signature = detail::drawing_like("Bernoulli")
                                        .since(15)
                                        .types(detail::any_float(22, "T1"), detail::any_unpacked(15, "T2"));

  static void compute(call<bernoulli> op) {
    detail::random_stream stream{op, "bernoulli", op[attr<"seed">]};
    detail::map_doubles(op, [&](double probability) { return stream.uniform() < probability ? 1.0 : 0.0; });
  }
};

struct multinomial {
  static constexpr auto signature =
      detail::drawing("Multinomial")
          .since(7)
          .inputs(port("input", "T1"))
          .types(detail::any_float(22, "T1"), type_variable("T2", types::indices))
          .attributes(attribute<element_type>("dtype", element_type::int32),
                      attribute<std::int64_t>("sample_size", 1));

  static void infer(inference<multinomial> op) {
    const element_type type = op[attr<"dtype">];
    require(types::indices.contains(type), "cannot draw ", type, "; expected one of ", types::indices);
    op.output() = {type, symbolic_shape{op.shape(0, 2)[0], detail::checked_extent(op[attr<"sample_size">])}};
  }

  /// Each row of the input holds the logarithms of unnormalized probabilities.
  static void compute(call<multinomial> op) {
    const std::size_t classes = to_size(op.shape(0)[1]);
    const std::size_t draws = to_size(op[attr<"sample_size">]);
    require(classes > 0, "there are no classes to draw from");
    detail::random_stream stream{op, "multinomial", op[attr<"seed">]};
    const std::span<const double> all = op.read<double>(0);
    const std::span<std::int64_t> out = op.write<std::int64_t>();
    std::vector<double> bounds(classes);
    for (std::size_t r = 0; r < all.size() / classes; ++r) {
      const std::span<const double> logits = all.subspan(r * classes, classes);
      const double peak = *std::max_element(logits.begin(), logits.end());
      double total = 0;
      for (std::size_t c = 0; c < classes; ++c) bounds[c] = total += std::exp(logits[c] - peak);
      require(is_finite(total), "row ", r, " is no distribution");
      for (std::int64_t& drawn : out.subspan(r * draws, draws)) {
        drawn = std::upper_bound(bounds.begin(), bounds.end() - 1, stream.uniform() * total) - bounds.begin();
      }
    }
  }
};

using random_family = family<dropout, random_normal, random_normal_like, random_uniform, random_uniform_like,
                             bernoulli, multinomial>;

}  // namespace graft::ops
