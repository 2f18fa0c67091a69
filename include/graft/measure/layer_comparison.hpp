#pragma once

#include <graft/core/element_type.hpp>
#include <graft/core/extents.hpp>
#include <graft/measure/distribution.hpp>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace graft {

/// The ends of a quantizer's range, and how many of the values that it was given lay beyond each.
struct clipping {
  double low = 0;
  double high = 0;
  std::uint64_t below = 0;
  std::uint64_t above = 0;
};

/// What a layer of the candidate reads: a weight as it is decoded, or an activation before it is rounded.
struct layer_operand {
  std::string name;
  bool is_weight = false;
  element_type type = element_type::unknown;
  extents shape = {};  ///< In the first run.
  distribution values = {};
  /// Of an activation, unless its quantizer has one for each channel or finds one on each run.
  std::optional<clipping> range = std::nullopt;
};

/// A float value that both models compute under one name. An SQNR is in dB. It is infinite if they agree, and
/// NaN if one of them has a NaN or an infinity that the other lacks.
struct compared_layer {
  std::string name;
  std::string node;  ///< The name of the node that makes it in the reference, if that has one.
  /// That node's operator: "Relu", or "Conv + BatchNormalization" if the candidate has them as one.
  std::string op;
  extents shape = {};  ///< In the first run.
  /// With the error of all the layers before it.
  double accumulated_sqnr = 0;
  /// With the reference's results in the place of those of the layers before it.
  double own_sqnr = 0;
  /// Each channel differs by a factor that later layers undo, as after equalization. The figures leave those
  /// out.
  bool rescaled = false;
  distribution reference = {};
  distribution candidate = {};
  std::vector<layer_operand> operands = {};  ///< The first few.
};

/// Where, inside two models, their answers part.
struct layer_comparison {
  std::size_t runs = 0;
  std::size_t made_up_runs = 0;             ///< Figures from these are no measure of accuracy.
  std::vector<compared_layer> layers = {};  ///< In the order of the reference's main graph.
  std::size_t unpaired = 0;                 ///< Float values of the reference that the candidate lacks.
  std::size_t reshaped = 0;                 ///< Those that it has in another shape or as integers.
  std::string why_not_run = {};             ///< Why there are no layers, if a model could not run.
};

/// For `compare_layers`.
struct layer_options {
  /// Only the first runs are made: until there are so many, or so many elements have been compared.
  std::size_t most_runs = 64;
  std::size_t most_elements = 30'000'000;
  /// Recognizes layers whose channels were rescaled. Otherwise the factors count as error.
  bool allow_rescaling = true;
};

}  // namespace graft
