#pragma once

#include <graft/measure/comparison.hpp>
#include <graft/measure/detail/comparison_builder.hpp>
#include <graft/measure/detail/layer_pairs.hpp>
#include <graft/measure/detail/lockstep.hpp>
#include <graft/measure/detail/reference_runs.hpp>
#include <graft/measure/sqnr.hpp>

#include <algorithm>
#include <cstddef>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

namespace graft::detail {

/// For a model that amplifies any rounding. Wherever the changed model has a value that the original has too,
/// it goes on from the original's, so each figure is the error of a few nodes alone.
///
/// Returns the worst such value, and then the outputs. Nothing if a run fails.
inline std::vector<output_error> compare_inner_values(reference_runs& reference, const model& changed) {
  const model& original = reference.original().source;
  std::vector<layer_pair> pairs = pair_by_name(original.graph(), changed.graph());
  std::erase_if(pairs, [](const layer_pair& pair) { return pair.candidate == nullptr; });
  std::vector<error_meter> inner;
  inner.reserve(pairs.size());
  for (const layer_pair& pair : pairs) inner.emplace_back(std::string{pair.name});

  const auto on_pair = [&](std::size_t pair, const tensor& expected, const tensor& found) {
    if (expected == found) return tensor{};
    // A name may have passed to another value. Any error in that one shows further on.
    const output_error apart = error_between(expected, found);
    if (!apart.mismatch.empty() || !apart.sqnr || *apart.sqnr < recognizable_sqnr) return tensor{};
    inner[pair].add(expected, found);
    return expected;
  };
  const auto ignore = [](const ir::value& /*v*/, const tensor& /*contents*/) {};
  comparison_builder outputs;
  try {
    const lockstep both{
        original, changed, pairs, {.pool = reference.options().pool, .seed = reference.options().seed}};
    reference.walk([&](const reference_run& run) {
      outputs.add(run.inputs, run.found.outputs,
                  both.run(run.inputs, run.inputs, run.number, {on_pair, ignore}));
      return true;
    });
  } catch (const error&) {
    return {};
  }

  comparison found;
  outputs.write_to(found);
  std::optional<output_error> worst;
  for (const error_meter& meter : inner) {
    output_error each = meter.result();
    if (each.sqnr && (!worst || each.moved_non_finite > worst->moved_non_finite ||
                      (each.moved_non_finite == worst->moved_non_finite && each.sqnr < worst->sqnr)))
      worst = std::move(each);
  }
  if (worst) found.outputs.insert(found.outputs.begin(), *std::move(worst));
  return std::move(found.outputs);
}

}  // namespace graft::detail
