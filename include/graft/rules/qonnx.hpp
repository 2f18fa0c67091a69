#pragma once

#include <graft/ops/contrib/qonnx.hpp>
#include <graft/rules/fake_quantize_forms.hpp>

#include <cstdint>
#include <limits>

/// QONNX's quantizers as FakeQuantize. They are opt-in, since the tools that read QONNX do not read that.
namespace graft::catalogue {
namespace detail {

/// x >= 0 is x > the float just below 0.
inline ir::value * just_below_zero(rewriter& builder) {
  return builder.constant(tensor::scalar(-std::numeric_limits<float>::denorm_min()));
}

inline constexpr auto below_zero = apply<just_below_zero>();

inline constexpr auto read_bipolar_quant =
    rule<"read_bipolar_quant">(either(op<ops::bipolar_quant>(x, y), op<ops::finn_bipolar_quant>(x, y),
                                      op<ops::brevitas_bipolar_quant>(x, y)),
                               fake_quantize(x, below_zero, below_zero, -y, y, two_levels))
        .opt_in();

inline ir::value * quant_as_fake_quantize(rewriter& builder, ir::value * input, const tensor& scale,
                                          const tensor& zero, const tensor& bits, bool is_signed,
                                          bool narrow) {
  if (bits.size() != 1) return nullptr;
  const auto codes = ops::detail::quant_range::of(bits.item<double>(), is_signed, narrow);
  const auto level = [&](double code) {
    return builder.constant(
        evaluate<ops::mul>({evaluate<ops::sub>({tensor::scalar(static_cast<float>(code)), zero}), scale}));
  };
  ir::value * lower = level(codes.lowest);
  ir::value * upper = level(codes.highest);
  if (!codes.is_bipolar) {
    return builder.add<ops::fake_quantize>(
        {input, lower, upper, lower, upper},
        attr<"levels"> = static_cast<std::int64_t>(codes.highest - codes.lowest) + 1);
  }
  ir::value * step = every(zero, [](double e) { return e == 0; }) ? just_below_zero(builder) : level(0);
  return builder.add<ops::fake_quantize>({input, step, step, lower, upper}, attr<"levels"> = 2);
}

inline constexpr auto has_sign = attr_value<"signed">;
inline constexpr auto is_narrow = attr_value<"narrow">;

template <class Quant>
inline constexpr auto quantized =
    op<Quant>(x, a, b, c, attr<"signed"> = has_sign, attr<"narrow"> = is_narrow);

/// One that rounds up or down stays, as no FakeQuantize does that.
inline constexpr auto read_quant =
    rule<"read_quant">(either(quantized<ops::quant>, quantized<ops::int_quant>, quantized<ops::finn_quant>,
                              quantized<ops::brevitas_quant>),
                       apply<quant_as_fake_quantize>(x, a, b, c, has_sign, is_narrow))
        .when<is_all_positive>(a)
        .approximate()
        .assuming<"an input halfway between two levels may get either">()
        .example(x = rows, a = lit<0.11>, b = lit<3>, c = lit<4>)
        .example(x = numbers, a = lit<0.11>, b = lit<0>, c = lit<1>, has_sign = lit<true>);

inline constexpr auto qonnx_rules = rules(read_bipolar_quant, read_quant);

}  // namespace detail

using detail::qonnx_rules;

}  // namespace graft::catalogue
