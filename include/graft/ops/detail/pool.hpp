#pragma once

#include <graft/ops/call.hpp>
#include <graft/ops/detail/window.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

namespace graft::ops::detail {

/// Calls `visit(from, step, to, length)` for each run of each plane, with indices into the whole input and
/// the whole output.
[[gnu::noinline]] inline void for_each_pooled_run(
    const placed_window& window, std::size_t planes,
    function_ref<void(std::size_t, std::size_t, std::size_t, std::size_t)> visit) {
  const std::size_t positions = window.positions();
  const std::size_t image_size = window.image_size();
  const std::size_t block = window.block_size(window.taps());
  for (std::size_t first = 0; first < positions; first += block) {
    const std::vector<window_run> runs = window.runs(first, std::min(block, positions - first));
    for (std::size_t plane = 0; plane < planes; ++plane) {
      for (const window_run& run : runs) {
        visit(plane * image_size + run.element, window.step(), plane * positions + first + run.position,
              run.length);
      }
    }
  }
}

/// How many taps count at each position: those in the image, or those in the image and its padding.
[[gnu::noinline]] inline std::vector<double> taps_counted(const placed_window& window, bool with_padding) {
  std::vector<double> counts(window.positions(), 1);
  std::size_t inner = counts.size();
  for (const window_axis& a : window.axes) {
    inner /= to_size(a.positions);
    const std::int64_t low = with_padding ? -a.before : 0;
    const std::int64_t high = a.extent + (with_padding ? a.after : 0);
    for (std::size_t i = 0; i < counts.size(); ++i) {
      const std::int64_t start = to_int(i / inner) % a.positions * a.stride - a.before;
      const std::int64_t count = std::min(a.taps, ceil_divide(high - start, a.dilation)) -
                                 std::max<std::int64_t>(0, ceil_divide(low - start, a.dilation));
      require(count > 0, "a window lies wholly in the padding");
      counts[i] *= static_cast<double>(count);
    }
  }
  return counts;
}

/// Writes the sum of `term(x)` over each window.
template <class Term>
std::span<double> sum_windows(const node_call& op, const placed_window& window, Term term) {
  const std::span<const double> x = op.read<double>(0);
  const std::span<double> y = op.write<double>();
  std::fill(y.begin(), y.end(), 0.0);
  for_each_pooled_run(window, y.size() / window.positions(),
                      [&](std::size_t from, std::size_t step, std::size_t to, std::size_t length) {
                        for (std::size_t i = 0; i < length; ++i) y[to + i] += term(x[from + i * step]);
                      });
  return y;
}

[[gnu::noinline]] inline void pool_averages(const node_call& op, const placed_window& window,
                                            bool count_padding) {
  const std::span<double> y = sum_windows(op, window, [](double x) { return x; });
  const std::vector<double> counts = taps_counted(window, count_padding);
  for (std::size_t i = 0; i < y.size(); ++i) y[i] /= counts[i % counts.size()];
}

/// Writes the first maximum of each window, or a NaN if it has one. `indices` may be empty.
template <class T>
void pool_maxima(const node_call& op, const placed_window& window, std::span<std::int64_t> indices) {
  const std::span<const T> x = op.read<T>(0);
  const std::span<T> y = op.write<T>();
  static_cast<void>(taps_counted(window, false));  // Nothing has no maximum.
  std::fill(y.begin(), y.end(), -std::numeric_limits<T>::infinity());
  std::fill(indices.begin(), indices.end(), -1);
  for_each_pooled_run(window, y.size() / window.positions(),
                      [&](std::size_t from, std::size_t step, std::size_t to, std::size_t length) {
                        for (std::size_t i = to; i < to + length; ++i, from += step) {
                          const T best = is_nan(x[from]) ? x[from] : std::max(y[i], x[from]);
                          if (!indices.empty() && (indices[i] < 0 || (best != y[i] && !is_nan(y[i]))))
                            indices[i] = to_int(from);
                          y[i] = best;
                        }
                      });
}

}  // namespace graft::ops::detail
