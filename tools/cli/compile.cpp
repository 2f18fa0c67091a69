#include <graft/compile.hpp>
#include <graft/passes/instruments.hpp>

#include <optional>

#include "compile_arguments.hpp"
#include "data_arguments.hpp"
#include "error_stage.hpp"
#include "output_guard.hpp"
#include "reports.hpp"
#include "running_arguments.hpp"
#include "subcommand.hpp"

namespace graft::cli {
namespace {

void add_timings(outcome& result, const pass_timer& timer) {
  json passes = json::array();
  for (const pass_timer::timing& t : timer.timings())
    passes.append(json::object({{"name", t.name}, {"depth", t.depth}, {"ms", t.time.count() * 1000}}));
  result.object.set("passes", passes);
  result.text.insert(0, to_string(timer));
}

class compile_command final : public subcommand {
 public:
  void declare(const option_list& options) override {
    options.required("MODEL", "", input_path_, "An ONNX model");
    options.required("-o,--output", "OUT.graft", output_path_, "Where to write the program");
    options.flag("--no-check", no_check_, "Do not run the model and the program to compare their outputs");
    options.option("--function", "NAME", function_, "Compile only this local function");
    options.option("--save-graphs", "FOLDER", graph_folder_, "Write the graph as text after each pass");
    options.flag("--time-passes", time_passes_, "List the time of each pass and stage");
    compiling_.declare(options);
    data_.declare(options);
    loading_.declare(options);
  }

  outcome run(const context& shared) override {
    check_output(output_path_, ".graft", {input_path_, data_.path()});
    if (no_check_ && data_.has_data())
      throw usage_error{"--data is only for the check, which --no-check switches off"};
    if (is_program(input_path_)) fail("cannot compile ", input_path_, ": it is a program, not ONNX");
    compile_options options = compiling_.open(shared);
    std::optional<graph_saver> saver;
    pass_timer timer;
    if (graph_folder_) options.passes.instruments.push_back(&saver.emplace(*graph_folder_));
    if (time_passes_) options.passes.instruments.push_back(&timer);
    model m = loading_.load(input_path_, shared);
    const std::size_t bytes_before = m.source_bytes;
    const program made = compile_file(m, options);

    const program_check checked = check(m, made, options, shared);
    const plan_summary plan = summarize(made.listing());
    outcome result{
        text(to_string(plan), no_check_ ? "not checked: the check was switched off\n"
                                        : text(checked.moved, "Check: ", checked.check.explained(), '\n')),
        json::object({{"plan", to_json(plan)}, {"check", to_json(checked.moved, checked.check)}})};
    if (!no_check_) result.doubt = doubt_in(checked.check);
    if (time_passes_) add_timings(result, timer);
    if (checked.check.failed()) {
      result.failure = text("compiling ", input_path_, ": ", joined(checked.check.failures));
      return result;
    }

    save(made, output_path_);
    const std::size_t written = file_size(made);
    result.text += text("Bytes: ", bytes_before, " -> ", written, '\n');
    result.object.set("output", output_path_);
    result.object.set("bytes_before", bytes_before);
    result.object.set("bytes_after", written);
    return result;
  }

 private:
  /// Leaves in `m` the model that the program stands for.
  program compile_file(model& m, const compile_options& options) const {
    try {
      if (function_) m = extract_function(std::move(m), *function_);
      return compile(m, options);
    } catch (const error& e) {
      throw while_compiling(input_path_, e);
    }
  }

  [[nodiscard]] program_check check(const model& m, const program& made, const compile_options& options,
                                    const context& shared) const {
    const std::string off = "the check was switched off";
    compare_options checking = data_.open(made.ports(), shared);
    if (no_check_) return {{.why_not_run = off}, {.unchecked = {off}}};
    checking.lossless = options.passes.precision == element_type::float32;
    return check_program(m, made, checking);
  }

  std::string input_path_;
  std::string output_path_;
  std::optional<std::string> function_;
  std::optional<std::string> graph_folder_;
  bool time_passes_ = false;
  bool no_check_ = false;
  compile_arguments compiling_;
  data_arguments data_;
  model_arguments loading_;
};

}  // namespace

std::unique_ptr<subcommand> make_compile() { return std::make_unique<compile_command>(); }

}  // namespace graft::cli
