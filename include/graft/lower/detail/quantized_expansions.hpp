#pragma once

#include <graft/core/os/allocation.hpp>
#include <graft/ops/conversion.hpp>
#include <graft/ops/convolution.hpp>
#include <graft/ops/integer_products.hpp>
#include <graft/ops/matrix.hpp>
#include <graft/ops/quantization.hpp>
#include <graft/rules/detail/common.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

/// What other quantizers write, in the forms that the integer and weight-only kernels are found from.
namespace graft::lower::expansions::quantized {

using namespace catalogue::detail;

/// An input whose scale and zero point are the next two.
inline ir::value* decoded(rewriter& builder, const ir::node& layer, std::size_t first,
                          std::int64_t channels) {
  return builder.add<ops::dequantize_linear>(
      {layer.input(first), layer.input(first + 1), layer.input(first + 2)}, attr<"axis"> = channels);
}

inline ir::value* encoded(rewriter& builder, const ir::node& layer, ir::value* sums) {
  return builder.add<ops::quantize_linear>({sums, layer.input(6), layer.input(7)});
}

/// Unlike the QLinear operators, DequantizeLinear wants as many zero points as scales, and refuses the rest.
inline ir::value* qdq_conv(rewriter& builder, const ir::node& layer) {
  std::vector<ir::value*> operands{decoded(builder, layer, 0, 1), decoded(builder, layer, 3, 0)};
  if (ir::value* bias = layer.input(8)) {
    // The sums of QLinearConv wrap around, and floats do not.
    if (!bias->constant() || !every(bias->constant(), [](double each) { return std::abs(each) < 0x1p30; }))
      return nullptr;
    ir::value* unit = builder.add<ops::mul>({layer.input(1), layer.input(4)});
    operands.push_back(builder.add<ops::dequantize_linear>({bias, unit}, attr<"axis"> = 0));
  }
  const op_descriptor& op = descriptor_of<ops::conv>();
  std::vector<attribute_value> slots(op.attributes.size());
  for (std::size_t i = 0; i < layer.attributes.size(); ++i)
    slots.at(op.attribute_index(layer.op().attributes[i].name)) = layer.attributes[i];
  return encoded(builder, layer, builder.add_node(op, operands, std::move(slots), 1)[0]);
}

inline ir::value* qdq_matmul(rewriter& builder, const ir::node& layer) {
  if (!is_single(layer.input(1)->info) || !is_float32(layer.input(1)->info)) return nullptr;
  return encoded(builder, layer,
                 builder.add<ops::matmul>({decoded(builder, layer, 0, 1), decoded(builder, layer, 3, -1)}));
}

/// With any other scale, the order of the products would show.
inline bool has_ordinary_scales(const ir::node& layer) {
  return std::ranges::all_of(std::array<std::size_t, 3>{1, 4, 6}, [&](std::size_t index) {
    const tensor& scale = layer.input(index)->constant();
    return scale && is_ordinary(scale) && every(scale, [](double each) { return each > 0; });
  });
}

inline constexpr auto conv_layer = node_of<ops::qlinear_conv, "layer">;
inline constexpr auto matmul_layer = node_of<ops::qlinear_matmul, "layer">;
inline constexpr auto byte = typed<element_type::uint8>;

template <class Op>
constexpr auto example_layer(term auto data, term auto weights, auto... bias) {
  return op<Op>(data, lit<0.02>, byte, weights, lit<0.01>, typed<element_type::int8>, lit<0.3>, byte,
                bias...);
}

inline constexpr auto qlinear_rules =
    rules(rule<"expand_qlinear_conv">(conv_layer, apply<qdq_conv>(conv_layer))
              .when<has_ordinary_scales>(conv_layer)
              .approximate()
              .example(example_layer<ops::qlinear_conv>(typed<element_type::uint8, 1, 2, 4, 4>,
                                                        typed<element_type::int8, 3, 2, 2, 2>, b),
                       b = typed<element_type::int32, 3>),
          rule<"expand_qlinear_matmul">(matmul_layer, apply<qdq_matmul>(matmul_layer))
              .when<has_ordinary_scales>(matmul_layer)
              .approximate()
              .example(example_layer<ops::qlinear_matmul>(typed<element_type::uint8, 2, 4>,
                                                          typed<element_type::int8, 4, 3>)));

inline constexpr auto scales = value<"scales">;
inline constexpr auto zeros = constant<"zeros">;
inline constexpr auto block = attr_value<"block">;
inline constexpr auto blocked =
    dequantize_linear(c, scales, zeros, attr<"axis"> = axis, attr<"block_size"> = block);

/// Less the middle code, which flips the top bit.
inline tensor as_signed(const tensor& codes) {
  const bool are_bytes = codes.type() == element_type::uint8;
  const tensor_buffer result{are_bytes ? element_type::int8 : element_type::int4, codes.shape(),
                             os::allocate_spilled};
  std::ranges::transform(
      codes.bytes(), result.bytes().begin(),
      [flip = are_bytes ? std::byte{0x80} : std::byte{0x88}](std::byte each) { return each ^ flip; });
  return result.share();
}

inline ir::value* signed_blocks(rewriter& builder, const tensor& codes, ir::value* all_scales,
                                const tensor& zero_points, std::int64_t along, std::int64_t size) {
  if (size == 0 || (codes.type() != element_type::uint8 && codes.type() != element_type::uint4))
    return nullptr;
  const tensor shifted = as_signed(zero_points);
  const bool is_symmetric = every(shifted, [](double zero) { return zero == 0; });
  return builder.add<ops::dequantize_linear>(
      {builder.constant(as_signed(codes)), all_scales, is_symmetric ? nullptr : builder.constant(shifted)},
      attr<"axis"> = along, attr<"block_size"> = size);
}

inline constexpr auto block_rules =
    rules(rule<"sign_blocked_codes">(blocked, apply<signed_blocks>(c, scales, zeros, axis, block))
              .example(c = typed<element_type::uint8, 3, 8>, scales = shaped<3, 2>,
                       zeros = typed<element_type::uint8, 3, 2>, axis = lit<1>, block = lit<4>));

}  // namespace graft::lower::expansions::quantized
