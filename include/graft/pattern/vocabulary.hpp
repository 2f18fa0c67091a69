#pragma once

#include <graft/ops/arithmetic.hpp>
#include <graft/pattern/terms.hpp>

// Short spellings of `op<ops::NAME>(...)` for the operators that rules use most. Apart from arithmetic, each
// needs the header of its family, so a file of rules compiles only the families that it names.

namespace graft::pattern::detail {  // Beside the terms, for argument-dependent lookup.

/// Admits plain numbers only to say what to write instead.
template <class T>
concept infix_operand = term<T> || std::is_arithmetic_v<T>;

template <class Op, class A, class B>
constexpr auto infix(A /*a*/, B /*b*/) {
  return checked_operation<Op, typename as_term<A>::type, typename as_term<B>::type>();
}

constexpr auto operator+(infix_operand auto a, infix_operand auto b) { return infix<ops::add>(a, b); }
constexpr auto operator-(infix_operand auto a, infix_operand auto b) { return infix<ops::sub>(a, b); }
constexpr auto operator*(infix_operand auto a, infix_operand auto b) { return infix<ops::mul>(a, b); }
constexpr auto operator/(infix_operand auto a, infix_operand auto b) { return infix<ops::div>(a, b); }
constexpr auto operator-(term auto a) { return pattern::op<ops::neg>(a); }

}  // namespace graft::pattern::detail

// Functions rather than objects, so that `sqrt` and its like overload with the C library's.
#define GRAFT_SPELL(name)                    \
  namespace graft::ops {                     \
  struct name;                               \
  }                                          \
  namespace graft::pattern {                 \
  template <detail::part_or_number... Parts> \
    requires(operation_part<Parts> || ...)   \
  constexpr auto name(Parts... parts) {      \
    return op<ops::name>(parts...);          \
  }                                          \
  }

// clang-format off
GRAFT_SPELL(pow) GRAFT_SPELL(mod) GRAFT_SPELL(neg)
GRAFT_SPELL(abs) GRAFT_SPELL(sign) GRAFT_SPELL(reciprocal)
GRAFT_SPELL(sqrt) GRAFT_SPELL(min) GRAFT_SPELL(max)
GRAFT_SPELL(sum) GRAFT_SPELL(mean) GRAFT_SPELL(exp)
GRAFT_SPELL(log) GRAFT_SPELL(erf) GRAFT_SPELL(tanh)
GRAFT_SPELL(floor) GRAFT_SPELL(ceil) GRAFT_SPELL(round)
GRAFT_SPELL(relu) GRAFT_SPELL(leaky_relu) GRAFT_SPELL(prelu)
GRAFT_SPELL(sigmoid) GRAFT_SPELL(hard_sigmoid) GRAFT_SPELL(hard_swish)
GRAFT_SPELL(gelu) GRAFT_SPELL(clip) GRAFT_SPELL(equal)
GRAFT_SPELL(less) GRAFT_SPELL(greater) GRAFT_SPELL(logical_and)
GRAFT_SPELL(logical_or) GRAFT_SPELL(logical_not) GRAFT_SPELL(where)
GRAFT_SPELL(identity) GRAFT_SPELL(cast) GRAFT_SPELL(cast_like)
GRAFT_SPELL(shape_of) GRAFT_SPELL(size_of) GRAFT_SPELL(reshape)
GRAFT_SPELL(flatten) GRAFT_SPELL(squeeze) GRAFT_SPELL(unsqueeze)
GRAFT_SPELL(transpose) GRAFT_SPELL(concat) GRAFT_SPELL(split)
GRAFT_SPELL(slice) GRAFT_SPELL(expand) GRAFT_SPELL(tile)
GRAFT_SPELL(pad) GRAFT_SPELL(gather) GRAFT_SPELL(reduce_sum)
GRAFT_SPELL(reduce_mean) GRAFT_SPELL(reduce_max) GRAFT_SPELL(reduce_min)
GRAFT_SPELL(matmul) GRAFT_SPELL(gemm) GRAFT_SPELL(conv)
GRAFT_SPELL(conv_transpose) GRAFT_SPELL(max_pool) GRAFT_SPELL(average_pool)
GRAFT_SPELL(global_average_pool) GRAFT_SPELL(batch_normalization) GRAFT_SPELL(layer_normalization)
GRAFT_SPELL(rms_normalization) GRAFT_SPELL(softmax) GRAFT_SPELL(log_softmax)
GRAFT_SPELL(quantize_linear) GRAFT_SPELL(dequantize_linear) GRAFT_SPELL(fake_quantize)
// clang-format on

#undef GRAFT_SPELL
