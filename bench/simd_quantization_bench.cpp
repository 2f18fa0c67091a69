// The quantization kernels against their baselines. `ratio` is the kernel's speed over the baseline's, and
// `rate` is in bytes of weights a second.
#include <graft/simd/min_max.hpp>
#include <graft/simd/reference/quantization.hpp>
#include <graft/simd/rounding.hpp>
#include <graft/simd/step_search.hpp>

#include <benchmark/benchmark.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include "simd_race.hpp"

namespace {

using namespace graft;

struct weights {
  explicit weights(const benchmark::State& state)
      : split{to_size(state.range(0)), to_size(state.range(1)), to_size(state.range(2))},
        values{bench::made_up_weights(split.outer * split.extent * split.inner)} {}

  [[nodiscard]] double bytes() const { return static_cast<double>(values.size() * sizeof(float)); }

  axis_split split;
  std::vector<float> values;
};

void min_max_against_read(benchmark::State& state) {
  const weights w{state};
  bench::race(
      state, w.bytes(),
      [&] { benchmark::DoNotOptimize(simd::min_max(w.values, w.split, thread_pool::serial())); },
      [&] { bench::read_through(std::as_bytes(std::span{w.values})); });
}

/// All that per-channel int8 takes: ranges, scales, codes and errors.
void int8_against_read(benchmark::State& state) {
  const weights w{state};
  constexpr simd::code_range range{-127, 127};
  std::vector<std::int8_t> codes(w.values.size());
  thread_pool& pool = thread_pool::serial();
  bench::race(
      state, w.bytes(),
      [&] {
        const std::vector<float> scales =
            simd::covering_scales(simd::min_max(w.values, w.split, pool), range);
        simd::round_to_codes(w.values, w.split, {scales, range}, std::span{codes}, pool);
      },
      [&] { bench::read_through(std::as_bytes(std::span{w.values})); });
}

void step_search_against_bisection(benchmark::State& state) {
  const weights w{state};
  const simd::step_goal goal{.zeros = simd::zero_code::corrected};
  simd::found_step fast;
  simd::found_step plain;
  bench::race(
      state, w.bytes(), [&] { fast = simd::find_step(w.values, w.split, goal, thread_pool::serial()); },
      [&] { plain = simd::reference::find_step(w.values, w.split, goal); });
  if (!fast.met || !plain.met) state.SkipWithError("a search missed its goal");
  state.counters["evaluations"] = static_cast<double>(fast.evaluations);
  state.counters["baseline_evaluations"] = static_cast<double>(plain.evaluations);
}

/// BERT-base's feed-forward weights, with channels on the first axis and on the last.
void layers(benchmark::internal::Benchmark* cases) {
  cases->ArgNames({"outer", "channels", "inner"})
      ->Args({1, 3072, 768})
      ->Args({768, 3072, 1})
      ->Args({3072, 768, 1});
  cases->UseManualTime()->Unit(benchmark::kMillisecond);
}

/// Its embedding too, which no cache holds.
void layers_and_embedding(benchmark::internal::Benchmark* cases) {
  layers(cases);
  cases->Args({1, 30522, 768})->Args({30522, 768, 1})->Args({1, 1, std::int64_t{30522} * 768});
}

BENCHMARK(min_max_against_read)->Apply(layers_and_embedding)->Iterations(41);
BENCHMARK(int8_against_read)->Apply(layers_and_embedding)->Iterations(21);
BENCHMARK(step_search_against_bisection)->Apply(layers)->Iterations(7);

}  // namespace
