#pragma once

#include <graft/ir/graph.hpp>
#include <graft/ops/quantization.hpp>

#include <optional>

namespace graft::passes::detail {

/// The one scale and zero point of a tensor of 8-bit codes.
struct per_tensor_grid {
  float scale;
  float zero_point;
  element_type type;
  friend bool operator==(const per_tensor_grid&, const per_tensor_grid&) = default;
};

/// With such a scale, codes and values are in the same order, and quantizing a value gives its code back.
inline bool is_ordinary_scale(const tensor& scale) {
  if (scale.type() != element_type::float32 || scale.size() != 1) return false;
  return scale.item<float>() >= 1e-15F && scale.item<float>() <= 1e15F;
}

/// The grid of a QuantizeLinear or DequantizeLinear between float32 and 8 bits, if that is one constant.
[[gnu::noinline]] inline std::optional<per_tensor_grid> per_tensor_grid_of(const ir::node& n) {
  const bool quantizes = n.is<ops::quantize_linear>();
  if (!quantizes && !n.is<ops::dequantize_linear>()) return std::nullopt;
  const element_type codes = (quantizes ? n.output() : *n.input(0)).info.type;
  const element_type values = (quantizes ? *n.input(0) : n.output()).info.type;
  const ir::value * zero_point = n.input(2);
  if (!types::bytes.contains(codes) || values != element_type::float32 ||
      !is_ordinary_scale(n.input(1)->constant()) ||
      (zero_point != nullptr && zero_point->constant().size() != 1) ||
      (quantizes && n.attribute<ops::quantize_linear, "precision">() != element_type::unknown)) {
    return std::nullopt;
  }
  return per_tensor_grid{n.input(1)->constant().item<float>(),
                         zero_point != nullptr ? zero_point->constant().item<float>() : 0, codes};
}

/// Likewise, if `Op` is what makes `v`.
template <class Op>
std::optional<per_tensor_grid> grid_of_maker(const ir::value& v) {
  return v.producer() != nullptr && v.producer()->is<Op>() ? per_tensor_grid_of(*v.producer()) : std::nullopt;
}

/// An omitted zero point, spelled out.
inline tensor zero_point_or_zero(const tensor& given, const value_info& codes) {
  return given ? given : tensor::scalar(0).converted(codes.type);
}

}  // namespace graft::passes::detail
