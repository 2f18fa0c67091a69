#include <graft/lower/timing.hpp>
#include <graft/measure/comparison.hpp>
#include <graft/simd/isa.hpp>

#include <algorithm>

#include "data_arguments.hpp"
#include "error_stage.hpp"
#include "kernel_times.hpp"
#include "reports.hpp"
#include "running_arguments.hpp"
#include "subcommand.hpp"

namespace graft::cli {
namespace {

class bench_command final : public subcommand {
 public:
  void declare(const option_list& options) override {
    options.required("MODEL", "", model_path_, "An ONNX model or a .graft program");
    options.count("--runs", 1, 1'000'000, runs_,
                  "How many runs to time (default: a second's worth, at least 5)");
    options.flag("--steps", by_step_, "List the time of each step instead of each kernel");
    options.flag("--roofline", roofline_,
                 "Measure the processor's peak rates, and show each kernel's share of its limit");
    data_.declare(options);
    running_.declare(options);
  }

  outcome run(const context& shared) override {
    const stopwatch loading;
    const program p = running_.open_program(model_path_, shared);
    const double open_ms = loading.ms();
    const compare_options how = data_.open(p.ports(), shared);
    return with_stage("running " + model_path_, [&] { return measure(p, how, open_ms); });
  }

 private:
  [[nodiscard]] outcome measure(const program& p, const compare_options& how, double open_ms) const {
    const stopwatch packing;
    session running{p, {.pool = how.pool, .seed = how.seed}};
    const double load_ms = open_ms + packing.ms();
    const named_tensors inputs = inputs_to_time(p, running, how);
    running.run(inputs);

    std::vector<double> times;
    std::vector<double> cpu_times;
    run_tally tally;
    for (const stopwatch all; wants_more(times.size(), all); tally.add(inputs)) {
      const stopwatch one;
      running.run(inputs);
      times.push_back(one.ms());
      cpu_times.push_back(one.cpu_ms());
    }
    const double fastest = *std::min_element(times.begin(), times.end());
    const kernel_times kernels{
        p, inputs, how, {std::min(times.size(), most_profiled_runs), by_step_, roofline_}};

    json object = json::object({{"file", model_path_},
                                {"isa", text(isa())},
                                {"threads", how.pool->size()},
                                {"load_ms", load_ms},
                                {"median_ms", median(times)},
                                {"min_ms", fastest},
                                {"cpu_ms", median(cpu_times)},
                                {"made_up_inputs", !how.samples}});
    kernels.add_to(object);
    add_runs(object, tally);
    return {text("Timed ", tally, how.samples ? "" : ", made up", "\nThreads: ", how.pool->size(),
                 "\nInstruction set: ", isa(), "\nLoad: ", milliseconds(load_ms),
                 "\nRun: ", milliseconds(median(times)), " median, ", milliseconds(fastest), " fastest, ",
                 milliseconds(median(cpu_times)), " of processor time\n", kernels.to_text()),
            object, true};
  }

  [[nodiscard]] bool wants_more(std::size_t made, const stopwatch& all) const {
    return runs_ != 0 ? made < runs_ : made < 5 || (all.ms() < 1000 && made < 10'000);
  }

  /// Watching each step costs time, so the kernels are timed in runs of their own.
  static constexpr std::size_t most_profiled_runs = 9;

  std::string model_path_;
  std::size_t runs_ = 0;
  bool by_step_ = false;
  bool roofline_ = false;
  data_arguments data_;
  running_arguments running_{data_};
};

}  // namespace

std::unique_ptr<subcommand> make_bench() { return std::make_unique<bench_command>(); }

}  // namespace graft::cli
