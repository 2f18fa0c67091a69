#pragma once

#include <graft/ops/call.hpp>
#include <graft/ops/inference.hpp>

#include <string_view>

/// Identities that carry a message from one pass to a later one.
namespace graft::ops {
namespace detail {
constexpr auto marker_signature(std::string_view name) {
  return internal(name)
      .inputs(port("input", "T"))
      .outputs(port("output", "T"))
      .types(type_variable("T", types::all))
      .traits(trait::unranked | trait::never_folded);
}

struct marker {
  static void infer(const node_inference& op) { op.output().shape = op.input(0).shape; }
  static void compute(const node_call& op) { op.set_output(0, op.input(0)); }
};
}  // namespace detail

/// Nothing is folded or fused across it.
struct barrier : detail::marker {
  static constexpr auto signature = detail::marker_signature("Barrier");
};

/// Asks that its input be stored in a narrow type.
struct cast_hint : detail::marker {
  static constexpr auto signature =
      detail::marker_signature("CastHint").attributes(required_attribute<element_type>("to"));
};

using markers_family = family<barrier, cast_hint>;

}  // namespace graft::ops
