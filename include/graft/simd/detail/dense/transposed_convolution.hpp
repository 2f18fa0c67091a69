#pragma once

#include <graft/simd/detail/dense/image_window.hpp>
#include <graft/simd/detail/dense/packing.hpp>
#include <graft/simd/detail/dense/shares.hpp>
#include <graft/simd/detail/tables/elementwise.hpp>
#ifndef GRAFT_COMPILED
#include <graft/simd/detail/kernels/elementwise.hpp>
#endif

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <optional>
#include <vector>

namespace graft::simd::detail {

/// The weights of a ConvTranspose, as the map from an input pixel to the [taps, filters] that it adds to the
/// output.
class spreading_weights {
 public:
  /// `w` describes the convolution that is transposed, so its filters are the input's channels here.
  spreading_weights(const stored_weights& w, thread_pool& pool)
      : inputs_{w.filters}, groups_{w.groups}, size_{w.taps * w.groups * w.channels} {
    if (w.groups == w.filters && w.channels == 1 && w.groups > 1) {
      depthwise_.resize(size_);
      transpose_elements<word_size>(w.data, inputs_, w.taps, reinterpret_cast<std::byte*>(depthwise_.data()));
    } else {
      packed_.emplace(pack(w, pool));
    }
  }

  [[nodiscard]] std::size_t inputs() const { return inputs_; }
  /// Of one pixel's products.
  [[nodiscard]] std::size_t size() const { return size_; }

  void multiply(const float* pixels, std::size_t count, float* products) const {
    if (!packed_) return scale(pixels, count, products);
    const epilogue plain{products, size_};
    const std::size_t depth = inputs_ / groups_;
    for (std::size_t i = 0; i < packed_->panel_count(); ++i) {
      const packed_matrix::panel panel = (*packed_)[i];
      const packed_matrix::panel next = (*packed_)[(i + 1) % packed_->panel_count()];
      packed_->words().multiply(
          {.left = row_source::matrix(pixels + panel.group % groups_ * depth, inputs_ * sizeof(float), depth),
           .panel = panel.data,
           .depth = depth,
           .finish = &plain,
           .place = {0, panel.column, count, panel.columns},
           .upcoming = {next.data, depth * next.row_size}});
    }
  }

 private:
  void scale(const float* pixels, std::size_t count, float* products) const {
    const step_function times = active<elementwise_kernels>()[opcode::multiply];
    for (; count > 0; --count, pixels += inputs_) {
      for (std::size_t i = 0; i < size_; i += inputs_, products += inputs_)
        times({{{pixels}, {&depthwise_[i]}}}, products, inputs_);
    }
  }

  /// With groups, each tap of each group is a matrix of its own.
  static packed_matrix pack(const stored_weights& w, thread_pool& pool) {
    const std::size_t depth = w.filters / w.groups;
    const std::size_t columns = w.groups == 1 ? w.taps * w.channels : w.channels;
    return {active<dense_kernels>().floats,
            {w.groups == 1 ? 1 : w.taps * w.groups, columns, 1, depth},
            pool,
            [&](const packed_matrix::panel& panel) {
              std::memset(panel.data, 0, depth * panel.row_size);
              for (std::size_t j = 0; j < panel.columns; ++j) {
                const std::size_t tap = (panel.column + j) / (w.groups * w.channels);
                const std::size_t first = panel.group % w.groups * depth * w.filter_length() +
                                          (panel.column + j) % w.channels * w.taps + tap;
                for (std::size_t k = 0; k < depth; ++k) {
                  std::memcpy(panel.data + k * panel.row_size + j * word_size,
                              w.data + (first + k * w.filter_length()) * word_size, word_size);
                }
              }
            }};
  }

  std::size_t inputs_;
  std::size_t groups_;
  std::size_t size_;
  std::optional<packed_matrix> packed_;
  std::vector<float> depthwise_;  ///< Or else [taps, channels].
};

/// ConvTranspose as a matrix product and col2im, a block of pixels at a time, planned for one shape. A thread
/// owns some lines of the output, and adds to each element in the order of the input's pixels.
class transposed_convolution {
 public:
  /// The window is that of the convolution which is transposed: it slides over the output.
  transposed_convolution(const spreading_weights& weights, const image_window& window, std::size_t threads)
      : weights_{&weights},
        window_{window},
        shares_{window.images * window.down.extent, 1, false,
                window.positions() * weights.inputs() * weights.size(), threads},
        block_{std::clamp<std::size_t>((std::size_t{48} << 10U) / weights.size(), 36, 96)} {}

  /// For each thread.
  [[nodiscard]] std::size_t scratch_size() const { return block_ * weights_->size() * sizeof(float); }

  /// `bias` may be null.
  void run(const float* input, const float* bias, float* output, workers on) const {
    const std::size_t pixels = window_.down.positions * window_.across.positions;
    shares_.for_each(*on.pool, [&](index_range all_lines, index_range /*panels*/) {
      auto* products = reinterpret_cast<float*>(on.scratch());
      all_lines.for_each_period(window_.down.extent, [&](std::size_t index, index_range lines) {
        float* image = output + index * window_.down.extent * window_.line_size();
        std::size_t ready = lines.first;
        const auto prepare_until = [&](std::size_t end) {
          for (; ready < std::min(end, lines.last); ++ready)
            start_line(image + ready * window_.line_size(), bias);
        };
        pixels_that_reach(lines).for_each_part(block_, [&](index_range block) {
          weights_->multiply(input + (index * pixels + block.first) * weights_->inputs(), block.size(),
                             products);
          prepare_until(window_.down.reach(piece_count(block.last, window_.across.positions)));
          spread(products, block, image, lines);
        });
        prepare_until(lines.last);
      });
    });
  }

 private:
  /// The positions whose windows overlap these lines.
  [[nodiscard]] index_range pixels_that_reach(index_range lines) const {
    const sliding_axis& a = window_.down;
    const std::size_t last = std::min(a.positions, piece_count(lines.last + a.before, a.stride));
    const std::size_t passed = std::max(lines.first + a.before + 1, a.reach(1)) - a.reach(1);
    return {std::min(piece_count(passed, a.stride), last) * window_.across.positions,
            last * window_.across.positions};
  }

  void start_line(float* line, const float* bias) const {
    if (bias == nullptr) {
      std::fill_n(line, window_.line_size(), 0.0F);
      return;
    }
    for (std::size_t i = 0; i < window_.line_size(); i += window_.channels)
      std::copy_n(bias, window_.channels, line + i);
  }

  void spread(const float* products, index_range block, float* image, index_range lines) const {
    const sliding_axis& down = window_.down;
    const sliding_axis& across = window_.across;
    if (across.extent == 1 && across.reach(across.positions) == 1 && across.before == 0) {  // A sequence.
      for (std::size_t y = block.first; y < block.last; ++y, products += weights_->size())
        add_taps(down, y, lines, products, image);
      return;
    }
    block.for_each_period(across.positions, [&](std::size_t y, index_range part) {
      for (std::size_t x = part.first; x < part.last; ++x) {
        for (std::size_t tap = 0; tap < down.taps; ++tap, products += across.taps * window_.channels) {
          const std::size_t line = y * down.stride + tap * down.dilation - down.before;  // May wrap around.
          if (line >= lines.first && line < lines.last)
            add_taps(across, x, {0, across.extent}, products, image + line * window_.line_size());
        }
      }
    });
  }

  /// Adds those taps of one position that fall within `kept`. Without dilation they are one run.
  void add_taps(const sliding_axis& a, std::size_t position, index_range kept, const float* from,
                float* to) const {
    const std::size_t start = position * a.stride;
    const std::size_t channels = window_.channels;
    const auto taps_before = [&](std::size_t end) {
      const std::size_t distance = std::max(end + a.before, start) - start;
      return distance >= a.reach(1) ? a.taps : distance == 0 ? 0 : piece_count(distance, a.dilation);
    };
    const std::size_t last = taps_before(kept.last);
    for (std::size_t tap = taps_before(kept.first); tap < last;) {
      const std::size_t run = a.dilation == 1 ? last - tap : 1;
      float* target = to + (start + tap * a.dilation - a.before) * channels;
      add_({{{target}, {from + tap * channels}}}, target, run * channels);
      tap += run;
    }
  }

  const spreading_weights* weights_;
  image_window window_;
  step_function add_ = active<elementwise_kernels>()[opcode::add];
  shares shares_;
  std::size_t block_;  ///< Pixels.
};

}  // namespace graft::simd::detail
