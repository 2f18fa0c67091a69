#pragma once

#include <graft/core/os/allocation.hpp>
#include <graft/core/tensor.hpp>
#include <graft/core/thread_pool.hpp>
#include <graft/simd/detail/tables/block_scales.hpp>
#include <graft/simd/isa.hpp>
#include <graft/weights/detail/floats.hpp>
#include <graft/weights/detail/yaqa.hpp>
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

/// `zero_points` may be empty.
inline void fit_block_scales(simd::float_view weight, const block_map& map, const hessian& inputs,
                             simd::code_range codes, std::span<float> scales, std::span<float> zero_points,
                             thread_pool& pool) {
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
      std::array<float, block_tile::count> zeros{};
      fit({values.data(), importance.data(), map.size, static_cast<float>(codes.lowest),
           static_cast<float>(codes.highest)},
          found.data(), zero_points.empty() ? nullptr : zeros.data());
      std::copy_n(found.begin(), count, &scales[first]);
      if (!zero_points.empty()) std::copy_n(zeros.begin(), count, &zero_points[first]);
    }
  });
}

/// Whether float16 keeps a few bits of each scale.
inline bool suit_halves(std::span<const float> scales) {
  return std::ranges::all_of(scales, [](float scale) {
    return scale == 0 || (std::abs(scale) >= 0x1p-21F && std::abs(scale) <= 0x1p7F);
  });
}

/// Scales of float16 where that suits them, and else of the weight's type. None is so small as to be 0 or so
/// large that a code overflows.
inline tensor stored_scales(const tensor_buffer& scales, element_type type, float largest_code) {
  using limits = std::numeric_limits<float>;
  if (type == element_type::float32 && suit_halves(scales.values<float>())) type = element_type::float16;
  const bool is_half = type == element_type::float16;
  const float least = is_half ? 0x1p-24F : limits::min();
  const float most = 0.99F * (is_half ? 65504 : limits::max()) / largest_code;  // It may be rounded up.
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
/// error feedback if the inputs allow it. Up to 4 bits the codes are int4 and have zero points. Others are
/// int8.
template <class = void>
encoded_weight encode_blocks(const tensor& weight, blocking how, int bits, const hessian& inputs,
                             thread_pool& pool) {
  require(bits >= 2 && bits <= 8, "weights take from 2 to 8 bits, not ", bits);
  require(how.size > 0 && how.axis < weight.rank() && weight.size() > 0, "cannot cut ", weight,
          " into blocks of ", how.size, " along axis ", how.axis);
  const simd::code_range range{-(1 << (bits - 1)), (1 << (bits - 1)) - 1};
  const auto lowest = static_cast<float>(range.lowest);
  const auto highest = static_cast<float>(range.highest);
  const tensor floats = as_floats(weight);
  const simd::float_view values = floats.bytes();
  const block_map map{weight.shape(), how};
  extents scale_shape = weight.shape();
  scale_shape[how.axis] = to_int(map.blocks);
  const tensor_buffer fitted{element_type::float32, scale_shape, os::allocate_spilled};
  const bool is_narrow = bits <= 4;
  std::vector<float> zeros(is_narrow ? element_count(scale_shape) : 0);
  fit_block_scales(values, map, inputs, range, fitted.values<float>(), zeros, pool);
  const tensor stored = stored_scales(fitted, weight.type(), is_narrow ? highest - lowest : -lowest);
  const elements<float> scales = stored.values<float>();

  // The index of a scale is a sum over the axes, so that of input and output is the sum of theirs.
  const weight_matrix& matrix = inputs.matrix;
  std::vector<std::size_t> scale_of_input(matrix.inputs());
  for (std::size_t i = 0; i < matrix.inputs(); ++i) scale_of_input[i] = map.scale_of(matrix.index(i, 0));
  std::vector<std::size_t> scale_of_output(matrix.outputs());
  for (std::size_t o = 0; o < matrix.outputs(); ++o) scale_of_output[o] = map.scale_of(matrix.index(0, o));
  std::vector<simd::channel_error> errors(matrix.outputs());
  const tensor_buffer bytes{element_type::int8, weight.shape(), os::allocate_spilled};
  std::int8_t* codes = bytes.values<std::int8_t>().data();
  const auto round = [&](std::size_t input, std::size_t output, float value) {
    const std::size_t element = matrix.index(input, output);
    const std::size_t block = scale_of_input[input] + scale_of_output[output];
    const float zero = is_narrow ? zeros[block] : 0;
    const std::int32_t code = nearest_code(value * (1 / scales[block]) + zero, lowest, highest);
    codes[element] = static_cast<std::int8_t>(code);
    const float rounded = (static_cast<float>(code) - zero) * scales[block];
    add_error(errors[output], values[element], rounded);
    return rounded;
  };
  round_each_with_feedback(values, inputs, round, pool);
  encoded_weight encoded{bytes.share(), stored, sqnr_of(errors), bits, how.axis, how.size};
  if (!is_narrow) return encoded;
  encoded.codes = packed_nibbles(encoded.codes);
  encoded.zero_points = packed_nibbles(tensor::of(scale_shape, zeros).converted(element_type::int8));
  return encoded;
}

#ifdef GRAFT_COMPILED
extern template encoded_weight encode_blocks<>(const tensor&, blocking, int, const hessian&, thread_pool&);
#endif

}  // namespace graft::weights::detail
