#pragma once

#include <graft/ops/detail/fused_operands.hpp>
#include <graft/ops/quantization.hpp>

#include <cstddef>
#include <string_view>

/// Convolutions and matrix products that give activation(sums + bias + residual). The attribute `algorithm`
/// tells a device how to get the sums, and has no other meaning.
namespace graft::ops {
namespace detail {

constexpr auto float_product_signature(std::string_view name) {
  return internal(name)
      .inputs(port("X", types::float32), port("W", types::float32), port("bias", types::float32).optional(),
              port("residual", types::float32).optional())
      .outputs(port("Y", types::float32));
}

/// The data, the weights and perhaps the residual are codes, and so is the output if it has a scale. Only the
/// weights may have a scale and a zero point for each output channel.
constexpr auto quantized_product_signature(std::string_view name, arity x_scale) {
  return internal(name)
      .inputs(port("X", "T1"), port("W", "T2"), port("bias", types::float32).optional(),
              port("residual", "T3").optional(), port("x_scale", types::float32).with(&port::count, x_scale),
              port("x_zero_point", "T1").optional(), port("w_scale", types::float32),
              port("w_zero_point", "T2").optional(), port("residual_scale", types::float32).optional(),
              port("residual_zero_point", "T3").optional(), port("y_scale", types::float32).optional(),
              port("y_zero_point", types::bytes).optional())
      .outputs(port("Y", types::bytes | types::float32))
      .types(type_variable("T1", types::bytes), type_variable("T2", types::bytes),
             type_variable("T3", types::bytes | types::float32));
}

[[gnu::noinline]] inline void infer_quantization(const node_inference& op) {
  using in = fused_input;
  for (const std::size_t index : {in::data_scale, in::data_zero, in::residual_scale, in::residual_zero,
                                  in::output_scale, in::output_zero})
    expect_one_element(op, index);
  expect_broadcast(op, in::weight_scale, {&op.output().shape->back(), 1});
  expect_broadcast(op, in::weight_zero, {&op.output().shape->back(), 1});

  const bool has_codes = op.has_input(in::residual) && op.input(in::residual).type != element_type::float32;
  require(op.has_input(in::residual_scale) == has_codes && (has_codes || !op.has_input(in::residual_zero)),
          "a residual needs a scale if it is of codes, and must have none otherwise");
  require(op.has_input(in::output_scale) || !op.has_input(in::output_zero),
          "the output's zero point has no scale");
  op.output().type = op.has_input(in::output_zero)    ? op.input(in::output_zero).type
                     : op.has_input(in::output_scale) ? element_type::uint8
                                                      : element_type::float32;
}

/// A scale or a zero point as floats, along the axis that `after` others follow.
[[gnu::noinline]] inline tensor spread(const node_call& op, std::size_t index, std::size_t after) {
  const tensor list = op.input(index).converted(element_type::float32);
  extents shape(1 + after, 1);
  shape[0] = to_int(list.size());
  return list.reshaped(list.size() == 1 ? extents{} : shape);
}

/// Codes less their zero point, which is the input after their scale.
[[gnu::noinline]] inline tensor centred(const node_call& op, std::size_t codes, std::size_t scale,
                                        std::size_t after) {
  const tensor numbers = op.input(codes).converted(element_type::float32);
  return op.has_input(scale + 1) ? evaluate<sub>({numbers, spread(op, scale + 1, after)}) : numbers;
}

[[gnu::noinline]] inline tensor dequantized(const node_call& op, std::size_t codes, std::size_t scale,
                                            std::size_t after = 0) {
  if (!op.has_input(scale)) return op.input_or_none(codes);
  return evaluate<mul>({centred(op, codes, scale, after), spread(op, scale, after)});
}

template <class Op>
void finish_quantized(call<Op> op, const tensor& sums) {
  using in = fused_input;
  tensor y = finished(op, sums, dequantized(op, in::residual, in::residual_scale));
  if (op.has_input(in::output_scale)) {
    y = evaluate<quantize_linear>(
        {y, op.input(in::output_scale).reshaped({}), op.input_or_none(in::output_zero)});
  }
  op.set_output(0, y);
}

}  // namespace detail

/// Conv with the channels last.
struct fused_conv {
  static constexpr auto signature =
      detail::with_fused_conv_attributes(detail::float_product_signature("FusedConv"));

  static void infer(inference<fused_conv> op) { detail::infer_fused_conv(op); }

  static void compute(call<fused_conv> op) {
    op.set_output(0, detail::finished(op, detail::convolved(op, op.input(0), op.input(1)),
                                      op.input_or_none(detail::fused_input::residual)));
  }
};

/// MatMul, where `transB` swaps the last two axes of the right operand.
struct fused_matmul {
  static constexpr auto signature =
      detail::with_fused_matmul_attributes(detail::float_product_signature("FusedMatMul"));

  static void infer(inference<fused_matmul> op) { detail::infer_fused_matmul(op); }

  static void compute(call<fused_matmul> op) {
    op.set_output(0,
                  detail::finished(op, detail::biased(op, detail::multiplied(op, op.input(0), op.input(1))),
                                   op.input_or_none(detail::fused_input::residual)));
  }
};

struct quantized_conv {
  static constexpr auto signature =
      detail::with_fused_conv_attributes(detail::quantized_product_signature("QuantizedConv", arity::single));

  static void infer(inference<quantized_conv> op) {
    detail::infer_fused_conv(op);
    detail::infer_quantization(op);
  }

  static void compute(call<quantized_conv> op) {
    using in = detail::fused_input;
    const tensor weights =
        detail::dequantized(op, in::weights, in::weight_scale, op.input(in::weights).rank() - 1);
    detail::finish_quantized(
        op, detail::convolved(op, detail::dequantized(op, in::data, in::data_scale), weights));
  }
};

/// Without `x_scale`, `w_scale` stands for both scales, and multiplies the sums as it does after
/// MatMulInteger.
struct quantized_matmul {
  static constexpr auto signature = detail::with_fused_matmul_attributes(
      detail::quantized_product_signature("QuantizedMatMul", arity::optional));

  static void infer(inference<quantized_matmul> op) {
    detail::infer_fused_matmul(op);
    detail::infer_quantization(op);
  }

  static void compute(call<quantized_matmul> op) {
    using in = detail::fused_input;
    const std::size_t after = op[attr<"transB">] ? 1 : 0;
    const auto product = [&](auto operand) {
      return detail::multiplied(op, operand(op, in::data, in::data_scale, 0),
                                operand(op, in::weights, in::weight_scale, after));
    };
    const tensor sums =
        op.has_input(in::data_scale)
            ? product(detail::dequantized)
            : evaluate<mul>({product(detail::centred), detail::spread(op, in::weight_scale, 0)});
    detail::finish_quantized(op, detail::biased(op, sums));
  }
};

using fused_products_family = family<fused_conv, fused_matmul, quantized_conv, quantized_matmul>;

}  // namespace graft::ops
