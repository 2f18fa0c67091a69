#pragma once

#include <graft/pattern/apply.hpp>
#include <graft/pattern/detail/carried_attributes.hpp>
#include <graft/pattern/detail/match.hpp>
#include <graft/pattern/detail/node_attribute.hpp>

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
    return evaluate(guard, verdict) && *std::get_if<std::int64_t>(&verdict.attribute) != 0;
  }

  /// One value for each root of the pattern, or nothing if a function declines.
  std::vector<ir::value*> replacement(const outline& form) {
    // One node stands for several roots by its outputs, as Split does.
    const std::size_t roots = match_->roots.size();
    if ((form.kind == term_kind::operation || is_rebuilt(form)) && roots > 1) {
      std::vector<ir::value*> outputs = node(form, roots);
      if (outputs.size() > roots) outputs.resize(roots);
      return outputs;
    }
    std::vector<argument> results;
    for (std::size_t i = 0; i < root_count(form); ++i) {
      if (!append(root(form, i), results)) return {};
    }
    std::vector<ir::value*> values;
    values.reserve(results.size());
    for (const argument& result : results)
      values.push_back(as_operand(result, match_->roots[std::min(values.size(), roots - 1)]->info.type));
    return values;
  }

 private:
  static constexpr std::size_t once = SIZE_MAX;

  /// What a node or a call has come to. Equal terms are one type with one outline, so each is worked out
  /// once.
  struct memo {
    const outline* form;
    std::size_t repetition;
    argument result;
  };

  static bool is_rebuilt(const outline& form) {
    return form.kind == term_kind::amend || form.kind == term_kind::named;
  }

  static bool lists_all_operands(const outline& term) {
    return term.kind == term_kind::operation && (term.has_run() || !term.has_part(term_kind::port));
  }

  static bool has_list(const outline& form) {
    return form.is_list() ||
           (form.kind != term_kind::each &&
            std::ranges::any_of(form.children, [](const outline* child) { return has_list(*child); }));
  }

  /// Whether a term differs from one repetition of `each` to the next.
  [[nodiscard]] bool varies(const outline& form) const {
    return repetition_ != once && std::ranges::any_of(form.children, [&](const outline* child) {
             return child->kind != term_kind::each &&
                    (child->is_list() || (is_rebuilt(*child) && !repeats_for_lists_) || varies(*child));
           });
  }

  template <class Work>
  const argument* remembered(const outline& form, std::size_t least_outputs, const Work& work) {
    const std::size_t repetition = varies(form) ? repetition_ : once;
    for (auto earlier = memos_.rbegin(); earlier != memos_.rend(); ++earlier) {
      if (earlier->form == &form && earlier->repetition == repetition &&
          earlier->result.values.size() >= least_outputs)
        return &earlier->result;
    }
    argument result;
    return work(result) ? &memos_.emplace_back(memo{&form, repetition, std::move(result)}).result : nullptr;
  }

  bool evaluate(const outline& form, argument& result) {
    switch (form.kind) {
      case term_kind::number:
      case term_kind::rough_number:
        result.attribute = tensor::scalar(form.number);
        result.is_literal = true;
        return true;
      case term_kind::list: result.attribute = ints{form.list.begin(), form.list.end()}; return true;
      case term_kind::word: result.attribute = std::string{form.name}; return true;
      case term_kind::name_of:
        result.attribute = std::string{captured_node(form.child()).op().name};
        return true;
      case term_kind::none: return true;
      case term_kind::function: return call(form, result);
      case term_kind::each: return repeat(form.child(), result);
      case term_kind::chain: return rebuild_chain(form, result);
      case term_kind::operation: return take_output(form, 0, result);
      case term_kind::output: return take_output(form.child(), form.index, result);
      case term_kind::amend:
      case term_kind::named:
        return take_output(form, repetition_ == once || repeats_for_lists_ ? 0 : repetition_, result);
      default: read(form, result); return true;
    }
  }

  bool take_output(const outline& form, std::size_t index, argument& result) {
    const std::vector<ir::value*> outputs = node(form, index + 1);
    return index < outputs.size() && (result.value = outputs[index]) != nullptr;
  }

  void read(const outline& capture, argument& result) const {
    const binding bound = match_->find(capture);
    if (capture.kind == term_kind::attribute) {
      if (bound.node == nullptr) return;
      const node_attribute attribute{*bound.node, bound.slots};
      result.attribute = attribute.value();
      result.is_implied = attribute.is_absent() && attribute.spec().when_absent == presence::optional;
    } else if (capture.is_list() && repetition_ != once) {
      result.value = repetition_ < bound.values.size() ? bound.values[repetition_] : nullptr;
    } else {
      result = {.value = bound.value,
                .node = bound.node,
                .values = {bound.values.begin(), bound.values.end()},
                .extent = bound.extent,
                .is_list = capture.is_list()};
      if (bound.extent != nullptr && bound.extent->is_number()) result.attribute = bound.extent->number();
    }
  }

  [[nodiscard]] const ir::node& captured_node(const outline& capture) const {
    argument bound;
    read(capture, bound);
    require(bound.value != nullptr && bound.value->producer() != nullptr, capture.name,
            " is not a node here");
    return *bound.value->producer();
  }

  /// The longest list in a term, or else the most outputs of a node that it rebuilds.
  [[nodiscard]] std::size_t repetitions(const outline& form) const {
    if (form.is_list()) return match_->find(form).values.size();
    std::size_t count =
        is_rebuilt(form) && !repeats_for_lists_ ? captured_node(form.child(0)).output_count() : 0;
    for (const outline* child : form.children)
      count = std::max(count, child->kind != term_kind::each ? repetitions(*child) : 0);
    return count;
  }

  bool repeat(const outline& form, argument& result) {
    const std::size_t outer = std::exchange(repetition_, once);
    const bool outer_lists = std::exchange(repeats_for_lists_, has_list(form));
    const std::size_t count = repetitions(form);
    std::vector<argument> entries(count);
    for (repetition_ = 0; repetition_ < count; ++repetition_) {
      if (!evaluate(form, entries[repetition_])) return false;
      std::erase_if(memos_, [&](const memo& m) { return m.repetition == repetition_ && outer == once; });
    }
    repetition_ = outer;
    repeats_for_lists_ = outer_lists;
    for (const argument& entry : entries)
      result.values.push_back(as_operand(entry, match_->roots[0]->info.type));
    return result.is_list = true;
  }

  bool rebuild_chain(const outline& form, argument& result) {
    argument end;
    if (!evaluate(form.child(1), end)) return false;
    result.value = as_operand(end, match_->roots[0]->info.type);
    const std::span<ir::value* const> steps = match_->find(form.child(0)).values;
    for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
      const ir::node& old = *(*step)->producer();
      std::vector<ir::value*> operands{old.inputs().begin(), old.inputs().end()};
      operands[chained_operand(old)] = result.value;
      result.value =
          builder_->add_node(old.op(), operands, old.attributes, old.output_count())[(*step)->index()];
    }
    return true;
  }

  /// A literal number takes the kind that its place asks for.
  static void settle(argument& a, attribute_kind wanted) {
    if (!a.is_literal) return;
    const auto number = std::get_if<tensor>(&a.attribute)->item<double>();
    if (wanted == attribute_kind::integer) a.attribute = static_cast<std::int64_t>(number);
    if (wanted == attribute_kind::real) a.attribute = static_cast<float>(number);
  }

  bool call(const outline& form, argument& result) {
    const argument* answer = remembered(form, 0, [&](argument& returned) {
      std::vector<argument> arguments(form.children.size());
      for (std::size_t i = 0; i < arguments.size(); ++i) {
        if (!evaluate(form.child(i), arguments[i])) return false;
        settle(arguments[i], form.parameter_kinds[i]);
      }
      decliner_ = form.name;
      return form.call(form.function, *builder_, arguments, returned);
    });
    if (answer != nullptr) result = *answer;
    return answer != nullptr;
  }

  /// Appends one argument for each operand that a term stands for.
  bool append(const outline& form, std::vector<argument>& operands) {
    argument result;
    if (!evaluate(form, result)) return false;
    if (!result.is_list && result.values.empty()) {
      operands.push_back(std::move(result));
    } else {
      for (ir::value* v : result.values) operands.push_back({v});
    }
    return true;
  }

  /// A float may round it, but an integer has to hold it.
  static tensor number_as(const tensor& number, element_type type) {
    tensor made = number.converted(type);
    require(is_float(type) || made.item<double>() == number.item<double>(), type, " cannot hold ",
            number.item<double>());
    return made;
  }

  /// Makes constants of numbers and lists; bare numbers take `number_type`.
  ir::value* as_operand(const argument& a, element_type number_type) {
    require(a.extent == nullptr || a.extent->is_number(), "a named size is not fixed");
    tensor made;
    if (const auto* t = std::get_if<tensor>(&a.attribute))
      made = a.is_literal ? number_as(*t, number_type) : *t;
    if (const auto* list = std::get_if<ints>(&a.attribute)) made = tensor::list(*list);
    if (const auto* integer = std::get_if<std::int64_t>(&a.attribute))
      made = number_as(tensor::scalar(*integer), number_type);
    if (const auto* real = std::get_if<float>(&a.attribute))
      made = number_as(tensor::scalar(*real), number_type);
    if (!made) return a.value;
    // A term that is repeated means one value.
    const auto twin = std::ranges::find_if(constants_, [&](const ir::value* v) {
      return v->constant().bytes().data() == made.bytes().data() && v->constant() == made;
    });
    return twin != constants_.end() ? *twin : constants_.emplace_back(builder_->constant(std::move(made)));
  }

  /// The type of a bare number at an input: that of another operand of the same type variable, if there is
  /// one.
  static element_type type_at(const op_schema& op, std::size_t index, std::span<const argument> operands) {
    const port* wanted = op.input_port(index);
    if (wanted == nullptr || operands[index].value != nullptr) return element_type::unknown;
    for (std::size_t i = 0; i < operands.size() && !wanted->variable.empty(); ++i) {
      if (operands[i].value != nullptr && op.input_port(i) != nullptr &&
          op.input_port(i)->variable == wanted->variable)
        return operands[i].value->info.type;
    }
    const type_set allowed = op.types_of(*wanted);
    return allowed.contains(element_type::float32) || !allowed.contains(element_type::int64)
               ? allowed.front()
               : element_type::int64;
  }

  bool set_attributes(const outline& form, const op_schema& op, std::vector<attribute_value>& slots) {
    for (const outline* part : form.parts()) {
      if (part->kind != term_kind::setting) continue;
      const std::size_t slot = op.attribute_index(part->name);
      argument setting;
      if (!evaluate(part->child(), setting)) return false;
      require(setting.extent == nullptr || setting.extent->is_number(), "a named size is not fixed");
      settle(setting, op.attributes[slot].kind);
      slots[slot] = op.attributes[slot].is_default(setting.attribute) ? attribute_value{}
                                                                      : std::move(setting.attribute);
    }
    return true;
  }

  /// `old` is the node that is built again, if any. It keeps the operands that neither side of the rule
  /// lists.
  bool set_operands(const outline& form, const op_schema& op, const matched_node* old,
                    std::vector<argument>& operands) {
    for (const outline* part : form.parts()) {
      if (part->is_operand() && !append(*part, operands)) return false;
    }
    if (old != nullptr && (form.operand_count() == 0 || !lists_all_operands(*old->term))) {
      while (operands.size() < old->node->inputs().size())
        operands.push_back({old->node->input(old->is_swapped ? 1 - operands.size() : operands.size())});
    }
    for (const outline* part : form.parts()) {
      if (part->kind != term_kind::port) continue;
      const std::size_t index = op.input_index(part->name);
      operands.resize(std::max(operands.size(), index + 1));
      operands[index] = {};
      if (!evaluate(part->child(), operands[index])) return false;
    }
    return true;
  }

  /// The outputs of an operation, or of a captured node that is built again. Empty if a function declines.
  std::vector<ir::value*> node(const outline& form, std::size_t least_outputs) {
    const argument* built = remembered(form, least_outputs, [&](argument& result) {
      const ir::node* old = is_rebuilt(form) ? &captured_node(form.child(0)) : nullptr;
      require(old == nullptr || old->bodies().empty(), "a node with subgraphs cannot be built again");
      const op_descriptor& op = form.op_id != 0 ? form.descriptor() : old->op();
      // The alternatives of a captured operator all have the same parts.
      const outline& parts = form.kind == term_kind::named ? form.child(1).child(0) : form;

      const matched_node* matched = old != nullptr ? match_->find(old) : nullptr;
      require(old == nullptr || matched != nullptr, "only a node of the match can be built again");

      std::vector<argument> arguments;
      if (!set_operands(parts, op, matched, arguments)) return false;
      std::vector<ir::value*> operands;
      operands.reserve(arguments.size());
      for (const argument& a : arguments)
        operands.push_back(as_operand(a, type_at(op, operands.size(), arguments)));

      carried_attributes carried{op, operands};
      if (matched != nullptr) carried.take_all(*matched);
      for (const outline* part : parts.parts()) {
        if (part->kind == term_kind::other_attributes) carried.take_others(match_->find(*part));
      }
      std::vector<attribute_value> attributes = std::move(carried).slots();
      if (!set_attributes(parts, op, attributes)) return false;

      std::size_t count = old != nullptr && &old->op() == &op ? old->output_count() : least_outputs;
      while (count < op.outputs.size() && op.outputs[count].is_required()) ++count;
      result.values = builder_->add_node(op, operands, std::move(attributes), count);
      return true;
    });
    return built != nullptr ? built->values : std::vector<ir::value*>{};
  }

  const match* match_;
  rewriter* builder_;
  std::vector<memo> memos_;
  std::vector<ir::value*> constants_;
  std::size_t repetition_ = once;
  bool repeats_for_lists_ = false;  ///< Or else for the outputs of a node.
  std::string_view decliner_;
};

}  // namespace graft::pattern::detail
