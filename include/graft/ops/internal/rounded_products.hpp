#pragma once

#include <graft/ops/internal/weight_only.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <limits>
#include <span>
#include <vector>

namespace graft::ops {

/// WeightOnlyMatMul, once each row of X has been rounded to 8 bits with a scale for every 32 elements.
///
/// `siblings` are more layers on the same X, with the same attributes but no activation: the weights, the
/// bias, the scales and the zero points of each. Each has an output. With `gated` there is one sibling, and
/// its result multiplies Y instead.
struct rounded_matmul {
  static constexpr std::size_t block = 32;

  static constexpr auto signature =
      detail::with_scale_blocks(
          detail::with_fused_matmul_attributes(
              internal("RoundedMatMul")
                  .inputs(port("X", types::float32), port("W", detail::signed_codes),
                          port("bias", types::float32).optional(),
                          port("residual", types::float32).optional(), port("scales", detail::scale_types),
                          port("zero_points", detail::signed_codes).optional(),
                          port("siblings", detail::signed_codes | detail::scale_types).mixed())
                  .outputs(port("Y", types::float32).variadic())))
          .attributes(attribute<bool>("gated", false));

  /// The places of one layer's inputs.
  struct layer {
    std::size_t weights;
    std::size_t bias;
    std::size_t scales;
    std::size_t zero_points;
  };

  static constexpr layer layer_at(std::size_t index) {
    if (index == 0) return {1, 2, weight_only_matmul::scales, weight_only_matmul::zero_points};
    return {2 + 4 * index, 3 + 4 * index, 4 + 4 * index, 5 + 4 * index};
  }

  static std::size_t layer_count(std::size_t outputs, bool is_gated) { return outputs + (is_gated ? 1 : 0); }

  static void infer(inference<rounded_matmul> op) {
    const bool is_gated = op[attr<"gated">];
    const std::size_t layers = layer_count(op.output_count(), is_gated);
    require(op.input_count() <= layer_at(layers).weights && (!is_gated || layers == 2),
            "the siblings do not suit the outputs");
    for (std::size_t i = 0; i < layers; ++i) {
      const auto operands = operands_of<const value_info*>(
          i, [&](std::size_t index) { return op.has_input(index) ? &op.input(index) : nullptr; });
      const value_info result =
          infer_outputs(descriptor_of<weight_only_matmul>(), attributes_of(i, op.attributes()), operands, 1,
                        graft::detail::no_bodies)[0];
      if (i < op.output_count()) {
        op.output(i) = result;
      } else {
        require(result.shape && op.output().shape && !differ(result.shape->back(), op.output().shape->back()),
                "the gate and its sibling differ in width");
      }
    }
  }

  static void compute(call<rounded_matmul> op) {
    const tensor data = rounded(op.input(0));
    const auto result_of = [&](std::size_t i) {
      const auto operands = operands_of<tensor>(
          i, [&](std::size_t index) { return index == 0 ? data : op.input_or_none(index); });
      return invoke(descriptor_of<weight_only_matmul>(), attributes_of(i, op.attributes()), operands, 1,
                    op.host())[0];
    };
    if (op[attr<"gated">]) return op.set_output(0, evaluate<mul>({result_of(0), result_of(1)}));
    for (std::size_t i = 0; i < op.output_count(); ++i) op.set_output(i, result_of(i));
  }

 private:
  /// As those of a WeightOnlyMatMul.
  template <class Operand>
  static std::array<Operand, 6> operands_of(std::size_t index, const auto& input) {
    const layer at = layer_at(index);
    return {input(0),         input(at.weights),
            input(at.bias),   index == 0 ? input(detail::fused_input::residual) : Operand{},
            input(at.scales), input(at.zero_points)};
  }

  static std::vector<attribute_value> attributes_of(std::size_t index, std::span<const attribute_value> own) {
    std::vector<attribute_value> slots{own.begin(), own.end() - 1};
    if (index > 0) slots[attribute_index<weight_only_matmul, "activation">] = {};
    return slots;
  }

  /// A block that holds an infinity or a NaN becomes NaN.
  static tensor rounded(const tensor& x) {
    floats all = x.to_vector<float>();
    const std::size_t depth = to_size(x.shape().back());
    for (std::size_t row = 0; row < all.size(); row += depth) {
      for (std::size_t first = 0; first < depth; first += block) {
        const std::span part{&all[row + first], std::min(block, depth - first)};
        float top = 0;
        for (const float e : part) top = is_nan(top) || std::abs(e) <= top ? top : std::abs(e);
        const float scale = is_finite(top) ? std::max(top * (1.0F / 127), std::numeric_limits<float>::min())
                                           : std::numeric_limits<float>::quiet_NaN();
        for (float& e : part) e = std::nearbyint(e * (1 / scale)) * scale;
      }
    }
    return tensor::of(x.shape(), all);
  }
};

using rounded_products_family = family<rounded_matmul>;

}  // namespace graft::ops
