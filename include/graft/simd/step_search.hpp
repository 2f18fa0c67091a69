#pragma once

#include <graft/core/error.hpp>
#include <graft/core/extents.hpp>
#include <graft/core/numeric.hpp>
#include <graft/core/thread_pool.hpp>
#include <graft/simd/bias_correction.hpp>
#include <graft/simd/float_view.hpp>

#include <cstddef>

namespace graft::simd {

/// The error that a search for a step aims at.
struct step_goal {
  double error = 0.02;      ///< As in `corrected_step`; between 0 and 1.
  double tolerance = 0.01;  ///< The part of `error` by which the result may miss it, either way.
  std::size_t max_evaluations = 100;
  zero_code zeros = zero_code::kept;
};

/// Where that search ended.
struct found_step : corrected_step {
  std::size_t evaluations = 0;
  bool met = false;  ///< Whether the error is under the goal, or over it by less than the tolerance.
};

/// The step whose error, after correction, is within the tolerance of the goal. The error jumps where there
/// are few distinct values, and there may be no such step. The result is then the largest step seen that
/// stays under the goal, or failing that the one with the least error.
template <class = void>
found_step find_step(float_view values, axis_split split, const step_goal& goal, thread_pool& pool);

}  // namespace graft::simd

#ifndef GRAFT_COMPILED
#include <graft/simd/detail/secant_search.hpp>
#endif
