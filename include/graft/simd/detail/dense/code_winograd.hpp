#pragma once

#include <graft/simd/detail/dense/packing.hpp>
#include <graft/simd/detail/dense/shares.hpp>
#include <graft/simd/detail/dense/transformed_gemm.hpp>
#include <graft/simd/detail/dense/winograd_patches.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

namespace graft::simd::detail {

/// Whether `code_winograd` is the faster way for these 3 x 3 filters, and provably exact with any input.
inline bool suits_code_winograd(const stored_weights& w, bool is_signed,
                                std::span<const std::int32_t> zeros) {
  const auto& kernels = active<integer_dense_kernels>();
  if (kernels.winograd.input == nullptr || w.channels < 2 * kernels.pairs.lanes ||
      !fit_bytes(is_signed, zeros))
    return false;
  for (std::size_t i = 0; i < w.filters; ++i) {
    std::int64_t positive = 0;
    std::int64_t negative = 0;
    for (const std::byte code : std::span{w.data + i * w.filter_length(), w.filter_length()}) {
      const int weight = (std::to_integer<int>(code) ^ (is_signed ? 128 : 0)) - 128;
      positive += std::max(weight, 0);
      negative -= std::min(weight, 0);
    }
    if (255 * std::max(positive, negative) >= code_transforms::sum_bound) return false;
  }
  return true;
}

/// Panels of 16-bit pairs, narrowed to bytes again, with the nine taps of each vector side by side.
inline packed_matrix pack_code_winograd(stored_weights w, bool is_signed, std::span<const std::int32_t> zeros,
                                        thread_pool& pool) {
  w.adjacent_taps = 1;
  const packed_matrix wide = pack_codes(w, is_signed, zeros, active<integer_dense_kernels>().pairs, pool);
  const std::size_t lanes = 2 * wide.words().lanes;
  std::vector<std::vector<std::byte>> panels(wide.panel_count());
  pool.for_each(panels.size(), [&](std::size_t index) {
    const packed_matrix::panel panel = wide[index];
    const std::size_t per_tap = panel.size / 2 / w.taps;
    panels[index].resize(panel.size / 2);
    std::byte* to = panels[index].data();
    for (std::size_t first = 0; first < per_tap; first += lanes) {
      for (std::size_t tap = 0; tap < w.taps; ++tap)
        for (std::size_t i = 0; i < lanes; ++i) *to++ = panel.data[2 * (tap * per_tap + first + i)];
    }
  });
  return packed_matrix{wide, panels};
}

/// A 3 x 3 convolution of codes with strides of 1, planned for one shape. Transformed filters would take
/// eight bytes for a weight, so each panel is transformed just before its use, which costs less than to read
/// that from memory.
class code_winograd {
  static constexpr std::size_t points = code_transforms::points;

 public:
  code_winograd(const packed_matrix& weights, const image_window& window, std::size_t threads)
      : weights_{&weights},
        patches_{window, code_transforms::side},
        gemm_{weights, points},
        shares_{patches_.size(), weights.panel_count(), weights.columns() > 2 * patches_.size(),
                patches_.size() * points * weights.segment_words() * weights.columns(), threads},
        filter_stride_{odd_lines(weights.segment_words() * gemm_.columns())} {
    constexpr std::size_t cached_words = std::size_t{48} << 10U;
    constexpr std::size_t least_block = 54;
    const std::size_t fitting = cached_words / (gemm_.tile_stride() + gemm_.product_stride());
    block_ = std::min(shares_.most_rows(), std::max(least_block, fitting));
  }

  /// For each thread.
  [[nodiscard]] std::size_t scratch_size() const {
    return (block_ * (gemm_.tile_stride() + gemm_.product_stride()) + points * filter_stride_ +
            gemm_.point_stride()) *
           word_size;
  }

  void run(const std::byte* input, const epilogue& finish, workers on, code_format codes) const {
    const code_transforms& transforms = active<integer_dense_kernels>().winograd;
    shares_.for_each(*on.pool, [&](index_range share, index_range panels) {
      auto* tiles = reinterpret_cast<float*>(on.scratch());
      float* products = tiles + block_ * gemm_.tile_stride();
      float* filters = products + block_ * gemm_.product_stride();
      auto* padding = reinterpret_cast<std::byte*>(filters + points * filter_stride_);
      std::memset(padding, codes.zero, gemm_.point_stride() * word_size);

      share.for_each_part(block_, [&](index_range block) {
        for (std::size_t i = 0; i < block.size(); ++i) {
          transforms.input(patches_.inputs(block.first + i, input), codes, padding,
                           tiles + i * gemm_.tile_stride(), gemm_.point_stride());
        }
        for (std::size_t index = panels.first; index < panels.last; ++index) {
          const packed_matrix::panel panel = (*weights_)[index];
          const packed_matrix::panel next = (*weights_)[index + 1 < panels.last ? index + 1 : panels.first];
          transforms.filters({panel.data, panel.size}, filters, filter_stride_);
          gemm_.multiply(
              tiles, block.size(),
              {reinterpret_cast<const std::byte*>(filters), filter_stride_ * word_size, panel.columns},
              products, [&](std::size_t point) {
                const index_range bytes = index_range{0, next.size}.part(point, points);
                return std::span{next.data + bytes.first, bytes.size()};
              });
          for (std::size_t i = 0; i < block.size(); ++i) {
            transforms.output(products + i * gemm_.product_stride(), gemm_.columns(), finish,
                              patches_.outputs(block.first + i, panel.column, panel.columns));
          }
        }
      });
    });
  }

 private:
  const packed_matrix* weights_;
  winograd_patches patches_;
  transformed_gemm gemm_;
  shares shares_;
  std::size_t filter_stride_;
  std::size_t block_ = 0;
};

}  // namespace graft::simd::detail
