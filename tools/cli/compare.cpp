#include <graft/measure/compare.hpp>

#include "data_arguments.hpp"
#include "extended.hpp"
#include "report_arguments.hpp"
#include "reports.hpp"
#include "running_arguments.hpp"
#include "subcommand.hpp"

namespace graft::cli {
namespace {

/// Why there are no figures to go by.
std::vector<std::string> reasons_for_no_answer(const comparison& found) {
  if (!found.breakdown.empty()) return {"the second model fails: " + found.breakdown};
  if (!found.why_not_run.empty()) return {"not checked: " + found.why_not_run};
  std::vector<std::string> reasons;
  for (const output_error& output : found.outputs) {
    if (output.reshaped_runs == found.runs.count)
      reasons.push_back(text("the output '", output.name, "' has another shape: ", output.mismatch));
  }
  return reasons;
}

/// The runnable of a program holds only its interface.
page::subject subject_of(const std::string& path, const runnable& opened, const context& shared) {
  if (is_program(path)) return {path, open_extended(path, shared.pool)};
  return {path, opened.source};
}

class compare_command final : public subcommand {
 public:
  void declare(const option_list& options) override {
    options.required("MODEL_A", "", reference_path_, "The reference");
    options.required("MODEL_B", "", candidate_path_, "The model to measure against it");
    options.option("--min-sqnr", "DB", min_sqnr_, "Fail if an output is under this many dB; needs --data");
    report_.declare(options);
    data_.declare(options);
    running_.declare(options);
  }

  outcome run(const context& shared) override {
    if (min_sqnr_ && !data_.has_data()) throw usage_error{"--min-sqnr needs --data"};
    report_.check_path({reference_path_, candidate_path_, data_.path()});
    const auto [reference, candidate] = running_.open_both(reference_path_, candidate_path_, shared);
    const compare_options how = data_.open(common_interface(reference.source, candidate.source), shared);
    const comparison found = compare(reference, candidate, how);

    verdict check{.failures = reasons_for_no_answer(found)};
    if (!check.failed())
      check = judge_lossy(found, min_sqnr_.value_or(0));  // It only measures, unless asked.
    if (!check.failed() && min_sqnr_.value_or(0) != 0 && !found.worst_sqnr())
      check.failures.emplace_back("the minimum SQNR cannot be checked: no output had floats to compare");
    outcome result{found.runs.count > 0 ? to_string(found) : "", to_json(found), true};
    if (check.failed())
      result.failure =
          text("comparing ", reference_path_, " with ", candidate_path_, ": ", joined(check.failures));
    if (report_.is_wanted()) {
      report_.write(page::of_comparing(subject_of(reference_path_, reference, shared),
                                       subject_of(candidate_path_, candidate, shared), found, check, how),
                    result);
    }
    return result;
  }

 private:
  std::string reference_path_;
  std::string candidate_path_;
  std::optional<double> min_sqnr_;
  report_arguments report_;
  data_arguments data_;
  running_arguments running_{data_};
};

}  // namespace

std::unique_ptr<subcommand> make_compare() { return std::make_unique<compare_command>(); }

}  // namespace graft::cli
