#pragma once

#include <graft/core/element_type.hpp>
#include <graft/core/error.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>

namespace graft::quant {

/// The values that an activation's codes have to cover.
struct range {
  float low = 0;
  float high = 0;
};

/// Affine quantization parameters: a code from `lowest` to `highest` stands for (code - zero point) * scale.
struct qparams {
  float scale = 1;
  std::int32_t zero_point = 0;
  std::int32_t lowest = 0;
  std::int32_t highest = 255;

  [[nodiscard]] range limits() const {
    return {static_cast<float>(lowest - zero_point) * scale,
            static_cast<float>(highest - zero_point) * scale};
  }

  /// As QuantizeLinear rounds a number.
  [[nodiscard]] std::int32_t code_of(float x) const {
    const double code = static_cast<double>(std::rint(x / scale)) + zero_point;
    return static_cast<std::int32_t>(std::clamp<double>(code, lowest, highest));
  }
};

namespace detail {
inline double next_power_of_two(double x) { return std::exp2(std::ceil(std::log2(x))); }
}  // namespace detail

/// How activations are stored.
struct activation_format {
  /// uint8 or uint16, with a zero point; int8 or int16, whose zero point is 0.
  element_type type = element_type::uint8;
  /// From 2 to the width of the type, which is the default.
  std::optional<int> bits = std::nullopt;
  /// Rounds every scale up to a power of two, those of the weights too.
  bool power_of_two = false;

  [[nodiscard]] bool is_signed() const { return type == element_type::int8 || type == element_type::int16; }
  [[nodiscard]] int width() const { return bits.value_or(static_cast<int>(bit_width(type))); }
  [[nodiscard]] std::int32_t levels() const { return std::int32_t{1} << width(); }

  void require_usable() const {
    require(is_signed() || type == element_type::uint8 || type == element_type::uint16,
            "activations are uint8, int8, uint16 or int16, not ", type);
    require(width() >= 2 && width() <= static_cast<int>(bit_width(type)), type,
            " activations take from 2 to ", bit_width(type), " bits, not ", width());
  }

  /// The least scale that spans `wanted` and holds 0 exactly. The scale and the limits are always finite.
  [[nodiscard]] qparams fit(range wanted) const {
    using floats = std::numeric_limits<float>;
    const std::int32_t lowest = is_signed() ? -levels() / 2 : 0;
    const std::int32_t highest = lowest + levels() - 1;
    const double low = std::min(wanted.low, 0.0F);
    const double high = std::max(wanted.high, 0.0F);
    double scale = is_signed() ? std::max(low / lowest, high / highest) : (high - low) / highest;
    if (scale == 0) scale = 1;
    scale = std::clamp<double>(scale, floats::min(), 0x1p127 / levels());
    if (power_of_two) scale = detail::next_power_of_two(scale);
    const double zero_point = is_signed() ? 0 : std::min<double>(std::rint(-low / scale), highest);
    return {static_cast<float>(scale), static_cast<std::int32_t>(zero_point), lowest, highest};
  }
};

}  // namespace graft::quant
