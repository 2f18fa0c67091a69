#include "arguments.hpp"

#include <graft/core/numeric.hpp>

#include <algorithm>
#include <vector>

#include "../numbers.hpp"

namespace graft::cli {
namespace {

const std::vector<std::string> image_layouts{"nchw", "nhwc", "chw", "hwc", "nhw"};

bool suits_layout(const interface_port& input, const std::string& layout) {
  if (input.shape && input.shape->size() != layout.size()) return false;
  const std::size_t channels = fixed_extent(input, layout, 'c');
  return channels <= 1 || channels == 3;
}

/// The best evidence is an axis of 1 or 3 channels, then a layout that has none, and last a free axis.
int layout_evidence(const interface_port& input, const std::string& layout) {
  if (!suits_layout(input, layout)) return 0;
  if (layout.find('c') == std::string::npos) return input.shape ? 2 : 1;
  return fixed_extent(input, layout, 'c') > 0 ? 3 : 1;
}

bool is_image_side(std::size_t side) { return side >= 1 && side <= longest_image_side; }

image_size parse_image_size(const std::string& spelled) {
  const auto sides = parse_list<std::size_t>(spelled, "xX,");
  if (!sides || sides->size() > 2 || !std::all_of(sides->begin(), sides->end(), is_image_side))
    throw usage_error{text("--image-size takes HEIGHTxWIDTH or one number for both, not '", spelled, '\'')};
  return {sides->front(), sides->back()};
}

std::vector<double> parse_per_channel(const char* option, const std::string& spelled, std::size_t channels) {
  const auto numbers = parse_list<double>(spelled, ",");
  if (!numbers || (numbers->size() != 1 && numbers->size() != channels) ||
      !std::all_of(numbers->begin(), numbers->end(), [](double x) { return is_finite(x); })) {
    throw usage_error{text(option, " takes a number such as 0.5",
                           channels == 1 ? " for grey images" : ", or three with commas", ", not '", spelled,
                           '\'')};
  }
  return numbers->size() == 1 ? std::vector<double>(channels, numbers->front()) : *numbers;
}

usage_error contradiction(const std::string& option, const interface_port& input) {
  return usage_error{text(option, " does not suit the input '", input.name, "', which is ", input)};
}

}  // namespace

std::size_t fixed_extent(const interface_port& input, const std::string& layout, char axis) {
  const std::size_t place = layout.find(axis);
  if (place == std::string::npos) return 1;
  return input.shape && (*input.shape)[place].is_number() ? to_size((*input.shape)[place].number()) : 0;
}

void image_arguments::declare(const option_list& options) {
  options.option("--image-size", "HxW", size_, "The size of images, where the model leaves it free");
  options.option("--image-resize", "N|stretch", resize_,
                 "Scale the shorter side to N and crop, or stretch (default: scale to cover, and crop)");
  options.choice("--image-filter", {"bilinear", "bicubic"}, filter_, "How to scale (default: bilinear)");
  options.choice("--image-channels", {"rgb", "bgr", "grey"}, channels_,
                 "The order of the channels (default: rgb, or grey for one)");
  options.choice("--image-layout", image_layouts, layout_, "The axes, where the input's shape does not tell");
  options.choice("--image-range", {"1", "255"}, range_, "The value of white for a float input (default: 1)");
  options.option("--image-mean", "A,B,C", mean_, "Subtract this from each channel (default: 0)");
  options.option("--image-std", "A,B,C", deviation_, "Then divide by this deviation (default: 1)");
}

image_recipe image_arguments::recipe_for(const interface_port& input) const {
  image_recipe recipe;
  choose_layout(input, recipe);
  choose_channels(input, recipe);
  choose_geometry(input, recipe);
  choose_values(input, recipe);
  return recipe;
}

void image_arguments::choose_layout(const interface_port& input, image_recipe& recipe) const {
  if (!layout_.empty()) {
    if (!suits_layout(input, layout_)) throw contradiction("--image-layout " + layout_, input);
    recipe.layout = layout_;
    return;
  }
  int best = 0;
  for (const std::string& layout : image_layouts) best = std::max(best, layout_evidence(input, layout));
  require(best > 0, "the input '", input.name, "' is ", input,
          ", which is not the shape of an image with 1 or 3 channels; save the samples with numpy.savez");
  std::vector<std::string> likeliest = image_layouts;
  std::erase_if(likeliest, [&](const std::string& layout) { return layout_evidence(input, layout) < best; });
  if (likeliest.size() > 1) {
    throw usage_error{text("the input '", input.name, "' is ", input, ", which may be any of ", likeliest,
                           "; choose with --image-layout")};
  }
  recipe.layout = likeliest.front();
}

void image_arguments::choose_channels(const interface_port& input, image_recipe& recipe) const {
  const std::size_t fixed = fixed_extent(input, recipe.layout, 'c');
  if (channels_ == "bgr") recipe.channels = channel_order::bgr;
  if (channels_ == "grey" || (channels_.empty() && fixed == 1)) recipe.channels = channel_order::grey;
  if (fixed > 0 && fixed != recipe.channel_count())
    throw contradiction("--image-channels " + channels_, input);
}

void image_arguments::choose_geometry(const interface_port& input, image_recipe& recipe) const {
  const image_size fixed{fixed_extent(input, recipe.layout, 'h'), fixed_extent(input, recipe.layout, 'w')};
  require(std::max(fixed.height, fixed.width) <= longest_image_side, "the input '", input.name, "' is ",
          input, ", and the limit of an image is ", longest_image_side, " pixels a side");
  recipe.size = size_ ? parse_image_size(*size_) : fixed;
  if ((fixed.height > 0 && fixed.height != recipe.size.height) ||
      (fixed.width > 0 && fixed.width != recipe.size.width))
    throw contradiction("--image-size " + *size_, input);

  if (resize_) {
    recipe.stretch = resize_ == "stretch";
    recipe.shorter_side = parse_number<std::size_t>(*resize_).value_or(0);
    if (!recipe.stretch && !is_image_side(recipe.shorter_side))
      throw usage_error{text("--image-resize takes a number of pixels or 'stretch', not '", *resize_, '\'')};
    if (recipe.size.pixels() == 0 && (recipe.stretch || recipe.size != image_size{}))
      throw usage_error{
          text("--image-resize ", *resize_, " needs --image-size, because the input is ", input)};
  }
  if (!filter_.empty() && !resize_ && recipe.size == image_size{})
    throw usage_error{"--image-filter needs --image-size or --image-resize, because nothing is scaled"};
  if (filter_ == "bicubic") recipe.filter = resize_filter::bicubic;
}

void image_arguments::choose_values(const interface_port& input, image_recipe& recipe) const {
  if (input.type != element_type::unknown) recipe.type = input.type;
  const bool takes_bytes = recipe.type == element_type::uint8;
  require(takes_bytes || is_float(recipe.type), "the input '", input.name, "' is ", input,
          ", and images are floats or uint8; save the samples with numpy.savez");
  if (takes_bytes && sets_values()) throw contradiction("a mean, deviation or range", input);
  recipe.range = takes_bytes || range_ == "255" ? 255 : 1;
  recipe.mean = parse_per_channel("--image-mean", mean_.value_or("0"), recipe.channel_count());
  recipe.deviation = parse_per_channel("--image-std", deviation_.value_or("1"), recipe.channel_count());

  const auto largest = [](const std::vector<double>& all) {
    return *std::max_element(all.begin(), all.end());
  };
  if (*std::min_element(recipe.deviation.begin(), recipe.deviation.end()) <= 0)
    throw usage_error{"--image-std must be above 0"};
  if (range_.empty() && std::max(largest(recipe.mean), largest(recipe.deviation)) > 1)
    throw usage_error{
        "a mean or deviation above 1 is likely for pixels up to 255; say so with --image-range"};
}

}  // namespace graft::cli
