#pragma once

#include <graft/compile.hpp>
#include <graft/measure/detail/decisions.hpp>
#include <graft/measure/detail/judging.hpp>
#include <graft/ops/internal/rounded_products.hpp>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <unordered_set>
#include <utility>
#include <vector>

namespace graft {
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

inline bool rounds_activations(const code::listing& listing) {
  const auto rounds = [](const code::function& f) {
    return std::ranges::any_of(f.steps,
                               [](const code::step& s) { return s.op->id == id_of<ops::rounded_matmul>; });
  };
  return rounds(listing.main) || std::ranges::any_of(listing.bodies, rounds);
}

/// Holds a program to the bounds of a lossy step. Made-up inputs test its kernels as well as samples do.
inline verdict judge_coarse_program(comparison moved) {
  moved.made_up_runs = 0;
  const bool is_chaotic = std::ranges::any_of(moved.outputs, [](const output_error& output) {
    return output.noise_floor.value_or(noise_free_sqnr) < worrying_sqnr + noise_margin;
  });
  return judge_lossy(moved, is_chaotic ? std::optional{0.0} : std::nullopt);
}

inline verdict judge_program(const model& typed, const program& p, const comparison& moved) {
  if (rounds_coarsely(typed) || rounds_activations(p.listing())) return judge_coarse_program(moved);
  verdict strict = judge_lossless(moved);
  // A program cannot be handed the original's decisions, so there a difference proves nothing.
  const ir::node* decision = decision_set::all(typed.graph()).first();
  if (!strict.failed() || decision == nullptr) return strict;
  return {.failures = judge_lossy(moved, 0).failures,
          .unchecked = {text(strict.failures[0], ", but ", *decision, " may have flipped on a tie")}};
}

}  // namespace detail

template <class>
program_check check_program(const model& original, const program& p, const compare_options& options) {
  std::unordered_set<const code::step*> ran;
  comparison moved =
      compare(original, as_runnable(p, [&](const step_report& report) { ran.insert(report.step); }), options);
  if (moved.runs.count > 0)
    detail::find_unrun_bodies(p.listing(), p.listing().main, ran, moved.unrun_subgraphs);
  model typed = original;
  ir::infer_shapes(typed.graph());
  verdict check = options.lossless ? detail::judge_program(typed, p, moved) : judge_lossy(moved);
  return {std::move(moved), std::move(check)};
}

}  // namespace graft
