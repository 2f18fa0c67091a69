#pragma once

#include <graft/codec/weight_stream.hpp>
#include <graft/core/os/allocation.hpp>
#include <graft/core/tensor.hpp>
#include <graft/simd/detail/step_judge.hpp>
#include <graft/simd/step_search.hpp>
#include <graft/weights/detail/floats.hpp>
#include <graft/weights/detail/hessian.hpp>
#include <graft/weights/encode.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

// Compressing one tensor of finite floats without samples.
namespace graft::weights::detail {

struct compressed_weight {
  tensor stream;  ///< For `ops::decode_weight`.
  double step;    ///< The finest, if its rows or columns have their own.
};

/// How far a stream's values are from the weight's.
struct weight_error {
  double relative;  ///< As in `simd::corrected_step`.
  double sqnr;      ///< Of the whole tensor, in dB.
};

inline compressed_weight compress_with(const tensor& floats, const simd::corrected_step& found,
                                       thread_pool& pool) {
  const tensor_buffer codes{element_type::int32, floats.shape(), os::allocate_spilled};
  simd::round_to_codes(floats.bytes(), {1, 1, floats.size()}, {{&found.step, 1}},
                       codes.values<std::int32_t>(), pool);
  const weight_matrix matrix = weight_matrix::of(floats);
  const entropy::weight_grid layout{matrix.rows, matrix.columns, {found.gain * found.step, found.offset}};
  return {entropy::encode_weight(codes.values<std::int32_t>(), layout, pool), found.step};
}

/// With the step at which the channels along `axis` have the goal's relative error on average, after their
/// mean and variance are corrected. Code 0 stays 0, whatever the goal says.
inline compressed_weight compress_to_error(const tensor& weight, std::optional<std::size_t> axis,
                                           simd::step_goal goal, thread_pool& pool) {
  const tensor floats = as_floats(weight);
  goal.zeros = simd::zero_code::kept;
  return compress_with(floats, simd::find_step(floats.bytes(), channels_of(weight, axis), goal, pool), pool);
}

/// With the step ‖w‖ · (1 / k + tolerance · √(24 / size)) of rotation-invariant quantization, and no
/// correction. Large tensors get the larger relative errors, and none gets less than √2 · tolerance.
inline compressed_weight compress_in_closed_form(const tensor& weight, double k, double tolerance,
                                                 thread_pool& pool) {
  const tensor floats = as_floats(weight);
  const axis_split whole{1, 1, weight.size()};
  const simd::detail::step_judge judge{floats.bytes(), whole, simd::zero_code::kept, pool};
  const float unit = std::max(judge.peak(), judge.finest());
  const double norm = std::sqrt(simd::rounding_error(floats.bytes(), whole, {{&unit, 1}}, pool)[0].signal);
  const double step = norm * (1 / k + tolerance * std::sqrt(24 / static_cast<double>(weight.size())));
  return compress_with(floats, {static_cast<float>(std::clamp<double>(step, judge.finest(), unit))}, pool);
}

/// Decodes the stream to find out.
inline weight_error error_of(const tensor& stream, const tensor& weight, std::optional<std::size_t> axis,
                             thread_pool& pool) {
  const tensor_buffer buffer{element_type::float32, weight.shape(), os::allocate_spilled};
  const std::span<float> decoded = buffer.values<float>();
  entropy::decode_weight(stream.bytes(), decoded, pool);
  const tensor floats = as_floats(weight);
  const simd::float_view exact = floats.bytes();
  const axis_split split = channels_of(weight, axis);
  std::vector<simd::channel_error> channels(split.extent);
  for (std::size_t i = 0; i < decoded.size();) {
    for (simd::channel_error& channel : channels) {
      for (const std::size_t end = i + split.inner; i < end; ++i) {
        const double value = exact[i];
        channel.signal += value * value;
        channel.noise += (value - decoded[i]) * (value - decoded[i]);
      }
    }
  }

  double most_energy = 0;
  for (const simd::channel_error& channel : channels) most_energy = std::max(most_energy, channel.signal);
  double sum = 0;
  double live = 0;
  for (const simd::channel_error& channel : channels) {
    if (channel.signal <= simd::negligible_energy * most_energy) continue;
    sum += std::sqrt(channel.noise / channel.signal);
    ++live;
  }
  return {live > 0 ? sum / live : 0, sqnr_of(channels)};
}

}  // namespace graft::weights::detail
