#pragma once

#include <graft/core/tensor.hpp>

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "image.hpp"
#include "resize.hpp"

namespace graft::cli {

enum class channel_order { rgb, bgr, grey };

/// How decoded images become a model's input.
struct image_recipe {
  /// A side that is 0 follows the proportions of each image. If both are, it keeps its own size.
  image_size size = {};
  /// If not 0, the shorter side is scaled to this. Otherwise the image is scaled to just cover `size`.
  std::size_t shorter_side = 0;
  bool stretch = false;  ///< Scales each side by itself, and so crops nothing.
  resize_filter filter = resize_filter::bilinear;
  channel_order channels = channel_order::rgb;
  std::string layout = "nchw";  ///< A letter for each axis.
  element_type type = element_type::float32;
  /// An element is (pixel / 255 * range - mean) / deviation. Those two have a number for each channel.
  double range = 1;
  std::vector<double> mean = {};
  std::vector<double> deviation = {};

  [[nodiscard]] std::size_t channel_count() const { return channels == channel_order::grey ? 1 : 3; }

  /// Makes it grey if need be, scales it and crops it.
  [[nodiscard]] image fit(image decoded) const;

  /// The input for images that were fitted to one size.
  [[nodiscard]] tensor to_tensor(std::span<const image> batch) const;

  friend std::string to_string(const image_recipe& recipe);
};

}  // namespace graft::cli
