#pragma once

#include <graft/ir/graph.hpp>
#include <graft/ir/infer.hpp>
#include <graft/ops/invoke.hpp>
#include <graft/ops/standard.hpp>

#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

namespace graft::ir {

/// Adds nodes to a graph, inferring their shapes as it goes. A node that its operator rejects is an error.
///
///     ir::builder b{m.graph()};
///     auto* x = b.input("x", element_type::float32, {"batch", 3});
///     b.output("y", b.add<ops::softmax>({x}, attr<"axis"> = 1));
class builder {
 public:
  /// Appends to `target`.
  explicit builder(graph& target) : graph_{&target} {}
  /// Inserts in front of `successor`.
  explicit builder(node& successor) : graph_{&successor.owner()}, before_{&successor} {}

  value* input(std::string name, element_type type, symbolic_shape shape) {
    return &graph_->add_input(std::move(name), {type, std::move(shape)});
  }

  value* constant(tensor contents, std::string name = {}) {
    return &graph_->add_constant(std::move(contents), std::move(name));
  }

  /// Adds a node with one output and returns that. A null input is an omitted one.
  template <class Op, class... Bindings>
  value* add(const std::vector<value*>& inputs, Bindings... attributes) {
    return &add_node<Op>(1, inputs, std::move(attributes)...).output();
  }

  /// For a node with subgraphs, call `node::add_body` on the result, and `infer_shapes` once they are built.
  template <class Op, class... Bindings>
  node& add_node(std::size_t output_count, const std::vector<value*>& inputs, Bindings... attributes) {
    return add_node(descriptor_of<Op>(), output_count, inputs, make_attributes<Op>(std::move(attributes)...));
  }

  [[gnu::noinline]] node& add_node(const op_descriptor& op, std::size_t output_count,
                                   std::span<value* const> inputs, std::vector<attribute_value> attributes) {
    node& added = graph_->insert(before_, op, inputs, std::move(attributes), output_count);
    if (graft::detail::has_body(op)) return added;
    if (const std::optional<error> refusal = infer_shapes(added)) {
      graph_->erase(added);
      throw error{*refusal};
    }
    return added;
  }

  void output(std::string name, value* result) {
    declaration declared{result->info.type, result->info.shape};
    for (std::size_t axis = 0; declared.shape && axis < declared.shape->size(); ++axis) {
      if (is_anonymous((*declared.shape)[axis])) (*declared.shape)[axis] = {};
    }
    graph_->add_output(*result, {std::move(name), std::move(declared)});
  }

 private:
  graph* graph_;
  node* before_ = nullptr;
};

}  // namespace graft::ir
