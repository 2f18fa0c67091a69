#pragma once

#include <graft/core/error.hpp>
#include <graft/core/extents.hpp>
#include <graft/core/thread_pool.hpp>
#include <graft/simd/float_view.hpp>
#include <graft/simd/rounding.hpp>

#include <vector>

namespace graft::simd {

/// For each channel, a scale that lowers the squared error of rounding to `start`, whose range and zero
/// points stay. Begin from scales at which nothing saturates. The error has many local minima, so this scans
/// coarsely, then finely, then follows least-squares fits to the codes. No channel ends worse than it began.
template <class = void>
std::vector<float> least_error_scales(float_view values, axis_split split, const code_grid& start,
                                      thread_pool& pool);

}  // namespace graft::simd

#ifndef GRAFT_COMPILED
#include <graft/simd/detail/scale_scan.hpp>
#endif
