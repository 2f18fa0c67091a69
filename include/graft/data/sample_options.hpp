#pragma once

#include <graft/core/diagnostics.hpp>
#include <graft/core/samples.hpp>

#include <cstddef>
#include <vector>

namespace graft::data {

/// How arrays become the inputs of runs.
struct sample_options {
  /// Cuts axis 0 into runs of this many rows. With 0, it is cut only where the model fixes it smaller.
  std::size_t batch = 0;
  /// Also cuts axis 0, into single rows, if it is free and no two inputs name it differently.
  bool calibration = false;
  /// The inputs that these feed may be left out of the files, and are never cut.
  std::vector<carry> carries = {};
  /// Is told of the files and arrays that are not used, as long as the samples are read.
  diagnostic_sink diagnostics = {};
};

}  // namespace graft::data
