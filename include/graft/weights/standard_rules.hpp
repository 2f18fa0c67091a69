#pragma once

#include <graft/ops/arithmetic.hpp>
#include <graft/ops/convolution.hpp>
#include <graft/ops/indexing.hpp>
#include <graft/ops/matrix.hpp>
#include <graft/ops/movement.hpp>
#include <graft/ops/normalization.hpp>
#include <graft/ops/recurrent.hpp>
#include <graft/pattern/vocabulary.hpp>
#include <graft/weights/rule.hpp>

#include <algorithm>
#include <array>

namespace graft::weights {
namespace detail {

using pattern::lit;
using pattern::op;

inline constexpr auto x = pattern::value<"x">;
inline constexpr auto y = pattern::value<"y">;
inline constexpr auto rest = pattern::values<"rest">;
inline constexpr auto others = pattern::other_attributes<"others">;

constexpr bool is_matrix(const extents& shape) { return shape.size() == 2; }

/// [positions, width], after any number of axes of size 1.
constexpr bool has_rows(const extents& shape) {
  return shape.size() >= 2 && shape[shape.size() - 2] > 1 && shape.back() > 1 &&
         std::all_of(shape.begin(), shape.end() - 2, [](std::int64_t extent) { return extent == 1; });
}

inline constexpr std::array standard_rules{
    rule<"conv">(
        op<ops::conv>(x, weight, rest, attr<"channels_last"> = pattern::attr_value<"layout">, others), 0),
    rule<"conv_transpose">(op<ops::conv_transpose>(x, weight, rest, others), 1),

    rule<"matmul_right">(op<ops::matmul>(x, weight), -1),
    rule<"matmul_left">(op<ops::matmul>(weight, x), -2),
    rule<"gemm_right">(op<ops::gemm>(x, weight, rest, attr<"transB"> = lit<false>, others), 1),
    rule<"gemm_right_transposed">(op<ops::gemm>(x, weight, rest, attr<"transB"> = lit<true>, others), 0),
    rule<"gemm_left">(op<ops::gemm>(weight, rest, attr<"transA"> = lit<false>, others), 0),
    rule<"gemm_left_transposed">(op<ops::gemm>(weight, rest, attr<"transA"> = lit<true>, others), 1),

    // These are [directions, gates * hidden size, inputs].
    rule<"lstm_input">(op<ops::lstm>(x, weight, rest, others), 1),
    rule<"lstm_state">(op<ops::lstm>(x, y, weight, rest, others), 1),
    rule<"gru_input">(op<ops::gru>(x, weight, rest, others), 1),
    rule<"gru_state">(op<ops::gru>(x, y, weight, rest, others), 1),
    rule<"rnn_input">(op<ops::rnn>(x, weight, rest, others), 1),
    rule<"rnn_state">(op<ops::rnn>(x, y, weight, rest, others), 1),

    rule<"embedding">(op<ops::gather>(weight, x), 0).when(is_matrix).lookup(),
    // An embedding of positions whose Gather was folded, as the length is fixed. The normalization tells it
    // from an attention mask or a grid of anchors, which are added too, but cannot bear rounding.
    rule<"position_table">(op<ops::layer_normalization>(x + weight, rest, others), -2).when(has_rows),
};

}  // namespace detail

using detail::standard_rules;

}  // namespace graft::weights
