#pragma once

#include <graft/core/printable.hpp>
#include <graft/core/progress.hpp>
#include <graft/core/samples.hpp>
#include <graft/ir/interface.hpp>
#include <graft/measure/detail/figures.hpp>
#include <graft/measure/sqnr.hpp>
#include <graft/ops/carry.hpp>
#include <graft/ops/decoder_interface.hpp>

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace graft {

/// Counts runs and the shapes of their inputs.
struct run_tally {
  static constexpr std::size_t most_listed = 4;

  /// The runs whose inputs had the same types and shapes.
  struct group {
    std::string inputs;  ///< As in "ids: int64[2, 16], mask: int64[2, 16]".
    std::size_t runs = 0;
  };

  std::size_t count = 0;
  std::vector<group> groups = {};  ///< The first few; `count` may be more than their sum.

  void add(const named_tensors& inputs) {
    ++count;
    std::string shapes;
    std::size_t past = 0;
    for (const auto& [name, value] : inputs) {
      if (!decoder::is_past(name) || past++ == 0)
        shapes += text(shapes.empty() ? "" : ", ", name, ": ", value);
    }
    if (past > 1) shapes += text(", and ", past - 1, " more of the past");
    for (group& known : groups) {
      if (known.inputs == shapes) return static_cast<void>(++known.runs);
    }
    if (groups.size() < most_listed) groups.push_back({std::move(shapes), 1});
  }

  /// "8 runs of x: float32[2, 3]", or a line for each group if there are several.
  friend std::string to_string(const run_tally& tally) {
    std::string out = text(tally.count, tally.count == 1 ? " run" : " runs");
    if (tally.groups.size() == 1)
      return tally.groups[0].inputs.empty() ? out : text(out, " of ", printable(tally.groups[0].inputs));
    std::size_t listed = 0;
    for (const group& each : tally.groups) {
      out += text("\n  ", each.runs, " of ", printable(each.inputs));
      listed += each.runs;
    }
    return listed < tally.count ? text(out, "\n  ", tally.count - listed, " of other shapes") : out;
  }
};

/// How far the outputs of a candidate are from those of its reference.
struct comparison {
  run_tally runs = {};
  std::size_t made_up_runs = 0;  ///< Figures from these are no measure of accuracy.
  std::vector<output_error> outputs = {};
  /// What Ceil, TopK and their like were given, where that moved and the original's decision was followed.
  std::vector<output_error> decision_inputs = {};
  /// Only for an original that amplifies rounding: the inner value with the worst error of its own, and then
  /// the outputs, with each layer of the changed model going on from the original's values.
  std::vector<output_error> inner_values = {};
  /// Why the comparison could not run, or stopped early. Empty if it ran.
  std::string why_not_run = {};
  /// What went wrong in the candidate where the reference ran. Empty if nothing did.
  std::string breakdown = {};
  std::vector<std::string> unrun_subgraphs = {};  ///< Changed, but reached by no run.
  bool constant_model = false;                    ///< It takes no inputs, so its outputs cannot vary.

  /// The lowest SQNR of any output but a cache, or input of a decision.
  [[nodiscard]] std::optional<double> worst_sqnr() const {
    std::optional<double> worst;
    for (const auto* figures : {&outputs, &decision_inputs}) {
      for (const output_error& figure : *figures) {
        if (figure.sqnr && !figure.is_cache && (!worst || *figure.sqnr < *worst)) worst = figure.sqnr;
      }
    }
    return worst;
  }

  /// Of a language model's predictions.
  [[nodiscard]] std::optional<double> divergence() const {
    const output_error* logits = find_named(outputs, decoder::logits);
    return logits != nullptr ? logits->task.divergence : std::nullopt;
  }

  /// Everything about which these figures say nothing, each with the reason.
  [[nodiscard]] std::vector<std::string> unchecked() const {
    std::vector<std::string> gaps;
    if (!why_not_run.empty()) gaps.push_back(why_not_run);
    if (runs.count == 0 || !breakdown.empty()) return gaps;
    for (const output_error& output : outputs) {
      if (const std::string gap = gap_in(output); !gap.empty())
        gaps.push_back(text("the output '", output.name, "' ", gap));
    }
    for (const std::string& subgraph : unrun_subgraphs)
      gaps.push_back(text(subgraph, " was changed, but never ran"));
    return gaps;
  }

 private:
  [[nodiscard]] std::string gap_in(const output_error& output) const {
    if (output.reshaped_runs > 0)
      return text("has another shape in ", output.reshaped_runs, " of ", runs.count, " runs (",
                  output.mismatch, ')');
    if (output.elements == 0) return "was empty";
    if (is_float(output.type) && !output.sqnr) return "was never finite";
    return output.varied || constant_model ? "" : "never varied";
  }
};

/// "identical", "41.2 dB, worst channel 30.1 dB (7 on axis 1)" or "99.50% equal".
template <class = void>
std::string to_string(const output_error& output);

/// The report: the runs, a line for each output, and what was not checked. Each line ends in a newline.
template <class = void>
std::string to_string(const comparison& found);

/// Anything that runs: an evaluator, a session, another runtime.
using runner = std::function<named_tensors(const named_tensors&)>;

/// Runs both on every sample; each carries its own copy of `state`. Whatever they throw passes through.
template <class = void>
comparison compare(const runner& reference, const runner& candidate, const sample_source& samples,
                   const carried_state& state = {});

}  // namespace graft

#ifndef GRAFT_COMPILED
#include <graft/measure/detail/comparison_builder.hpp>
#endif
