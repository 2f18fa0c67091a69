#pragma once

#include <graft/simd/detail/kernels/lanes.hpp>
#include <graft/simd/detail/tables/binary.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

namespace graft::simd::detail {

/// The operations on bits that xsimd lacks.
template <class Set>
struct bit_lanes {
  using v = lanes<Set>;
  using floats = typename v::floats;
  using words = typename v::int32s;

  /// A bit for each lane, the first lowest.
  static std::uint64_t mask_of(typename floats::batch_bool_type is_set) {
#if defined(__x86_64__)
    if constexpr (v::width == 16) {
      return is_set.data;
    } else if constexpr (v::width == 8) {
      return static_cast<std::uint64_t>(_mm256_movemask_ps(is_set));
    } else {
      return static_cast<std::uint64_t>(_mm_movemask_ps(is_set));
    }
#else
    const typename floats::register_type bits{1, 2, 4, 8};
    return static_cast<std::uint64_t>(v::sum(xsimd::select(is_set, floats(bits), floats(0.0F))));
#endif
  }

  /// Adds `first` and a second word to the one-bit counters `ones`, and returns the carries. The second word
  /// differs from the first by `a ^ b`. Where it does, the carry is the old counter; elsewhere it is either
  /// word.
  static words add_pair(words& ones, words first, words a, words b) {
    const words before = ones;
#if defined(__x86_64__)
    if constexpr (v::width == 16) {
      ones = _mm512_ternarylogic_epi32(before, a, b, 0x96);
      return _mm512_ternarylogic_epi32(first, before, ones, 0xd4);
    }
#endif
    const words differs = a ^ b;
    ones = before ^ differs;
    return first ^ (differs & (first ^ before));
  }

  /// The number of set bits in each byte.
  static words count_in_bytes(words x) {
    const words nibble(0x0f0f0f0f);
#if defined(__AVX2__)
    if constexpr (v::width > 4) {
      const __m128i counts = _mm_setr_epi8(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4);
      const auto look_up = [&](words indices) -> words {
        if constexpr (v::width == 16) {
          return _mm512_shuffle_epi8(_mm512_maskz_broadcast_i32x4(0xffff, counts), indices);
        } else {
          return _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(counts), indices);
        }
      };
      return look_up(x & nibble) + look_up(shifted<4>(x) & nibble);
    }
#endif
#if defined(__x86_64__)
    x = x - (shifted<1>(x) & words(0x55555555));
    x = (x & words(0x33333333)) + (shifted<2>(x) & words(0x33333333));
    return (x + shifted<4>(x)) & nibble;
#else
    static_cast<void>(nibble);
    return vreinterpretq_s32_u8(vcntq_u8(vreinterpretq_u8_s32(x)));
#endif
  }

  static words sum_of_bytes(words x) {
    x = (x & words(0x00ff00ff)) + (shifted<8>(x) & words(0x00ff00ff));
    return (x & words(0xffff)) + shifted<16>(x);
  }

  /// VPOPCNTD, which only some processors with AVX-512 have. So no flag admits it, and no intrinsic would
  /// compile.
  static words count_in_words(words x) {
    typename words::register_type counts = x;
#if defined(__x86_64__)
    asm("vpopcntd %1, %0" : "=v"(counts) : "v"(x.data));
#endif
    return counts;
  }

  // These two use the compiler's own vectors, since g++ 12 warns inside the intrinsics.

  static floats to_floats(words x) {
    using signed_words = typename builtin_vector<std::int32_t, v::width>::type;
    return __builtin_convertvector(reinterpret_cast<signed_words>(x.data), typename floats::register_type);
  }

  template <int Bits>
  static words shifted(words x) {
    using unsigned_words = typename builtin_vector<std::uint32_t, v::width>::type;
    return reinterpret_cast<typename words::register_type>(reinterpret_cast<unsigned_words>(x.data) >> Bits);
  }
};

template <class Set>
struct sign_packer {
  using v = lanes<Set>;

  [[gnu::flatten]] static bool run(const sign_packing& p) {
    std::uint64_t nans = 0;
    sign_pair* out = p.out;
    for (const float* pixel = p.pixels; pixel != p.pixels + p.count * p.channels; pixel += p.channels) {
      for (std::size_t first = 0; first < p.channels; first += 64) {
        std::uint64_t bits = p.inverted[first / 64];
#pragma GCC unroll 16
        for (std::size_t lane = 0; lane < 64; lane += v::width) {
          const std::size_t at = first + lane;
          if (at >= p.channels) break;
          const auto x =
              at + v::width <= p.channels ? v::load(pixel + at) : v::load(pixel + at, p.channels - at);
          bits ^= bit_lanes<Set>::mask_of(x > v::load(p.thresholds + at)) << lane;
          nans |= bit_lanes<Set>::mask_of(lanes<Set>::is_nan(x));
        }
        *out++ = {static_cast<std::uint32_t>(bits), static_cast<std::uint32_t>(bits ^ (bits >> 32U))};
      }
    }
    return nans != 0;
  }
};

/// Each lane is a filter. Two words of mismatches go through a carry-save adder, so only the carries are
/// counted at each step.
template <class Set, bool CountsWords>
struct binary_multiplier {
  using v = lanes<Set>;
  using bits = bit_lanes<Set>;
  using words = typename v::int32s;

  static constexpr std::size_t vectors = 2;
  static constexpr std::size_t rows = v::registers == 32 ? 4 : 2;
  static constexpr std::size_t width = vectors * v::width;
  /// A byte holds the counts of this many steps.
  static constexpr std::size_t longest_run = CountsWords ? SIZE_MAX / 2 : 31;

  [[gnu::flatten]] static void run(const binary_product& p) {
    std::size_t first = 0;
    for (; first + rows <= p.count; first += rows) tile<rows>(p, first);
    for (; first < p.count; ++first) tile<1>(p, first);
  }

 private:
  static words load(const std::uint32_t* from) {
    typename words::register_type loaded;
    std::memcpy(&loaded, from, sizeof loaded);
    return loaded;
  }

  static words count(words x) {
    if constexpr (CountsWords) {
      return bits::count_in_words(x);
    } else {
      return bits::count_in_bytes(x);
    }
  }

  static words total(words counts) { return CountsWords ? counts : bits::sum_of_bytes(counts); }

  template <std::size_t Rows>
  static void tile(const binary_product& p, std::size_t first_row) {
    constexpr std::size_t size = Rows * vectors;
    std::array<const sign_pair*, Rows> windows;
    std::array<words, size> ones;
    std::array<words, size> twos;
#pragma GCC unroll 8
    for (std::size_t i = 0; i < size; ++i) {
      windows[i / vectors] = p.image + p.positions[first_row + i / vectors].origin;
      ones[i] = twos[i] = words(0);
    }

    for (std::size_t step = 0; step < p.depth;) {
      const std::size_t end = p.depth - step > longest_run ? step + longest_run : p.depth;
      std::array<words, size> carries;
#pragma GCC unroll 8
      for (std::size_t i = 0; i < size; ++i) carries[i] = words(0);
      for (; step < end; ++step) {
        const std::uint32_t* filters = p.panel + step * 2 * width;
#pragma GCC unroll 8
        for (std::size_t i = 0; i < size; ++i) {
          const sign_pair& x = windows[i / vectors][p.taps[step]];
          const std::uint32_t* w = filters + i % vectors * v::width;
          carries[i] +=
              count(bits::add_pair(ones[i], load(w) ^ words(static_cast<std::int32_t>(x.first)),
                                   load(w + width), words(static_cast<std::int32_t>(x.difference))));
        }
      }
#pragma GCC unroll 8
      for (std::size_t i = 0; i < size; ++i) twos[i] += total(carries[i]);
    }

#pragma GCC unroll 8
    for (std::size_t i = 0; i < size; ++i)
      finish(p, first_row + i / vectors, i % vectors * v::width, twos[i] + twos[i] + total(count(ones[i])));
  }

  static void finish(const binary_product& p, std::size_t row, std::size_t filter, words mismatches) {
    if (filter >= p.filters) return;
    using floats = typename v::floats;
    const floats sum = v::multiply_add(bits::to_floats(mismatches), floats(p.step),
                                       v::load(p.offsets + p.positions[row].offsets + filter));
    const floats y = v::multiply_add(sum, v::load(p.scales + filter), v::load(p.biases + filter));
    float* out = p.out + row * p.out_stride + filter;
    if (filter + v::width <= p.filters) return y.store_unaligned(out);
    std::memcpy(out, &y.data, (p.filters - filter) * sizeof(float));
  }
};

template <class Set>
const binary_kernels& binary_kernels::of() {
  using in_bytes = binary_multiplier<Set, false>;
  if constexpr (Set::vector_size == 64 && Set::bytes == byte_products::mixed_quads) {
#if defined(__x86_64__)
    static constexpr binary_kernels in_words{in_bytes::width, sign_packer<Set>::run,
                                             binary_multiplier<Set, true>::run};
    if (__builtin_cpu_supports("avx512vpopcntdq")) return in_words;
#endif
  }
  static constexpr binary_kernels table{in_bytes::width, sign_packer<Set>::run, in_bytes::run};
  return table;
}

}  // namespace graft::simd::detail
