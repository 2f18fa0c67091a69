#pragma once

#include <graft/lower/options.hpp>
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

  /// Leaves the devices out if every node is to run on `reference`.
  [[nodiscard]] compile_options added_to(compile_options options) const {
    options.passes.rewrites = rewrites;
    options.passes.variants = variants;
    options.passes.fusions = fusions;
    if (options.lowering.default_device != reference_device_name) options.lowering.devices = devices;
    return options;
  }
};

}  // namespace graft

/// You define this, in one of the sources of `graft_add_command`. The command calls it once.
graft::extensions graft_extensions();
