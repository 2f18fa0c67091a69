#pragma once

#include <graft/ir/model.hpp>
#include <graft/onnx/detail/spelling.hpp>
#include <graft/onnx/detail/upgrade.hpp>
#include <graft/ops/standard.hpp>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

namespace graft::onnx::detail {

/// All that it takes to add a node to a graph.
struct bound_node {
  const op_descriptor* op;
  std::vector<operand> inputs;
  std::vector<attribute_value> attributes;
};

/// What a node of a file is to Graft.
struct binding {
  std::optional<bound_node> node =
      std::nullopt;  ///< Its canonical form, or the one that `spell_out` starts from.
  definition spell_out = nullptr;
  std::string refusal = {};  ///< Why it has none, unless Graft lacks the operator.
};

/// Finds the descriptor for each node of one model, and makes one up where there is none.
class operator_catalog {
 public:
  operator_catalog(const operator_set& extras, model_header& header) : header_{&header} {
    for (const operator_set* set : {&extras, &standard_operators()}) {
      for (const op_descriptor* op : set->members()) known_.emplace(op->id, op);
    }
  }

  /// `context.opset` is that of the node's domain.
  [[nodiscard]] binding bind(const spelling& node, const reading_context& context) const {
    if (!node.domain.empty()) return bind_as_spelled(node, context, true);
    if (context.opset < oldest_opset || context.opset > newest_opset) {
      return {.refusal = text("that opset is ", context.opset > newest_opset ? "newer" : "older",
                              " than those that Graft knows, ", oldest_opset, " to ", newest_opset)};
    }
    const special_upgrade* special = find_upgrade(node.op_type, context.opset);
    if (special == nullptr) return bind_as_spelled(node, context, true);
    spelling edited = node;
    const upgraded result = special->apply(edited, context);
    if (!result.refusal.empty()) return {.refusal = std::string{result.refusal}};
    binding bound = bind_as_spelled(std::move(edited), context, false);
    if (bound.node) bound.spell_out = result.spell_out;
    return bound;
  }

  /// The node under a made-up descriptor, whose `since` is the model's standard opset: the only one at
  /// which the node is sure to mean what it did.
  bound_node bind_foreign(spelling node, trait traits, std::string_view cause = {}) {
    std::string key = text(static_cast<int>(traits));
    const auto add_to_key = [&](std::string_view part) { key += text(' ', part.size(), ':', part); };
    add_to_key(node.domain);
    add_to_key(node.op_type);
    add_to_key(cause);
    for (const named_attribute& attribute : node.attributes) {
      add_to_key(attribute.name);
      key += static_cast<char>(kind_of(attribute.value));
    }
    const op_descriptor*& op = foreign_[key];
    if (op == nullptr) op = make_up(node, traits, cause);

    bound_node bound{op, std::move(node.inputs), {}};
    for (named_attribute& attribute : node.attributes) bound.attributes.push_back(std::move(attribute.value));
    return bound;
  }

 private:
  struct foreign_operator {
    std::string domain;
    std::string name;
    std::string cause;
    strings attribute_names;
    std::vector<attribute_spec> attributes;
    op_descriptor descriptor;
  };

  [[nodiscard]] binding bind_as_spelled(spelling node, const reading_context& context,
                                        bool check_opset) const {
    const auto found = known_.find(hash_name(node.op_type, hash_name(node.domain)));
    if (found == known_.end()) return {};
    const op_descriptor& op = *found->second;
    if (op.name != node.op_type || op.domain != node.domain) return {};
    if (std::string late = check_opset ? later_part(node, op, context.opset) : ""; !late.empty())
      return {.refusal = std::move(late)};
    attributes_to_inputs(node, op, context.opset);
    node.trim_inputs();
    if (std::string unknown = unknown_part(node, op, context.outputs.size()); !unknown.empty())
      return {.refusal = std::move(unknown)};
    std::vector<attribute_value> slots = bind_attributes(node, op);
    return {bound_node{&op, std::move(node.inputs), std::move(slots)}};
  }

  const op_descriptor* make_up(const spelling& node, trait traits, std::string_view cause) {
    const auto made = std::make_shared<foreign_operator>();
    made->domain = node.domain;
    made->name = node.op_type;
    made->cause = cause;
    made->attribute_names.reserve(node.attributes.size());  // The specs view these strings.
    for (const named_attribute& attribute : node.attributes)
      made->attributes.push_back(
          {made->attribute_names.emplace_back(attribute.name), kind_of(attribute.value)});
    made->descriptor = {{.domain = made->domain,
                         .name = made->name,
                         .since = header_->opset,
                         .traits = traits,
                         .attributes = made->attributes}};
    made->descriptor.foreign_cause = made->cause;
    header_->foreign_operators.push_back(made);
    return &made->descriptor;
  }

  model_header* header_;
  std::unordered_map<std::uint64_t, const op_descriptor*> known_;
  std::unordered_map<std::string, const op_descriptor*> foreign_;
};

}  // namespace graft::onnx::detail
