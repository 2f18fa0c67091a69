#pragma once

#include <graft/ir/builder.hpp>
#include <graft/ir/traverse.hpp>
#include <graft/ops/conversion.hpp>
#include <graft/ops/markers.hpp>
#include <graft/passes/context.hpp>

#include <string_view>
#include <vector>

namespace graft::passes {

/// Takes out the barriers, and any cast hint that quantization left. Until then they stop folding and fusion.
struct remove_barriers {
  static constexpr std::string_view name = "remove_barriers";

  void operator()(model& m, pass_context& /*context*/) const {
    std::vector<ir::node*> markers;
    ir::for_each_node(m.graph(), [&](ir::node& n) {
      if (n.is<ops::barrier>() || n.is<ops::cast_hint>()) markers.push_back(&n);
    });
    for (ir::node* marker : markers) {
      ir::value* source = marker->input(0);
      // An output needs a value of its own, made in its own graph.
      const bool is_taken = source->is_input() || source->is_output() || &source->owner() != &marker->owner();
      if (marker->output().is_output() && is_taken)
        source = ir::builder{*marker}.add<ops::identity>({source});
      marker->output().replace_uses_with(*source);
      marker->owner().erase(*marker);
    }
  }
};

}  // namespace graft::passes
