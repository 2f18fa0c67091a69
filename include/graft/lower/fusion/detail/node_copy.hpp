#pragma once

#include <graft/ir/graph.hpp>
#include <graft/pattern/rewriter.hpp>

#include <algorithm>
#include <cstddef>
#include <string_view>
#include <utility>
#include <vector>

namespace graft::lower::detail {

/// A node that is built like another, perhaps of another operator, but for a few inputs and attributes.
class node_copy {
 public:
  explicit node_copy(const ir::node& original) : node_copy{original, original.op()} {}

  /// Takes over the attributes that both operators have.
  node_copy(const ir::node& original, const op_descriptor& op)
      : op_{&op},
        inputs_(original.inputs().begin(), original.inputs().end()),
        attributes_(op.attributes.size()) {
    for (std::size_t i = 0; i < attributes_.size(); ++i) {
      const std::size_t slot = original.op().attribute_index(op.attributes[i].name);
      if (slot < original.attributes.size()) attributes_[i] = original.attributes[slot];
    }
  }

  node_copy& with_input(std::size_t index, ir::value* operand) {
    inputs_.resize(std::max(inputs_.size(), index + 1));
    inputs_[index] = operand;
    return *this;
  }

  template <class T>
  node_copy& with_attribute(std::string_view name, T value) {
    attributes_.at(op_->attribute_index(name)) = to_attribute(std::move(value));
    return *this;
  }

  [[nodiscard]] ir::value* add_to(pattern::rewriter& builder) const {
    return builder.add_node(*op_, inputs_, attributes_, 1)[0];
  }

 private:
  const op_descriptor* op_;
  std::vector<ir::value*> inputs_;
  std::vector<attribute_value> attributes_;
};

}  // namespace graft::lower::detail
