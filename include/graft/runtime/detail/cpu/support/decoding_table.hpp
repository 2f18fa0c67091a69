#pragma once

#include <graft/simd/detail/tables/decoding.hpp>
#include <graft/simd/isa.hpp>
#ifndef GRAFT_COMPILED
#include <graft/simd/detail/kernels/decoding.hpp>
#endif

namespace graft::cpu::detail {

inline const simd::detail::decoding_kernels& vector_decoding() {
  return simd::detail::active<simd::detail::decoding_kernels>();
}

}  // namespace graft::cpu::detail
