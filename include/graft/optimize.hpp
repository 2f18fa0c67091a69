#pragma once

#include <graft/core/diagnostics.hpp>
#include <graft/ir/model.hpp>
#include <graft/measure/compare.hpp>
#include <graft/measure/verdict.hpp>
#include <graft/onnx/opset.hpp>
#include <graft/passes/fake_quantize.hpp>
#include <graft/passes/precision.hpp>
#include <graft/pattern/rewrite.hpp>
#include <graft/rules/catalogue.hpp>

#include <optional>
#include <string>
#include <vector>

namespace graft {

/// For `optimize`.
struct optimize_options {
  rewrite_options rules = {};
  /// Runs the model before and after, and fails if its outputs moved.
  bool check = true;
  compare_options checking = {};
  diagnostic_sink diagnostics = {};
  /// Float16 or bfloat16 ends with `narrow_floats`, which gets the check of a lossy step.
  element_type precision = element_type::float32;
  std::vector<std::string> keep_float32 = {};
  /// Any form but `keep` gets that check too.
  fake_quantize_form fake_quantize = fake_quantize_form::keep;
};

/// What `optimize` did, and what its check found.
struct optimize_report {
  rewrite_report rewrites;
  /// Empty if the check was switched off.
  std::optional<comparison> moved = std::nullopt;
  /// Never a failure, which is an error instead. It may well be "not checked".
  verdict check = {.unchecked = {"the check was switched off"}};
  /// Empty unless a precision was asked for. `moved` and `check` then cover it too.
  std::optional<precision_report> precision = std::nullopt;
};

/// Applies your rules and the catalogue until none fires, and then any precision. If the rules move the
/// outputs, the error names the guilty one. After a failed check the model is as it was.
template <class = void>
optimize_report optimize(model& m, const optimize_options& options = {},
                         const pattern::rule_table& mine = {});

/// What the command prints.
template <class = void>
std::string to_string(const optimize_report& report);

}  // namespace graft

#ifndef GRAFT_COMPILED
#include <graft/detail/optimizer.hpp>
#endif
