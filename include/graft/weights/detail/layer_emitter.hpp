#pragma once

#include <graft/core/os/allocation.hpp>
#include <graft/ops/arithmetic.hpp>
#include <graft/ops/conversion.hpp>
#include <graft/ops/integer_products.hpp>
#include <graft/ops/internal.hpp>
#include <graft/ops/internal/compressed.hpp>
#include <graft/ops/quantization.hpp>
#include <graft/weights/detail/edits.hpp>
#include <graft/weights/encode.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <string>
#include <utility>
#include <vector>

// The forms in which a graph holds integer layers and entropy coded weights.
namespace graft::weights::detail {

/// For elements of any type.
inline tensor transposed_matrix(const tensor& matrix) {
  constexpr std::size_t tile = 64;
  const std::size_t rows = to_size(matrix.shape()[0]);
  const std::size_t columns = to_size(matrix.shape()[1]);
  const std::size_t width = byte_size(matrix.type(), 1);
  const tensor_buffer result{matrix.type(), {to_int(columns), to_int(rows)}, os::allocate_spilled};
  const std::byte* from = matrix.bytes().data();
  std::byte* to = result.bytes().data();
  for (std::size_t top = 0; top < rows; top += tile) {
    for (std::size_t column = 0; column < columns; ++column) {
      for (std::size_t row = top; row < std::min(top + tile, rows); ++row)
        std::copy_n(from + (row * columns + column) * width, width, to + (column * rows + row) * width);
    }
  }
  return result.share();
}

/// The same codes and scales for the transpose of a matrix.
inline encoded_weight transposed(encoded_weight matrix) {
  matrix.codes = transposed_matrix(matrix.codes);
  matrix.axis = 1 - matrix.axis.value();
  return matrix;
}

/// The weight of an integer layer, as constants of its graph.
struct layer_weight {
  layer_weight(ir::builder at, std::string stem, encoded_weight rounded)
      : name{std::move(stem)},
        encoded{std::move(rounded)},
        codes{at.constant(encoded.codes, name + "_codes")},
        scales{at.constant(encoded.scales, name + "_scales")} {}

  /// For QDQ.
  [[nodiscard]] ir::value* dequantize(ir::builder at) const {
    return at.add<ops::dequantize_linear>({codes, scales, zero_points(at)},
                                          attr<"axis"> = to_int(encoded.axis.value()));
  }

  /// The same floats, for a matrix with a scale for each column, in a form that no runtime fuses.
  [[nodiscard]] ir::value* cast_and_scale(ir::builder at) const {
    return at.add<ops::mul>({at.add<ops::cast>({codes}, attr<"to"> = element_type::float32), scales});
  }

  [[nodiscard]] ir::value* zero_points(ir::builder at) const {
    return at.constant(tensor::list(std::vector<std::int8_t>(encoded.scales.size())), name + "_zero_points");
  }

  std::string name;
  encoded_weight encoded;
  ir::value* codes;
  ir::value* scales;
};

/// A layer whose bias is added to int32 sums of products of codes.
struct integer_bias {
  ir::node* layer;
  float data_scale;
  std::vector<float> bias;

  /// A channel of tiny weights has a tiny scale, at which its bias would overflow. Half of int32's range is
  /// left for the products.
  void widen(std::vector<float>& weight_scales) const {
    using floats = std::numeric_limits<float>;
    for (std::size_t c = 0; c < bias.size(); ++c) {
      const double least = std::max<double>(std::abs(bias[c]) * 0x1p-30, floats::min());
      float& scale = weight_scales[c];
      while (scale * data_scale < least && scale < floats::max() / 256) scale *= 2;
    }
  }

  /// Integer kernels take the scale to be the product of the other two, whatever the model says.
  void emit(const std::vector<float>& weight_scales) const {
    std::vector<float> scales;
    std::vector<std::int32_t> codes;
    for (std::size_t c = 0; c < bias.size(); ++c) {
      scales.push_back(std::min(data_scale * weight_scales[c], std::numeric_limits<float>::max()));
      codes.push_back(
          static_cast<std::int32_t>(std::clamp(std::rint(double{bias[c]} / scales[c]), -0x1p30, 0x1p30)));
    }
    ir::builder before{*layer};
    const std::string name = layer->output().name + "_bias";
    set_operand(*layer, 2,
                before.add<ops::dequantize_linear>({before.constant(tensor::list(codes), name + "_codes"),
                                                    before.constant(tensor::list(scales), name + "_scales")},
                                                   attr<"axis"> = 0));
  }
};

/// QuantizeLinear, and then DequantizeLinear.
inline ir::value& emit_qdq(ir::builder at, ir::value& floats, float scale, const tensor& zero_point,
                           const std::string& name) {
  ir::value* step = at.constant(tensor::scalar(scale), name + "_scale");
  ir::value* zero = at.constant(zero_point, name + "_zero_point");
  ir::value* codes = at.add<ops::quantize_linear>({&floats, step, zero});
  codes->name = name + "_codes";
  ir::value* rounded = at.add<ops::dequantize_linear>({codes, step, zero});
  rounded->name = name + "_rounded";
  return *rounded;
}

/// x · w = (codes of x - zero point) · codes of w * (scale of x * scales of w), where `x` is a
/// DynamicQuantizeLinear. The layer's readers get the result.
inline void emit_dynamic_product(ir::node& layer, ir::node& x, const layer_weight& w,
                                 ir::value* zero_points) {
  ir::builder at{layer};
  ir::value* sums = at.add<ops::matmul_integer>({&x.output(0), w.codes, &x.output(2), zero_points});
  ir::value* result = at.add<ops::mul>({at.add<ops::cast>({sums}, attr<"to"> = element_type::float32),
                                        at.add<ops::mul>({&x.output(1), w.scales})});
  if (layer.input(2) != nullptr) result = at.add<ops::add>({result, layer.input(2)});
  sums->producer()->name = layer.name;
  result->name = layer.output().name;
  layer.output().replace_uses_with(*result);
}

/// Gives a weight's readers a DecodeWeight. Its own value is then to hold an entropy coded stream.
inline void emit_stream_decoder(ir::value& weight) {
  const tensor floats = std::exchange(weight.info, {element_type::uint8, symbolic_shape(1)}).constant;
  ir::value& result = interpose(weight, [&] {
    return ir::builder{earliest_reader(weight.owner(), weight.uses())}.add<ops::decode_weight>(
        {&weight}, attr<"shape"> = floats.shape(), attr<"to"> = floats.type());
  });
  result.name = std::exchange(weight.name, {});
  result.declared = std::exchange(weight.declared, nullptr);
}

}  // namespace graft::weights::detail
