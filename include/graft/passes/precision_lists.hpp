#pragma once

#include <array>
#include <string_view>

/// The operators that mixed precision treats by name. Any other one that is elementwise or only moves data
/// works in 16 bits if its operands come that way, and all the rest stay float32.
namespace graft::passes::precision_lists {

/// They hold the weights, and their operands are cast down.
inline constexpr auto narrowed =
    std::to_array<std::string_view>({"Conv", "ConvTranspose", "Einsum", "Gemm", "GroupedMatMul", "MatMul"});

/// They follow their operands too, though they are neither elementwise nor mere movement.
inline constexpr auto following =
    std::to_array<std::string_view>({"AveragePool", "GlobalMaxPool", "MaxPool", "Resize", "Shape", "Size"});

/// Errors would add up from step to step, so they compute in float32. Their weights are stored in 16 bits.
inline constexpr auto recurrent = std::to_array<std::string_view>({"GRU", "LSTM", "RNN"});

/// Their results may be far larger than their operands. They stay float32, and so does a product of those.
inline constexpr auto growing = std::to_array<std::string_view>(
    {"Cosh", "CumProd", "CumSum", "Exp", "Expm1", "Pow", "Range", "Reciprocal", "ReduceL1", "ReduceProd",
     "ReduceSum", "ReduceSumSquare", "Sinh", "Tan"});

/// Elementwise, but float32: they magnify a rounding error, round by themselves, or read bits.
inline constexpr auto sensitive = std::to_array<std::string_view>(
    {"BitCast", "CastLike", "Ceil", "DequantizeLinear", "Equal", "FakeQuantize", "Floor", "Greater",
     "GreaterOrEqual", "Less", "LessOrEqual", "Log", "Log1p", "Mod", "QuantizeLinear", "Round", "Softplus"});

/// Their results are moderate whatever goes in, so a product behind them can be narrowed again.
inline constexpr auto bounding =
    std::to_array<std::string_view>({"Attention", "Cos", "Erf", "GroupNormalization", "HardSigmoid",
                                     "InstanceNormalization", "LayerNormalization", "LpNormalization",
                                     "RMSNormalization", "Sigmoid", "Sign", "Sin", "Softmax", "Tanh"});

}  // namespace graft::passes::precision_lists
