#pragma once

#include <graft/quant/format.hpp>
#include <graft/weights/encoding.hpp>

#include <string>
#include <vector>

namespace graft::quant {

/// What partition, annotate and calibrate have to agree on.
struct config {
  activation_format activations = {};
  weights::encoding weights = {};
  /// Globs, with `*` and `?`. A node stays in float if one matches its name, its result's, or its weight's.
  std::vector<std::string> skip = {};
  /// The model finds each activation's range as it runs. That pays only for products with a weight matrix.
  bool dynamic = false;
};

}  // namespace graft::quant
