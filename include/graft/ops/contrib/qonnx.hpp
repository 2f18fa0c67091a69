#pragma once

#include <graft/ops/call.hpp>
#include <graft/ops/detail/shape_checks.hpp>
#include <graft/ops/detail/strided_walk.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

/// QONNX's quantizers, as Brevitas exports them. Their parameters broadcast to `X`, and NaN stays NaN.
namespace graft::ops {
namespace detail {

inline constexpr fixed_string qonnx_domain = "qonnx.custom_op.general";
// Where older files have them.
inline constexpr fixed_string finn_domain = "finn.custom_op.general";
inline constexpr fixed_string brevitas_domain = "onnx.brevitas";

inline void infer_qonnx(const node_inference& op) {
  for (std::size_t i = 1; i < op.input_count(); ++i) expect_broadcast(op, i, op.shape(0));
  op.output().shape = op.shape(0);
}

/// Replaces each element of `y` with `f` of it and of the element of a broadcast input.
inline void combine_with(const node_call& op, std::size_t input, std::span<float> y,
                         function_ref<float(float, float)> f) {
  const std::span<const float> given = op.read<float>(input);
  for_each_row(op.shape(0), {broadcast_strides(op.shape(input), op.shape(0).size())}, [&](const row& r) {
    for (std::size_t i = 0; i < r.size; ++i) y[r.first + i] = f(y[r.first + i], given[r.at(0, i)]);
  });
}

inline std::span<float> start_from_input(const node_call& op) {
  const std::span<const float> x = op.read<float>(0);
  const std::span<float> y = op.write<float>();
  std::copy(x.begin(), x.end(), y.begin());
  return y;
}

/// Zero goes high, unlike in FakeQuantize.
inline float bipolar(float x) { return is_nan(x) ? x : x >= 0 ? 1 : -1; }

/// The codes of a Quant.
struct quant_range {
  bool is_bipolar;
  double lowest;
  double highest;

  static quant_range of(double bits, bool is_signed, bool narrow) {
    require(bits >= 1 && bits <= 32 && bits == std::trunc(bits),
            "the bit width must be a whole number from 1 to 32, but is ", bits);
    if (is_signed && bits == 1) return {true, -1, 1};
    const double count = std::exp2(bits);
    const double spare = narrow ? 1 : 0;
    return is_signed ? quant_range{false, spare - count / 2, count / 2 - 1}
                     : quant_range{false, 0, count - 1 - spare};
  }
};

/// scale · sign(x)
template <fixed_string Domain>
struct bipolar_quant_in {
  static constexpr auto signature = define(Domain.view(), "BipolarQuant")
                                        .inputs(port("X", types::float32), port("scale", types::float32))
                                        .outputs(port("Y", types::float32))
                                        .traits(trait::elementwise | trait::never_folded);

  static void infer(const node_inference& op) { infer_qonnx(op); }
  static void compute(const node_call& op) {
    combine_with(op, 1, start_from_input(op), [](float x, float scale) { return bipolar(x) * scale; });
  }
};

/// scale · (round(clamp(x / scale + zeropt)) - zeropt)
template <fixed_string Domain, fixed_string Name>
struct quant_in {
  static constexpr auto signature =
      define(Domain.view(), Name.view())
          .inputs(port("X", types::float32), port("scale", types::float32), port("zeropt", types::float32),
                  port("bitwidth", types::float32 | types::indices))
          .outputs(port("Y", types::float32))
          .attributes(attribute<bool>("signed", true), attribute<bool>("narrow", false),
                      attribute<std::string>("rounding_mode", "ROUND"))
          .traits(trait::elementwise | trait::never_folded);

  static void infer(const node_inference& op) { infer_qonnx(op); }

  static void compute(call<quant_in> op) {
    // Only running refuses QONNX's other modes, so a model that has one can still be optimized.
    enum class rounding : std::uint8_t { even, up, down };
    constexpr attribute_spec known{.name = "rounding_mode", .words = "ROUND|CEIL|FLOOR"};
    const auto mode = static_cast<rounding>(graft::detail::checked_place(known, op[attr<"rounding_mode">]));
    const bool is_signed = op[attr<"signed">];
    const bool narrow = op[attr<"narrow">];
    const std::span<float> y = start_from_input(op);
    combine_with(op, 1, y, [](float x, float scale) { return x / scale; });
    combine_with(op, 2, y, [](float x, float zero) { return x + zero; });
    combine_with(op, 3, y, [&](float x, float bits) {
      const quant_range codes = quant_range::of(bits, is_signed, narrow);
      if (codes.is_bipolar) return bipolar(x);
      x = std::clamp(x, static_cast<float>(codes.lowest), static_cast<float>(codes.highest));
      return mode == rounding::even ? std::rint(x) : mode == rounding::up ? std::ceil(x) : std::floor(x);
    });
    combine_with(op, 2, y, [](float code, float zero) { return code - zero; });
    combine_with(op, 1, y, [](float code, float scale) { return code * scale; });
  }
};

}  // namespace detail

using bipolar_quant = detail::bipolar_quant_in<detail::qonnx_domain>;
using quant = detail::quant_in<detail::qonnx_domain, "Quant">;
using int_quant = detail::quant_in<detail::qonnx_domain, "IntQuant">;
using finn_bipolar_quant = detail::bipolar_quant_in<detail::finn_domain>;
using finn_quant = detail::quant_in<detail::finn_domain, "Quant">;
using brevitas_bipolar_quant = detail::bipolar_quant_in<detail::brevitas_domain>;
using brevitas_quant = detail::quant_in<detail::brevitas_domain, "Quant">;

using qonnx_family = family<bipolar_quant, quant, int_quant, finn_bipolar_quant, finn_quant,
                            brevitas_bipolar_quant, brevitas_quant>;

}  // namespace graft::ops
