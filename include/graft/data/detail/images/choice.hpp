#pragma once

#include <graft/core/numeric.hpp>
#include <graft/data/detail/images/recipe.hpp>
#include <graft/data/image_options.hpp>
#include <graft/ops/interface.hpp>

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace graft::data::detail {

/// The extent that the input gives to the axis with this letter in `layout`: 0 if it is free, 1 if it is
/// absent.
inline std::size_t fixed_extent(const interface_port& input, std::string_view layout, char axis) {
  const std::size_t place = layout.find(axis);
  if (place == std::string_view::npos) return 1;
  return input.shape && (*input.shape)[place].is_number() ? to_size((*input.shape)[place].number()) : 0;
}

/// Settles what the options leave open from the input's type and shape, and refuses what contradicts them.
class recipe_chooser {
 public:
  recipe_chooser(const image_options& given, const interface_port& input)
      : given_{given}, input_{input}, recipe_{.spell = given.spell} {}

  image_recipe choose() && {
    choose_layout();
    choose_channels();
    choose_size();
    choose_scaling();
    choose_values();
    return std::move(recipe_);
  }

 private:
  [[nodiscard]] std::string option(std::string_view member) const {
    return given_.spell(text("image_options::", member));
  }

  [[nodiscard]] image_option_error contradiction(const std::string& choice) const {
    return image_option_error{choice, " does not suit the input '", input_.name, "', which is ", input_};
  }

  /// The best evidence is an axis of 1 or 3 channels, then a layout that has none, and last a free axis. 0 if
  /// the layout does not suit the input.
  [[nodiscard]] int evidence_for(std::string_view layout) const {
    if (input_.shape && input_.shape->size() != layout.size()) return 0;
    if (layout.find('c') == std::string_view::npos) return input_.shape ? 2 : 1;
    const std::size_t channels = fixed_extent(input_, layout, 'c');
    return channels == 0 ? 1 : channels == 1 || channels == 3 ? 3 : 0;
  }

  void choose_layout() {
    if (!given_.layout.empty()) {
      if (std::ranges::count(image_layouts, given_.layout) == 0)
        throw image_option_error{option("layout"), " must be one of ", image_layouts};
      if (evidence_for(given_.layout) == 0) throw contradiction(text(option("layout"), ' ', given_.layout));
      recipe_.layout = given_.layout;
      return;
    }
    int best = 0;
    for (const std::string_view layout : image_layouts) best = std::max(best, evidence_for(layout));
    require(best > 0, "the input '", input_.name, "' is ", input_,
            ", which is not the shape of an image with 1 or 3 channels; save the samples with numpy.savez");
    std::vector<std::string_view> likeliest{image_layouts.begin(), image_layouts.end()};
    std::erase_if(likeliest, [&](std::string_view layout) { return evidence_for(layout) < best; });
    if (likeliest.size() > 1) {
      throw image_option_error{
          "the input '", input_.name,      "' is ",         input_, ", which may be any of ",
          likeliest,     "; choose with ", option("layout")};
    }
    recipe_.layout = likeliest.front();
  }

  void choose_channels() {
    const std::size_t fixed = fixed_extent(input_, recipe_.layout, 'c');
    recipe_.channels = given_.channels.value_or(fixed == 1 ? channel_order::grey : channel_order::rgb);
    if (fixed > 0 && fixed != recipe_.channel_count())
      throw contradiction(text(option("channels"), ' ', name_of(recipe_.channels)));
  }

  void require_side(std::string_view member, std::size_t side) const {
    if (side == 0 || side > longest_image_side)
      throw image_option_error{option(member), " takes a number of pixels from 1 to ", longest_image_side,
                               ", not ", side};
  }

  void choose_size() {
    const image_size fixed{fixed_extent(input_, recipe_.layout, 'h'),
                           fixed_extent(input_, recipe_.layout, 'w')};
    require(std::max(fixed.height, fixed.width) <= longest_image_side, "the input '", input_.name, "' is ",
            input_, ", and the limit of an image is ", longest_image_side, " pixels a side");
    const image_size size = recipe_.size = given_.size.value_or(fixed);
    if (!given_.size) return;
    for (const std::size_t side : {size.height, size.width}) require_side("size", side);
    if ((fixed.height > 0 && fixed.height != size.height) || (fixed.width > 0 && fixed.width != size.width))
      throw contradiction(text(option("size"), ' ', size));
  }

  void choose_scaling() {
    if (given_.resize && given_.stretch)
      throw image_option_error{option("resize"), " excludes ", option("stretch")};
    if (given_.resize) require_side("resize", *given_.resize);
    recipe_.stretch = given_.stretch;
    recipe_.shorter_side = given_.resize.value_or(0);
    recipe_.filter = given_.filter.value_or(resize_filter::bilinear);

    const bool is_free = recipe_.size == image_size{};
    if (recipe_.size.pixels() == 0 && (given_.stretch || (given_.resize && !is_free))) {
      throw image_option_error{
          given_.stretch ? option("stretch") : text(option("resize"), ' ', recipe_.shorter_side), " needs ",
          option("size"), ", because the input is ", input_};
    }
    if (given_.filter && !given_.resize && is_free) {
      throw image_option_error{option("filter"), " needs ",        option("size"),
                               " or ",           option("resize"), ", because nothing is scaled"};
    }
  }

  [[nodiscard]] std::vector<double> per_channel(std::string_view member, std::vector<double> numbers,
                                                double otherwise) const {
    const std::size_t channels = recipe_.channel_count();
    if (numbers.size() <= 1)
      numbers = std::vector<double>(channels, numbers.empty() ? otherwise : numbers[0]);
    if (numbers.size() != channels || !std::ranges::all_of(numbers, [](double x) { return is_finite(x); })) {
      throw image_option_error{option(member), " takes a number such as 0.5",
                               channels == 1 ? " for grey images" : ", or three with commas", ", not ",
                               numbers};
    }
    return numbers;
  }

  void choose_values() {
    if (input_.type != element_type::unknown) recipe_.type = input_.type;
    const bool takes_bytes = recipe_.type == element_type::uint8;
    require(takes_bytes || is_float(recipe_.type), "the input '", input_.name, "' is ", input_,
            ", and images are floats or uint8; save the samples with numpy.savez");
    if (takes_bytes && given_.sets_values()) throw contradiction("a mean, deviation or range");
    recipe_.range = given_.range.value_or(takes_bytes ? 255 : 1);
    recipe_.mean = per_channel("mean", given_.mean, 0);
    recipe_.deviation = per_channel("stddev", given_.stddev, 1);

    if (!is_finite(recipe_.range) || recipe_.range <= 0)
      throw image_option_error{option("range"), " must be above 0"};
    if (std::ranges::min(recipe_.deviation) <= 0)
      throw image_option_error{option("stddev"), " must be above 0"};
    if (!given_.range && std::max(std::ranges::max(recipe_.mean), std::ranges::max(recipe_.deviation)) > 1) {
      throw image_option_error{"a mean or deviation above 1 is likely for pixels up to 255; say so with ",
                               option("range")};
    }
  }

  const image_options& given_;
  const interface_port& input_;
  image_recipe recipe_;
};

}  // namespace graft::data::detail
