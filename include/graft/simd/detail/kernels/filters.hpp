#pragma once

#include <graft/simd/detail/kernels/depthwise.hpp>
#include <graft/simd/detail/kernels/float_words.hpp>
#include <graft/simd/detail/kernels/winograd.hpp>
#include <graft/simd/detail/tables/filters.hpp>

namespace graft::simd::detail {

template <class Set>
const filter_kernels& filter_kernels::of() {
  static constexpr filter_kernels table{depthwise_filter<Set, float_words<Set>>::run,
                                        winograd<Set, 2>::described(), winograd<Set, 4>::described()};
  return table;
}

}  // namespace graft::simd::detail
