#pragma once

#include <graft/core/error.hpp>
#include <graft/core/half.hpp>

#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <string_view>

// The blocks of GGUF's quantized tensors, as DequantizePacked defines them.
namespace graft::ops::detail::gguf {

class block {
 public:
  explicit block(const std::uint8_t* bytes) : bytes_{bytes} {}

  [[nodiscard]] int byte(std::size_t at) const { return bytes_[at]; }
  [[nodiscard]] int signed_byte(std::size_t at) const { return (byte(at) ^ 128) - 128; }
  [[nodiscard]] float half(std::size_t at) const { return float16{word(at)}.widen(); }
  [[nodiscard]] float single(std::size_t at) const {
    return std::bit_cast<float>(word(at) | std::uint32_t{word(at + 2)} << 16U);
  }

  /// Field `i` of those that start at byte `at`. They fill the lowest bits of `Run` bytes, then the next bits
  /// of the same bytes, and so on, before they move to the next run.
  template <std::size_t Bits, std::size_t Run>
  [[nodiscard]] int field(std::size_t at, std::size_t i) const {
    constexpr std::size_t per_run = Run * 8 / Bits;
    return byte(at + i / per_run * Run + i % Run) >> (i % per_run / Run * Bits) & ((1 << Bits) - 1);
  }

 private:
  [[nodiscard]] std::uint16_t word(std::size_t at) const {
    return static_cast<std::uint16_t>(byte(at) | byte(at + 1) << 8);
  }

  const std::uint8_t* bytes_;
};

inline float times(float scale, int code) { return scale * static_cast<float>(code); }

/// The 16 uneven levels of IQ4.
inline int iq4_level(int code) {
  constexpr std::array levels{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
  return levels[to_size(code)];
}

/// Twice the value of a float4e2m1.
inline int doubled_fp4(int code) {
  const int exponent = code >> 1 & 3;
  const int magnitude = exponent == 0 ? code & 1 : (2 + (code & 1)) << (exponent - 1);
  return code < 8 ? magnitude : -magnitude;
}

inline float q4_0(block b, std::size_t i) { return times(b.half(0), b.field<4, 16>(2, i) - 8); }
inline float q4_1(block b, std::size_t i) { return times(b.half(0), b.field<4, 16>(4, i)) + b.half(2); }
inline float q5_0(block b, std::size_t i) {
  return times(b.half(0), b.field<4, 16>(6, i) + 16 * b.field<1, 1>(2, i) - 16);
}
inline float q5_1(block b, std::size_t i) {
  return times(b.half(0), b.field<4, 16>(8, i) + 16 * b.field<1, 1>(4, i)) + b.half(2);
}
inline float q8_0(block b, std::size_t i) { return times(b.half(0), b.signed_byte(2 + i)); }
inline float q8_1(block b, std::size_t i) { return times(b.half(0), b.signed_byte(4 + i)); }
inline float q8_k(block b, std::size_t i) { return times(b.single(0), b.signed_byte(4 + i)); }

inline float q2_k(block b, std::size_t i) {
  const int both = b.byte(i / 16);
  return times(times(b.half(80), both & 15), b.field<2, 32>(16, i)) - times(b.half(82), both >> 4);
}

inline float q3_k(block b, std::size_t i) {
  const int scale = b.field<4, 8>(96, i / 16) + 16 * b.field<2, 4>(104, i / 16) - 32;
  return times(times(b.half(108), scale), b.field<2, 32>(32, i) + 4 * b.field<1, 32>(0, i) - 4);
}

/// Q4_K and Q5_K have a scale and a minimum of 6 bits for each 32 codes. Those of the second half lie in the
/// spare bits of the first half's, and in four more bytes.
inline float with_scale_and_minimum(block b, std::size_t i, int code) {
  const std::size_t part = i / 32;
  const auto six_bits = [&](std::size_t at, int shift) {
    return part < 4 ? b.byte(at + part) & 63
                    : (b.byte(8 + part) >> shift & 15) + 16 * (b.byte(at + part - 4) >> 6);
  };
  return times(times(b.half(0), six_bits(4, 0)), code) - times(b.half(2), six_bits(8, 4));
}

inline float q4_k(block b, std::size_t i) { return with_scale_and_minimum(b, i, b.field<4, 32>(16, i)); }
inline float q5_k(block b, std::size_t i) {
  return with_scale_and_minimum(b, i, b.field<4, 32>(48, i) + 16 * b.field<1, 32>(16, i));
}

inline float q6_k(block b, std::size_t i) {
  return times(times(b.half(208), b.signed_byte(192 + i / 16)),
               b.field<4, 64>(0, i) + 16 * b.field<2, 32>(128, i) - 32);
}

inline float iq4_nl(block b, std::size_t i) { return times(b.half(0), iq4_level(b.field<4, 16>(2, i))); }
inline float iq4_xs(block b, std::size_t i) {
  const int scale = b.field<4, 1>(4, i / 32) + 16 * b.field<2, 1>(2, i / 32) - 32;
  return times(times(b.half(0), scale), iq4_level(b.field<4, 16>(8, i)));
}

/// A byte is a fraction whose leading digits in base 3 are the codes, in runs of 32, 16 and 4 bytes.
inline float tq1_0(block b, std::size_t i) {
  constexpr std::size_t digits = 5;
  const std::size_t at = i < 32 * digits ? 0 : i < 48 * digits ? 32 : 48;
  const std::size_t run = at == 0 ? 32 : at == 32 ? 16 : 4;
  const std::size_t within = i - at * digits;
  int fraction = b.byte(at + within % run);
  for (std::size_t skipped = 0; skipped < within / run; ++skipped) fraction = fraction * 3 % 256;
  return times(b.half(52), fraction * 3 / 256 - 1);
}

inline float tq2_0(block b, std::size_t i) { return times(b.half(64), b.field<2, 32>(0, i) - 1); }
inline float q1_0(block b, std::size_t i) { return times(b.half(0), 2 * b.field<1, 1>(2, i) - 1); }
inline float q2_0(block b, std::size_t i) { return times(b.half(0), b.field<2, 1>(2, i) - 1); }

inline float mxfp4(block b, std::size_t i) {
  return times(std::ldexp(0.5F, b.byte(0) - 127), doubled_fp4(b.field<4, 16>(1, i)));
}

/// The scale of each 16 codes is an unsigned float8e4m3, whose NaN counts as 0.
inline float nvfp4(block b, std::size_t i) {
  const int scale = b.byte(i / 16) == 127 ? 0 : b.byte(i / 16);
  const int exponent = scale >> 3 & 15;
  const auto fraction = static_cast<float>(scale & 7);
  const float halved = exponent == 0 ? std::ldexp(fraction, -10) : std::ldexp(8 + fraction, exponent - 11);
  return times(halved, doubled_fp4(b.field<4, 8>(4, i)));
}

struct format {
  std::string_view name;
  std::size_t elements;
  std::size_t bytes;
  /// Null for the formats whose codes are indices into GGML's tables of lattice points, which Graft lacks.
  float (*element)(block, std::size_t) = nullptr;
};

inline const format& format_named(std::string_view name) {
  static constexpr auto formats = std::to_array<format>({
      {"gguf:q4_0", 32, 18, q4_0},     {"gguf:q4_1", 32, 20, q4_1},       {"gguf:q5_0", 32, 22, q5_0},
      {"gguf:q5_1", 32, 24, q5_1},     {"gguf:q8_0", 32, 34, q8_0},       {"gguf:q8_1", 32, 36, q8_1},
      {"gguf:q2_k", 256, 84, q2_k},    {"gguf:q3_k", 256, 110, q3_k},     {"gguf:q4_k", 256, 144, q4_k},
      {"gguf:q5_k", 256, 176, q5_k},   {"gguf:q6_k", 256, 210, q6_k},     {"gguf:q8_k", 256, 292, q8_k},
      {"gguf:iq4_nl", 32, 18, iq4_nl}, {"gguf:iq4_xs", 256, 136, iq4_xs}, {"gguf:tq1_0", 256, 54, tq1_0},
      {"gguf:tq2_0", 256, 66, tq2_0},  {"gguf:mxfp4", 32, 17, mxfp4},     {"gguf:nvfp4", 64, 36, nvfp4},
      {"gguf:q1_0", 128, 18, q1_0},    {"gguf:q2_0", 64, 18, q2_0},       {"gguf:iq1_s", 256, 50},
      {"gguf:iq1_m", 256, 56},         {"gguf:iq2_xxs", 256, 66},         {"gguf:iq2_xs", 256, 74},
      {"gguf:iq2_s", 256, 82},         {"gguf:iq3_xxs", 256, 98},         {"gguf:iq3_s", 256, 110},
  });
  for (const format& known : formats) {
    if (known.name == name) return known;
  }
  fail("the format '", name, "' is unknown");
}

}  // namespace graft::ops::detail::gguf
