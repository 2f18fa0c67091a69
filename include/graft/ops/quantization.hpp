#pragma once

#include <graft/ops/detail/linear_quantization.hpp>
#include <graft/ops/detail/strided_walk.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace graft::ops {
namespace detail {

inline constexpr type_set half_floats = types::float16 | types::bfloat16;
inline constexpr type_set codes_of_opset_21 = (types::narrow_integers - types::bytes) | types::nibbles;

template <class Signature>
constexpr auto with_scale_layout(Signature signature, int output_dtype_since) {
  return signature.since(10)
      .attributes(axis_attribute(1).since(13), attribute<std::int64_t>("block_size", 0).since(21),
                  attribute<element_type>("output_dtype", element_type::unknown).since(output_dtype_since))
      .traits(trait::injective | trait::unranked);
}

}  // namespace detail

struct quantize_linear {
  static constexpr auto signature =
      detail::with_scale_layout(standard("QuantizeLinear"), 21)
          .inputs(port("x", "T1"), port("y_scale", "T2"), port("y_zero_point", "T3").optional())
          .outputs(port("y", "T3"))
          .types(type_variable("T1", types::float32 | types::int32).since(19, detail::half_floats),
                 type_variable("T2", types::float32).since(19, detail::half_floats | types::int32),
                 type_variable("T3", types::bytes).since(21, detail::codes_of_opset_21))
          .attributes(attribute<element_type>("precision", element_type::unknown).since(23),
                      attribute<bool>("saturate", true).since(19));

  static void infer(inference<quantize_linear> op) {
    const element_type wanted = op[attr<"output_dtype">];
    element_type& type = op.output().type;
    if (wanted != element_type::unknown) {
      require((types::bytes | detail::codes_of_opset_21).contains(wanted), "the output_dtype ", wanted,
              " is not supported");
      require(type == element_type::unknown || type == wanted, "output_dtype is ", wanted,
              ", but the zero point is ", type);
      type = wanted;
    } else if (!op.has_input(2)) {
      type = element_type::uint8;
    }
    const element_type precision = op[attr<"precision">];
    require(precision == element_type::unknown || is_float(precision), "the precision ", precision,
            " is not supported");
    detail::infer_linear_quantization(op, op[attr<"axis">], op[attr<"block_size">]);
  }

  static void compute(call<quantize_linear> op) {
    element_type precision = op[attr<"precision">];
    if (precision == element_type::unknown) precision = op.input(1).type();
    if (precision == element_type::int32 || precision == element_type::float64) {
      quantize<double>(op, element_type::float64);
    } else {
      quantize<float>(op, precision);
    }
  }

 private:
  /// Divides in `precision`, which `T` holds.
  template <class T>
  static void quantize(call<quantize_linear> op, element_type precision) {
    const elements<T> x = op.input(0).converted(precision).values<T>();
    const elements<T> scale = op.input(1).converted(precision).values<T>();
    const std::span<const T> zero_point = op.read<T>(2);
    const std::span<std::int32_t> y = op.write<std::int32_t>();
    const detail::code_range range{op.output_type()};
    detail::for_each_scaled(op, op[attr<"axis">], op[attr<"block_size">], [&](std::size_t i, std::size_t s) {
      using graft::detail::convert_element;
      T quotient = x[i] / scale[s];
      if (precision == element_type::float16) quotient = convert_element<float16>(quotient).widen();
      if (precision == element_type::bfloat16) quotient = convert_element<bfloat16>(quotient).widen();
      y[i] = range.code_of(quotient, zero_point.empty() ? 0 : zero_point[s]);
    });
  }
};

struct dequantize_linear {
  static constexpr auto signature =
      detail::with_scale_layout(standard("DequantizeLinear"), 23)
          .inputs(port("x", "T1"), port("x_scale", "T2"), port("x_zero_point", "T1").optional())
          .outputs(port("y", "T3"))
          .types(type_variable("T1", types::bytes | types::int32).since(21, detail::codes_of_opset_21),
                 type_variable("T2", types::float32).since(19, detail::half_floats),
                 type_variable("T3", types::float32).since(19, detail::half_floats))
          .traits(trait::never_folded);

  static void infer(inference<dequantize_linear> op) {
    const element_type wanted = op[attr<"output_dtype">];
    require(wanted == element_type::unknown || (types::float32 | detail::half_floats).contains(wanted),
            "the output_dtype ", wanted, " is not supported");
    op.output().type = wanted != element_type::unknown ? wanted : op.input(1).type;
    detail::infer_linear_quantization(op, op[attr<"axis">], op[attr<"block_size">]);
  }

  static void compute(call<dequantize_linear> op) {
    const std::span<const std::int32_t> x = op.read<std::int32_t>(0);
    const std::span<const float> scale = op.read<float>(1);
    const std::span<const std::int64_t> zero_point = op.read<std::int64_t>(2);
    const std::span<float> y = op.write<float>();
    detail::for_each_scaled(op, op[attr<"axis">], op[attr<"block_size">], [&](std::size_t i, std::size_t s) {
      y[i] = static_cast<float>(x[i] - (zero_point.empty() ? 0 : zero_point[s])) * scale[s];
    });
  }
};

struct dynamic_quantize_linear {
  static constexpr auto signature =
      standard("DynamicQuantizeLinear")
          .since(11)
          .inputs(port("x", types::float32))
          .outputs(port("y", element_type::uint8), port("y_scale", types::float32),
                   port("y_zero_point", element_type::uint8))
          .traits(trait::unranked);

  static void infer(const node_inference& op) {
    op.output().shape = op.input(0).shape;
    op.output(1).shape = op.output(2).shape = symbolic_shape{};
  }

  static void compute(const node_call& op) {
    const std::span<const float> x = op.read<float>(0);
    float low = 0;
    float high = 0;
    for (const float element : x) {
      low = std::min(low, element);
      high = std::max(high, element);
    }
    const detail::code_range range{element_type::uint8};
    const float scale = high == low ? 1 : (high - low) / static_cast<float>(range.highest);
    const std::int32_t zero_point = range.code_of(-low / scale, 0);
    const std::span<std::uint8_t> y = op.write<std::uint8_t>();
    for (std::size_t i = 0; i < x.size(); ++i)
      y[i] = static_cast<std::uint8_t>(range.code_of(x[i] / scale, zero_point));
    op.write<float>(1)[0] = scale;
    op.write<std::int32_t>(2)[0] = zero_point;
  }
};

/// OpenVINO's quantizer: it rounds to one of `levels` steps between the input limits, and puts those evenly
/// between the output limits. The limits broadcast to `X`.
struct fake_quantize {
  static constexpr auto signature =
      define("org.openvinotoolkit", "FakeQuantize")
          .inputs(port("X", "T"), port("input_low", "T"), port("input_high", "T"), port("output_low", "T"),
                  port("output_high", "T"))
          .outputs(port("Y", "T"))
          .types(type_variable("T", types::floats))
          .attributes(required_attribute<std::int64_t>("levels"))
          .traits(trait::elementwise | trait::never_folded);

  /// The operator on one element. Ties round to even, the end levels are exact, and NaN stays NaN.
  template <class T>
  static T apply(T x, T input_low, T input_high, T output_low, T output_high, std::int64_t levels) {
    if (x <= std::min(input_low, input_high)) return output_low;
    if (x > std::max(input_low, input_high)) return output_high;
    const auto steps = static_cast<T>(levels - 1);
    const T step = std::rint((x - input_low) / (input_high - input_low) * steps);
    if (step == 0) return output_low;
    return step == steps ? output_high : step / steps * (output_high - output_low) + output_low;
  }

  static void infer(inference<fake_quantize> op) {
    require(op[attr<"levels">] >= 2, "levels must be at least 2, but is ", op[attr<"levels">]);
    for (std::size_t i = 1; i < op.input_count(); ++i) detail::expect_broadcast(op, i, op.shape(0));
    op.output().shape = op.shape(0);
  }

  template <class T>
  static void compute(call<fake_quantize> op) {
    // The limits are first brought to their common shape, which is usually far smaller than that of X.
    const std::size_t rank = op.shape(0).size();
    extents common(rank, 1);
    for (std::size_t limit = 1; limit <= 4; ++limit) {
      const extents& shape = op.shape(limit);
      for (std::size_t i = 1; i <= shape.size(); ++i)
        common[rank - i] = std::max(common[rank - i], shape[shape.size() - i]);
    }
    std::vector<std::array<T, 4>> limits(element_count(common));
    for (std::size_t limit = 0; limit < 4; ++limit) {
      const std::span<const T> given = op.read<T>(limit + 1);
      detail::for_each_row(common, {detail::broadcast_strides(op.shape(limit + 1), rank)},
                           [&](const detail::row& r) {
                             for (std::size_t i = 0; i < r.size; ++i)
                               limits[r.first + i][limit] = given[r.at(0, i)];
                           });
    }

    const std::span<const T> x = op.read<T>(0);
    const std::span<T> y = op.write<T>();
    const std::int64_t levels = op[attr<"levels">];
    detail::for_each_row(op.shape(0), {detail::broadcast_strides(common, rank)}, [&](const detail::row& r) {
      for (std::size_t i = 0; i < r.size; ++i) {
        const std::array<T, 4>& limit = limits[r.at(0, i)];
        y[r.first + i] = apply(x[r.first + i], limit[0], limit[1], limit[2], limit[3], levels);
      }
    });
  }
};

using quantization_family =
    family<quantize_linear, dequantize_linear, dynamic_quantize_linear, fake_quantize>;

}  // namespace graft::ops
