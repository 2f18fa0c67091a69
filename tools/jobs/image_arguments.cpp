#include "image_arguments.hpp"

#include <string_view>
#include <vector>

#include "numbers.hpp"

namespace graft::jobs {
namespace {

std::string flag_for(std::string_view option) {
  if (option == "load_options::constants") return "--set";
  if (option == "sample_options::batch") return "--batch";
  if (option == "image_options::stddev") return "--image-std";
  if (option == "image_options::stretch") return "--image-resize stretch";
  return text("--image-", option.substr(option.rfind(':') + 1));
}

data::image_size parse_image_size(const std::string& spelled) {
  const auto sides = parse_list<std::size_t>(spelled, "xX,");
  if (!sides || sides->size() > 2)
    throw usage_error{text("--image-size takes HEIGHTxWIDTH or one number for both, not '", spelled, '\'')};
  return {sides->front(), sides->back()};
}

std::vector<double> parse_per_channel(const char* flag, const std::optional<std::string>& spelled) {
  if (!spelled) return {};
  if (const auto numbers = parse_list<double>(*spelled, ",")) return *numbers;
  throw usage_error{text(flag, " takes a number such as 0.5, or three with commas, not '", *spelled, '\'')};
}

}  // namespace

void image_arguments::declare(option_list& options) {
  options.group("Images");
  options.option("--image-size", "HxW", size_, "The size of images, where the model leaves it free");
  options.option("--image-resize", "N|stretch", resize_,
                 "Scale the shorter side to N and crop, or stretch (default: scale to cover, and crop)");
  options.choice("--image-filter", {"bilinear", "bicubic"}, filter_, "How to scale (default: bilinear)");
  options.choice("--image-channels", {"rgb", "bgr", "grey"}, channels_,
                 "The order of the channels (default: rgb, or grey for one)");
  options.choice("--image-layout", {data::image_layouts.begin(), data::image_layouts.end()}, layout_,
                 "The axes, where the input's shape does not tell");
  options.choice("--image-range", {"1", "255"}, range_, "The value of white for a float input (default: 1)");
  options.option("--image-mean", "A,B,C", mean_, "Subtract this from each channel (default: 0)");
  options.option("--image-std", "A,B,C", deviation_, "Then divide by this deviation (default: 1)");
}

data::image_options image_arguments::parsed() const {
  using enum data::channel_order;
  using enum data::resize_filter;
  data::image_options options{.stretch = resize_ == "stretch",
                              .layout = layout_,
                              .mean = parse_per_channel("--image-mean", mean_),
                              .stddev = parse_per_channel("--image-std", deviation_),
                              .spell = flag_for};
  if (size_) options.size = parse_image_size(*size_);
  if (resize_ && !options.stretch) {
    options.resize = parse_number<std::size_t>(*resize_);
    if (!options.resize)
      throw usage_error{text("--image-resize takes a number of pixels or 'stretch', not '", *resize_, '\'')};
  }
  if (!filter_.empty()) options.filter = filter_ == "bicubic" ? bicubic : bilinear;
  if (!channels_.empty()) options.channels = channels_ == "grey" ? grey : channels_ == "bgr" ? bgr : rgb;
  if (!range_.empty()) options.range = range_ == "255" ? 255 : 1;
  return options;
}

}  // namespace graft::jobs
