#pragma once

#include <graft/runtime/view.hpp>
#include <graft/simd/detail/tables/elementwise.hpp>
#include <graft/simd/isa.hpp>
#ifndef GRAFT_COMPILED
#include <graft/simd/detail/kernels/elementwise.hpp>
#endif

#include <cstddef>

namespace graft::cpu::detail {

inline simd::detail::step_function vector_step(simd::detail::opcode code) {
  return simd::detail::active<simd::detail::elementwise_kernels>()[code];
}

/// QuantizeLinear to 8 bits with one scale and zero point, for the kernels that end in it.
class byte_writer {
 public:
  byte_writer(const tensor_view& scale, const tensor_view& zero_point)
      : step_{vector_step(zero_point.type == element_type::int8 ? simd::detail::opcode::quantize_int8
                                                                : simd::detail::opcode::quantize_uint8)},
        scale_{scale.data, true},
        zero_point_{zero_point.data, true} {}

  void operator()(const float* from, std::byte* to, std::size_t count) const {
    step_({{{from}, scale_, zero_point_}}, to, count);
  }

 private:
  simd::detail::step_function step_;
  simd::detail::step_operand scale_;
  simd::detail::step_operand zero_point_;
};

}  // namespace graft::cpu::detail
