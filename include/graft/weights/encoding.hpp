#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

namespace graft::weights {

/// A weight with fewer elements stays float: its scales and its node would cost what it saves.
inline constexpr std::size_t least_elements = 256;

enum class scale_choice : std::uint8_t {
  min_max,      ///< The least scale at which nothing saturates. Two passes over a weight.
  least_error,  ///< Gives up outliers where that lowers the squared error. About 35 passes.
};

/// How a weight becomes codes.
struct encoding {
  /// From 2 to 8. Codes reach ±(2^(bits - 1) - 1), and take a byte each whatever this is.
  int bits = 8;
  /// By default `least_error` below 8 bits, and for tensors of more than two axes, such as filters. Matrices
  /// make up the largest models, where a search takes seconds, so at 8 bits they get `min_max`.
  std::optional<scale_choice> scales = std::nullopt;
};

}  // namespace graft::weights
