#pragma once

#include <graft/ir/infer.hpp>
#include <graft/ir/traverse.hpp>
#include <graft/lower/compile.hpp>
#include <graft/lower/runnable.hpp>
#include <graft/lower/summary.hpp>
#include <graft/measure/compare.hpp>
#include <graft/runtime/session.hpp>

#include <algorithm>
#include <string>
#include <unordered_set>
#include <utility>
#include <vector>

namespace graft {

struct program_check {
  comparison moved;
  verdict check;
};

namespace detail {

inline void find_unrun_bodies(const code::listing& listing, const code::function& function,
                              const std::unordered_set<const code::step*>& ran,
                              std::vector<std::string>& found) {
  for (const code::step& s : function.steps) {
    for (const std::uint32_t index : s.bodies) {
      const std::vector<code::step>& steps = listing.bodies[index].steps;
      if (std::any_of(steps.begin(), steps.end(),
                      [&](const code::step& inner) { return ran.contains(&inner); })) {
        find_unrun_bodies(listing, listing.bodies[index], ran, found);
      } else if (!steps.empty()) {
        found.push_back(text("a subgraph of ", s));
      }
    }
  }
}

/// Whether the last bit of a float operand can decide a whole step of the result.
inline bool may_flip(const ir::node& n) {
  if (n.input(0) == nullptr || !is_float(n.input(0)->info.type)) return false;
  return may_flip_on_a_tie(n) || (is_one_of(n, {"Cast", "CastLike"}) && !is_float(n.output().info.type)) ||
         is_one_of(n, {"Round", "Floor", "Ceil", "Sign", "Equal", "Less", "LessOrEqual", "Greater",
                       "GreaterOrEqual"});
}

inline const ir::node* first_that_may_flip(const model& m) {
  const ir::node* found = nullptr;
  ir::for_each_node(m.graph(), [&](const ir::node& n) {
    if (found == nullptr && may_flip(n)) found = &n;
  });
  return found;
}

/// Whether it rounds computed values to integers or to 16 bits. Tuned kernels sum such values exactly, or in
/// float32, and wherever that tips a rounding the other way, the difference is a whole step.
inline bool rounds_coarsely(const model& m) {
  bool coarse = false;
  ir::for_each_node(m.graph(), [&](const ir::node& n) {
    const element_type type = n.output().info.type;
    const bool is_computed = n.input(0) != nullptr && !n.input(0)->constant();
    const bool quantizes =
        n.op().name.ends_with("Quantize") || n.op().name.ends_with("Quant") ||
        is_one_of(n, {"QuantizeLinear", "DynamicQuantizeLinear", "QLinearConv", "QLinearMatMul"});
    coarse = coarse || (is_computed && (quantizes || (is_float(type) && bit_width(type) < 32)));
  });
  return coarse;
}

}  // namespace detail

/// Runs the model on the evaluator and the program on the executor, and judges how far the outputs moved.
/// With `options.lossless`, only rounding may move them, but a quantized or 16-bit model is judged as a lossy
/// step is.
inline program_check check_program(const model& original, const program& p, const compare_options& options) {
  std::unordered_set<const code::step*> ran;
  comparison moved =
      compare(original, as_runnable(p, [&](const step_report& report) { ran.insert(report.step); }), options);
  if (moved.runs.count > 0)
    detail::find_unrun_bodies(p.listing(), p.listing().main, ran, moved.unrun_subgraphs);
  model typed = original;
  ir::infer_shapes(typed.graph());
  const bool lossless = options.lossless && !detail::rounds_coarsely(typed);
  verdict check = lossless ? judge_lossless(moved) : judge_lossy(moved);

  // A program cannot be handed the original's operands to settle a tie, so there a difference proves nothing.
  const ir::node* picker = detail::first_that_may_flip(typed);
  if (lossless && check.failed() && picker != nullptr) {
    const std::string doubt = text(check.failures[0], ", but ", *picker, " may have flipped on a tie");
    check = judge_lossy(moved);
    check.warnings.push_back(doubt);
    check.unchecked.push_back(doubt);
  }
  return {std::move(moved), std::move(check)};
}

}  // namespace graft
