#pragma once

#include <graft/core/samples.hpp>
#include <graft/core/thread_pool.hpp>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

namespace graft {

/// What to run two models on, and how.
struct compare_options {
  sample_source samples = {};  ///< Without any, inputs are made up.
  std::vector<carry> carries = {};
  thread_pool* pool = nullptr;
  std::uint64_t seed = 0;  ///< For made-up inputs, and for random operators, which draw alike in both models.
  /// How many runs to make up when there are no samples. By default 8, or fewer if they are much work.
  std::optional<std::size_t> min_runs = std::nullopt;
  /// For `judge_lossless`: made-up runs fill up too few samples and vary every free axis, and an error is
  /// weighed against the original's own noise floor.
  bool lossless = false;
};

}  // namespace graft
