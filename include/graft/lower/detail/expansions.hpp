#pragma once

#include <graft/lower/detail/einsum_expansion.hpp>
#include <graft/ops/activation.hpp>
#include <graft/ops/gating.hpp>
#include <graft/ops/math.hpp>
#include <graft/ops/reduction.hpp>
#include <graft/rules/detail/common.hpp>

#include <span>

/// Composite operators as ONNX defines them, in operators that have tuned kernels and fuse.
namespace graft::lower::expansions {

using namespace pattern;
using catalogue::detail::is_float32;
using catalogue::detail::rest;
using catalogue::detail::x;
using catalogue::detail::y;

inline constexpr auto axes = value<"axes">;
inline constexpr auto linear = value<"linear">;
inline constexpr auto form = attr<"approximate"> = attr_value<"form">;
inline constexpr auto equation = attr_value<"equation">;
inline constexpr auto alpha = attr_value<"alpha">;

inline ir::value* total(rewriter& builder, ir::value* first, std::span<ir::value* const> more) {
  for (ir::value* next : more) first = builder.add<ops::add>({first, next});
  return first;
}

inline float one_more_than(std::span<ir::value* const> more) { return static_cast<float>(more.size() + 1); }

template <fixed_string Name>
constexpr auto expansion(term auto composite, term auto spelled_out) {
  return rule<Name>(composite, spelled_out).template when<is_float32>(x).approximate();
}

template <class Op>
constexpr auto reduced(term auto terms, term auto along) {
  return op<Op>(terms, along, attr<"keepdims"> = attr_value<"keep">);
}

inline constexpr auto all =
    rules(expansion<"expand_sum">(sum(x, rest), apply<total>(x, rest)),
          expansion<"expand_mean">(mean(x, rest), sum(x, rest) / apply<one_more_than>(rest)),
          expansion<"expand_swish">(op<ops::swish>(x, attr<"alpha"> = alpha), (x * sigmoid(x * alpha))),
          expansion<"expand_swiglu">(op<ops::swiglu>(x, linear, attr<"alpha"> = alpha),
                                     (x * sigmoid(x * alpha) * linear)),
          expansion<"expand_geglu">(op<ops::geglu>(x, linear, form), op<ops::gelu>(x, form) * linear),
          expansion<"expand_softsign">(op<ops::softsign>(x), x / (abs(x) + lit<1>)),
          expansion<"expand_einsum">(op<ops::einsum>(x, y, attr<"equation"> = equation),
                                     apply<einsum_as_matmul>(x, y, equation))
              .example(x = shaped<2, 3, 4>, y = shaped<4, 5>, equation = word<"bij,jk->kbi">),
          expansion<"expand_reduce_l1">(reduced<ops::reduce_l1>(x, optional(axes)),
                                        reduced<ops::reduce_sum>(abs(x), axes)),
          expansion<"expand_reduce_sum_square">(reduced<ops::reduce_sum_square>(x, optional(axes)),
                                                reduced<ops::reduce_sum>((x * x), axes)));

}  // namespace graft::lower::expansions
