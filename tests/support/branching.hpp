#pragma once

#include <graft/ir/builder.hpp>
#include <graft/ops/control_flow.hpp>

namespace graft::test {

using branch_maker = function_ref<ir::value*(ir::builder&)>;

/// Appends an If named "choice" with one output.
inline ir::value* add_if(ir::graph& g, ir::value* condition, branch_maker if_true, branch_maker if_false) {
  ir::node& choice = ir::builder{g}.add_node<ops::if_else>(1, {condition}, attr<"then_branch"> = body{0},
                                                           attr<"else_branch"> = body{1});
  choice.name = "choice";
  for (const branch_maker make : {if_true, if_false}) {
    ir::builder inner{choice.add_body()};
    inner.output("", make(inner));
  }
  static_cast<void>(ir::infer_shapes(choice));
  return &choice.output();
}

}  // namespace graft::test
