#include <graft/core/progress.hpp>
#include <graft/data/npz_writer.hpp>
#include <graft/ops/carry.hpp>

#include <algorithm>

#include "../jobs/data_arguments.hpp"
#include "../jobs/error_stage.hpp"
#include "../jobs/reports.hpp"
#include "output_guard.hpp"
#include "running_arguments.hpp"
#include "subcommand.hpp"
#include "terminal.hpp"

namespace graft::cli {
namespace {

outcome describe(const std::string& path, const run_tally& runs,
                 const std::vector<data::written_array>& arrays) {
  outcome result{text("Made ", runs, "\nWrote ", printable(path), '\n'), json::object({{"output", path}})};
  json outputs = json::array();
  for (const data::written_array& array : arrays) {
    const bool separate = array.joined == data::joining::separate;
    const std::string& name = array.name;
    result.text += separate ? text("  ", name, "/0 to ", name, '/', runs.count - 1, ": ", array.type,
                                   ", of different shapes\n")
                            : text("  ", name, ": ", array.type, array.shape, '\n');
    outputs.append(json::object({{"name", array.name},
                                 {"type", to_string(array.type)},
                                 {"shape", separate ? json{} : json{array.shape}}}));
  }
  add_runs(result.object, runs);
  result.object.set("outputs", outputs);
  return result;
}

class run_command final : public subcommand {
 public:
  void declare(option_list& options) override {
    options.required("MODEL", "", model_path_, "An ONNX model or a .graft program");
    options.required("-o,--output", "OUT.npz", output_path_, "Where to write the outputs");
    data_.declare(options);
    running_.declare(options);
  }

  outcome run(const context& shared) override {
    check_output(output_path_, ".npz", {model_path_, data_.path()});
    const runnable opened = running_.open(model_path_, shared);
    const model_interface ports = interface_of(opened.source);
    compare_options how = data_.open(ports, shared);
    if (!how.samples) {
      if (!std::all_of(ports.inputs.begin(), ports.inputs.end(),
                       [](const interface_port& p) { return p.has_default; }))
        throw usage_error{"--data is required"};
      how.samples = std::vector<named_tensors>(1);
    }

    data::npz_writer writer{output_path_};
    run_tally runs;
    const run_function network =
        with_stage(stage_of(), [&] { return opened.start({.pool = how.pool, .seed = how.seed}); });
    carried_state state = with_stage(stage_of(), [&] { return carried_state{ports, how.carries}; });
    const progress_stage stage{"running"};
    const sample_source::reader read = how.samples.read();
    while (const std::optional<sample> next = read()) {
      stage.reach(next->position);
      const named_tensors outputs = with_stage(stage_of(next->origin), [&] {
        const named_tensors inputs = state.inputs_for(*next);
        runs.add(inputs);
        return network(inputs, runs.count - 1);
      });
      state.keep(outputs);
      writer.add(outputs, *next);
    }
    return describe(output_path_, runs, writer.commit());
  }

 private:
  /// `origin` names the sample, if there is one.
  [[nodiscard]] std::string stage_of(const std::string& origin = {}) const {
    return text("running ", model_path_, origin.empty() ? "" : " on ", origin);
  }

  std::string model_path_;
  std::string output_path_;
  data_arguments data_;
  running_arguments running_{data_};
};

}  // namespace

std::unique_ptr<subcommand> make_run() { return std::make_unique<run_command>(); }

}  // namespace graft::cli
