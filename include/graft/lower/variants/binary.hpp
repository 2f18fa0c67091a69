#pragma once

#include <graft/lower/variant.hpp>
#include <graft/ops/binary.hpp>
#include <graft/ops/movement.hpp>
#include <graft/ops/quantization.hpp>
#include <graft/rules/common.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

namespace graft::lower {
namespace detail::binary_variants {

using namespace catalogue::detail;

/// What a weight holds behind the quantizers that keep it from being folded. Fails if it is computed.
inline tensor decoded(const ir::value& v, int depth = 3) {
  if (v.constant()) return v.constant();
  const ir::node* maker = v.producer();
  require(depth > 0 && maker != nullptr && maker->op().is(trait::pure) && maker->op().is(trait::injective),
          "the weights are computed");
  std::vector<tensor> operands;
  for (const ir::value* operand : maker->inputs())
    operands.push_back(operand != nullptr ? decoded(*operand, depth - 1) : tensor{});
  graft::detail::lone_host host{thread_pool::serial()};
  return invoke(maker->op(), maker->attributes, operands, maker->output_count(), host)[v.index()];
}

struct packed_filters {
  tensor signs;
  tensor scales;

  /// Fails unless all the weights of each filter have one magnitude.
  static packed_filters of(const tensor& weights) {
    require(weights.size() > 0, "there are no weights");
    const elements<float> all = weights.values<float>();
    const std::size_t channels = to_size(weights.shape()[1]);
    const std::size_t taps = element_count(std::span{weights.shape()}.subspan(2));
    const std::size_t row = (channels + 7) / 8;
    std::vector<float> magnitudes(to_size(weights.shape()[0]));
    std::vector<std::uint8_t> bits(magnitudes.size() * taps * row);
    for (std::size_t i = 0; i < all.size(); ++i) {
      const std::size_t filter = i / taps / channels;
      const std::size_t channel = i / taps % channels;
      magnitudes[filter] = std::abs(all[filter * channels * taps]);
      require(std::abs(all[i]) == magnitudes[filter] && is_finite(all[i]),
              "the weights have more than two levels");
      if (all[i] > 0)
        bits[(filter * taps + i % taps) * row + channel / 8] |=
            static_cast<std::uint8_t>(1U << (channel % 8));
    }
    extents shape = ops::detail::to_channels_last(weights.shape());
    shape.back() = to_int(row);
    return {tensor::of(shape, bits), tensor::list(magnitudes)};
  }
};

/// Fails if the limit varies along any axis but the last.
inline tensor for_each_channel(const tensor& limit, std::int64_t channels) {
  require(limit.size() == 1 || limit.shape().back() == to_int(limit.size()),
          "a limit varies across the image");
  return evaluate<ops::expand>({limit.reshaped({to_int(limit.size())}), tensor::list(ints{channels})});
}

inline ir::value* as_binary_conv(rewriter& builder, const ir::value& output, ir::value* image,
                                 const tensor& thresholds, const tensor& if_below, const tensor& if_above) {
  const ir::node& old = *output.producer();
  const tensor weights = decoded(*old.input(1));
  const packed_filters filters = packed_filters::of(weights);
  const std::int64_t channels = weights.shape()[1];

  // All channels need the same two levels. Folding a negative scale leaves some with them the other way
  // round.
  const elements<float> below = for_each_channel(if_below, channels).values<float>();
  const elements<float> above = for_each_channel(if_above, channels).values<float>();
  const float low = std::min(below[0], above[0]);
  const float high = std::max(below[0], above[0]);
  std::vector<std::uint8_t> inverted;
  for (std::size_t i = 0; i < below.size(); ++i) {
    if (!(below[i] == low && above[i] == high) && !(below[i] == high && above[i] == low)) return nullptr;
    inverted.push_back(below[i] == low ? 0 : 1);
  }
  const tensor steps = for_each_channel(thresholds, channels);
  if (!is_finite(high - low) || !every(steps, [](double e) { return !is_nan(e); })) return nullptr;

  return builder.add<ops::binary_conv>(
      {image, builder.constant(filters.signs), builder.constant(filters.scales), builder.constant(steps),
       builder.constant(tensor::list(inverted).converted(element_type::boolean)), old.input(2)},
      attr<"low"> = low, attr<"high"> = high, attr<"auto_pad"> = old.attribute<ops::conv, "auto_pad">(),
      attr<"dilations"> = old.attribute<ops::conv, "dilations">(),
      attr<"pads"> = old.attribute<ops::conv, "pads">(),
      attr<"strides"> = old.attribute<ops::conv, "strides">());
}

inline constexpr auto two_levels = attr<"levels"> = lit<2>;
inline constexpr auto signs = fake_quantize(constant<"w">, lit<0>, lit<0>, lit<-0.25>, lit<0.25>, two_levels);

/// It takes in the comparison in front of it, so its input is packed into bits as it is read.
inline constexpr auto binary_conv =
    rule<"binary_conv">(y = conv(shared(fake_quantize(x, a, a, b, c, two_levels)), z, optional(value<"bias">),
                                 attr<"channels_last"> = lit<true>, attr<"group"> = lit<1>, others),
                        apply<as_binary_conv>(y, x, a, b, c))
        .when<is_float32>(x)
        .example(x = typed<element_type::float32, 2, 4, 3, 9>, a = shaped<9>, b = lit<-1>, c = lit<1>,
                 z = signs)
        .example(x = typed<element_type::float32, 1, 5, 3>, a = lit<0.5>, b = lit<1>, c = lit<0>, z = signs);

}  // namespace detail::binary_variants

template <>
inline constexpr auto variant_set<"binary"> = pattern::variants(detail::binary_variants::binary_conv);

}  // namespace graft::lower
