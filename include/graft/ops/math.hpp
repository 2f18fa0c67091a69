#pragma once

#include <graft/ops/detail/elementwise.hpp>
#include <graft/ops/signature.hpp>

#include <cmath>
#include <string_view>

namespace graft::ops {
namespace detail {
constexpr auto real_function(std::string_view name, int bfloat16_since) {
  return function_of(name, any_float(bfloat16_since), "input", "output");
}
}  // namespace detail

struct exp : detail::unary<exp> {
  static constexpr auto signature = detail::real_function("Exp", 13);
  static auto apply(auto x) { return std::exp(x); }
};

struct log : detail::unary<log> {
  static constexpr auto signature = detail::real_function("Log", 13);
  static auto apply(auto x) { return std::log(x); }
};

struct expm1 : detail::rare_unary<expm1> {
  static constexpr auto signature = detail::real_function("Expm1", 29).since(29);
  static double apply(double x) { return std::expm1(x); }
};

struct log1p : detail::rare_unary<log1p> {
  static constexpr auto signature = detail::real_function("Log1p", 29).since(29);
  static double apply(double x) { return std::log1p(x); }
};

struct erf : detail::unary<erf> {
  static constexpr auto signature = detail::real_function("Erf", 13).since(9).types(
      detail::any_float(13).since(9, types::integers).until(13, types::integers));
  static auto apply(auto x) { return std::erf(x); }
};

struct tanh : detail::unary<tanh> {
  static constexpr auto signature = detail::real_function("Tanh", 13);
  static auto apply(auto x) { return std::tanh(x); }
};

struct floor : detail::rare_unary<floor> {
  static constexpr auto signature = detail::function_of("Floor", detail::any_float(13));
  static double apply(double x) { return std::floor(x); }
};

struct ceil : detail::rare_unary<ceil> {
  static constexpr auto signature = detail::function_of("Ceil", detail::any_float(13));
  static double apply(double x) { return std::ceil(x); }
};

/// Halves go to the even neighbour.
struct round : detail::rare_unary<round> {
  static constexpr auto signature = detail::function_of("Round", detail::any_float(22)).since(11);
  static double apply(double x) { return std::nearbyint(x); }
};

struct sin : detail::rare_unary<sin> {
  static constexpr auto signature = detail::real_function("Sin", 22).since(7);
  static double apply(double x) { return std::sin(x); }
};

struct cos : detail::rare_unary<cos> {
  static constexpr auto signature = detail::real_function("Cos", 22).since(7);
  static double apply(double x) { return std::cos(x); }
};

struct tan : detail::rare_unary<tan> {
  static constexpr auto signature = detail::real_function("Tan", 22).since(7);
  static double apply(double x) { return std::tan(x); }
};

struct asin : detail::rare_unary<asin> {
  static constexpr auto signature = detail::real_function("Asin", 22).since(7);
  static double apply(double x) { return std::asin(x); }
};

struct acos : detail::rare_unary<acos> {
  static constexpr auto signature = detail::real_function("Acos", 22).since(7);
  static double apply(double x) { return std::acos(x); }
};

struct atan : detail::rare_unary<atan> {
  static constexpr auto signature = detail::real_function("Atan", 22).since(7);
  static double apply(double x) { return std::atan(x); }
};

struct sinh : detail::rare_unary<sinh> {
  static constexpr auto signature = detail::real_function("Sinh", 22).since(9);
  static double apply(double x) { return std::sinh(x); }
};

struct cosh : detail::rare_unary<cosh> {
  static constexpr auto signature = detail::real_function("Cosh", 22).since(9);
  static double apply(double x) { return std::cosh(x); }
};

struct asinh : detail::rare_unary<asinh> {
  static constexpr auto signature = detail::real_function("Asinh", 22).since(9);
  static double apply(double x) { return std::asinh(x); }
};

struct acosh : detail::rare_unary<acosh> {
  static constexpr auto signature = detail::real_function("Acosh", 22).since(9);
  static double apply(double x) { return std::acosh(x); }
};

struct atanh : detail::rare_unary<atanh> {
  static constexpr auto signature = detail::real_function("Atanh", 22).since(9);
  static double apply(double x) { return std::atanh(x); }
};

using math_family = family<exp, log, expm1, log1p, erf, tanh, floor, ceil, round, sin, cos, tan, asin, acos,
                           atan, sinh, cosh, asinh, acosh, atanh>;

}  // namespace graft::ops
