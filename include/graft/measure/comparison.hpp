#pragma once

#include <graft/core/printable.hpp>
#include <graft/core/progress.hpp>
#include <graft/core/samples.hpp>
#include <graft/ir/interface.hpp>
#include <graft/measure/carry.hpp>
#include <graft/measure/sqnr.hpp>

#include <algorithm>
#include <charconv>
#include <cmath>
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

  struct group {
    std::string inputs;  ///< As in "ids: int64[2, 16], mask: int64[2, 16]".
    std::size_t runs = 0;
  };

  std::size_t count = 0;
  std::vector<group> groups = {};  ///< The first few; `count` may be more than their sum.

  void add(const named_tensors& inputs) {
    ++count;
    std::string shapes;
    for (const auto& [name, value] : inputs) shapes += text(shapes.empty() ? "" : ", ", name, ": ", value);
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
  std::string obstacle = {};
  /// What went wrong in the candidate where the reference ran. Empty if nothing did.
  std::string breakdown = {};
  std::vector<std::string> unrun_subgraphs = {};  ///< Changed, but reached by no run.
  bool constant_model = false;                    ///< It takes no inputs, so its outputs cannot vary.

  /// The lowest SQNR of any output, or input of a decision.
  [[nodiscard]] std::optional<double> worst_sqnr() const {
    std::optional<double> worst;
    for (const auto* figures : {&outputs, &decision_inputs}) {
      for (const output_error& figure : *figures) {
        if (figure.sqnr && (!worst || *figure.sqnr < *worst)) worst = figure.sqnr;
      }
    }
    return worst;
  }

  /// Everything about which these figures say nothing, each with the reason.
  [[nodiscard]] std::vector<std::string> unchecked() const {
    std::vector<std::string> gaps;
    if (!obstacle.empty()) gaps.push_back(obstacle);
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

namespace detail {

inline std::string with_decimals(double number, int decimals) {
  std::array<char, 400> digits{};
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number,
                                       std::chars_format::fixed, decimals)
                             .ptr};
}

inline std::string decibels(double figure) { return with_decimals(figure, 1) + " dB"; }

/// Rounded down, so that 100% means all.
inline std::string percentage(double part) { return with_decimals(std::floor(part * 1e4) / 100, 2) + '%'; }

/// Pairs outputs by name, run after run.
class comparison_builder {
 public:
  /// `quantities` says which of the reference's outputs are rounded floats.
  explicit comparison_builder(std::vector<bool> quantities = {}) : quantities_{std::move(quantities)} {}

  /// Fails if the candidate lacks an output.
  void add(const named_tensors& inputs, const named_tensors& reference, const named_tensors& candidate) {
    name_index twins{candidate};
    for (std::size_t i = 0; i < reference.size(); ++i) {
      const named_tensor* twin = twins.find(reference[i].name, i);
      if (twin == nullptr)
        fail("the output '", reference[i].name, "' is missing; found ", quoted_names(candidate));
      if (i == meters_.size())
        meters_.emplace_back(reference[i].name, i < quantities_.size() && quantities_[i]);
      meters_[i].add(reference[i].value, twin->value);
    }
    runs_.add(inputs);
    takes_inputs_ = takes_inputs_ || !inputs.empty();
  }

  [[nodiscard]] std::size_t runs() const { return runs_.count; }

  void write_to(comparison& result) const {
    result.runs = runs_;
    result.constant_model = !takes_inputs_;
    for (const error_meter& meter : meters_) result.outputs.push_back(meter.result());
  }

 private:
  std::vector<bool> quantities_;
  run_tally runs_;
  std::vector<error_meter> meters_;
  bool takes_inputs_ = false;
};

}  // namespace detail

/// "identical", "41.2 dB, worst channel 30.1 dB (7 on axis 1)" or "99.50% equal".
inline std::string to_string(const output_error& output) {
  if (output.elements == 0) return "not compared";
  if (output.equal == output.elements) return "identical";
  std::string out =
      output.sqnr ? detail::decibels(*output.sqnr) : detail::percentage(output.equal_fraction()) + " equal";
  if (output.noise_floor) out += text(" beside a noise floor of ", detail::decibels(*output.noise_floor));
  if (const std::optional<channel_error>& worst = output.worst_channel) {
    out += text(", worst channel ", detail::decibels(worst->sqnr), " (", worst->index, " on ",
                worst->axis == 1 ? "axis 1" : "the last axis", ')');
  }
  return output.moved_non_finite == 0
             ? out
             : text(out, ", ", output.moved_non_finite, " NaN or infinite in only one");
}

/// The report: the runs, a line for each output, and what was not checked. Each line ends in a newline.
inline std::string to_string(const comparison& found) {
  std::string out;
  if (found.runs.count > 0) out = text("Compared on ", found.runs, '\n');
  if (found.made_up_runs > 0) {
    const bool all = found.made_up_runs == found.runs.count;
    out += text(all ? "The inputs" : text("The inputs of ", found.made_up_runs, " runs"),
                " were made up, so these figures are no measure of accuracy.\n");
  }
  for (const output_error& output : found.outputs)
    out += text("  ", printable(output.name), ": ", output, '\n');
  const auto worst_of = [](const std::vector<output_error>& figures) -> const output_error& {
    return *std::ranges::min_element(figures, {},
                                     [](const output_error& e) { return e.sqnr.value_or(HUGE_VAL); });
  };
  if (!found.decision_inputs.empty()) {
    const output_error& worst = worst_of(found.decision_inputs);
    out +=
        text("Both took the original's decisions. The worst is ", printable(worst.name), ": ", worst, '\n');
  }
  if (!found.inner_values.empty()) {
    const output_error& worst = worst_of(found.inner_values);
    out += text("The original amplifies rounding, so each layer was compared alone. The worst makes ",
                printable(worst.name), ": ", worst, '\n');
  }
  if (!found.breakdown.empty()) out += text("The changed model fails: ", printable(found.breakdown), '\n');
  for (const std::string& gap : found.unchecked()) out += text("not checked: ", printable(gap), '\n');
  return out;
}

/// Anything that runs: an evaluator, a session, another runtime.
using runner = std::function<named_tensors(const named_tensors&)>;

/// Runs both on every sample; each carries its own copy of `state`. Whatever they throw passes through.
inline comparison compare(const runner& reference, const runner& candidate, const sample_source& samples,
                          const carried_state& state = {}) {
  detail::comparison_builder builder;
  carried_state reference_state = state;
  carried_state candidate_state = state;
  const progress_stage stage{"comparing"};
  const sample_source::reader read = samples.read();
  while (const std::optional<sample> next = read()) {
    stage.reach(next->position);
    const named_tensors inputs = reference_state.inputs_for(*next);
    const named_tensors expected = reference(inputs);
    const named_tensors actual = candidate(candidate_state.inputs_for(*next));
    builder.add(inputs, expected, actual);
    reference_state.keep(expected);
    candidate_state.keep(actual);
  }
  comparison result;
  builder.write_to(result);
  if (result.runs.count == 0) result.obstacle = "there were no samples";
  return result;
}

}  // namespace graft
