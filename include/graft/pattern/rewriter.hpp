#pragma once

#include <graft/ir/graph.hpp>
#include <graft/ops/descriptor.hpp>

#include <span>
#include <utility>
#include <vector>

namespace graft::pattern {

/// What a replacement function builds with. Nothing lasts unless the driver accepts the whole replacement,
/// and an `error` thrown on the way only declines the rule.
class rewriter {
 public:
  virtual ~rewriter() = default;

  /// The opset at which the model will be written.
  [[nodiscard]] virtual int opset() const = 0;

  virtual ir::value* constant(tensor contents) = 0;

  /// Adds a node, or just its results if it can be folded. A null input is an omitted one.
  virtual std::vector<ir::value*> add_node(const op_descriptor& op, std::span<ir::value* const> inputs,
                                           std::vector<attribute_value> attributes,
                                           std::size_t output_count) = 0;

  template <class Op, class... Bindings>
  ir::value* add(const std::vector<ir::value*>& inputs, Bindings... attributes) {
    return add_node(descriptor_of<Op>(), inputs, make_attributes<Op>(std::move(attributes)...), 1)[0];
  }

  /// A node's results as constants, or nothing if they are not constant, too large, or better left as they
  /// are.
  virtual std::vector<ir::value*> fold(const ir::node& n) = 0;

  /// Copies a subgraph into the graph being rewritten, and returns its outputs there.
  virtual std::vector<ir::value*> inline_body(const ir::graph& body, std::span<ir::value* const> inputs) = 0;

  /// An approximate rule is refused if a new constant is not finite, which is taken for an overflow. One that
  /// means its infinities, as in a mask, says so here.
  void allow_infinities() { allows_infinities_ = true; }
  [[nodiscard]] bool allows_infinities() const { return allows_infinities_; }

 private:
  bool allows_infinities_ = false;
};

}  // namespace graft::pattern
