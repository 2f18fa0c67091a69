#pragma once

#include <graft/ops/detail/elementwise.hpp>
#include <graft/ops/signature.hpp>

#include <string_view>
#include <type_traits>

namespace graft::ops {
namespace detail {
constexpr auto arithmetic(std::string_view name) {
  return standard(name)
      .inputs(port("A", "T"), port("B", "T"))
      .outputs(port("C", "T"))
      .types(type_variable("T", types::ieee_floats | types::wide_integers)
                 .since(13, types::bfloat16)
                 .since(14, types::narrow_integers))
      .traits(trait::elementwise);
}
}  // namespace detail

struct add : detail::binary<add> {
  static constexpr auto signature = detail::arithmetic("Add").traits(trait::commutative);
  template <class T>
  static T apply(T a, T b) {
    return static_cast<T>(detail::wrapping(a) + detail::wrapping(b));
  }
  static dim follow(const dim& a, const dim& b) { return a + b; }
};

struct sub : detail::binary<sub> {
  static constexpr auto signature = detail::arithmetic("Sub");
  template <class T>
  static T apply(T a, T b) {
    return static_cast<T>(detail::wrapping(a) - detail::wrapping(b));
  }
  static dim follow(const dim& a, const dim& b) { return a - b; }
};

struct mul : detail::binary<mul> {
  static constexpr auto signature = detail::arithmetic("Mul").traits(trait::commutative);
  template <class T>
  static T apply(T a, T b) {
    return static_cast<T>(detail::wrapping(a) * detail::wrapping(b));
  }
  static dim follow(const dim& a, const dim& b) { return a * b; }
};

struct div : detail::binary<div> {
  static constexpr auto signature = detail::arithmetic("Div");

  template <class T>
  static T apply(T a, T b) {
    if constexpr (std::is_integral_v<T>) require(b != 0, "integer division by zero");
    if constexpr (std::is_same_v<T, std::int64_t>) {
      if (b == -1) return sub::apply(T{0}, a);  // The lowest integer over -1 traps.
    }
    return a / b;
  }

  /// Div truncates and dims round down, which is the same only without negative numbers.
  static dim follow(const dim& a, const dim& b) {
    return a.is_non_negative() && b.is_non_negative() && !same(b, 0) ? a / b : dim{};
  }
};

using arithmetic_family = family<add, sub, mul, div>;

}  // namespace graft::ops
