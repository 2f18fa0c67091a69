#pragma once

#include <graft/core/samples.hpp>
#include <graft/core/thread_pool.hpp>

#include <cstddef>
#include <cstdint>
#include <vector>

namespace graft {

struct compare_options {
  sample_source samples = {};  ///< Without any, inputs are made up.
  std::vector<carry> carries = {};
  thread_pool* pool = nullptr;
  std::uint64_t seed = 0;  ///< For made-up inputs, and for random operators, which draw alike in both models.
  /// How many runs to make up when there are no samples.
  std::size_t min_runs = 8;
  /// For `judge_lossless`: made-up runs fill up too few samples to `min_runs`, and where an ArgMax, TopK or
  /// suppression step may flip on a tie, its inputs decide.
  bool lossless = false;
};

}  // namespace graft
