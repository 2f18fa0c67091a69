#pragma once

#include <graft/quant/format.hpp>
#include <graft/weights/encoding.hpp>

#include <string>
#include <vector>

namespace graft::quant {

/// Other bits for the weights that a glob names, by their own names or by those of the nodes that read them.
struct bits_override {
  std::string glob;
  int bits = 8;
};

/// What partition, annotate and calibrate have to agree on.
struct config {
  activation_format activations = {};
  weights::encoding weights = {};
  /// Globs, with `*` and `?`. A node stays in float if one matches its name, its result's, or its weight's.
  std::vector<std::string> skip = {};
  /// The model finds each activation's range as it runs. That pays only for products with a weight matrix.
  bool dynamic = false;
  /// The last one that matches a weight counts.
  std::vector<bits_override> bits_for = {};
};

}  // namespace graft::quant
