#pragma once

#include <graft/pattern/detail/outline.hpp>

#include <cstdint>
#include <string_view>

/// Tests a rule of plain arithmetic as the compiler reads it. Two rational functions that agree at a few
/// arbitrary points, modulo a large prime, are almost surely the same (the Schwartz-Zippel lemma), and two
/// that differ at one are surely not.
namespace graft::pattern::detail {

/// An element of the prime field, or nothing after a division by 0.
class residue {
 public:
  static constexpr std::uint64_t prime = (std::uint64_t{1} << 31U) - 1;

  constexpr residue() = default;
  constexpr explicit residue(std::uint64_t n) : n_{n % prime} {}

  /// Nothing unless it has few binary digits. A number such as 0.1 is only near to what its author meant.
  static constexpr residue of(double x) {
    constexpr double scale = 0x1p16;
    const double whole = (x < 0 ? -x : x) * scale;
    if (!(whole < 0x1p40) || whole != static_cast<double>(static_cast<std::uint64_t>(whole))) return {};
    const residue inverse_scale{std::uint64_t{1} << 15U};  // As 2³¹ is 1.
    const residue magnitude = residue{static_cast<std::uint64_t>(whole)} * inverse_scale;
    return x < 0 ? -magnitude : magnitude;
  }

  constexpr explicit operator bool() const { return n_ != prime; }
  constexpr residue operator-() const { return *this ? residue{prime - n_} : residue{}; }
  constexpr residue operator+(residue b) const { return *this && b ? residue{n_ + b.n_} : residue{}; }
  constexpr residue operator*(residue b) const { return *this && b ? residue{n_ * b.n_} : residue{}; }
  friend constexpr bool operator==(residue, residue) = default;

  /// By Fermat's little theorem, the power -1 is the inverse.
  [[nodiscard]] constexpr residue to_the(std::int64_t power) const {
    if (!*this || (power < 0 && n_ == 0)) return {};
    residue result{1};
    residue square = *this;
    for (auto left = static_cast<std::uint64_t>(power < 0 ? power + std::int64_t{prime - 1} : power);
         left > 0; left /= 2) {
      if (left % 2 == 1) result = result * square;
      square = square * square;
    }
    return result;
  }

 private:
  std::uint64_t n_ = prime;
};

template <fixed_string Name>
inline constexpr std::uint64_t standard_id = hash_name(Name.view(), hash_name(""));

/// Both sides of a rule at one point, along one way through the pattern's alternatives.
struct evaluation {
  const outline& pattern;
  std::uint64_t point;
  std::size_t way;       ///< Each `either` takes a digit of it.
  std::size_t ways = 1;  ///< How many those that were passed allow.

  /// Nothing if the term is not plain arithmetic.
  constexpr residue of(const outline& form) {
    switch (form.kind) {
      case term_kind::value:
      case term_kind::constant: return of_capture(form);
      case term_kind::number: return residue::of(form.number);
      case term_kind::shared: return of(form.child());
      case term_kind::named: return form.child(0).kind == term_kind::node ? residue{} : of(form.child(1));
      case term_kind::either: return of(form.child(choose(form.children.size())));
      case term_kind::operation: return of_operation(form);
      default: return {};
    }
  }

 private:
  constexpr std::size_t choose(std::size_t count) {
    const std::size_t chosen = way / ways % count;
    ways *= count;
    return chosen;
  }

  static constexpr bool names(const outline& form, const outline& capture) {
    if (form.kind == term_kind::named && form.child(0).id == capture.id) return true;
    for (const outline* child : form.children) {
      if (names(*child, capture)) return true;
    }
    return false;
  }

  /// A type or a shape is a guard, and a name stands for a term of its own.
  [[nodiscard]] constexpr residue of_capture(const outline& form) const {
    if (!form.children.empty() || names(pattern, form)) return {};
    const std::uint64_t mixed = (form.id ^ point) * 0x9e3779b97f4a7c15U;
    return residue{(mixed ^ (mixed >> 29U)) * 0xbf58476d1ce4e5b9U};
  }

  constexpr residue of_operation(const outline& form) {
    if (form.children.size() == 1) {
      if (form.op_id == standard_id<"Identity">) return of(form.child());
      if (form.op_id == standard_id<"Neg">) return -of(form.child());
      if (form.op_id == standard_id<"Reciprocal">) return of(form.child()).to_the(-1);
    }
    if (form.children.size() != 2) return {};
    if (form.op_id == standard_id<"Pow">) return of_power(form.child(0), form.child(1));
    const residue a = of(form.child(0));
    if (!a) return {};
    if (form.op_id == standard_id<"Add">) return a + of(form.child(1));
    if (form.op_id == standard_id<"Sub">) return a + -of(form.child(1));
    if (form.op_id == standard_id<"Mul">) return a * of(form.child(1));
    return form.op_id == standard_id<"Div"> ? a * of(form.child(1)).to_the(-1) : residue{};
  }

  constexpr residue of_power(const outline& base, const outline& exponent) {
    const double power = exponent.number;
    const bool is_small = exponent.kind == term_kind::number && power >= -64 && power <= 64;
    return is_small && power == static_cast<int>(power) ? of(base).to_the(static_cast<int>(power))
                                                        : residue{};
  }
};

/// False only if both sides are plain arithmetic, and differ.
constexpr bool may_be_equal(const outline& pattern, const outline& replacement) {
  constexpr std::size_t most_ways = 64;
  for (const std::uint64_t point : {0x243f6a8885a308d3U, 0x13198a2e03707344U, 0xa4093822299f31d0U}) {
    const residue after = evaluation{pattern, point, 0}.of(replacement);
    if (!after) return true;
    for (std::size_t way = 0, ways = 1; way < ways && way < most_ways; ++way) {
      evaluation before{pattern, point, way};
      if (const residue found = before.of(pattern); found && found != after) return false;
      ways = std::max(ways, before.ways);
    }
  }
  return true;
}

}  // namespace graft::pattern::detail
