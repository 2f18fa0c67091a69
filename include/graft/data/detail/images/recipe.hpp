#pragma once

#include <graft/core/tensor.hpp>
#include <graft/data/detail/convert.hpp>
#include <graft/data/detail/images/image.hpp>
#include <graft/data/detail/images/resize.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace graft::data::detail {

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
  option_speller spell = cpp_spelling;

  [[nodiscard]] std::size_t channel_count() const { return channels == channel_order::grey ? 1 : 3; }

  /// Makes it grey if need be, scales it and crops it.
  [[nodiscard]] image fit(image decoded) const;

  /// The input for images that were fitted to one size.
  [[nodiscard]] tensor to_tensor(std::span<const image> batch) const;
};

/// The luma of ITU-R BT.601, which is Pillow's mode "L".
inline image to_grey(const image& colour) {
  image grey{colour.size, 1};
  for (std::size_t i = 0; i < grey.bytes.size(); ++i) {
    const std::uint8_t* const rgb = &colour.bytes[3 * i];
    grey.bytes[i] = static_cast<std::uint8_t>((299 * rgb[0] + 587 * rgb[1] + 114 * rgb[2] + 500) / 1000);
  }
  return grey;
}

/// The smallest size with the proportions of `own` that covers `least`. It rounds down, as torchvision does.
inline image_size covering(image_size own, image_size least) {
  const bool height_decides = least.height * own.width >= least.width * own.height;
  if (height_decides) return {least.height, std::max<std::size_t>(own.width * least.height / own.height, 1)};
  return {std::max<std::size_t>(own.height * least.width / own.width, 1), least.width};
}

inline std::string describe_geometry(const image_recipe& recipe) {
  const auto [height, width] = recipe.size;
  const char* const filter = recipe.filter == resize_filter::bilinear ? " (bilinear)" : " (bicubic)";
  const bool both_fixed = recipe.size.pixels() > 0;
  const std::string crop = both_fixed ? text(", centre cropped to ", recipe.size) : "";
  if (recipe.stretch) return text("stretched to ", recipe.size, filter);
  if (recipe.shorter_side > 0) return text("shorter side scaled to ", recipe.shorter_side, filter, crop);
  if (both_fixed) return text("scaled to cover", filter, crop);
  if (height > 0) return text("scaled to a height of ", height, filter);
  return width > 0 ? text("scaled to a width of ", width, filter) : "each at its own size";
}

inline image image_recipe::fit(image decoded) const {
  if (channels == channel_order::grey) decoded = to_grey(decoded);
  const image_size least = shorter_side > 0 ? image_size{shorter_side, shorter_side} : size;
  if (least == image_size{}) return decoded;
  const image_size scaled = stretch ? size : covering(decoded.size, least);
  const image_size kept = size.pixels() > 0 ? size : scaled;
  require(kept.height <= scaled.height && kept.width <= scaled.width, "scaled to ", scaled,
          ", it is too small to crop to ", kept, "; raise ", spell("image_options::resize"));
  require(kept.pixels() <= most_image_pixels, "scaled to ", kept, ", it is past the limit of ",
          most_image_pixels, " pixels");
  return resize_and_crop(decoded, scaled, kept, filter);
}

inline tensor image_recipe::to_tensor(std::span<const image> batch) const {
  const auto [height, width] = batch.front().size;
  const std::size_t count = channel_count();
  extents shape;
  for (const char axis : layout)
    shape.push_back(to_int(axis == 'n' ? batch.size() : axis == 'c' ? count : axis == 'h' ? height : width));

  const tensor_buffer result{element_type::float32, std::move(shape)};
  const std::size_t pixels = height * width;
  const bool interleaved = layout.ends_with('c');
  for (std::size_t c = 0; c < count; ++c) {
    std::array<float, 256> levels{};
    for (std::size_t level = 0; level < levels.size(); ++level)
      levels[level] = static_cast<float>((static_cast<double>(level) * range / 255 - mean[c]) / deviation[c]);
    const std::size_t stored = channels == channel_order::bgr ? 2 - c : c;
    float* next = result.values<float>().data();
    for (const image& each : batch) {
      for (std::size_t i = 0; i < pixels; ++i)
        next[interleaved ? i * count + c : c * pixels + i] = levels[each.bytes[i * count + stored]];
      next += pixels * count;
    }
  }
  return is_float(type) ? convert_checked(result.share(), type) : result.share().converted(type);
}

inline std::string_view name_of(channel_order order) {
  return order == channel_order::rgb ? "rgb" : order == channel_order::bgr ? "bgr" : "grey";
}

inline std::string to_string(const image_recipe& recipe) {
  return text(describe_geometry(recipe), "; ", recipe.layout, ", ", name_of(recipe.channels), ", ",
              recipe.type, " from 0 to ", recipe.range,
              is_float(recipe.type) ? text(", mean ", recipe.mean, ", deviation ", recipe.deviation) : "");
}

}  // namespace graft::data::detail
