#pragma once

#include <graft/rules/detail/common.hpp>

#include <cstring>
#include <optional>

/// Shapes a number for each output channel so that it multiplies an operator's weights.
namespace graft::catalogue::detail {

inline constexpr auto groups = attr_value<"groups">;
inline constexpr auto trans_b = attr_value<"trans_b">;

/// A tensor of `shape` whose element i is element `source(i)` of `t`.
[[gnu::noinline]] inline tensor picked(const tensor& t, extents shape,
                                       function_ref<std::size_t(std::size_t)> source) {
  const tensor_buffer out{t.type(), std::move(shape)};
  const std::size_t width = byte_size(t.type(), 1);
  for (std::size_t i = 0; i * width < out.bytes().size(); ++i)
    std::memcpy(&out.bytes()[i * width], &t.bytes()[source(i) * width], width);
  return out.share();
}

/// A constant that is broadcast against `v`, as one number for each channel, if it varies along no other
/// axis. Broadcasting aligns the last axes, so a plain list of numbers runs along the width, not the
/// channels.
inline std::optional<tensor> per_channel(const tensor& t, const value_info& v) {
  if (v.rank() < 2 || t.rank() > v.shape->size() || !(*v.shape)[1].is_number()) return std::nullopt;
  const std::int64_t channels = (*v.shape)[1].number();
  const std::size_t spatial = v.shape->size() - 2;
  const bool along_channels =
      t.rank() > spatial && t.shape()[t.rank() - 1 - spatial] == channels && to_int(t.size()) == channels;
  if (!along_channels && t.size() != 1) return std::nullopt;
  return picked(t, {channels}, [&](std::size_t i) { return i % t.size(); });
}

/// Conv's weights are [M, C/groups, ...].
inline tensor for_conv_weights(const tensor& channels, const tensor& weights) {
  extents shape(weights.rank(), 1);
  shape.at(0) = weights.shape()[0];
  return channels.reshaped(shape);
}

/// ConvTranspose's weights are [C, M/groups, ...], so which channels a row feeds depends on its group.
inline tensor for_transposed_weights(const tensor& channels, const tensor& weights,
                                     std::int64_t group_count) {
  require(weights.rank() > 2 && weights.size() > 0 && group_count > 0 &&
              weights.shape()[0] % group_count == 0 &&
              to_int(channels.size()) == weights.shape()[1] * group_count,
          "the weights do not fit the channels");
  extents shape(weights.rank(), 1);
  shape[0] = weights.shape()[0];
  shape[1] = weights.shape()[1];
  const std::size_t columns = to_size(shape[1]);
  const std::size_t group_size = to_size(shape[0] / group_count) * columns;
  return picked(channels, shape, [&](std::size_t i) { return i / group_size * columns + i % columns; });
}

/// Gemm's weights are [K, N], or [N, K] if they are transposed.
inline tensor for_gemm_weights(const tensor& channels, bool transposed) {
  return channels.reshaped(transposed ? extents{to_int(channels.size()), 1}
                                      : extents{to_int(channels.size())});
}

}  // namespace graft::catalogue::detail
