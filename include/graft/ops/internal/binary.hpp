#pragma once

#include <graft/ops/convolution.hpp>
#include <graft/ops/invoke.hpp>

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace graft::ops {

/// A channels-last Conv whose input has two levels, and whose weights are ± a scale for each filter.
///
/// An element of `X` stands for `high` if it is above its channel's threshold and for `low` if not, or the
/// other way round in an inverted channel. NaN stays NaN, and padding stands for 0. `signs` is [M, kernel...,
/// C / 8], rounded up, with the lowest bit first and 1 for a positive weight.
struct binary_conv {
  enum input : std::uint8_t { image, signs, scales, thresholds, inverted, bias };

  static constexpr auto signature =
      internal("BinaryConv")
          .inputs(port("X", types::float32), port("signs", element_type::uint8),
                  port("scales", types::float32), port("thresholds", types::float32),
                  port("inverted", types::boolean), port("B", types::float32).optional())
          .outputs(port("Y", types::float32))
          .attributes(required_attribute<float>("low"), required_attribute<float>("high"),
                      detail::auto_pad_attribute, detail::dilations_attribute, detail::pads_attribute,
                      detail::strides_attribute);

  static void infer(inference<binary_conv> node) {
    detail::infer_in_layout(node, true, [](const node_inference& op) {
      const symbolic_shape& x = op.shape(image);
      const symbolic_shape& w = op.shape(signs, x.size());
      const dim channels = unify(x[1], op.shape(thresholds, 1)[0]);
      require(!differ(w.back(), (channels + 7) / 8) && !same(channels, 0), "signs of shape ", w,
              " do not suit ", channels, " channels");
      detail::expect_shape(op, inverted, {channels});
      detail::expect_shape(op, scales, {w[0]});
      detail::expect_shape(op, bias, {w[0]});
      const std::optional<extents> kernel = to_extents(std::span{w}.subspan(1, w.size() - 2));
      require(kernel.has_value(), "the kernel's extents are not fixed");
      op.output().shape =
          detail::window_of<binary_conv>(op.attributes()).output_shape(x, w[0], kernel.value_or(extents{}));
    });
  }

  static void compute(call<binary_conv> op) {
    op.set_output(0, evaluate<conv>(op.host().pool(), {levels_of(op), weights_of(op), op.input_or_none(bias)},
                                    attr<"channels_last"> = true, attr<"auto_pad"> = op[attr<"auto_pad">],
                                    attr<"dilations"> = op[attr<"dilations">],
                                    attr<"pads"> = op[attr<"pads">], attr<"strides"> = op[attr<"strides">]));
  }

 private:
  static tensor levels_of(call<binary_conv> op) {
    const std::span<const float> steps = op.read<float>(thresholds);
    const std::span<const bool> flips = op.read<bool>(inverted);
    const float low = op[attr<"low">];
    const float high = op[attr<"high">];
    std::vector<float> x = op.input(image).to_vector<float>();
    for (std::size_t i = 0; i < x.size(); ++i) {
      const std::size_t channel = i % steps.size();
      if (!is_nan(x[i])) x[i] = (x[i] > steps[channel]) != flips[channel] ? high : low;
    }
    return tensor::of(op.shape(image), x);
  }

  static tensor weights_of(const node_call& op) {
    const std::span<const std::uint8_t> bits = op.read<std::uint8_t>(signs);
    const std::span<const float> magnitudes = op.read<float>(scales);
    const std::size_t channels = op.input(thresholds).size();
    const std::size_t row = to_size(op.shape(signs).back());
    const std::size_t taps = bits.size() / row / magnitudes.size();
    extents shape = op.shape(signs);
    shape.back() = to_int(channels);
    std::vector<float> w(element_count(shape));
    for (std::size_t i = 0; i < w.size(); ++i) {
      const std::size_t filter = i / taps / channels;
      const std::size_t channel = i / taps % channels;
      const bool is_positive =
          ((bits[(filter * taps + i % taps) * row + channel / 8] >> (channel % 8)) & 1) != 0;
      w[i] = is_positive ? magnitudes[filter] : -magnitudes[filter];
    }
    return tensor::of(detail::to_channels_first(shape), w);
  }
};

using binary_family = family<binary_conv>;

}  // namespace graft::ops
