// Products with packed weights against the core's limits. `ratio` is the share of the limit, and `rate` is in
// operations per second, a multiply-add being two.
#include <graft/core/numeric.hpp>
#include <graft/core/os/allocation.hpp>
#include <graft/simd/detail/dense/integer_weights.hpp>
#include <graft/simd/detail/dense/winograd.hpp>

#include <benchmark/benchmark.h>

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

#include "simd_race.hpp"

namespace graft::dense_bench {

using namespace simd::detail;

/// A square convolution that keeps the image's size, or a matrix product. As in the runtime, all is aligned.
struct layer {
  image_window window;
  std::size_t filters;
  writable_bytes input = made_up(window.down.extent * window.line_size());
  writable_bytes weights = made_up(filters * window.taps() * window.channels);
  writable_bytes output = made_up(window.positions() * filters);
  writable_bytes scratch = allocate_bytes(std::size_t{16} << 20U);
  std::array<std::byte*, 1> seats{scratch.bytes.data()};

  static writable_bytes made_up(std::size_t count) {
    writable_bytes memory = os::allocate_huge_pages(count * sizeof(float));
    std::memcpy(memory.bytes.data(), bench::made_up_weights(count).data(), memory.bytes.size());
    return memory;
  }

  static layer product(const benchmark::State& state) {
    return {image_window::of_matrix(to_size(state.range(0)), to_size(state.range(2))),
            to_size(state.range(1))};
  }

  static layer convolution(const benchmark::State& state) {
    const std::size_t side = to_size(state.range(0));
    const std::size_t channels = to_size(state.range(1));
    const sliding_axis axis{.extent = side, .positions = side, .taps = 3, .before = 1};
    return {{1, axis, axis, channels}, channels};
  }

  [[nodiscard]] stored_weights stored() const {
    return {weights.bytes.data(), filters, window.channels, true, 1, window.taps(), window.across.taps};
  }
  [[nodiscard]] std::size_t multiply_adds() const {
    return window.positions() * filters * stored().filter_length();
  }
  [[nodiscard]] workers one_thread() const { return {&thread_pool::serial(), seats}; }
};

void race_against(void (*peak)(std::size_t), benchmark::State& state, const layer& l,
                  function_ref<void()> kernel) {
  const std::size_t calls = 1 + 100'000'000 / l.multiply_adds();  // Enough to dwarf reading the clock.
  bench::race(
      state, 2 * static_cast<double>(calls * l.multiply_adds()),
      [&] {
        for (std::size_t call = 0; call < calls; ++call) kernel();
      },
      [&] { peak(calls * l.multiply_adds()); });
}

template <auto Make>
void floats_against_peak(benchmark::State& state) {
  const layer l = Make(state);
  const packed_matrix packed = pack_floats(l.stored(), thread_pool::serial());
  const implicit_gemm plan{packed, l.window, 1};
  race_against(bench::peaks().multiply_floats, state, l, [&] {
    plan.run(l.input.bytes.data(), {l.output.bytes.data(), l.filters}, l.one_thread());
  });
}

/// The ratio counts the multiplications of the plain algorithm, so it can exceed 1.
void winograd_against_peak(benchmark::State& state) {
  const layer l = layer::convolution(state);
  const auto& kernels = active<filter_kernels>();
  const winograd_transforms& transforms = state.range(2) == 4 ? kernels.winograd_4 : kernels.winograd_2;
  const packed_matrix packed = pack_winograd(l.stored(), transforms, thread_pool::serial());
  const winograd_convolution plan{packed, transforms, l.window, 1};
  race_against(bench::peaks().multiply_floats, state, l, [&] {
    plan.run(reinterpret_cast<const float*>(l.input.bytes.data()), {l.output.bytes.data(), l.filters},
             l.one_thread());
  });
}

/// From codes to codes, requantization included.
template <auto Make>
void int8_against_peak(benchmark::State& state) {
  const layer l = Make(state);
  // The largest weight of a long filter is about four deviations.
  std::vector<std::int8_t> codes;
  for (const float weight : bench::made_up_weights(l.filters * l.stored().filter_length()))
    codes.push_back(static_cast<std::int8_t>(std::lround(700 * weight)));
  stored_weights stored = l.stored();
  stored.data = reinterpret_cast<const std::byte*>(codes.data());
  const integer_weights weights{stored, true, std::vector<std::int32_t>(l.filters), thread_pool::serial()};
  const implicit_gemm plan{weights.packed(), l.window, 1};
  const std::vector<float> scales(l.filters + cache_line_size, 1e-4F);
  const requantization steps{.scales = scales.data(), .output = stored_as::codes, .highest = 255};
  const epilogue finish{
      .output = l.output.bytes.data(), .stride = l.filters, .bias = scales.data(), .integer = &steps};
  race_against(bench::peaks().multiply_codes, state, l,
               [&] { plan.run(l.input.bytes.data(), finish, l.one_thread()); });
}

/// One token waits for the weights, so its limit is a streaming read of as many bytes.
void one_token_against_memory(benchmark::State& state) {
  const layer l = layer::product(state);
  const packed_matrix packed = pack_floats(l.stored(), thread_pool::serial());
  const implicit_gemm plan{packed, l.window, 1};
  bench::race(
      state, 2 * static_cast<double>(l.multiply_adds()),
      [&] {
        plan.run(l.input.bytes.data(), {l.output.bytes.data(), l.filters}, l.one_thread());
      },
      [&] { bench::read_through(l.weights.bytes); });
}

void timed(benchmark::internal::Benchmark* b) {
  b->Iterations(21)->UseManualTime()->Unit(benchmark::kMillisecond);
}

void products(benchmark::internal::Benchmark* b) {
  b->ArgNames({"m", "n", "k"})->Args({1024, 1024, 1024});
  b->Args({128, 3072, 768})->Args({197, 768, 3072});  // A transformer's feed-forward layers.
  b->Args({3136, 256, 64})->Args({49, 512, 2048})->Args({12544, 96, 16});  // Pointwise convolutions.
  timed(b);
}

void convolutions(benchmark::internal::Benchmark* b) {
  timed(b->ArgNames({"side", "channels"})->Args({56, 64})->Args({14, 256})->Args({7, 512}));
}

BENCHMARK(floats_against_peak<layer::product>)->Apply(products);
BENCHMARK(int8_against_peak<layer::product>)->Apply(products);
BENCHMARK(floats_against_peak<layer::convolution>)->Apply(convolutions);
BENCHMARK(int8_against_peak<layer::convolution>)->Apply(convolutions);
BENCHMARK(winograd_against_peak)
    ->ArgNames({"side", "channels", "patch"})
    ->Args({56, 64, 4})
    ->Args({28, 128, 4})
    ->Args({14, 256, 2})
    ->Apply(timed);
BENCHMARK(one_token_against_memory)->ArgNames({"m", "n", "k"})->Args({1, 50257, 768})->Apply(timed);

}  // namespace graft::dense_bench
