#pragma once

#include <graft/codec/weight_stream.hpp>
#include <graft/ops/call.hpp>
#include <graft/ops/inference.hpp>

#include <algorithm>
#include <span>

namespace graft::ops {

/// A weight from the stream that `entropy::encode_weight` made of it.
struct decode_weight {
  static constexpr type_set weight_types = types::float32 | types::float16 | types::bfloat16;

  static constexpr auto signature =
      internal("DecodeWeight")
          .inputs(port("stream", element_type::uint8))
          .outputs(port("weight", weight_types))
          .attributes(required_attribute<ints>("shape"), required_attribute<element_type>("to"))
          .traits(trait::never_folded);

  static void infer(inference<decode_weight> op) {
    const ints shape = op[attr<"shape">];
    require(element_count(shape) > 0, "a compressed weight cannot be empty");
    if (const dim size = product(op.shape(0)); size.is_number())
      entropy::require_room(to_size(size.number()), element_count(shape));
    require(weight_types.contains(op[attr<"to">]), "cannot decode to ", op[attr<"to">]);
    op.output() = {op[attr<"to">], to_symbolic(shape)};
  }

  static void compute(call<decode_weight> op) {
    const std::span<float> values = op.write<float>();
    entropy::decode_weight(op.input(0).bytes(), values, op.host().pool());
    if (op.output_type() != element_type::float16) return;
    constexpr float largest_half = 65504;  // Rounding may have carried a value past it.
    for (float& value : values) value = std::clamp(value, -largest_half, largest_half);
  }
};

using compressed_family = family<decode_weight>;

}  // namespace graft::ops
