#pragma once

#include <graft/core/element_type.hpp>
#include <graft/core/extents.hpp>
#include <graft/core/printable.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace graft::weights {

/// What became of a tensor. All but the first two leave it alone.
enum class outcome : std::uint8_t {
  quantized,
  tied,  ///< It was a transposed copy of a table, and now reads that table's codes.
  too_small,
  short_channels,
  excluded,
  double_precision,
  already_quantized,
  overridable,
  output,
  not_a_weight,
  too_sensitive,  ///< A search left it in float.
};

/// In words, as reports have it.
constexpr std::string_view to_string(outcome what) {
  constexpr std::array<std::string_view, 11> words{"quantized",
                                                   "tied",
                                                   "too small",
                                                   "channels too short to shrink",
                                                   "excluded",
                                                   "double precision",
                                                   "already quantized",
                                                   "overridable",
                                                   "an output of its graph",
                                                   "not read as a weight",
                                                   "kept in float for accuracy"};
  return words.at(static_cast<std::size_t>(what));
}

/// A weight, or some other large tensor.
struct tensor_report {
  std::string name;
  std::string reader;  ///< The node that decided its axis, or else any that reads it.
  element_type type = element_type::unknown;
  extents shape = {};
  outcome what = outcome::quantized;
  std::size_t bytes_before = 0;
  std::size_t bytes_after = 0;                     ///< With its scales.
  std::string_view rule = {};                      ///< The one that found it.
  std::optional<std::size_t> axis = std::nullopt;  ///< Of the scales, if there are several.
  std::optional<double> sqnr = std::nullopt;       ///< Of the rounding, in dB.
  std::string tied_to = {};
  std::optional<int> bits = std::nullopt;  ///< Of its codes, if they have a fixed range.
  std::size_t block = 0;                   ///< If not 0, so many elements along `axis` share a scale.
};

/// Its name, type and shape, safe to print.
inline std::string label_of(const tensor_report& t) {
  return text(printable(t.name.empty() ? "(for " + t.reader + ')' : t.name), ' ', t.type, t.shape);
}

/// For a tensor that was not quantized.
inline std::string why_not_rounded(const tensor_report& t) {
  if (t.what == outcome::tied) return text("tied to '", printable(t.tied_to), "', whose transpose it is");
  return text("left alone, ", t.what, t.what == outcome::not_a_weight ? " by " + printable(t.reader) : "");
}

}  // namespace graft::weights
