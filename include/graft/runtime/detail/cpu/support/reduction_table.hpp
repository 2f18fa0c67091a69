#pragma once

#include <graft/simd/detail/tables/reduction.hpp>
#include <graft/simd/isa.hpp>
#ifndef GRAFT_COMPILED
#include <graft/simd/detail/kernels/reduction.hpp>
#endif

namespace graft::cpu::detail {

inline const simd::detail::reduction_kernels& vector_reductions() {
  return simd::detail::active<simd::detail::reduction_kernels>();
}

}  // namespace graft::cpu::detail
