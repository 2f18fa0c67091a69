#pragma once

#include <graft/pattern/apply.hpp>
#include <graft/pattern/detail/backtracker.hpp>

#include <algorithm>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace graft::pattern::detail {

/// Evaluates guards and replacements under the bindings of one match.
template <class>
class substitution {
 public:
  substitution(const match& found, rewriter& builder) : match_{&found}, builder_{&builder} {}

  /// The function that declined, once one has.
  [[nodiscard]] std::string_view decliner() const { return decliner_; }

  bool holds(const outline& guard) {
    argument verdict;
    if (evaluate(guard, verdict) && *std::get_if<std::int64_t>(&verdict.attribute) != 0) return true;
    decliner_ = guard.name;
    return false;
  }

  /// One value for each root of the pattern, or nothing if a function declines.
  std::vector<ir::value*> replacement(const outline& form) {
    // One operation stands for several roots by its outputs, as Split does.
    if (form.kind == term_kind::operation && match_->roots.size() > 1)
      return operation(form, match_->roots.size());
    std::vector<ir::value*> results;
    for (std::size_t i = 0; i < root_count(form); ++i) {
      argument result;
      if (!evaluate(root(form, i), result)) return {};
      append_operands(result, match_->roots[std::min(i, match_->roots.size() - 1)]->info.type, results);
    }
    return results;
  }

 private:
  bool evaluate(const outline& form, argument& result) {
    switch (form.kind) {
      case term_kind::number:
      case term_kind::rough_number:
        result.attribute = tensor::scalar(form.number);
        result.is_literal = true;
        return true;
      case term_kind::list: result.attribute = ints{form.list.begin(), form.list.end()}; return true;
      case term_kind::word: result.attribute = std::string{form.name}; return true;
      case term_kind::function: return call(form, result);
      case term_kind::operation: return take(operation(form, 1), 0, result);
      case term_kind::output: return take(operation(form.child(), form.index + 1), form.index, result);
      default: read(form, result); return true;
    }
  }

  static bool take(const std::vector<ir::value*>& outputs, std::size_t index, argument& result) {
    return !outputs.empty() && (result.value = outputs[index]) != nullptr;
  }

  void read(const outline& capture, argument& result) const {
    const binding* bound = match_->find(capture);
    if (bound == nullptr) return;
    result.value = bound->value;
    result.node = bound->node;
    result.is_list = capture.kind == term_kind::values;
    if (result.is_list) result.values.assign(bound->operands().begin(), bound->operands().end());
    if (capture.kind != term_kind::attribute) return;
    const attribute_spec& spec = bound->node->op().attributes[bound->first];
    result.attribute = spec.or_default(bound->node->attributes[bound->first]);
    if (kind_of(result.attribute) == attribute_kind::absent && spec.when_absent == presence::per_axis)
      result.attribute = ints{};
  }

  /// A literal number takes the kind that its place asks for.
  static void settle(argument& a, attribute_kind wanted) {
    if (!a.is_literal) return;
    const auto number = std::get_if<tensor>(&a.attribute)->item<double>();
    if (wanted == attribute_kind::integer) a.attribute = static_cast<std::int64_t>(number);
    if (wanted == attribute_kind::real) a.attribute = static_cast<float>(number);
  }

  bool call(const outline& form, argument& result) {
    for (const auto& [called, made] : called_) {
      if (called == &form) return (result.value = made) != nullptr;
    }
    std::vector<argument> arguments(form.children.size());
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      if (!evaluate(form.child(i), arguments[i])) return false;
      settle(arguments[i], form.parameter_kinds[i]);
    }
    const bool answered = form.call(*builder_, arguments, result);
    if (!answered) decliner_ = form.name;
    if (result.value != nullptr) called_.emplace_back(&form, result.value);
    return answered;
  }

  /// Makes constants of numbers and lists; bare numbers take `number_type`.
  void append_operands(const argument& a, element_type number_type, std::vector<ir::value*>& operands) {
    if (a.is_list || !a.values.empty()) {
      for (ir::value* v : a.values) operands.push_back(v);
      return;
    }
    tensor made;
    if (const auto* t = std::get_if<tensor>(&a.attribute))
      made = a.is_literal ? t->converted(number_type) : *t;
    if (const auto* list = std::get_if<ints>(&a.attribute)) made = tensor::list(*list);
    if (const auto* integer = std::get_if<std::int64_t>(&a.attribute))
      made = tensor::scalar(*integer).converted(number_type);
    if (const auto* real = std::get_if<float>(&a.attribute))
      made = tensor::scalar(*real).converted(number_type);
    operands.push_back(made ? builder_->constant(std::move(made)) : a.value);
  }

  /// The type of a bare number at an input: that of another operand of the same type variable, if there is
  /// one.
  static element_type type_at(const op_schema& op, std::size_t index, std::span<const argument> operands) {
    const port* wanted = op.input_port(index);
    if (wanted == nullptr) return element_type::unknown;
    for (std::size_t i = 0; i < operands.size() && !wanted->variable.empty(); ++i) {
      const ir::value* other = operands[i].values.empty() ? operands[i].value : operands[i].values[0];
      if (other != nullptr && op.input_port(i) != nullptr && op.input_port(i)->variable == wanted->variable)
        return other->info.type;
    }
    const type_set allowed = op.types_of(*wanted);
    return allowed.contains(element_type::float32) || !allowed.contains(element_type::int64)
               ? allowed.front()
               : element_type::int64;
  }

  bool set_attributes(const outline& form, std::vector<attribute_value>& slots) {
    for (const outline* part : form.children) {
      const binding* others = part->kind == term_kind::other_attributes ? match_->find(*part) : nullptr;
      for (std::size_t slot = 0; others != nullptr && slot < slots.size(); ++slot) {
        if (others->covers(slot)) slots[slot] = others->node->attributes[slot];
      }
    }
    for (const outline* part : form.children) {
      if (part->kind != term_kind::setting) continue;
      const std::size_t slot = form.slot_of(*part);
      argument setting;
      if (!evaluate(part->child(), setting)) return false;
      settle(setting, form.op->attributes[slot].kind);
      slots[slot] = form.op->attributes[slot].is_default(setting.attribute) ? attribute_value{}
                                                                            : std::move(setting.attribute);
    }
    return true;
  }

  /// Equal terms are one type with one outline, so a repeated operation is built once.
  std::vector<ir::value*> operation(const outline& form, std::size_t output_count) {
    for (const auto& [built, outputs] : built_) {
      if (built == &form && outputs.size() >= output_count) return outputs;
    }
    std::vector<argument> arguments(form.children.size());
    std::size_t count = 0;
    for (const outline* part : form.children) {
      if (part->is_operand() && !evaluate(*part, arguments[count++])) return {};
    }
    std::vector<attribute_value> attributes(form.op->attributes.size());
    if (!set_attributes(form, attributes)) return {};

    std::vector<ir::value*> operands;
    for (std::size_t i = 0; i < count; ++i)
      append_operands(arguments[i], type_at(*form.op, operands.size(), arguments), operands);
    while (output_count < form.op->outputs.size() && form.op->outputs[output_count].is_required())
      ++output_count;
    return built_
        .emplace_back(&form,
                      builder_->add_node(form.descriptor(), operands, std::move(attributes), output_count))
        .second;
  }

  const match* match_;
  rewriter* builder_;
  std::vector<std::pair<const outline*, std::vector<ir::value*>>> built_;
  std::vector<std::pair<const outline*, ir::value*>> called_;
  std::string_view decliner_;
};

}  // namespace graft::pattern::detail
