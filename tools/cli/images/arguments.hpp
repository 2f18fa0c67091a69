#pragma once

#include <graft/ops/interface.hpp>

#include <optional>
#include <string>

#include "../command_line.hpp"
#include "recipe.hpp"

namespace graft::cli {

/// The `--image-...` options.
class image_arguments {
 public:
  void declare(const option_list& options);

  [[nodiscard]] bool any_given() const { return *this != image_arguments{}; }
  [[nodiscard]] bool sets_values() const { return !range_.empty() || mean_ || deviation_; }

  /// What the options leave open is taken from the input's type and shape.
  [[nodiscard]] image_recipe recipe_for(const interface_port& input) const;

  friend bool operator==(const image_arguments&, const image_arguments&) = default;

 private:
  void choose_layout(const interface_port& input, image_recipe& recipe) const;
  void choose_channels(const interface_port& input, image_recipe& recipe) const;
  void choose_geometry(const interface_port& input, image_recipe& recipe) const;
  void choose_values(const interface_port& input, image_recipe& recipe) const;

  std::optional<std::string> size_;
  std::optional<std::string> resize_;
  std::string filter_;
  std::string channels_;
  std::string layout_;
  std::string range_;
  std::optional<std::string> mean_;
  std::optional<std::string> deviation_;
};

/// The extent that the input gives to the axis with this letter in `layout`: 0 if it is free, 1 if it is
/// absent.
std::size_t fixed_extent(const interface_port& input, const std::string& layout, char axis);

}  // namespace graft::cli
