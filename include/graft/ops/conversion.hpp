#pragma once

#include <graft/ops/detail/disputed_values.hpp>
#include <graft/ops/detail/elementwise.hpp>
#include <graft/ops/detail/shape_arithmetic.hpp>
#include <graft/ops/signature.hpp>

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace graft::ops {
namespace detail {

/// `saturate` and `round_mode` concern only the 8-bit floats, which Graft does not compute with.
constexpr auto casting(std::string_view name) {
  return standard(name)
      .outputs(port("output", "T2"))
      .types(any_type(13, "T1"), any_type(13, "T2"))
      .attributes(attribute<bool>("saturate", true).since(19),
                  attribute<std::string>("round_mode", "up").among("up|down|nearest").since(24))
      .traits(trait::unranked);
}

/// Base of Cast and CastLike, whose output type is set by the time that these run.
struct converting {
  [[gnu::noinline]] static void infer(const node_inference& op) {
    const value_info& input = op.input(0);
    value_info& output = op.output();
    output.shape = input.shape;
    if (input.constant && is_followed(output)) {
      output.contents = value_info::of(input.constant.converted(output.type)).followed();
    } else if (input.contents && (types::indices | types::boolean).contains(output.type)) {
      output.contents = input.contents;
      for (dim& d : *output.contents) d = follow(d, output.type);
    }
  }

  /// Out of range, ONNX leaves the result open and ONNX Runtime gives whatever the processor does. That
  /// runtime also rounds to 4 bits, where ONNX truncates.
  [[gnu::noinline]] static std::optional<dispute> disputed_integers(const node_inference& op,
                                                                    element_type to) {
    if (!is_integer(to)) return std::nullopt;
    const bool is_signed = (types::signed_integers | element_type::int4).contains(to);
    const double top = std::ldexp(is_signed ? 0.5 : 1, static_cast<int>(bit_width(to)));
    const auto is_disputed = [&](double x) {
      const bool fits = is_finite(x) && x < top && std::trunc(x) >= (is_signed ? -top : 0);
      return !fits || (types::nibbles.contains(to) && x != std::trunc(x));
    };
    if (!holds_float(op, 0, is_disputed)) return std::nullopt;
    return dispute{"a Cast of a number that the integer type does not hold"};
  }

  /// A symbolic size is taken to fit 32 bits.
  static dim follow(const dim& d, element_type to) {
    if (to == element_type::int32 && d.is_number()) return static_cast<std::int32_t>(d.number());
    if (to != element_type::boolean || same(d, 0)) return d;
    return below(0, d) || below(d, 0) ? 1 : dim{};
  }

  static void compute(const node_call& op) {
    const tensor& x = op.input(0);
    const element_type to = op.output_type();
    if (to == x.type()) return op.set_output(0, x);
    require(types::all.contains(to), "cannot convert ", x.type(), " to ", to);
    graft::detail::convert_elements(x.type(), x.bytes().data(), to, op.write_as(0, to).data(), x.size());
  }
};

}  // namespace detail

struct identity {
  static constexpr auto signature = detail::function_of("Identity", detail::any_type(), "input", "output")
                                        .traits(trait::moves_data | trait::unranked);

  static void infer(const node_inference& op) {
    op.output().shape = op.input(0).shape;
    detail::keep_contents(op);
  }
  static void compute(const node_call& op) { op.set_output(0, op.input(0)); }
};

struct cast : detail::converting {
  static constexpr auto signature = detail::casting("Cast")
                                        .inputs(port("input", "T1"))
                                        .attributes(required_attribute<element_type>("to"))
                                        .traits(trait::elementwise);

  static void infer(inference<cast> op) {
    op.output().type = op[attr<"to">];
    require(op.output().type != element_type::unknown, "the attribute 'to' names no type");
    converting::infer(op);
  }

  static std::optional<dispute> disputed(inference<cast> op) { return disputed_integers(op, op[attr<"to">]); }
};

/// Not `trait::elementwise`: its second input gives only a type, and does not broadcast.
struct cast_like : detail::converting {
  static constexpr auto signature = detail::casting("CastLike")
                                        .since(15)
                                        .inputs(port("input", "T1"), port("target_type", "T2"))
                                        .traits(trait::injective);

  static std::optional<dispute> disputed(const node_inference& op) {
    return disputed_integers(op, op.input(1).type);
  }
};

struct bit_cast {
  static constexpr auto signature =
      standard("BitCast")
          .since(26)
          .inputs(port("input", "T1"))
          .outputs(port("output", "T2"))
          .types(type_variable("T1", types::all), type_variable("T2", types::all))
          .attributes(required_attribute<element_type>("to"))
          .traits(trait::elementwise | trait::unranked);

  static void infer(inference<bit_cast> op) {
    const element_type from = op.input(0).type;
    const element_type to = op[attr<"to">];
    require(from == element_type::unknown || bit_width(from) == bit_width(to), from, " and ", to,
            " differ in width");
    op.output() = {to, op.input(0).shape};
  }

  static void compute(const node_call& op) {
    const tensor& x = op.input(0);
    // Any byte but 0 is true, and converting makes that a valid bool.
    const element_type type =
        op.output_type() == element_type::boolean ? element_type::uint8 : op.output_type();
    op.set_output(0, {type, x.shape(), x.storage()});
  }
};

struct constant {
  static constexpr auto signature =
      standard("Constant")
          .outputs(port("output", "T"))
          .types(detail::any_float(13).since(9, detail::classic_types).since(21, types::nibbles))
          .attributes(optional_attribute<tensor>("value"), optional_attribute<float>("value_float").since(12),
                      optional_attribute<floats>("value_floats").since(12),
                      optional_attribute<std::int64_t>("value_int").since(12),
                      optional_attribute<ints>("value_ints").since(12));

  /// The tensor that a node's attributes spell.
  static tensor value_of(std::span<const attribute_value> attributes) {
    std::vector<tensor> given;
    for (const attribute_value& value : attributes) {
      if (const auto* whole = std::get_if<tensor>(&value)) given.push_back(*whole);
      if (const auto* real = std::get_if<float>(&value)) given.push_back(tensor::scalar(*real));
      if (const auto* reals = std::get_if<floats>(&value)) given.push_back(tensor::list(*reals));
      if (const auto* integer = std::get_if<std::int64_t>(&value)) given.push_back(tensor::scalar(*integer));
      if (const auto* integers = std::get_if<ints>(&value)) given.push_back(tensor::list(*integers));
    }
    require(given.size() == 1, "expected exactly one value attribute, found ", given.size());
    return given[0];
  }

  static void infer(const node_inference& op) { op.output() = value_info::of(value_of(op.attributes())); }
  static void compute(const node_call& op) { op.set_output(0, value_of(op.attributes())); }
};

using conversion_family = family<identity, cast, cast_like, bit_cast, constant>;

}  // namespace graft::ops
