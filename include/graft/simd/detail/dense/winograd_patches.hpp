#pragma once

#include <graft/simd/detail/dense/epilogue.hpp>
#include <graft/simd/detail/dense/image_window.hpp>
#include <graft/simd/detail/pieces.hpp>

#include <algorithm>
#include <cstddef>

namespace graft::simd::detail {

/// A square patch of an image. Its corner may lie in the padding, where the coordinates wrap around.
template <class T>
struct image_patch {
  const T* image;
  std::size_t lines;
  std::size_t pixels;
  std::size_t channels;
  std::size_t top;
  std::size_t left;
};

/// Where a patch's outputs go: `lines` lines, `line_rows` apart, of which `first` is the first.
struct patch_outputs {
  region first;
  std::size_t lines;
  std::size_t line_rows;
};

/// The outputs of a 3 x 3 convolution with strides of 1, cut into squares of one side.
class winograd_patches {
 public:
  winograd_patches(const image_window& window, std::size_t side)
      : window_{window},
        side_{side},
        down_{piece_count(window.down.positions, side)},
        across_{piece_count(window.across.positions, side)} {}

  [[nodiscard]] std::size_t size() const { return window_.images * down_ * across_; }

  template <class T>
  [[nodiscard]] image_patch<T> inputs(std::size_t index, const T* images) const {
    const corner at = corner_of(index);
    return {images + at.image * window_.down.extent * window_.line_size(),
            window_.down.extent,
            window_.across.extent,
            window_.channels,
            at.line - window_.down.before,
            at.pixel - window_.across.before};
  }

  [[nodiscard]] patch_outputs outputs(std::size_t index, std::size_t column, std::size_t columns) const {
    const corner at = corner_of(index);
    const std::size_t lines = window_.down.positions;
    const std::size_t pixels = window_.across.positions;
    return {{(at.image * lines + at.line) * pixels + at.pixel, column, std::min(side_, pixels - at.pixel),
             columns},
            std::min(side_, lines - at.line),
            pixels};
  }

 private:
  struct corner {
    std::size_t image;
    std::size_t line;
    std::size_t pixel;
  };

  [[nodiscard]] corner corner_of(std::size_t index) const {
    return {index / across_ / down_, index / across_ % down_ * side_, index % across_ * side_};
  }

  image_window window_;
  std::size_t side_;
  std::size_t down_;
  std::size_t across_;
};

}  // namespace graft::simd::detail
