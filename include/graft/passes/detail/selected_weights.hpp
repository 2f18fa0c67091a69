#pragma once

#include <graft/passes/selective_quantize.hpp>
#include <graft/weights/detail/emitter.hpp>
#include <graft/weights/detail/sites.hpp>

#include <algorithm>
#include <optional>

namespace graft::passes::detail {

template <class>
int quantize_selected(ir::graph& main, const pass_context& context) {
  const pass_options& options = context.options();
  weights::detail::exclusions none{{}};
  weights::detail::emitter<void> emitter;
  int least_opset = 0;
  ir::infer_shapes(main);
  for (const weights::stored_tensor& stored : weights::survey(main, options.quantize)) {
    if (weights::detail::outcome_for(stored, none) != weights::outcome::quantized) continue;
    const std::optional<weights::encoded_weight> encoded =
        weights::encode(stored.contents(), stored.leading().axis, options.encoding, context.pool());
    if (!encoded) {
      throw error{{},
                  to_string(*stored.leading().reader),
                  text("its weight '", stored.value->name, "' has NaN or infinite elements")};
    }
    // DequantizeLinear has scales for channels from opset 13, and 16-bit floats from 19.
    least_opset = std::max(least_opset, stored.contents().type() == element_type::float32 ? 13 : 19);
    emitter.emit(stored, *encoded);
  }
  return least_opset;
}

}  // namespace graft::passes::detail
