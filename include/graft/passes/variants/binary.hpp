#pragma once

#include <graft/ops/internal/binary.hpp>
#include <graft/ops/logic.hpp>
#include <graft/ops/movement.hpp>
#include <graft/ops/quantization.hpp>
#include <graft/passes/detail/rule_sets.hpp>
#include <graft/rules/detail/common.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

namespace graft::passes {
namespace detail::binary_variants {

using namespace catalogue::detail;

/// What a weight holds behind the quantizers that keep it from being folded. Fails if it is computed.
inline tensor decoded(const ir::value& v, int depth = 3) {
  if (v.constant()) return v.constant();
  const ir::node * maker = v.producer();
  require(depth > 0 && maker != nullptr && maker->op().is(trait::pure) && maker->op().is(trait::injective),
          "the weights are computed");
  std::vector<tensor> operands;
  for (const ir::value * operand : maker->inputs())
    operands.push_back(operand != nullptr ? decoded(*operand, depth - 1) : tensor{});
  graft::detail::lone_host host{thread_pool::serial()};
  return invoke(maker->op(), maker->attributes, operands, maker->output_count(), host)[v.index()];
}

/// Fails unless all the weights of each filter have one magnitude.
inline tensor magnitudes_of(const tensor& weights) {
  require(weights.size() > 0, "there are no weights");
  const elements<float> all = weights.values<float>();
  floats magnitudes(to_size(weights.shape()[0]));
  const std::size_t each_filter = all.size() / magnitudes.size();
  for (std::size_t i = 0; i < all.size(); ++i) {
    magnitudes[i / each_filter] = std::abs(all[i - i % each_filter]);
    require(std::abs(all[i]) == magnitudes[i / each_filter] && is_finite(all[i]),
            "the weights have more than two levels");
  }
  return tensor::list(magnitudes);
}

inline tensor signs_of(const tensor& weights) {
  const elements<float> all = weights.values<float>();
  const std::size_t channels = to_size(weights.shape()[1]);
  const std::size_t taps = element_count(std::span{weights.shape()}.subspan(2));
  extents shape = ops::detail::to_channels_last(weights.shape());
  shape.back() = (shape.back() + 7) / 8;
  std::vector<std::uint8_t> bits(element_count(shape));
  for (std::size_t i = 0; i < all.size(); ++i) {
    const std::size_t channel = i / taps % channels;
    const std::size_t tap = i / taps / channels * taps + i % taps;
    if (all[i] > 0)
      bits[tap * to_size(shape.back()) + channel / 8] |= static_cast<std::uint8_t>(1U << (channel % 8));
  }
  return tensor::of(shape, bits);
}

/// Fails if the limit varies along any axis but the last.
inline tensor for_each_channel(const tensor& limit, const tensor& weights) {
  require(limit.size() == 1 || limit.shape().back() == to_int(limit.size()),
          "a limit varies across the image");
  require(every(limit, [](double e) { return !is_nan(e); }), "a limit is NaN");
  return evaluate<ops::expand>(
      {limit.reshaped({to_int(limit.size())}), tensor::list(ints{weights.shape()[1]})});
}

/// All channels need the same two levels. Folding a negative scale leaves some with them the other way round.
inline std::optional<float> common_level(const tensor& levels) {
  const elements<float> all = levels.values<float>();
  const bool is_common = all.size() > 0 && std::ranges::count(all, all[0]) == to_int(all.size());
  return is_common && std::abs(all[0]) <= std::numeric_limits<float>::max() / 2 ? std::optional{all[0]}
                                                                                : std::nullopt;
}

inline tensor weights_behind(const ir::value& v) { return decoded(v); }

inline constexpr auto filters = apply<weights_behind>(z);
constexpr auto per_channel(term auto limit) { return apply<for_each_channel>(limit, filters); }

inline constexpr auto two_levels = attr<"levels"> = lit<2>;
inline constexpr auto signs = fake_quantize(constant<"w">, lit<0>, lit<0>, lit<-0.25>, lit<0.25>, two_levels);

/// It takes in the comparison in front of it, so its input is packed into bits as it is read.
inline constexpr auto binary_conv =
    rule<"binary_conv">(
        y = conv(shared(fake_quantize(x32, a, a, b, c, two_levels)), z, optional(value<"bias">),
                 attr<"channels_last"> = lit<true>, attr<"group"> = lit<1>),
        amend<ops::binary_conv>(y, x, apply<signs_of>(filters), apply<magnitudes_of>(filters), per_channel(a),
                                greater(per_channel(b), per_channel(c)), value<"bias">,
                                attr<"low"> = apply<common_level>(min(b, c)),
                                attr<"high"> = apply<common_level>(max(b, c))))
        .example(x = typed<element_type::float32, 2, 4, 3, 9>, a = shaped<9>, b = lit<-1>, c = lit<1>,
                 z = signs)
        .example(x = typed<element_type::float32, 1, 5, 3>, a = lit<0.5>, b = lit<1>, c = lit<0>, z = signs);

}  // namespace detail::binary_variants

template <>
inline constexpr auto detail::variant_set<"binary"> = pattern::variants(detail::binary_variants::binary_conv);

}  // namespace graft::passes
