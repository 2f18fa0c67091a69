#pragma once

#include <graft/ops/detail/convolve.hpp>
#include <graft/ops/detail/linear_quantization.hpp>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

// MatMul and Conv on 8-bit codes. They sum in double, which is exact, and then wrap around as int32 does.
namespace graft::ops {
namespace detail {

constexpr type_variable byte_codes(std::string_view name) { return {name, types::bytes}; }

/// A single scale or zero point, or a list of them along the axis `from_end` before the last, or a shape that
/// broadcasts to the operand's and is 1 on the axis that is summed over.
inline void expect_matrix_parameter(const node_inference& op, std::size_t index, std::size_t operand,
                                    std::size_t from_end) {
  if (!op.has_input(index)) return;
  symbolic_shape target = op.shape(operand);
  if (target.size() < 2) return expect_one_element(op, index);
  if (op.shape(index).size() == 1)
    return expect_broadcast(op, index, {&target[target.size() - 1 - from_end], 1});
  target[target.size() - 2 + from_end] = 1;
  expect_broadcast(op, index, target);
}

/// Calls `visit(element, value)` with the value of a scale or a zero point for each element of `shape`.
/// A list of them lies along the axis `from_end` before the last.
[[gnu::noinline]] inline void for_each_parameter(const node_call& op, std::size_t index, const extents& shape,
                                                 std::size_t from_end,
                                                 function_ref<void(std::size_t, double)> visit) {
  if (!op.has_input(index)) return;
  const std::span<const double> values = op.read<double>(index);
  extents spread = values.size() == 1 ? extents{} : op.shape(index);
  if (spread.size() == 1) spread.resize(1 + from_end, 1);
  for_each_row(shape, {broadcast_strides(spread, shape.size())}, [&](const row& r) {
    for (std::size_t i = 0; i < r.size; ++i) visit(r.first + i, values[r.at(0, i)]);
  });
}

[[gnu::noinline]] inline std::vector<double> centred_codes(const node_call& op, std::size_t codes,
                                                           std::size_t zero_point, std::size_t from_end) {
  std::vector<double> centred = op.input(codes).to_vector<double>();
  for_each_parameter(op, zero_point, op.shape(codes), from_end,
                     [&](std::size_t i, double zero) { centred[i] -= zero; });
  return centred;
}

/// Which inputs hold the operands of an integer product.
struct integer_operands {
  std::size_t a_zero_point;
  std::size_t b;
  std::size_t b_zero_point;
};

[[gnu::noinline]] inline tensor_buffer multiply_codes(const node_call& op, integer_operands at) {
  tensor_buffer sums{element_type::float64, op.output_shape()};
  multiply_batches<double>({op.shape(0), op.shape(at.b)}, centred_codes(op, 0, at.a_zero_point, 1).data(),
                           centred_codes(op, at.b, at.b_zero_point, 0).data(), sums.values<double>().data(),
                           op.host().pool());
  return sums;
}

[[gnu::noinline]] inline tensor_buffer convolve_codes(const node_call& op, integer_operands at,
                                                      const sliding_window& window, std::int64_t groups) {
  tensor_buffer sums{element_type::float64, op.output_shape()};
  convolve<double>({window, groups, op.shape(0), op.shape(at.b), op.output_shape()},
                   centred_codes(op, 0, at.a_zero_point, 0).data(),
                   centred_codes(op, at.b, at.b_zero_point, op.shape(at.b).size() - 1).data(),
                   sums.values<double>().data(), op.host().pool());
  return sums;
}

inline tensor wrapped_sums(const tensor_buffer& sums) {
  return sums.share().converted(element_type::int64).converted(element_type::int32);
}

/// Writes the codes of `sums`, seen under `shape`, for an operator with the inputs of QLinearMatMul.
[[gnu::noinline]] inline void requantize_sums(const node_call& op, const tensor_buffer& sums,
                                              const extents& shape, std::size_t a_from_end,
                                              std::size_t b_from_end) {
  const elements<float> totals = wrapped_sums(sums).values<float>();
  const std::span<std::int32_t> y = op.write<std::int32_t>();
  const auto y_scale = op.input(6).item<float>();
  const auto y_zero_point = op.input(7).item<double>();
  const code_range range{op.output_type()};
  const std::span<double> a_scales = sums.values<double>();
  for_each_parameter(op, 1, shape, a_from_end, [&](std::size_t i, double scale) { a_scales[i] = scale; });
  for_each_parameter(op, 4, shape, b_from_end, [&](std::size_t i, double scale) {
    y[i] = range.code_of(totals[i] * (static_cast<float>(a_scales[i] * scale) / y_scale), y_zero_point);
  });
}

}  // namespace detail

struct matmul_integer {
  static constexpr auto signature =
      standard("MatMulInteger")
          .since(10)
          .inputs(port("A", "T1"), port("B", "T2"), port("a_zero_point", "T1").optional(),
                  port("b_zero_point", "T2").optional())
          .outputs(port("Y", types::int32))
          .types(detail::byte_codes("T1"), detail::byte_codes("T2"));

  static void infer(const node_inference& op) {
    op.output().shape = detail::matmul_shape(op, 0, 1);
    detail::expect_matrix_parameter(op, 2, 0, 1);
    detail::expect_matrix_parameter(op, 3, 1, 0);
  }

  static void compute(const node_call& op) {
    op.set_output(0, detail::wrapped_sums(detail::multiply_codes(op, {2, 1, 3})));
  }
};

struct qlinear_matmul {
  static constexpr auto signature =
      standard("QLinearMatMul")
          .since(10)
          .inputs(port("a", "T1"), port("a_scale", "TS"), port("a_zero_point", "T1"), port("b", "T2"),
                  port("b_scale", "TS"), port("b_zero_point", "T2"), port("y_scale", "TS"),
                  port("y_zero_point", "T3"))
          .outputs(port("y", "T3"))
          .types(detail::byte_codes("T1"), detail::byte_codes("T2"), detail::byte_codes("T3"),
                 type_variable("TS", types::float32).since(21, types::float16 | types::bfloat16));

  static void infer(const node_inference& op) {
    op.output().shape = detail::matmul_shape(op, 0, 3);
    for (std::size_t i = 1; i <= 2; ++i) {
      detail::expect_matrix_parameter(op, i, 0, 1);
      detail::expect_matrix_parameter(op, 3 + i, 3, 0);
      detail::expect_one_element(op, 5 + i);
    }
  }

  static void compute(const node_call& op) {
    extents matrices = op.output_shape();  // With the axes that vector operands leave out.
    if (op.shape(3).size() == 1) matrices.push_back(1);
    if (op.shape(0).size() == 1) matrices.insert(matrices.end() - 1, 1);
    detail::requantize_sums(op, detail::multiply_codes(op, {2, 3, 5}), matrices, 1, 0);
  }
};

struct conv_integer {
  static constexpr auto signature = detail::with_convolution_attributes(
      standard("ConvInteger")
          .since(10)
          .inputs(port("x", "T1"), port("w", "T2"), port("x_zero_point", "T1").optional(),
                  port("w_zero_point", "T2").optional())
          .outputs(port("y", types::int32))
          .types(detail::byte_codes("T1"), detail::byte_codes("T2")));

  static void infer(inference<conv_integer> op) {
    detail::infer_convolution(op, 1, op.input_count(), detail::window_of<conv_integer>(op.attributes()),
                              op[attr<"group">], op[attr<"kernel_shape">]);
    detail::expect_one_element(op, 2);
    detail::expect_broadcast(op, 3, std::span{op.shape(1)}.first(1));
  }

  static std::optional<dispute> disputed(inference<conv_integer> op) {
    return detail::disputed_convolution(op, 1);
  }

  static void compute(call<conv_integer> op) {
    op.set_output(0,
                  detail::wrapped_sums(detail::convolve_codes(
                      op, {2, 1, 3}, detail::window_of<conv_integer>(op.attributes()), op[attr<"group">])));
  }
};

struct qlinear_conv {
  static constexpr auto signature = detail::with_convolution_attributes(
      standard("QLinearConv")
          .since(10)
          .inputs(port("x", "T1"), port("x_scale", types::float32), port("x_zero_point", "T1"),
                  port("w", "T2"), port("w_scale", types::float32), port("w_zero_point", "T2"),
                  port("y_scale", types::float32), port("y_zero_point", "T3"),
                  port("B", types::int32).optional())
          .outputs(port("y", "T3"))
          .types(detail::byte_codes("T1"), detail::byte_codes("T2"), detail::byte_codes("T3")));

  static void infer(inference<qlinear_conv> op) {
    detail::infer_convolution(op, 3, 8, detail::window_of<qlinear_conv>(op.attributes()), op[attr<"group">],
                              op[attr<"kernel_shape">]);
    for (std::size_t i = 1; i <= 2; ++i) {
      detail::expect_one_element(op, i);
      detail::expect_broadcast(op, 3 + i, std::span{op.shape(3)}.first(1));
      detail::expect_one_element(op, 5 + i);
    }
  }

  static std::optional<dispute> disputed(inference<qlinear_conv> op) {
    return detail::disputed_convolution(op, 3);
  }

  static void compute(call<qlinear_conv> op) {
    const extents shape = op.output_shape();
    const tensor_buffer sums = detail::convolve_codes(
        op, {2, 3, 5}, detail::window_of<qlinear_conv>(op.attributes()), op[attr<"group">]);
    detail::add_channel_bias(sums.values<double>(), split_at(shape, 1).inner, op.read<double>(8));
    detail::requantize_sums(op, sums, shape, 0, shape.size() - 2);
  }
};

using integer_products_family = family<matmul_integer, qlinear_matmul, conv_integer, qlinear_conv>;

}  // namespace graft::ops
