#pragma once

#include <graft/ops/quantization.hpp>

#include <algorithm>
#include <limits>
#include <string>
#include <vector>

#include "kernel_trial.hpp"

// What the tests of the vector kernels share.
namespace graft::test::vector_kernels {

using enum element_type;
using names = std::vector<std::string>;

inline constexpr float infinity = std::numeric_limits<float>::infinity();
inline constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();
inline constexpr float lowest = std::numeric_limits<float>::lowest();

inline ir::value* quantized(kernel_trial& t, ir::value* x, double scale, double zero_point,
                            element_type type = uint8) {
  return t.add<ops::quantize_linear>({x, t.number(scale), t.number(zero_point, type)});
}

inline ir::value* dequantized(kernel_trial& t, ir::value* codes, double scale, double zero_point) {
  return t.add<ops::dequantize_linear>({codes, t.number(scale), t.number(zero_point, codes->info.type)});
}

inline std::ptrdiff_t count(const names& kernels, const char* name) {
  return std::count(kernels.begin(), kernels.end(), name);
}

}  // namespace graft::test::vector_kernels
