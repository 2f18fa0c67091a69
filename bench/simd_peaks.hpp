#pragma once

#include <graft/simd/isa.hpp>

#include <benchmark/benchmark.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include "simd_race.hpp"

// The limits of one core, as baselines for `run_with_active_set`.
namespace graft::bench {

/// Multiply-adds on registers alone.
struct float_peak {
  std::size_t multiply_adds;

  template <std::size_t Bytes>
  [[gnu::always_inline]] void run() const {
    using floats = typename vector_of<float, Bytes>::type;
    constexpr std::size_t chains = 12;
    std::array<floats, chains> sums{};
    const volatile float half = 0.5F;
    benchmark::DoNotOptimize(sums);
    const floats factor = floats{} + half;
    std::array<floats, chains> live = sums;
    for (std::size_t done = 0; done < multiply_adds; done += chains * Bytes / sizeof(float)) {
#pragma GCC unroll 12
      for (std::size_t i = 0; i < chains; ++i) live[i] = live[i] * factor + factor;
    }
    sums = live;
    benchmark::DoNotOptimize(sums);
  }
};

/// VNNI's multiply-adds of bytes. A set without them is held to its float peak.
struct integer_peak {
  std::size_t multiply_adds;

  template <std::size_t Bytes>
  [[gnu::always_inline]] void run() const {
#ifdef __x86_64__
    if (isa().name == "avx512_vnni") return with_vnni(multiply_adds);
#endif
    float_peak{multiply_adds}.run<Bytes>();
  }

#ifdef __x86_64__
  [[gnu::target("avx512f,avx512vnni"), gnu::noinline]] static void with_vnni(std::size_t count) {
    using words = vector_of<std::int32_t, 64>::type;
    constexpr std::size_t chains = 12;
    std::array<words, chains> sums{};
    const words factor = words{} + 0x01020304;
    for (std::size_t done = 0; done < count; done += chains * sizeof(words)) {
#pragma GCC unroll 12
      for (std::size_t i = 0; i < chains; ++i)
        asm volatile("vpdpbusd %1, %1, %0" : "+v"(sums[i]) : "v"(factor));
    }
  }
#endif
};

struct streaming_read {
  std::span<const float> values;

  template <std::size_t Bytes>
  [[gnu::always_inline]] void run() const {
    using words = typename bench::vector_of<std::uint32_t, Bytes>::type;
    constexpr std::size_t width = Bytes / sizeof(float);
    std::array<words, 4> seen{};
    for (std::size_t at = 0; at + seen.size() * width <= values.size(); at += seen.size() * width) {
#pragma GCC unroll 4
      for (std::size_t i = 0; i < seen.size(); ++i) {
        words next;
        std::memcpy(&next, &values[at + i * width], Bytes);
        seen[i] |= next;
      }
    }
    std::array<words, 1> all{seen[0] | seen[1] | seen[2] | seen[3]};
    benchmark::DoNotOptimize(all);
  }
};

}  // namespace graft::bench
