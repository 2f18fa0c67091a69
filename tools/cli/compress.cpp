#include <graft/compress.hpp>

#include <optional>

#include "data_arguments.hpp"
#include "error_stage.hpp"
#include "extended.hpp"
#include "model_arguments.hpp"
#include "output_guard.hpp"
#include "report_arguments.hpp"
#include "reports.hpp"
#include "rule_arguments.hpp"
#include "running_arguments.hpp"
#include "subcommand.hpp"

namespace graft::cli {
namespace {

json describe(const compress_report& report) {
  json tensors = json::array();
  for (const compressed_tensor& t : report.tensors) {
    json object = to_json(t);
    object.set("bits_per_weight", t.bits_per_weight());
    object.set("step", t.step);
    object.set("error", t.error);
    tensors.append(object);
  }
  json object = to_json(report.rewrites);
  object.set("tensors", tensors);
  object.set("bits_per_weight", report.bits_per_weight());
  object.set("bytes_before", report.bytes_before);
  object.set("bytes_after", report.bytes_after);
  object.set("ratio", report.ratio());
  object.set("held_out_sqnr", report.held_out_sqnr);
  object.set("check", to_json(report.moved, report.check));
  return object;
}

class compress_command final : public subcommand {
 public:
  void declare(const option_list& options) override {
    options.required("MODEL", "", model_path_, "The ONNX model");
    options.required("-o,--output", "OUT.graft", output_path_, "Where to write the program");
    options.option("--error", "E", error_, "The relative error of each weight (default: 0.02)");
    options.option("--ratio", "R", ratio_, "Make the file this many times smaller; best with --data");
    options.option("--min-sqnr", "DB", min_sqnr_,
                   "Make the smallest file whose outputs meet this, or with another goal fail under it; "
                   "needs --data, unless it is 0 for no bound");
    options.option("--closed-form", "K", closed_form_,
                   "Take each step from the weight's norm; a larger K is finer");
    options.option("--tolerance", "T", tolerance_, "For --error and --closed-form (default: 0.01)");
    options.count("--iterations", 1, 10'000, iterations_,
                  "The most steps that --error tries on a weight (default: 100)");
    options.repeated("--exclude", "GLOB", exclude_,
                     "Leave these weights, or those of these nodes, as floats");
    options.flag("--strip", strip_, "Leave out the graph that export needs, and all names of nodes");
    options.flag("--no-check", no_check_, "Do not run the program to see how far its outputs moved");
    rules_.declare(options);
    report_.declare(options);
    data_.declare(options);
    loading_.declare(options);
  }

  outcome run(const context& shared) override {
    check_output(output_path_, ".graft", {model_path_, data_.path()});
    check_usage();
    report_.check_path({model_path_, data_.path(), output_path_});
    if (is_program(model_path_)) fail("cannot compress ", model_path_, ": it is a program, not ONNX");
    const model m = loading_.load(model_path_, shared);
    const compare_options how = data_.open(interface_of(m), shared, allocates());
    const compress_result made = compress_naming_file(m, how, shared);
    save(made.compressed, output_path_);
    outcome result{text(made.report, "Wrote ", output_path_, '\n'), describe(made.report)};
    if (!no_check_) result.doubt = doubt_in(made.report.check);
    result.object.set("output", output_path_);
    if (report_.is_wanted())
      report_.write(page::of_compressing({model_path_, m}, {output_path_, made.compressed}, made.report, how),
                    result);
    return result;
  }

 private:
  [[nodiscard]] bool allocates() const { return ratio_ || aims_at_sqnr(); }
  [[nodiscard]] bool has_bound() const { return min_sqnr_.value_or(0) != 0; }
  [[nodiscard]] bool aims_at_sqnr() const { return has_bound() && !error_ && !ratio_ && !closed_form_; }

  void check_usage() const {
    const auto need = [](bool condition, const char* message) {
      if (!condition) throw usage_error{message};
    };
    int goals = 0;
    for (const std::optional<double>& given : {error_, ratio_, closed_form_}) goals += given ? 1 : 0;
    need(goals <= 1, "give only one of --error, --ratio and --closed-form");
    need(!error_ || (*error_ > 0 && *error_ < 1), "--error must be between 0 and 1");
    need(ratio_.value_or(1) > 0, "--ratio must be positive");
    need(closed_form_.value_or(1) > 0, "--closed-form must be positive");
    need(tolerance_.value_or(0) >= 0, "--tolerance cannot be negative");
    need(!tolerance_ || !allocates(), "--tolerance is only for --error and --closed-form");
    need(iterations_ == 0 || (!allocates() && !closed_form_), "--iterations is only for --error");
    need(!has_bound() || data_.has_data(), "--min-sqnr needs --data");
    need(!has_bound() || !no_check_, "--min-sqnr cannot go with --no-check");
    need(!no_check_ || !data_.has_data() || ratio_,
         "here --data is only for the check, which --no-check switches off");
  }

  [[nodiscard]] decltype(compress_options::aim) aim() const {
    if (ratio_) return goal::ratio{*ratio_};
    if (aims_at_sqnr()) return goal::min_sqnr{*min_sqnr_};
    if (closed_form_)
      return goal::closed_form{*closed_form_, tolerance_.value_or(goal::closed_form{}.tolerance)};
    const goal::error usual;
    return goal::error{error_.value_or(usual.relative), tolerance_.value_or(usual.tolerance),
                       iterations_ != 0 ? iterations_ : usual.max_iterations};
  }

  [[nodiscard]] compress_result compress_naming_file(const model& m, const compare_options& how,
                                                     const context& shared) const {
    compress_options options{.aim = aim(),
                             .exclude = exclude_,
                             .compiling = extended({.keep = strip_ ? debug_info::none : debug_info::source}),
                             .check = !no_check_,
                             .min_sqnr = aims_at_sqnr() ? std::nullopt : min_sqnr_,
                             .checking = how};
    options.compiling.passes.rules = rules_.open(shared, listed_rules());
    options.compiling.passes.diagnostics = [&shared](const diagnostic& message) {
      if (message.level == severity::warning || message.stage == "compressing")
        emit(shared.diagnostics, message);
    };
    try {
      return compress(m, options);
    } catch (const error& e) {
      throw e.stage() == "compressing" ? e.in_stage("compressing " + model_path_)
                                       : while_compiling(model_path_, e);
    }
  }

  std::string model_path_;
  std::string output_path_;
  std::optional<double> error_;
  std::optional<double> ratio_;
  std::optional<double> min_sqnr_;
  std::optional<double> closed_form_;
  std::optional<double> tolerance_;
  std::size_t iterations_ = 0;
  std::vector<std::string> exclude_;
  bool strip_ = false;
  bool no_check_ = false;
  rule_arguments rules_;
  report_arguments report_;
  data_arguments data_;
  model_arguments loading_;
};

}  // namespace

std::unique_ptr<subcommand> make_compress() { return std::make_unique<compress_command>(); }

}  // namespace graft::cli
