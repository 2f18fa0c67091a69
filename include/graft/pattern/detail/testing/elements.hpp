#pragma once

#include <graft/core/tensor.hpp>
#include <graft/pattern/detail/testing/choices.hpp>

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

namespace graft::pattern::detail::testing {

/// What a trial's numbers are mostly like. Overflow and infinite inputs never meet in one trial, so that the
/// first can be excused without the second.
enum class climate : std::uint8_t { ordinary, round, small, extreme, not_finite };
inline constexpr std::size_t climate_count = 5;

/// The numbers that tensors are made of, simplest first, so that an element is one choice.
class palette {
 public:
  struct limits {
    bool finite = false;
    bool non_negative = false;
    bool moderate = false;  ///< No product of a few of them leaves the range of normal floats.
  };

  palette(element_type type, limits wanted) : type_{type}, limits_{wanted} {}

  [[nodiscard]] tensor draw(dice& roll, extents shape, climate mostly) const {
    if (roll.unrecorded(3) == 0) mostly = roll.unrecorded(2) == 0 ? climate::ordinary : climate::round;
    const bool uniform = roll.unrecorded(8) == 0;
    std::vector<double> numbers(element_count(shape));
    std::size_t suggestion = suggest(roll, mostly);
    for (double& x : numbers) {
      x = at(roll.pick(end, suggestion));
      if (limits_.finite && !is_finite(x)) x = 1;
      if (limits_.non_negative || types::unsigned_integers.contains(type_)) x = std::abs(x);
      if (!uniform) suggestion = suggest(roll, mostly);
    }
    return tensor::of(std::move(shape), numbers).converted(type_);
  }

 private:
  static constexpr double infinity = std::numeric_limits<double>::infinity();
  static constexpr std::array round_numbers{0., 1., -1., 2., -2., 3., -3., 0.5, -0.5, 1.5, 2.5, -0.};
  static constexpr std::array not_finite{infinity, -infinity, std::numeric_limits<double>::quiet_NaN()};

  // Where each kind of number starts.
  static constexpr std::size_t first_not_finite = round_numbers.size();
  static constexpr std::size_t first_extreme = first_not_finite + not_finite.size();
  static constexpr std::size_t first_ordinary = first_extreme + 12;
  static constexpr std::size_t first_small = first_ordinary + 1024;
  static constexpr std::size_t end = first_small + 1024;

  static std::size_t suggest(dice& roll, climate mostly) {
    const auto within = [&](std::size_t first, std::size_t last) {
      return first + roll.unrecorded(last - first);
    };
    if (mostly == climate::ordinary) return within(first_ordinary, first_small);
    if (mostly == climate::small) return within(first_small, end);
    if (mostly == climate::round || roll.unrecorded(3) != 0) return within(0, first_not_finite);
    return mostly == climate::extreme ? within(first_extreme, first_ordinary)
                                      : within(first_not_finite, first_extreme);
  }

  [[nodiscard]] double at(std::size_t index) const {
    if (type_ == element_type::boolean) return static_cast<double>(index % 2);
    if (index < first_not_finite) return round_numbers[index];
    if (index < first_extreme) return is_float(type_) ? not_finite[index - first_not_finite] : 0;
    if (index < first_ordinary) return extreme(index - first_extreme);
    const double unit = static_cast<double>(mix_seeds(index, 0) >> 11U) * 0x1p-52 - 1;
    if (index < first_small) return unit * (is_float(type_) ? 4 : 100);
    return unit * (is_float(type_) ? 0x1p-9 : 8);  // Small enough for an epsilon to matter.
  }

  /// The ends of the type's range, and the first integers that narrower types cannot hold.
  [[nodiscard]] double extreme(std::size_t index) const {
    const double sign = index % 2 == 0 ? 1 : -1;
    if (!is_float(type_)) {
      const double half_range = std::ldexp(1, static_cast<int>(bit_width(type_)) - 1);
      return sign * std::array{129., 257., 65537., 0x1p24 + 1, half_range - 1, half_range}[index / 2];
    }
    const int largest = type_ == element_type::float16 ? 15 : type_ == element_type::float64 ? 1023 : 127;
    const int reach = limits_.moderate ? 15 : largest;
    const std::array exponents{6, 11, reach / 2 + 1, -reach / 2 - 1, reach, -reach - 2};
    return sign * std::ldexp(1.3, exponents[index / 2]);
  }

  element_type type_;
  limits limits_;
};

}  // namespace graft::pattern::detail::testing
