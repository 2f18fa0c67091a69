// GEMM against the core's multiply-add peak. `ratio` is its share of that peak, and `rate` is in flop/s.
#include <graft/core/numeric.hpp>
#include <graft/simd/gemm.hpp>

#include <benchmark/benchmark.h>

#include <cstddef>
#include <vector>

#include "simd_race.hpp"

namespace {

using namespace graft;

void gemm_against_peak(benchmark::State& state) {
  const std::size_t m = to_size(state.range(0));
  const std::size_t n = to_size(state.range(1));
  const std::size_t k = to_size(state.range(2));
  const std::vector<float> a = bench::made_up_weights(m * k);
  const std::vector<float> b = bench::made_up_weights(k * n);
  std::vector<float> c(m * n);
  const simd::matrix_view b_view =
      state.range(3) != 0 ? simd::matrix_view{b.data(), 1, k} : simd::matrix_view{b.data(), n, 1};
  const std::size_t calls = 1 + 10'000'000 / (m * n * k);  // Enough to dwarf reading the clock.
  bench::race(
      state, 2 * static_cast<double>(calls * m * n * k),
      [&] {
        for (std::size_t call = 0; call < calls; ++call) {
          simd::gemm(m, n, k, {a.data(), k, 1}, b_view, c.data(), n, thread_pool::serial());
        }
      },
      [&] { bench::peaks().multiply_floats(calls * m * n * k); });
}

BENCHMARK(gemm_against_peak)
    ->ArgNames({"m", "n", "k", "transposed_b"})
    ->Args({1024, 1024, 1024, 0})
    ->Args({128, 3072, 768, 0})  // A transformer's feed-forward layer.
    ->Args({128, 3072, 768, 1})
    ->Args({128, 128, 64, 0})   // One head of attention.
    ->Args({64, 3136, 576, 0})  // An early convolution, and a late one.
    ->Args({512, 49, 4608, 0})
    ->Args({1, 3072, 768, 0})  // One token, which waits for memory.
    ->Args({1, 3072, 768, 1})
    ->Args({8, 8, 8, 0})
    ->Iterations(21)
    ->UseManualTime()
    ->Unit(benchmark::kMillisecond);

}  // namespace
