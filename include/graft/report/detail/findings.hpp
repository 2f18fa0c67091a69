#pragma once

#include <graft/measure/layer_comparison.hpp>
#include <graft/measure/verdict.hpp>

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Everything that a page shows. Where a part is missing, its `why_not_run` says why.
namespace graft::page::detail {

struct model_file {
  std::string role;  ///< Such as "Before".
  std::string path;
  std::size_t bytes = 0;
};

struct speeds {
  double before_ms = 0;  ///< Medians.
  double after_ms = 0;
  std::string conditions = {};
  std::string why_not_run = {};
};

struct tensor_row {
  std::string name;
  extents shape;
  std::size_t bytes = 0;  ///< With its scales or tables.
  std::string storage = {};
  std::optional<double> sqnr = std::nullopt;

  [[nodiscard]] double bits() const {
    return bytes == 0 ? 0 : 8 * static_cast<double>(bytes) / static_cast<double>(element_count(shape));
  }
};

struct findings {
  std::string title;
  std::string method;  ///< A sentence on what was done.
  model_file before;
  model_file after;
  comparison moved = {};
  verdict check = {};
  std::string samples_note = {};  ///< Which samples `moved` comes from, if not all.
  std::vector<tensor_row> tensors = {};
  speeds speed = {};
  layer_comparison inside = {};
  std::string transcript = {};  ///< What the command printed.
  std::string maker = {};
  bool offers_exclusion = false;  ///< Whether the step has `--exclude`.
  bool offers_more_bits = false;  ///< Whether `--bits-for` could widen a weight.
};

/// The name of the weight that some codes stand for.
inline std::string weight_behind(const std::string& name) {
  constexpr std::string_view suffix = "_codes";
  return name.ends_with(suffix) ? name.substr(0, name.size() - suffix.size()) : name;
}

}  // namespace graft::page::detail
