#pragma once

#include <graft/simd/detail/dense/image_window.hpp>
#include <graft/simd/detail/dense/packing.hpp>
#include <graft/simd/detail/dense/shares.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace graft::simd::detail {

/// A convolution or a matrix product with packed weights, planned for one shape. This is implicit GEMM: each
/// row of the left operand is a window that is read where it lies, so the im2col matrix is never built. Only
/// if the image needs padding, or its codes another form, a thread first copies the band of lines that it is
/// about to use.
class implicit_gemm {
 public:
  implicit_gemm(const packed_matrix& weights, const image_window& window, std::size_t threads)
      : weights_{&weights},
        window_{window},
        element_size_{weights.words().element_size()},
        shares_{window.images * window.down.positions, weights.panel_count(),
                weights.size() > window.images * window.down.extent * window.line_size() * element_size_,
                std::max(window.positions(), least_rows) * weights.size() / word_size, threads} {
    const bool ends_mid_word = weights.shape().segment_length % weights.words().per_word != 0;
    needs_band_ = window.down.is_padded() || window.across.is_padded() || ends_mid_word || element_size_ == 2;
    band_pixels_ =
        std::max(window.across.reach(window.across.positions), window.across.before + window.across.extent);
    if (!needs_band_) band_pixels_ = window.across.extent;
    choose_blocks();

    const std::size_t adjacent_taps = window.taps() / weights.shape().segments;
    for (std::size_t tap = 0; tap < window.taps(); tap += adjacent_taps) {
      const std::size_t start = tap / window.across.taps * window.down.dilation * band_line_size() +
                                tap % window.across.taps * window.across.dilation * pixel_size();
      for (std::size_t word = 0; word < (weights.words().has_runs ? weights.segment_words() : 1); ++word)
        segment_offsets_.push_back(start + word * word_size);
    }
  }

  /// For each thread.
  [[nodiscard]] std::size_t scratch_size(bool has_signed_codes = false) const {
    return copies(has_signed_codes) ? window_.down.reach(block_lines_) * band_line_size() + word_size : 0;
  }

  /// `input` holds floats, or codes of the given format. Where words are four bytes, the sums are those of
  /// the codes as unsigned bytes, so the epilogue's offsets have to take away their `unsigned_zero`.
  void run(const std::byte* input, const epilogue& finish, workers on, code_format codes = {}) const {
    shares_.for_each(*on.pool, [&](index_range all_lines, index_range panels) {
      bool has_weights = false;
      all_lines.for_each_period(window_.down.positions, [&](std::size_t index, index_range image_lines) {
        const std::span image{input + index * image_size(), image_size()};
        image_lines.for_each_part(block_lines_, [&](index_range lines) {
          const std::byte* band = copies(codes.is_signed)
                                      ? copy_band(image.data(), lines, codes, on.scratch())
                                      : image.data() + lines.first * window_.down.stride * band_line_size();
          const std::size_t first_line = index * window_.down.positions + lines.first;
          multiply({band, first_line * window_.across.positions, lines.size() * window_.across.positions,
                    has_weights ? std::optional{lines_after(image, lines)} : std::nullopt},
                   panels, finish);
          has_weights = weights_stay();
        });
      });
    });
  }

  static std::int32_t unsigned_zero(code_format codes) { return codes.zero + (codes.is_signed ? 128 : 0); }

 private:
  static constexpr std::size_t least_rows = 8;  ///< Fewer take as long, since they wait for the weights.

  /// Some lines of the output, and where their windows start.
  struct block {
    const std::byte* band;
    std::size_t first_row;
    std::size_t rows;
    /// What to fetch meanwhile, once the weights are in the cache.
    std::optional<std::span<const std::byte>> next_input;
  };

  [[nodiscard]] bool weights_stay() const { return weights_->size() <= std::size_t{256} << 10U; }
  [[nodiscard]] std::size_t image_size() const {
    return window_.down.extent * window_.line_size() * input_element_size();
  }
  [[nodiscard]] std::size_t input_element_size() const {
    return element_size_ == sizeof(float) ? sizeof(float) : 1;
  }
  [[nodiscard]] std::size_t pixel_size() const { return window_.channels * element_size_; }
  [[nodiscard]] std::size_t band_line_size() const { return band_pixels_ * pixel_size(); }
  [[nodiscard]] bool copies(bool has_signed_codes) const { return needs_band_ || has_signed_codes; }

  /// A block of rows stays in the second-level cache while the panels pass by. If all of the weights stay
  /// there too, blocks are small, so that the output is written nearly in order.
  void choose_blocks() {
    constexpr std::size_t deepest = 1024;
    constexpr std::size_t block_size = std::size_t{448} << 10U;
    constexpr std::size_t small_block_rows = 96;
    const std::size_t depth = std::max<std::size_t>(weights_->depth(), 1);
    const bool can_resume = element_size_ == sizeof(float) && weights_->words().lanes > 1;
    part_depth_ = can_resume ? even_piece(depth, piece_count(depth, deepest), 16) : depth;

    const std::size_t row_size =
        std::min(part_depth_ * word_size, pixel_size() * window_.across.stride * window_.down.stride);
    const std::size_t rows = weights_stay() ? small_block_rows : block_size / row_size;
    const std::size_t overlap = window_.down.reach(1) - 1;  // Is copied for each band.
    block_lines_ = std::max(piece_count(std::max(rows, small_block_rows), window_.across.positions),
                            needs_band_ ? 2 * overlap : 0);
    block_lines_ = std::min({block_lines_, window_.down.positions, shares_.most_rows()});
  }

  const std::byte* copy_band(const std::byte* image, index_range lines, code_format codes,
                             std::byte* band) const {
    const int padding = element_size_ == 1 ? unsigned_zero(codes) : 0;
    if (element_size_ == 1) codes.zero = codes.is_signed ? -128 : 0;
    const std::size_t before = window_.across.before * pixel_size();
    const std::size_t size = window_.line_size() * element_size_;
    const std::size_t count = window_.down.reach(lines.size());
    std::byte* to = band;
    for (std::size_t i = 0; i < count; ++i, to += band_line_size()) {
      const std::size_t line =
          lines.first * window_.down.stride + i - window_.down.before;  // May wrap around.
      if (line >= window_.down.extent) {
        std::memset(to, padding, band_line_size());
        continue;
      }
      const std::byte* from = image + line * window_.line_size() * input_element_size();
      std::memset(to, padding, before);
      if (element_size_ == input_element_size() && !codes.is_signed) {
        std::memcpy(to + before, from, size);
      } else {
        active<integer_dense_kernels>().centre(from, window_.line_size(), codes, element_size_, to + before);
      }
      std::memset(to + before + size, padding, band_line_size() - before - size);
    }
    return band;
  }

  /// What the next block of as many lines will read that this one does not.
  [[nodiscard]] std::span<const std::byte> lines_after(std::span<const std::byte> image,
                                                       index_range lines) const {
    const std::size_t line_size = window_.line_size() * input_element_size();
    const std::size_t end =
        std::max(window_.down.reach(lines.last), window_.down.before) - window_.down.before;
    image = image.subspan(std::min(end * line_size, image.size()));
    return image.first(std::min(lines.size() * window_.down.stride * line_size, image.size()));
  }

  [[nodiscard]] row_source windows(const block& of) const {
    const std::size_t line_step = window_.down.stride * band_line_size();
    const bool is_column = window_.across.positions == 1;  // As one long line it is quicker to walk.
    return {of.band,
            is_column ? line_step : window_.across.stride * pixel_size(),
            is_column ? of.rows + 1 : window_.across.positions,
            line_step,
            segment_offsets_.data(),
            weights_->segment_words()};
  }

  /// The part of a panel that starts at this word of its depth.
  [[nodiscard]] std::span<const std::byte> part_of(const packed_matrix::panel& panel,
                                                   std::size_t word) const {
    if (part_depth_ >= weights_->depth()) return {panel.data, panel.size};
    return {panel.data + word * panel.row_size,
            std::min(part_depth_, weights_->depth() - word) * panel.row_size};
  }

  void multiply(const block& of, index_range panels, const epilogue& finish) const {
    const packed_matrix& weights = *weights_;
    const epilogue unfinished{finish.output, finish.stride};
    const std::size_t group_size = pixel_size() / weights.shape().groups;
    row_source left = windows(of);
    packed_matrix::panel next = weights[panels.first];
    for (std::size_t word = 0; word < weights.depth(); word += part_depth_) {
      const bool completes = word + part_depth_ >= weights.depth();
      for (std::size_t i = 0; i < panels.size(); ++i) {
        const bool wraps = i + 1 == panels.size();
        const packed_matrix::panel panel = std::exchange(next, weights[panels.first + (wraps ? 0 : i + 1)]);
        std::span<const std::byte> upcoming = part_of(next, !wraps      ? word
                                                            : completes ? 0
                                                                        : word + part_depth_);
        if (of.next_input) {
          const index_range bytes = index_range{0, of.next_input->size()}.part(i, panels.size());
          upcoming = of.next_input->subspan(bytes.first, bytes.size());
        }
        left.data = of.band + panel.group * group_size;
        weights.words().multiply({.left = left,
                                  .panel = part_of(panel, word).data(),
                                  .depth = std::min(part_depth_, weights.depth() - word),
                                  .finish = completes ? &finish : &unfinished,
                                  .place = {of.first_row, panel.column, of.rows, panel.columns},
                                  .first_word = word,
                                  .resumes = word > 0,
                                  .upcoming = upcoming});
      }
    }
  }

  const packed_matrix* weights_;
  image_window window_;
  std::size_t element_size_;  ///< Of what is multiplied.
  shares shares_;
  bool needs_band_ = false;
  std::size_t band_pixels_ = 0;
  std::size_t block_lines_ = 0;
  std::size_t part_depth_ = 0;
  std::vector<std::size_t> segment_offsets_;
};

}  // namespace graft::simd::detail
