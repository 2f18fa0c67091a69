#pragma once

#include <graft/weights/detail/blocks.hpp>
#include <graft/weights/detail/pairs.hpp>
#include <graft/weights/detail/yaqa.hpp>
#include <graft/weights/encode.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <vector>

namespace graft::weights::detail {

/// For each input, the one whose product a kernel adds to its own, or else itself.
inline std::vector<std::size_t> partners_of(const extents& shape, std::size_t axis,
                                            const weight_matrix& matrix) {
  std::vector<std::size_t> partners(matrix.inputs());
  std::iota(partners.begin(), partners.end(), 0);
  for_each_pair(shape, axis, [&](std::size_t channel, std::size_t i, std::size_t j) {
    if (channel == 0) std::swap(partners[matrix.input_at(i)], partners[matrix.input_at(j)]);
  });
  return partners;
}

/// Moves each scale by about 1%, to where the weights of the loudest inputs lie closest to their codes. Those
/// are rounded first, and little can make up for them.
inline void refine_scales(encoded_weight& encoded, const tensor& weight, const hessian& inputs,
                          thread_pool& pool) {
  if (encoded.bits < 8 || weight.type() != element_type::float32) return;
  const weight_matrix& matrix = inputs.matrix;
  const block_map channels{{to_int(matrix.rows), to_int(matrix.columns)},
                           {matrix.inputs_are_rows ? 0U : 1U, matrix.inputs()}};
  std::vector<float> scales(matrix.outputs());
  fit_block_scales(weight.bytes(), channels, inputs, byte_codes, scales, {}, pool);
  for (float& scale : scales) scale = simd::detail::usable_scale(std::abs(scale), byte_codes.highest);
  encoded.scales = tensor::list(scales);
}

/// Rounds a weight with error feedback, at the scales that `encoded` has for the outputs of the Hessian. If
/// the pairs are bounded, the second of each to be rounded gives way, and later inputs make up for that too.
template <class = void>
encoded_weight with_feedback(encoded_weight encoded, const tensor& weight, const hessian& inputs,
                             bool bounds_pairs, thread_pool& pool) {
  const weight_matrix& matrix = inputs.matrix;
  const elements<float> scales = encoded.scales.values<float>();
  require(scales.size() == matrix.outputs(), "the scales are not those of the outputs");
  const tensor floats = as_floats(weight);
  const simd::float_view values = floats.bytes();
  const std::vector<std::size_t> partners =
      bounds_pairs ? partners_of(weight.shape(), encoded.axis.value(), matrix) : std::vector<std::size_t>{};
  const tensor_buffer buffer{element_type::int8, weight.shape(), os::allocate_spilled};
  const std::span<std::int8_t> codes = buffer.values<std::int8_t>();
  std::ranges::fill(codes, 0);
  std::vector<simd::channel_error> errors(matrix.outputs());
  const std::int32_t highest = (1 << (encoded.bits - 1)) - 1;
  const auto round = [&](std::size_t input, std::size_t output, float value) {
    const std::int32_t other = bounds_pairs ? codes[matrix.index(partners[input], output)] : 0;
    const std::int32_t code = nearest_code(value / scales[output],
                                           static_cast<float>(std::max(-highest, -largest_pair_sum - other)),
                                           static_cast<float>(std::min(highest, largest_pair_sum - other)));
    codes[matrix.index(input, output)] = static_cast<std::int8_t>(code);
    const float rounded = static_cast<float>(code) * scales[output];
    add_error(errors[output], values[matrix.index(input, output)], rounded);
    return rounded;
  };
  round_each_with_feedback(values, inputs, round, pool);
  encoded.codes = buffer.share();
  encoded.sqnr = sqnr_of(errors);
  return encoded;
}

#ifdef GRAFT_COMPILED
extern template encoded_weight with_feedback<>(encoded_weight, const tensor&, const hessian&, bool,
                                               thread_pool&);
#endif

}  // namespace graft::weights::detail
