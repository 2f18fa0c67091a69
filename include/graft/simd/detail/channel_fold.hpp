#pragma once

#include <graft/core/error.hpp>
#include <graft/core/extents.hpp>
#include <graft/core/thread_pool.hpp>
#include <graft/simd/detail/pieces.hpp>
#include <graft/simd/detail/tables/channels.hpp>
#include <graft/simd/float_view.hpp>
#include <graft/simd/isa.hpp>
#ifndef GRAFT_COMPILED
#include <graft/simd/detail/kernels/channels.hpp>
#endif

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace graft::simd::detail {

/// The arguments of a pass. Empty scales stand for 1 and empty zero points for 0; a single one serves all.
struct pass_input {
  float_view values;
  axis_split split;
  std::span<const float> scales = {};
  std::span<const std::int32_t> zero_points = {};
  pass_settings settings = {};
  std::byte* codes = nullptr;
};

/// Each statistic of each channel. All are 0 for a channel without elements.
class channel_totals {
 public:
  channel_totals(std::size_t statistics, std::size_t channels)
      : channels_{channels}, totals_(statistics * channels) {}

  [[nodiscard]] std::size_t channels() const noexcept { return channels_; }
  std::span<double> operator[](std::size_t s) { return std::span{totals_}.subspan(s * channels_, channels_); }
  std::span<const double> operator[](std::size_t s) const {
    return std::span{totals_}.subspan(s * channels_, channels_);
  }

 private:
  std::size_t channels_;
  std::vector<double> totals_;
};

/// How a tensor is cut into blocks: by its shape alone, so that sums do not depend on the thread count.
/// A block sums few enough terms for float. Blocks that share channels are slices, and are merged in double.
struct block_plan {
  explicit block_plan(axis_split split)
      : whole{split.extent == 1 ? axis_split{1, 1, split.outer * split.inner} : split},
        by_columns{whole.inner < short_run && whole.inner <= whole.outer} {
    if (by_columns) {
      columns_per_channel = whole.inner;
      whole = {whole.outer, whole.extent * whole.inner, 1};
      block.outer = even_piece(whole.outer, piece_count(whole.outer, 512), 4);
      block.extent = even_piece(whole.extent, piece_count(whole.extent, 1024), channel_pass::padding);
    } else {
      block.inner = std::min(whole.inner, terms_per_run);
      block.outer = std::min(whole.outer, terms_per_run / std::max(block.inner, short_run));
      block.extent = 4 * terms_per_run / (block.outer * block.inner);
    }
    blocks = {piece_count(whole.outer, block.outer), piece_count(whole.extent, block.extent),
              piece_count(whole.inner, block.inner)};
    // An odd number of cache lines, so that the statistics of a channel do not compete for one cache set.
    padded_extent = (piece_count(whole.extent, channel_pass::padding) | 1U) * channel_pass::padding;
  }

  [[nodiscard]] std::size_t slices() const { return blocks.outer * blocks.inner; }

  /// One value for each channel as the kernels see them, padded with `absent`.
  template <class T>
  [[nodiscard]] std::vector<float> spread(std::span<const T> values, float absent) const {
    std::vector<float> result(padded_extent, values.size() == 1 ? static_cast<float>(values[0]) : absent);
    for (std::size_t i = 0; i < values.size(); ++i) {
      std::fill_n(&result[i * columns_per_channel], columns_per_channel, static_cast<float>(values[i]));
    }
    return result;
  }

  static constexpr std::size_t short_run = 32;
  static constexpr std::size_t terms_per_run = 16384;

  axis_split whole;
  /// Short runs would leave vectors half empty, so each of their columns then counts as a channel.
  bool by_columns;
  std::size_t columns_per_channel = 1;
  std::size_t padded_extent = 0;
  axis_split block;
  axis_split blocks;
};

/// Folds `partial[slice * slice_stride + column]` into the total of the column's channel.
template <class Fold>
void merge_slices(const block_plan& plan, const float* partial, std::size_t slice_stride,
                  std::span<double> totals, Fold combine) {
  const std::size_t columns = plan.columns_per_channel;
  for (std::size_t channel = 0; channel < totals.size(); ++channel)
    totals[channel] = partial[channel * columns];
  for (std::size_t part = 1; part < plan.slices() * columns; ++part) {
    const float* next = partial + part / columns * slice_stride + part % columns;
    for (std::size_t channel = 0; channel < totals.size(); ++channel) {
      totals[channel] = combine(totals[channel], next[channel * columns]);
    }
  }
}

/// Runs one pass over a tensor, on the pool.
template <class = void>
channel_totals fold_channels(const channel_pass& pass, const pass_input& in, thread_pool& pool) {
  const ints shape{to_int(in.split.outer), to_int(in.split.extent), to_int(in.split.inner)};
  require(element_count(shape) == in.values.size(), in.values.size(), " values do not fill the shape ",
          shape);
  channel_totals totals{pass.statistics, in.split.extent};
  if (in.values.size() == 0) return totals;

  const block_plan plan{in.split};
  const std::vector<float> scales = plan.spread(in.scales, 1);
  const std::vector<float> zero_points = plan.spread(in.zero_points, 0);
  const std::size_t slice_stride = pass.statistics * plan.padded_extent;
  std::vector<float> partial(plan.slices() * slice_stride);

  pool.for_each(plan.slices() * plan.blocks.extent, [&](std::size_t index) {
    const std::size_t slice = index / plan.blocks.extent;
    const std::size_t row = slice / plan.blocks.inner * plan.block.outer;
    const std::size_t channel = index % plan.blocks.extent * plan.block.extent;
    const std::size_t start = slice % plan.blocks.inner * plan.block.inner;
    const std::size_t first = (row * plan.whole.extent + channel) * plan.whole.inner + start;
    (plan.by_columns ? pass.by_columns : pass.by_runs)({
        .values = in.values.data() + first * sizeof(float),
        .codes = in.codes + first * pass.code_size,
        .rows = std::min(plan.block.outer, plan.whole.outer - row),
        .row_stride = plan.whole.extent * plan.whole.inner,
        .channels = std::min(plan.block.extent, plan.whole.extent - channel),
        .channel_stride = plan.whole.inner,
        .length = std::min(plan.block.inner, plan.whole.inner - start),
        .scales = &scales[channel],
        .zero_points = &zero_points[channel],
        .settings = in.settings,
        .results = &partial[slice * slice_stride + channel],
        .results_stride = plan.padded_extent,
    });
  });

  for (std::size_t s = 0; s < pass.statistics; ++s) {
    const auto merge = [&](auto combine) {
      merge_slices(plan, &partial[s * plan.padded_extent], slice_stride, totals[s], combine);
    };
    switch (pass.folds[s]) {
      case fold::sum: merge([](double a, double b) { return a + b; }); break;
      case fold::least: merge([](double a, double b) { return a < b ? a : b; }); break;
      case fold::greatest: merge([](double a, double b) { return a > b ? a : b; }); break;
    }
  }
  return totals;
}

#ifdef GRAFT_COMPILED
extern template channel_totals fold_channels<>(const channel_pass&, const pass_input&, thread_pool&);
#endif

}  // namespace graft::simd::detail
