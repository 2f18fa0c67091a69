#pragma once

#include <graft/core/diagnostics.hpp>
#include <graft/passes/fusion_options.hpp>
#include <graft/passes/instrument.hpp>
#include <graft/pattern/rewrite_options.hpp>
#include <graft/pattern/rule_set.hpp>
#include <graft/weights/encoding.hpp>
#include <graft/weights/rule.hpp>

#include <concepts>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace graft {

class pass_context;

/// A pass has a `name`, and is called with a model to change.
template <class P>
concept pass = requires(const P& p, model& m, pass_context& context) {
  { p.name } -> std::convertible_to<std::string_view>;
  p(m, context);
};

/// A pass with its type erased.
struct any_pass {
  std::string name;
  std::function<void(model&, pass_context&)> run;

  template <pass P>
    requires(!std::same_as<P, any_pass>)
  any_pass(P typed) : name{typed.name}, run{std::move(typed)} {}

  void operator()(model& m, pass_context& context) const { run(m, context); }
};

/// Which passes and rules run, and who watches them.
struct pass_options {
  /// Your own passes. They go first, so they see standard operators.
  std::vector<any_pass> passes = {};
  /// Without it convolutions and pools keep ONNX's layout, for which `cpu` has no tuned kernels.
  bool channels_last = true;
  /// Float16 or bfloat16 for mixed precision. Float32 leaves every type as it is.
  element_type precision = element_type::float32;
  /// Globs for the names of nodes, or of operators, that stay float32 besides those that always do.
  std::vector<std::string> keep_float32 = {};
  /// The weights that these rules find are stored as integers. See `weights::standard_rules`.
  std::vector<weights::weight_rule> quantize = {};
  weights::encoding encoding = {};
  /// Your own rules for rewriting, variants and fusion. Each set goes before Graft's, which neither
  /// undo them nor take their matches in an earlier pass.
  pattern::rule_table rewrites = {};
  pattern::rule_table variants = {};
  pattern::rule_table fusions = {};
  /// For rules of all three kinds. Its pool serves the other passes too.
  rewrite_options rules = {};
  fusion_options fusion = {};
  /// They have to outlive the context.
  std::vector<instrument*> instruments = {};
  diagnostic_sink diagnostics = {};
  /// Computes 16-bit floats in float32, on the tuned kernels. Without it each node rounds, and may overflow,
  /// as its types say.
  bool widen_halves = true;
  /// Nodes that Graft's rules, layout and fusions leave as they are. `compile` adds those that your devices
  /// accept.
  node_filter reserved = {};
};

}  // namespace graft
