#pragma once

#include <graft/codec/trellis.hpp>
#include <graft/core/numeric.hpp>

#include <algorithm>
#include <array>
#include <cassert>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>

// Trellis-coded quantization (Marcellin and Fischer, 1990), with a price on bits.
namespace graft::weights::detail {

/// Finds the codes of one run of the trellis, by Viterbi's algorithm, whose squared errors and bits together
/// cost least. Everything is in steps, so a bit has the same price wherever the steps suit the importance.
class trellis_search {
 public:
  /// Larger values are clipped.
  static constexpr float widest = 1 << 22;
  /// About the mean of the squared errors, once most codes are not 0.
  static constexpr double squared_error = 0.25;

  /// Replaces each value by its point. Zeros stay zeros.
  void round(std::span<float> values, std::span<std::int32_t> codes) {
    assert(values.size() <= entropy::trellis_run && codes.size() == values.size());
    costs_[0].fill(barred);
    costs_[0][0] = 0;
    for (std::size_t i = 0; i < values.size(); ++i) weigh(values[i], choices_[i]);
    for (std::size_t i = 0; i < values.size(); ++i) extend(costs_[i], choices_[i].costs, costs_[i + 1]);

    const path_costs& ends = costs_[values.size()];
    auto state = static_cast<std::uint32_t>(std::min_element(ends.begin(), ends.end()) - ends.begin());
    for (std::size_t i = values.size(); i-- > 0;) {
      const std::uint32_t low = state / 2;
      const std::uint32_t subset = subset_of(low, state % 2);
      const choice& found = choices_[i];
      const std::uint32_t is_high =
          costs_[i][low + half] + found.costs[subset ^ 1U] < costs_[i][low] + found.costs[subset] ? 1 : 0;
      const std::int32_t point = found.points[subset ^ is_high];
      const std::int32_t sign = values[i] < 0 ? -1 : 1;
      codes[i] = sign * ((point + 1) / 2);
      values[i] = static_cast<float>(sign * point);
      state = low + is_high * half;
    }
  }

 private:
  static constexpr std::uint32_t half = entropy::trellis_state::count / 2;
  static constexpr float barred = 1e6F;

  // A bit is worth 2 ln 2 times the squared error, or 0.35. Only the bits around 0 are priced. A price that
  // went on rising with the code would shrink each layer's output, and unlike noise those errors add up in
  // step, which costs more than the bits save.
  static constexpr float nonzero_price = 0.15F;
  static constexpr float odd_zero_price = 0.45F;  ///< Its neighbours are close, so it is rare.

  /// For even and odd codes on the even grid, and then on the odd one.
  using by_subset = std::array<float, 4>;
  using path_costs = std::array<float, entropy::trellis_state::count>;

  struct choice {
    by_subset costs;
    std::array<std::int32_t, 4> points;  ///< Without their sign.
  };

  static constexpr std::uint32_t subset_of(std::uint32_t state, std::uint32_t turn) {
    const entropy::trellis_state from{state};
    return 2 * from.grid() + from.turn_for(turn);
  }

  /// Without branches, so that compilers take the four subsets at once.
  static void weigh(float value, choice& best) {
    constexpr by_subset least_points{4, 2, 3, 1};
    constexpr by_subset zero_prices{0, barred, odd_zero_price, barred};
    const float size = is_nan(value) ? 0 : std::min(std::abs(value), widest);
    const float price = size == 0 ? barred : nonzero_price;
    for (std::size_t subset = 0; subset < best.costs.size(); ++subset) {
      const auto strides = static_cast<std::int32_t>((size - least_points[subset] + 2) / 4);
      const float point = least_points[subset] + static_cast<float>(4 * strides);
      const float cost = (size - point) * (size - point) + price;
      const float zero_cost = size * size + zero_prices[subset];
      best.points[subset] = static_cast<std::int32_t>(point) & -static_cast<std::int32_t>(cost < zero_cost);
      best.costs[subset] = std::min(cost, zero_cost);
    }
  }

  /// The states `low` and `low + half` both lead to `2 * low` and to the one after it, by opposite parities.
  static void extend(const path_costs& before, const by_subset& costs, path_costs& after) {
    std::array<float, half> straight;
    std::array<float, half> crossed;
#pragma GCC unroll 16
    for (std::uint32_t low = 0; low < half; ++low) {
      straight[low] = costs[subset_of(low, 0)];
      crossed[low] = costs[subset_of(low, 1)];
    }
    const path_costs from = before;
    for (std::size_t low = 0; low < half; ++low) {
      after[2 * low] = std::min(from[low] + straight[low], from[low + half] + crossed[low]);
      after[2 * low + 1] = std::min(from[low] + crossed[low], from[low + half] + straight[low]);
    }
  }

  std::array<choice, entropy::trellis_run> choices_;
  std::array<path_costs, entropy::trellis_run + 1> costs_;  ///< Of the best path to each state.
};

}  // namespace graft::weights::detail
