#pragma once

#include <graft/measure/comparison.hpp>
#include <graft/measure/detail/task_meter.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace graft {
namespace detail {

/// Pairs outputs by name, run after run.
class comparison_builder {
 public:
  /// `quantities` says which of the reference's outputs are rounded floats.
  explicit comparison_builder(std::vector<bool> quantities = {}, bool is_lossy = false,
                              bool has_samples = false)
      : quantities_{std::move(quantities)}, is_lossy_{is_lossy}, measures_tasks_{is_lossy && has_samples} {}

  /// Fails if the candidate lacks an output.
  void add(const named_tensors& inputs, const named_tensors& reference, const named_tensors& candidate) {
    name_index twins{candidate};
    is_decoder_ = decoder::is_decoder(inputs, reference);
    tasks_.resize(std::max(tasks_.size(), reference.size()));
    for (std::size_t i = 0; i < reference.size(); ++i) {
      const named_tensor* twin = twins.find(reference[i].name, i);
      if (twin == nullptr)
        fail("the output '", reference[i].name, "' is missing; found ", quoted_names(candidate));
      if (i == meters_.size())
        meters_.emplace_back(reference[i].name, i < quantities_.size() && quantities_[i]);
      meters_[i].add(reference[i].value, twin->value);
      if (measures_tasks_) tasks_[i].add(inputs, reference[i], twin->value, is_decoder_);
    }
    runs_.add(inputs);
    takes_inputs_ = takes_inputs_ || !inputs.empty();
  }

  [[nodiscard]] std::size_t runs() const { return runs_.count; }

  void write_to(comparison& result) const {
    result.runs = runs_;
    result.constant_model = !takes_inputs_;
    for (std::size_t i = 0; i < meters_.size(); ++i) {
      output_error& found = result.outputs.emplace_back(meters_[i].result());
      found.task = tasks_[i].result();
      found.is_cache = is_lossy_ && is_decoder_ && decoder::is_present(found.name);
    }
  }

 private:
  std::vector<bool> quantities_;
  bool is_lossy_;
  bool measures_tasks_;
  run_tally runs_;
  std::vector<error_meter> meters_;
  std::vector<task_meter> tasks_;
  bool is_decoder_ = false;
  bool takes_inputs_ = false;
};

}  // namespace detail

template <class>
std::string to_string(const output_error& output) {
  if (output.elements == 0) return "not compared";
  if (output.equal == output.elements) return "identical";
  std::string out =
      output.sqnr ? detail::decibels(*output.sqnr) : detail::percentage(output.equal_fraction()) + " equal";
  if (output.noise_floor) out += text(" beside a noise floor of ", detail::decibels(*output.noise_floor));
  if (const std::optional<channel_error>& worst = output.worst_channel) {
    out += text(", worst channel ", detail::decibels(worst->sqnr), " (", worst->index, " on ",
                worst->axis == 1 ? "axis 1" : "the last axis", ')');
  }
  if (const std::string task = to_string(output.task); !task.empty()) out += "; " + task;
  return output.moved_non_finite == 0
             ? out
             : text(out, ", ", output.moved_non_finite, " NaN or infinite in only one");
}

template <class>
std::string to_string(const comparison& found) {
  std::string out;
  if (found.runs.count > 0) out = text("Compared on ", found.runs, '\n');
  if (found.made_up_runs > 0) {
    const bool all = found.made_up_runs == found.runs.count;
    out += text(all ? "The inputs" : text("The inputs of ", found.made_up_runs, " runs"),
                " were made up, so these figures are no measure of accuracy.\n");
  }
  std::vector<output_error> caches;
  for (const output_error& output : found.outputs) {
    if (output.is_cache) {
      caches.push_back(output);
    } else {
      out += text("  ", printable(output.name), ": ", output, '\n');
    }
  }
  const auto worst_of = [](const std::vector<output_error>& figures) -> const output_error& {
    return *std::ranges::min_element(figures, {},
                                     [](const output_error& e) { return e.sqnr.value_or(HUGE_VAL); });
  };
  if (!caches.empty()) {
    const output_error& worst = worst_of(caches);
    out += text("  the worst of the cache's ", caches.size(), ", ", printable(worst.name), ": ", worst, '\n');
  }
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

template <class>
comparison compare(const runner& reference, const runner& candidate, const sample_source& samples,
                   const carried_state& state) {
  detail::comparison_builder builder{{}, true, true};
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
  if (result.runs.count == 0) result.why_not_run = "there were no samples";
  return result;
}

}  // namespace graft
