#pragma once

#include <graft/ops/descriptor.hpp>
#include <graft/pattern/rule_set.hpp>
#include <graft/runtime/device.hpp>

#include <vector>

namespace graft {

/// What a command made by CMake's `graft_add_command` has besides Graft's own. Each goes before Graft's.
struct extensions {
  /// All that a model may hold, and all that your rules make.
  operator_set operators = {};
  /// For `optimize`, `quantize` and `calibrate`, and wherever a model is compiled.
  pattern::rule_table rewrites = {};
  /// These three are for wherever a model is compiled.
  pattern::rule_table variants = {};
  pattern::rule_table fusions = {};
  std::vector<device> devices = {};
};

}  // namespace graft

/// You define this, in one of the sources of `graft_add_command`. The command calls it once.
graft::extensions graft_extensions();
