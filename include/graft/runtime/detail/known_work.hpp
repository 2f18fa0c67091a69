#pragma once

#include <graft/runtime/code.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

namespace graft::detail {

/// How an operator's work follows from the shapes of its data, its weights and its first output.
enum class work : std::uint8_t {
  product,      ///< Each output element sums over the last axis of the data.
  gemm,         ///< The same, of matrices that may be transposed.
  convolution,  ///< Each output element sums over one filter.
  scattering,   ///< Each element of the data is spread over one filter.
  attention,    ///< Each element of the queries meets each key, and as many values.
  recurrence,   ///< Each step of each sequence meets all weights.
  selection,    ///< It reads no more than it writes.
};

struct known_work {
  std::string_view op;
  work kind;
  std::size_t weights = 1;  ///< Which input they are.
};

/// The first entry that ends an operator's name applies, so FusedConv costs what Conv does. Any other
/// operator touches each element of its largest operand once.
inline constexpr std::array known_operators{
    known_work{"MatMulInteger", work::product},   known_work{"QLinearMatMul", work::product, 3},
    known_work{"MatMul", work::product},          known_work{"Gemm", work::gemm},
    known_work{"ConvInteger", work::convolution}, known_work{"QLinearConv", work::convolution, 3},
    known_work{"Conv", work::convolution},        known_work{"ConvTranspose", work::scattering},
    known_work{"Attention", work::attention},     known_work{"RNN", work::recurrence},
    known_work{"GRU", work::recurrence},          known_work{"LSTM", work::recurrence},
    known_work{"Gather", work::selection, 0},     known_work{"GatherCodes", work::selection, 0},
    known_work{"GatherND", work::selection, 0},   known_work{"GatherElements", work::selection, 0},
    known_work{"Slice", work::selection, 0},      known_work{"Shape", work::selection, 0},
    known_work{"Size", work::selection, 0},
};

/// Null for any other operator, and for a step that lacks the data or the weights.
inline const known_work* find_known_work(const code::step& s) {
  for (const known_work& known : known_operators) {
    if (s.op->name.ends_with(known.op) && known.weights < s.inputs.size() && s.inputs[0] != code::no_value &&
        s.inputs[known.weights] != code::no_value)
      return &known;
  }
  return nullptr;
}

/// The sizes of a tensor, actual or estimated.
struct operand_sizes {
  double elements;
  std::vector<double> shape;
  double missing_extent = 1;  ///< Stands for an axis that `shape` lacks.

  /// At least 1. A negative axis counts from the back.
  [[nodiscard]] double extent(std::int64_t axis) const {
    const std::int64_t rank = std::ssize(shape);
    if (axis >= rank || axis < -rank) return missing_extent;
    return std::max(1.0, shape[to_size(axis < 0 ? axis + rank : axis)]);
  }
};

inline double multiply_adds(work kind, const operand_sizes& data, const operand_sizes& weights,
                            const operand_sizes& result) {
  switch (kind) {
    case work::product: return result.elements * data.extent(-1);
    case work::gemm: return data.elements * result.extent(-1);
    case work::convolution: return result.elements * weights.elements / weights.extent(0);
    case work::scattering: return data.elements * weights.elements / weights.extent(0);
    case work::attention: return 2 * data.elements * weights.extent(-2);
    case work::recurrence: return 2 * data.elements / data.extent(-1) * weights.elements;
    case work::selection: break;
  }
  return result.elements;
}

}  // namespace graft::detail
