#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

namespace graft::weights {

/// A weight with fewer elements stays float: its scales and its node would cost what it saves.
inline constexpr std::size_t least_elements = 256;

/// How a channel's scale is found.
enum class scale_choice : std::uint8_t {
  min_max,      ///< The least scale at which nothing saturates. Two passes over a weight.
  least_error,  ///< Gives up outliers where that lowers the squared error. About 35 passes.
};

/// How a weight becomes codes.
struct encoding {
  /// From 2 to 8. Without blocks, codes reach ±(2^(bits - 1) - 1), and take a byte each whatever this is.
  int bits = 8;
  /// By default `least_error` below 8 bits, in integer layers, and for tensors of more than two axes, such as
  /// filters. Other matrices make up the largest models, where a search takes seconds, and get `min_max`.
  std::optional<scale_choice> scales = std::nullopt;
  /// If not 0, so many neighbouring inputs of a channel share a scale, which is always searched for. Codes of
  /// up to 4 bits then take half a byte. Powers of two over 256 are refused.
  std::size_t block = 0;
};

/// A scale for every `size` elements along `axis`, as in a blocked DequantizeLinear.
struct blocking {
  std::size_t axis = 0;
  std::size_t size = 32;
};

}  // namespace graft::weights
