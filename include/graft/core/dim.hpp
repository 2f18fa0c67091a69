#pragma once

#include <graft/core/error.hpp>
#include <graft/core/extents.hpp>

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// The type alone. Include <graft/core/symbolic_shape.hpp>, which brings its arithmetic too.
namespace graft {

class dim;

namespace detail {
struct dim_formula;
enum class dim_operation { add, subtract, multiply, floor_divide, smaller, larger, broadcast, first_nonzero };

template <class = void>
dim combine_dims(dim_operation operation, const dim& a, const dim& b);
}  // namespace detail

/// An integer as far as it is known before a run: a number, a polynomial in named sizes such as
/// `batch*12` or `past+sequence`, or unknown. Symbols stand for sizes, so they are never negative.
class dim {
 public:
  /// Unknown.
  dim() = default;
  dim(std::integral auto number) : known_{true}, number_{to_int(number)} {}
  dim(const char* name) : dim{symbol(name)} {}
  explicit dim(std::shared_ptr<const detail::dim_formula> formula) : formula_{std::move(formula)} {}

  [[gnu::noinline]] dim(const dim&) = default;
  dim(dim&&) noexcept = default;
  [[gnu::noinline]] dim& operator=(const dim&) = default;
  [[gnu::noinline]] dim& operator=(dim&&) noexcept = default;
  [[gnu::noinline]] ~dim() = default;

  /// Two symbols of one name and instance are the same size. Instances tell apart the axes to which a file
  /// gives one name, and print alike.
  static dim symbol(std::string name, std::size_t instance = 0);

  [[nodiscard]] bool is_number() const noexcept { return known_; }
  [[nodiscard]] bool is_unknown() const noexcept { return !known_ && !formula_; }
  /// Requires `is_number()`.
  [[nodiscard]] std::int64_t number() const noexcept { return number_; }
  /// The name of a lone symbol; otherwise empty.
  [[nodiscard]] std::string_view symbol_name() const;
  /// The instance of a lone symbol; otherwise 0.
  [[nodiscard]] std::size_t symbol_instance() const;
  /// True only if no choice of the symbols makes it negative.
  [[nodiscard]] bool is_non_negative() const;
  [[nodiscard]] const detail::dim_formula* formula() const noexcept { return formula_.get(); }

  friend dim operator+(const dim& a, const dim& b) { return combine_dims(detail::dim_operation::add, a, b); }
  friend dim operator-(const dim& a, const dim& b) {
    return combine_dims(detail::dim_operation::subtract, a, b);
  }
  friend dim operator*(const dim& a, const dim& b) {
    return combine_dims(detail::dim_operation::multiply, a, b);
  }
  /// Rounds down. Fails on a division by the number 0.
  friend dim operator/(const dim& a, const dim& b) {
    return combine_dims(detail::dim_operation::floor_divide, a, b);
  }

 private:
  bool known_ = false;
  std::int64_t number_ = 0;
  std::shared_ptr<const detail::dim_formula> formula_;
};

namespace detail {

/// A factor that polynomial algebra cannot open: a symbol, or an operation such as min(a,b).
struct dim_factor {
  std::string key;  ///< Equal keys mean equal values.
  std::string text;
  std::optional<dim_operation> operation;
  std::vector<dim> operands;
  std::size_t instance = 0;
};

struct dim_term {
  std::int64_t coefficient = 0;
  std::vector<std::shared_ptr<const dim_factor>> factors;  ///< Sorted by key.
};

/// A sum of terms in a canonical order, so that equal polynomials have equal keys.
struct dim_formula {
  std::string key;
  std::string text;
  std::vector<dim_term> terms;

  [[nodiscard]] const dim_factor* lone_factor() const {
    const bool lone = terms.size() == 1 && terms[0].coefficient == 1 && terms[0].factors.size() == 1;
    return lone ? terms[0].factors[0].get() : nullptr;
  }
};

template <class = void>
dim dim_of_factor(dim_factor factor);

}  // namespace detail

[[gnu::noinline]] inline dim dim::symbol(std::string name, std::size_t instance) {
  // The length keeps a symbol that is named "a+b" apart from the sum of a and b.
  std::string key = text(name.size(), ':', name);
  if (instance > 0) key += text('#', instance);
  return detail::dim_of_factor({std::move(key), std::move(name), std::nullopt, {}, instance});
}

inline std::string_view dim::symbol_name() const {
  const detail::dim_factor* factor = formula_ ? formula_->lone_factor() : nullptr;
  return factor != nullptr && !factor->operation ? std::string_view{factor->text} : std::string_view{};
}

inline std::size_t dim::symbol_instance() const {
  const detail::dim_factor* factor = formula_ ? formula_->lone_factor() : nullptr;
  return factor != nullptr ? factor->instance : 0;
}

inline bool dim::is_non_negative() const {
  if (!formula_) return known_ && number_ >= 0;
  for (const detail::dim_term& term : formula_->terms) {
    if (term.coefficient < 0) return false;
    for (const auto& factor : term.factors) {
      using enum detail::dim_operation;
      if (factor->operation == broadcast || factor->operation == first_nonzero) continue;
      std::size_t non_negative = 0;
      for (const dim& operand : factor->operands) non_negative += operand.is_non_negative() ? 1U : 0U;
      if (non_negative < (factor->operation == larger ? 1 : factor->operands.size())) return false;
    }
  }
  return true;
}

/// True only if `a` and `b` are certainly equal, so an unknown dim is not even the same as itself.
[[gnu::noinline]] inline bool same(const dim& a, const dim& b) {
  if (a.is_number() || b.is_number()) return a.is_number() && b.is_number() && a.number() == b.number();
  return a.formula() != nullptr && b.formula() != nullptr &&
         (a.formula() == b.formula() || a.formula()->key == b.formula()->key);
}

/// True only if `a` and `b` are certainly different.
inline bool differ(const dim& a, const dim& b) {
  return a.is_number() && b.is_number() && a.number() != b.number();
}

/// The minimum, as a number where that can be told, and otherwise as a formula.
inline dim smaller(const dim& a, const dim& b) { return combine_dims(detail::dim_operation::smaller, a, b); }
/// The maximum, likewise.
inline dim larger(const dim& a, const dim& b) { return combine_dims(detail::dim_operation::larger, a, b); }

/// The extent that `a` and `b` broadcast to. Fails if they certainly cannot.
inline dim broadcast(const dim& a, const dim& b) {
  return combine_dims(detail::dim_operation::broadcast, a, b);
}

/// The extent `a`, or the extent `b` where `a` is 0.
inline dim first_nonzero(const dim& a, const dim& b) {
  return combine_dims(detail::dim_operation::first_nonzero, a, b);
}

/// The better known of two dims that have to be equal. Fails if they certainly are not. A later instance of a
/// name gives way, so that the caches of all a decoder's layers come to have one batch.
[[gnu::noinline]] inline dim unify(const dim& a, const dim& b) {
  require(!differ(a, b), "extents ", a.number(), " and ", b.number(), " have to be equal");
  return b.is_number() || a.is_unknown() || (a.symbol_instance() > 0 && !b.is_unknown()) ? b : a;
}

/// The number, the formula, or "?".
[[gnu::noinline]] inline std::string to_string(const dim& d) {
  return d.is_number() ? text(d.number()) : d.is_unknown() ? "?" : d.formula()->text;
}

}  // namespace graft
