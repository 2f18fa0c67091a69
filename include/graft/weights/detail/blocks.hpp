#pragma once

#include <graft/core/os/allocation.hpp>
#include <graft/core/tensor.hpp>
#include <graft/core/thread_pool.hpp>
#include <graft/simd/detail/tables/block_scales.hpp>
#include <graft/simd/isa.hpp>
#include <graft/weights/detail/floats.hpp>
#include <graft/weights/detail/gptq.hpp>
#include <graft/weights/encode.hpp>
#ifndef GRAFT_COMPILED
#include <graft/simd/detail/kernels/block_scales.hpp>
#endif

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

namespace graft::weights::detail {

/// Which elements share a scale.
struct block_map {
  block_map(const extents& shape, blocking how)
      : along{split_at(shape, how.axis)},
        size{std::min(how.size, along.extent)},
        blocks{simd::detail::piece_count(along.extent, size)} {}

  [[nodiscard]] std::size_t scale_of(std::size_t element) const {
    const std::size_t line = element / along.inner;
    return (line / along.extent * blocks + line % along.extent / size) * along.inner + element % along.inner;
  }

  /// The others follow `along.inner` apart.
  [[nodiscard]] std::size_t first_element(std::size_t scale) const {
    const std::size_t line = scale / along.inner;
    return (line / blocks * along.extent + line % blocks * size) * along.inner + scale % along.inner;
  }

  [[nodiscard]] std::size_t length(std::size_t scale) const {
    return std::min(size, along.extent - scale / along.inner % blocks * size);
  }

  axis_split along;
  std::size_t size;
  std::size_t blocks;
};

inline void fit_block_scales(simd::float_view weight, const block_map& map, const hessian& inputs,
                             simd::code_range codes, std::span<float> scales, thread_pool& pool) {
  using simd::detail::block_tile;
  constexpr std::size_t piece = 64 * block_tile::count;
  const auto fit = simd::detail::active<simd::detail::block_scale_kernels>().fit;
  pool.for_each(simd::detail::piece_count(scales.size(), piece), [&](std::size_t index) {
    std::vector<float> values(map.size * block_tile::count);
    std::vector<float> importance(values.size());
    const std::size_t end = std::min((index + 1) * piece, scales.size());
    for (std::size_t first = index * piece; first < end; first += block_tile::count) {
      const std::size_t count = std::min(block_tile::count, end - first);
      std::fill(values.begin(), values.end(), 0.0F);
      for (std::size_t b = 0; b < count; ++b) {
        const std::size_t element = map.first_element(first + b);
        const std::size_t input = inputs.matrix.input_at(element);
        const std::size_t input_stride = inputs.matrix.input_at(element + map.along.inner) - input;
        for (std::size_t i = 0, length = map.length(first + b); i < length; ++i) {
          values[i * block_tile::count + b] = weight[element + i * map.along.inner];
          importance[i * block_tile::count + b] = inputs.importance[input + i * input_stride];
        }
      }
      std::array<float, block_tile::count> found{};
      fit({values.data(), importance.data(), map.size, static_cast<float>(codes.lowest),
           static_cast<float>(codes.highest)},
          found.data());
      std::copy_n(found.begin(), count, &scales[first]);
    }
  });
}

/// Scales of the weight's type, none of which is so small as to be 0 or so large that a code overflows.
inline tensor stored_scales(const tensor_buffer& scales, element_type type, simd::code_range codes) {
  using limits = std::numeric_limits<float>;
  const bool is_half = type == element_type::float16;
  const float least = is_half ? 0x1p-24F : limits::min();
  const float most = (is_half ? 65504 : 0.99F * limits::max()) / static_cast<float>(-codes.lowest);
  for (float& scale : scales.values<float>())
    scale = std::copysign(std::clamp(std::abs(scale), least, most), scale);
  return scales.share().converted(type);
}

inline tensor packed_nibbles(const tensor& codes) {
  const std::span<const std::byte> wide = codes.bytes();
  const tensor_buffer packed{element_type::int4, codes.shape(), os::allocate_spilled};
  std::byte* pair = packed.bytes().data();
  for (std::size_t i = 0; i < wide.size(); i += 2)
    *pair++ = (wide[i] & std::byte{0x0f}) | (i + 1 < wide.size() ? wide[i + 1] << 4U : std::byte{0});
  return packed.share();
}

/// Rounds a tensor of finite floats to all 2^bits codes, with a searched scale for each block, and with
/// error feedback if the inputs allow it. The codes are int4 up to 4 bits, and otherwise int8.
template <class = void>
encoded_weight encode_blocks(const tensor& weight, blocking how, int bits, const hessian& inputs,
                             thread_pool& pool) {
  require(bits >= 2 && bits <= 8, "weights take from 2 to 8 bits, not ", bits);
  require(how.size > 0 && how.axis < weight.rank() && weight.size() > 0, "cannot cut ", weight,
          " into blocks of ", how.size, " along axis ", how.axis);
  const simd::code_range range{-(1 << (bits - 1)), (1 << (bits - 1)) - 1};
  const tensor floats = as_floats(weight);
  const simd::float_view values = floats.bytes();
  const block_map map{weight.shape(), how};
  extents scale_shape = weight.shape();
  scale_shape[how.axis] = to_int(map.blocks);
  const tensor_buffer fitted{element_type::float32, scale_shape, os::allocate_spilled};
  fit_block_scales(values, map, inputs, range, fitted.values<float>(), pool);
  const tensor stored = stored_scales(fitted, weight.type(), range);
  const elements<float> scales = stored.values<float>();

  // The index of a scale is a sum over the axes, so that of input and output is the sum of theirs.
  const weight_matrix& matrix = inputs.matrix;
  std::vector<std::size_t> scale_of_output(matrix.outputs());
  for (std::size_t o = 0; o < matrix.outputs(); ++o) scale_of_output[o] = map.scale_of(matrix.index(0, o));
  std::vector<simd::channel_error> errors(matrix.outputs());
  const tensor_buffer bytes{element_type::int8, weight.shape(), os::allocate_spilled};
  std::int8_t* codes = bytes.values<std::int8_t>().data();
  const auto lowest = static_cast<float>(range.lowest);
  const auto highest = static_cast<float>(range.highest);
  const auto round = [&](std::size_t input, std::size_t output, std::span<float> run) {
    const float* own_scales = &scales[map.scale_of(matrix.index(input, 0))];
    for (float& value : run) {
      const std::size_t element = matrix.index(input, output);
      const float scale = own_scales[scale_of_output[output]];
      const std::int32_t code = nearest_code(value / scale, lowest, highest);
      codes[element] = static_cast<std::int8_t>(code);
      value = static_cast<float>(code) * scale;
      const double exact = values[element];
      errors[output].signal += exact * exact;
      errors[output++].noise += (exact - value) * (exact - value);
    }
  };
  round_with_feedback(values, inputs, round, pool);
  return {bits <= 4 ? packed_nibbles(bytes.share()) : bytes.share(),
          stored,
          sqnr_of(errors),
          bits,
          how.axis,
          how.size};
}

#ifdef GRAFT_COMPILED
extern template encoded_weight encode_blocks<>(const tensor&, blocking, int, const hessian&, thread_pool&);
#endif

}  // namespace graft::weights::detail
