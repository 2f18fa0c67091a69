#include <graft/lower/runnable.hpp>
#include <graft/measure/carry.hpp>
#include <graft/measure/comparison.hpp>
#include <graft/measure/made_up.hpp>
#include <graft/simd/isa.hpp>

#include <algorithm>
#include <chrono>
#include <ctime>
#include <optional>

#include "data_arguments.hpp"
#include "kernel_times.hpp"
#include "reports.hpp"
#include "running_arguments.hpp"
#include "subcommand.hpp"

namespace graft::cli {
namespace {

class stopwatch {
 public:
  [[nodiscard]] double ms() const {
    return std::chrono::duration<double, std::milli>{std::chrono::steady_clock::now() - start_}.count();
  }
  /// Of all threads together.
  [[nodiscard]] double cpu_ms() const {
    return static_cast<double>(std::clock() - cpu_start_) * 1000 / CLOCKS_PER_SEC;
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::clock_t cpu_start_ = std::clock();
};

double median(std::vector<double> figures) {
  std::sort(figures.begin(), figures.end());
  return (figures[(figures.size() - 1) / 2] + figures[figures.size() / 2]) / 2;
}

/// The first made-up inputs that the program takes.
named_tensors make_up_inputs(const program& p, session& running, std::uint64_t seed) {
  const made_up_inputs maker{as_runnable(p).source, seed};
  std::optional<error> first_refusal;
  for (const made_up_inputs::shapes& shapes : maker.candidate_shapes()) {
    try {
      named_tensors inputs = maker.make(shapes, 0);
      running.run(inputs);
      return inputs;
    } catch (const error& e) {
      if (!first_refusal || e.is_past_limit()) first_refusal = e;
      if (e.is_past_limit()) break;
    }
  }
  fail("the model refuses made-up inputs, so give it --data: ",
       first_refusal ? first_refusal->what() : "they would be too large");
}

named_tensors first_sample(const model_interface& ports, const compare_options& how) {
  const std::optional<sample> first = how.samples.read()();
  if (!first) fail("there are no samples");
  return carried_state{ports, how.carries}.inputs_for(*first);
}

class bench_command final : public subcommand {
 public:
  void declare(const option_list& options) override {
    options.required("MODEL", "", model_path_, "An ONNX model or a .graft program");
    options.count("--runs", 1, 1'000'000, runs_,
                  "How many runs to time (default: a second's worth, at least 5)");
    options.flag("--steps", by_step_, "List the time of each step instead of each kernel");
    data_.declare(options);
    running_.declare(options);
  }

  outcome run(const context& shared) override {
    const stopwatch loading;
    const program p = running_.open_program(model_path_, shared);
    const double open_ms = loading.ms();
    const compare_options how = data_.open(p.ports(), shared);
    try {
      return measure(p, how, open_ms);
    } catch (const error& e) {
      throw e.in_stage("running " + model_path_);
    }
  }

 private:
  [[nodiscard]] outcome measure(const program& p, const compare_options& how, double open_ms) const {
    const stopwatch packing;
    session running{p, {.pool = how.pool, .seed = how.seed}};
    const double load_ms = open_ms + packing.ms();
    const named_tensors inputs =
        how.samples ? first_sample(p.ports(), how) : make_up_inputs(p, running, how.seed);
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
    const kernel_times kernels{p, inputs, how, std::min(times.size(), most_profiled_runs), by_step_};

    json object = json::object({{"file", model_path_},
                                {"isa", text(isa())},
                                {"threads", how.pool->size()},
                                {"load_ms", load_ms},
                                {"median_ms", median(times)},
                                {"min_ms", fastest},
                                {"cpu_ms", median(cpu_times)},
                                {"made_up_inputs", !how.samples},
                                {"kernels", kernels.to_json()}});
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
  data_arguments data_;
  running_arguments running_;
};

}  // namespace

std::unique_ptr<subcommand> make_bench() { return std::make_unique<bench_command>(); }

}  // namespace graft::cli
