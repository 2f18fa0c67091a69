#pragma once

#include <graft/pattern/apply.hpp>
#include <graft/pattern/rule_set.hpp>
#include <graft/pattern/vocabulary.hpp>

#include <cmath>

/// The captures and guards that several families of rules share.
namespace graft::catalogue::detail {

using namespace pattern;

inline constexpr auto x = value<"x">;
inline constexpr auto y = value<"y">;
inline constexpr auto z = value<"z">;
inline constexpr auto result = value<"result">;  ///< Names a pattern's root.
inline constexpr auto a = constant<"a">;
inline constexpr auto b = constant<"b">;
inline constexpr auto c = constant<"c">;
inline constexpr auto w = constant<"w">;
inline constexpr auto axes = constant<"axes">;
inline constexpr auto xs = values<"xs">;
inline constexpr auto rest = values<"rest">;
inline constexpr auto axis = attr_value<"axis">;
inline constexpr auto others = other_attributes<"others">;
inline constexpr auto n = any_node<"n">;

inline constexpr auto x32 = x.of<types::float32>();
inline constexpr auto y32 = y.of<types::float32>();
template <element_type Type>
inline constexpr auto into = attr<"to"> = lit<static_cast<int>(Type)>;

inline bool are_apart(const ir::value& u, const ir::value& v) { return &u != &v; }
inline bool is_single(const value_info& v) { return v.shape && same(product(*v.shape), 1); }

/// For a graph rule that crosses the borders of subgraphs: it starts from the main graph, and from no other.
template <std::size_t (*Sweep)(ir::graph&)>
std::size_t whole_model(ir::graph& g) {
  return g.parent() == nullptr ? Sweep(g) : 0;
}

inline bool is_floating(const value_info& v) { return is_float(v.type); }
inline bool is_float32(const value_info& v) { return v.type == element_type::float32; }
inline bool is_matrix(const value_info& v) { return v.rank() == 2; }
inline bool has_one_element(const tensor& t) { return t.size() == 1; }
inline bool same_shape(const value_info& u, const value_info& v) {
  return u.shape && v.shape && same(*u.shape, *v.shape);
}

/// Whether each element, as a double, passes the test. True of an omitted input.
[[gnu::noinline]] inline bool every(const tensor& t, bool (*test)(double)) {
  if (!t) return true;
  for (const double element : t.values<double>()) {
    if (!test(element)) return false;
  }
  return true;
}

/// Adding a large constant rounds x coarsely, and models do that on purpose: (x + 1.5·2²³) - 1.5·2²³ is
/// round(x).
inline bool is_moderate(const tensor& shift) {
  return is_integer(shift.type()) || every(shift, [](double e) { return std::abs(e) <= 256; });
}

/// Two such factors multiply without leaving the range of normal floats.
inline bool is_ordinary(const tensor& factor) {
  return is_integer(factor.type()) ||
         every(factor, [](double e) { return e == 0 || (std::abs(e) >= 1e-15 && std::abs(e) <= 1e15); });
}

inline tensor as_scalar(const tensor& t) { return t.reshaped({}); }

/// An omitted bias adds nothing.
inline tensor or_zero(const tensor& bias, const value_info& like) {
  return bias ? bias : tensor::scalar(0).converted(like.type);
}

}  // namespace graft::catalogue::detail
