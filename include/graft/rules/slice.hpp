#pragma once

#include <graft/ops/movement.hpp>
#include <graft/rules/common.hpp>

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <vector>

namespace graft::catalogue {
namespace detail {

struct cut {
  std::int64_t start;
  std::int64_t end;
  std::int64_t step;
};

/// A Slice's cut along each axis, if its bounds are constant.
inline std::optional<std::vector<std::optional<cut>>> cuts_of(std::span<ir::value * const> bounds,
                                                              std::size_t rank) {
  std::array<ints, 4> lists;
  for (std::size_t i = 0; i < bounds.size(); ++i) {
    if (bounds[i] != nullptr && !bounds[i]->constant()) return std::nullopt;
    if (bounds[i] != nullptr) lists.at(i) = bounds[i]->constant().to_vector<std::int64_t>();
  }
  const auto& [starts, ends, which, steps] = lists;
  std::vector<std::optional<cut>> cuts(rank);
  for (std::size_t i = 0; i < starts.size(); ++i) {
    cuts[normalize_axis(which.empty() ? to_int(i) : which[i], rank)] =
        cut{starts[i], ends[i], steps.empty() ? 1 : steps[i]};
  }
  return cuts;
}

/// The first index that a cut takes from an axis of this extent.
inline std::int64_t clamped_start(const cut& k, std::int64_t extent) {
  return std::clamp<std::int64_t>(k.start < 0 ? k.start + extent : k.start, 0,
                                  k.step > 0 ? extent : extent - 1);
}

/// Cuts compose only after clamping, which takes the extents before, between and after them.
inline std::optional<cut> both_cuts(const cut& first, const cut& second, const dim& before,
                                    const dim& between, const dim& after) {
  if (!before.is_number() || !between.is_number() || !after.is_number() || after.number() == 0)
    return std::nullopt;
  const std::int64_t start =
      clamped_start(first, before.number()) + clamped_start(second, between.number()) * first.step;
  const std::int64_t step = after.number() == 1 ? 1 : first.step * second.step;
  const std::int64_t end = start + (after.number() - 1) * step + (step > 0 ? 1 : -1);
  return cut{start, end < 0 ? std::numeric_limits<std::int64_t>::min() : end, step};
}

inline std::vector<ir::value *> merged_bounds(rewriter& builder, const ir::value& data,
                                              const ir::value& between, const ir::value& after) {
  if (!data.info.shape || !between.info.shape || !after.info.shape) return {};
  const std::size_t rank = data.info.shape->size();
  const auto first = cuts_of(between.producer()->inputs().subspan(1), rank);
  const auto second = cuts_of(after.producer()->inputs().subspan(1), rank);
  if (!first || !second) return {};

  std::array<ints, 4> lists;
  for (std::size_t i = 0; i < rank; ++i) {
    std::optional<cut> merged = (*first)[i] ? (*first)[i] : (*second)[i];
    if (!merged) continue;
    if ((*first)[i] && (*second)[i])
      merged = both_cuts(*(*first)[i], *(*second)[i], (*data.info.shape)[i], (*between.info.shape)[i],
                         (*after.info.shape)[i]);
    if (!merged) return {};
    const std::array entries{merged->start, merged->end, to_int(i), merged->step};
    for (std::size_t k = 0; k < lists.size(); ++k) lists[k].push_back(entries[k]);
  }
  std::vector<ir::value *> inputs;
  inputs.reserve(lists.size());
  for (const ints& bound : lists) inputs.push_back(builder.constant(tensor::list(bound)));
  if (lists[3] == ints(lists[3].size(), 1)) inputs.pop_back();  // Opsets before 10 have no steps.
  return inputs;
}

inline constexpr auto merge_slices =
    rule<"merge_slices">(result = slice(y = slice(x, values<"first">), values<"second">),
                         slice(x, apply<merged_bounds>(x, y, result)))
        .example(slice(slice(x, list<1>, list<-1>, list<0>), list<-2>, list<9>, list<1>), x = shaped<-1, 5>)
        .example(slice(slice(x, list<9>, list<-9>, list<1>, list<-2>), list<1>, list<9>, list<-1>),
                 x = shaped<2, 7>);

inline constexpr auto slice_rules = rules(merge_slices);

}  // namespace detail

using detail::slice_rules;

}  // namespace graft::catalogue
