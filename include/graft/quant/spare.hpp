#pragma once

#include <graft/core/function_ref.hpp>
#include <graft/core/numeric.hpp>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace graft::quant {

using tensor_names = std::vector<std::string>;

namespace detail {

inline tensor_names noisiest_first(const tensor_names& names,
                                   function_ref<double(const std::string&)> sqnr_alone) {
  std::vector<std::pair<double, std::string>> scored;
  for (const std::string& name : names) scored.emplace_back(sqnr_alone(name), name);
  std::sort(scored.begin(), scored.end());
  tensor_names ranked;
  for (auto& [sqnr, name] : scored) ranked.push_back(std::move(name));
  return ranked;
}

inline tensor_names with_first(tensor_names base, const tensor_names& ranked, std::size_t count) {
  base.insert(base.end(), ranked.begin(), ranked.begin() + to_int(count));
  return base;
}

/// The least count from `low` up that is enough, given that `high` is.
inline std::size_t least_enough(std::size_t low, std::size_t high,
                                function_ref<bool(std::size_t)> is_enough) {
  while (low < high) {
    const std::size_t middle = low + (high - low) / 2;
    is_enough(middle) ? high = middle : low = middle + 1;
  }
  return high;
}

}  // namespace detail

/// The tensors to leave in float so that `is_enough` holds of them, which it does not of none. Each is ranked
/// by the SQNR that rounding it alone gives, and the noisiest go first. Weights go only if leaving all the
/// activations is not enough. Returns nothing if no tensor could stay rounded.
inline std::optional<tensor_names> fewest_to_spare(const tensor_names& activations,
                                                   const tensor_names& weights,
                                                   function_ref<double(const std::string&)> sqnr_alone,
                                                   function_ref<bool(const tensor_names&)> is_enough) {
  using detail::least_enough;
  using detail::with_first;
  tensor_names spared;
  if (!weights.empty() && !is_enough(activations)) {
    const tensor_names ranked = detail::noisiest_first(weights, sqnr_alone);
    const std::size_t count = least_enough(
        1, ranked.size(), [&](std::size_t n) { return is_enough(with_first(activations, ranked, n)); });
    if (count == ranked.size()) return std::nullopt;
    spared = with_first({}, ranked, count);
  }
  const tensor_names ranked = detail::noisiest_first(activations, sqnr_alone);
  const std::size_t count = least_enough(spared.empty() ? 1 : 0, ranked.size(), [&](std::size_t n) {
    return is_enough(with_first(spared, ranked, n));
  });
  if (weights.empty() && count == ranked.size()) return std::nullopt;
  return with_first(spared, ranked, count);
}

}  // namespace graft::quant
