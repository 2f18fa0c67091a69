#pragma once

#include <graft/ir/model.hpp>

#include <cstddef>
#include <cstdint>
#include <vector>

namespace graft {

/// How hard `check` tries to break a rule.
struct check_options {
  /// How many graphs to build from each rule's pattern. Each example gets a fifth as many.
  std::size_t trials = 1000;
  std::uint64_t seed = 0;
  /// Whole models that every rule is also tried on, with made-up inputs. They bring what no pattern or
  /// example can say: subgraphs, local functions, dead code. One that does not run is an error.
  std::vector<model> models = {};
};

}  // namespace graft
