#pragma once

#include <graft/core/error.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace graft::data {

/// In pixels. A longer one is refused.
inline constexpr std::size_t longest_image_side = 65'535;
/// A larger image is refused.
inline constexpr std::size_t most_image_pixels = std::size_t{1} << 28U;

/// In pixels.
struct image_size {
  std::size_t height = 0;
  std::size_t width = 0;

  [[nodiscard]] std::size_t pixels() const { return height * width; }
  friend bool operator==(image_size, image_size) = default;
  friend std::string to_string(image_size size) { return text(size.height, 'x', size.width); }
};

/// As Pillow's of these names.
enum class resize_filter : std::uint8_t { bilinear, bicubic };
/// The channels that the model expects.
enum class channel_order : std::uint8_t { rgb, bgr, grey };

/// A letter for each axis of an input.
inline constexpr std::array<std::string_view, 5> image_layouts{"nchw", "nhwc", "chw", "hwc", "nhw"};

/// From the C++ name of an option, such as "image_options::size", to what a message calls it.
using option_speller = std::string (*)(std::string_view);

/// The speller that leaves the name as it is.
inline std::string cpp_spelling(std::string_view option) { return std::string{option}; }

/// How images become a model's input: turned upright, scaled, cropped in the middle, and then each element is
/// (pixel / 255 * range - mean) / stddev. What is left open is taken from the input's type and shape.
struct image_options {
  /// After cropping. A side that the input leaves free otherwise follows the proportions of each image.
  std::optional<image_size> size = std::nullopt;
  /// Scales the shorter side to this before the crop. By default an image is scaled to just cover the size.
  std::optional<std::size_t> resize = std::nullopt;
  bool stretch = false;  ///< In place of `resize`: scales each side by itself, and so crops nothing.
  std::optional<resize_filter> filter = std::nullopt;    ///< Bilinear by default.
  std::optional<channel_order> channels = std::nullopt;  ///< RGB by default, or grey for one channel.
  std::string layout = {};  ///< One of `image_layouts`. Needed only if several suit the input.
  /// The value of white, 1 by default. A mean or a deviation above 1 requires it.
  std::optional<double> range = std::nullopt;
  /// One number, or one for each channel in the model's order. By default 0 and 1.
  std::vector<double> mean = {};
  std::vector<double> stddev = {};
  /// For a front end that has its own names for these options.
  option_speller spell = cpp_spelling;

  [[nodiscard]] bool sets_values() const { return range || !mean.empty() || !stddev.empty(); }
};

/// The options contradict each other or the model's input, or leave open what the input does not tell.
struct image_option_error : error {
  template <class... Parts>
  explicit image_option_error(std::string_view first, const Parts&... rest) : error{text(first, rest...)} {}
};

}  // namespace graft::data
