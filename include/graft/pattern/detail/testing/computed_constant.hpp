#pragma once

#include <graft/pattern/apply.hpp>
#include <graft/pattern/rewriter.hpp>

#include <cstddef>
#include <span>
#include <variant>
#include <vector>

namespace graft::pattern::detail::testing {

/// The tensor of `apply<f>()` in an example, for a constant that chance would never draw.
inline tensor computed_constant(const outline& function) {
  struct no_graph final : rewriter {
    [[nodiscard]] int opset() const override { refuse(); }
    ir::value* constant(tensor /*contents*/) override { refuse(); }
    std::vector<ir::value*> add_node(const op_descriptor& /*op*/, std::span<ir::value* const> /*inputs*/,
                                     std::vector<attribute_value> /*attributes*/,
                                     std::size_t /*output_count*/) override {
      refuse();
    }
    std::vector<ir::value*> fold(const ir::node& /*n*/) override { refuse(); }
    std::vector<ir::value*> inline_body(const ir::graph& /*body*/,
                                        std::span<ir::value* const> /*inputs*/) override {
      refuse();
    }

    [[noreturn]] static void refuse() { fail("a function in an example takes nothing and returns a tensor"); }
  } builder;

  argument result;
  if (!function.children.empty() || function.result_kind != attribute_kind_of<tensor> ||
      !function.call(function.function, builder, {}, result))
    no_graph::refuse();
  return std::get<tensor>(result.attribute);
}

}  // namespace graft::pattern::detail::testing
