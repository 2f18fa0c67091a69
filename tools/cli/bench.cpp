#include <graft/lower/timing.hpp>
#include <graft/simd/isa.hpp>

#include <algorithm>
#include <functional>
#include <limits>

#include "../jobs/data_arguments.hpp"
#include "../jobs/error_stage.hpp"
#include "kernel_times.hpp"
#include "running_arguments.hpp"
#include "subcommand.hpp"
#include "workloads.hpp"

namespace graft::cli {
namespace {

class bench_command final : public subcommand {
 public:
  void declare(option_list& options) override {
    options.required("MODEL", "", model_path_, "An ONNX model or a .graft program");
    options.count("--runs", 1, 1'000'000, runs_,
                  "How many runs to time (default: a second's worth, at least 5)");
    options.flag("--steps", by_step_, "List the time of each step instead of each kernel");
    options.flag("--roofline", roofline_,
                 "Measure the processor's peak rates, and show each kernel's share of its limit");
    options.count("--past", 0, decoder_options{}.max_length, past_,
                  "For a decoder: the tokens in its cache (default: 0)");
    options.count("--tokens", 1, decoder_options{}.max_length, tokens_,
                  "For a decoder: the new tokens to time, with the last logits (default: 1)");
    options.flag("--half-cache", half_cache_, "For a decoder: keep the cache in float16");
    data_.declare(options);
    running_.declare(options);
  }

  outcome run(const context& shared) override {
    const bool decodes = past_ != unset || tokens_ != 0;
    if (half_cache_ && !decodes) throw usage_error{"--half-cache needs --past or --tokens"};
    const stopwatch loading;
    const program p = running_.open_program(model_path_, shared);
    const compare_options how = data_.open(p.ports(), shared);
    return with_stage("running " + model_path_, [&] {
      return decodes
                 ? measure(
                       p, how, loading,
                       decoding{p,
                                how,
                                {past_ == unset ? 0 : past_, std::max<std::size_t>(tokens_, 1), half_cache_}})
                 : measure(p, how, loading, whole_runs{p, how});
    });
  }

 private:
  static constexpr std::size_t unset = std::numeric_limits<std::size_t>::max();

  [[nodiscard]] outcome measure(const program& p, const compare_options& how, const stopwatch& loading,
                                workload&& work) const {
    const double load_ms = loading.ms();
    std::function<void()> run_once = work.start({});
    run_once();

    std::vector<double> times;
    std::vector<double> cpu_times;
    for (const stopwatch all; wants_more(times.size(), all);) {
      const stopwatch one;
      run_once();
      times.push_back(one.ms());
      cpu_times.push_back(one.cpu_ms());
    }
    run_once = {};
    const double fastest = *std::min_element(times.begin(), times.end());
    const kernel_times kernels{p,
                               std::bind_front(&workload::start, &work),
                               *how.pool,
                               {std::min(times.size(), most_profiled_runs), by_step_, roofline_}};

    json object = json::object({{"file", model_path_},
                                {"isa", text(isa())},
                                {"threads", how.pool->size()},
                                {"load_ms", load_ms},
                                {"median_ms", median(times)},
                                {"min_ms", fastest},
                                {"cpu_ms", median(cpu_times)},
                                {"made_up_inputs", !how.samples}});
    kernels.add_to(object);
    const std::string timed = work.describe(times.size(), object);
    return {text("Timed ", timed, how.samples ? "" : ", made up", "\nThreads: ", how.pool->size(),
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
  std::size_t past_ = unset;
  std::size_t tokens_ = 0;
  bool half_cache_ = false;
  bool by_step_ = false;
  bool roofline_ = false;
  data_arguments data_;
  running_arguments running_{data_};
};

}  // namespace

std::unique_ptr<subcommand> make_bench() { return std::make_unique<bench_command>(); }

}  // namespace graft::cli
