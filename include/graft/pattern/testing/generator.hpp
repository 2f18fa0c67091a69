#pragma once

#include <graft/ops/conversion.hpp>
#include <graft/pattern/rule.hpp>
#include <graft/pattern/testing/leaves.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace graft::pattern::detail::testing {

/// Builds one graph that a pattern, or an example, describes. Wishes go down the pattern and values come back
/// up; a node that its operator rejects is built again, operands and all.
class generator {
 public:
  generator(const rule_info& rule, const outline* example, choices& source)
      : pattern_{rule.pattern},
        example_{example},
        source_{&source},
        roll_{source.at(0)},
        leaves_{source, roll_, rule.approximate} {
    if (example != nullptr && !example->children.empty() && example->child().kind != term_kind::named)
      pattern_ = &example->child();
  }

  /// Fails if the choices lead nowhere.
  trial generate() {
    require(pattern_ != nullptr, "an example of a graph_rule has to start with the term to build");
    const auto opset = static_cast<int>(roll_.one_in(2) ? roll_.between(7, newest_opset) : newest_opset);
    // Being an output limits what may happen to a value, so the roots are not always outputs themselves.
    const bool has_reader = roll_.one_in(2);
    for (std::size_t i = 0; i < root_count(*pattern_); ++i) {
      id result = build(root(*pattern_, i), {}, child_place(0, i));
      if (has_reader) result = sketch_.add(sketch::node{&descriptor_of<ops::identity>(), {result}, {}});
      sketch_.outputs.push_back(result);
    }
    return sketch_.finish(opset);
  }

  [[nodiscard]] std::size_t size() const { return sketch_.size(); }

 private:
  using id = sketch::id;
  static constexpr int attempts_per_node = 4;
  static constexpr int attempts_per_graph = 40;

  /// What a capture, or an operation that the pattern repeats, has become.
  struct decision {
    const outline* form;
    std::vector<id> values = {};
    std::vector<attribute_value> attributes = {};
  };

  /// An operand to be. Without a term it is omitted, unless it has a value already.
  struct slot {
    const outline* form = nullptr;
    const outline* run = nullptr;  ///< The `values` capture that it is part of.
    id value = sketch::omitted;
  };

  static std::uint64_t child_place(std::uint64_t place, std::size_t index) {
    return mix_seeds(place, 16 + index);
  }

  [[nodiscard]] const decision* decided(const outline& form) const {
    for (const decision& earlier : decisions_) {
      if (earlier.form == &form) return &earlier;
    }
    return nullptr;
  }

  /// The term that the example gives a capture, or null.
  [[nodiscard]] const outline* pin_of(const outline& capture) const {
    for (std::size_t i = 0; example_ != nullptr && i < example_->children.size(); ++i) {
      const outline& pin = example_->child(i);
      if (pin.kind == term_kind::named && &pin.child(0) == &capture) return &pin.child(1);
    }
    return nullptr;
  }

  id build(const outline& form, const wish& wanted, std::uint64_t place) {
    const std::uint64_t inner = child_place(place, 0);
    switch (form.kind) {
      case term_kind::value:
      case term_kind::constant: return bind(form, pin_of(form), wanted, place);
      case term_kind::named: return bind(form.child(0), &form.child(1), wanted, place);
      case term_kind::values:
        return sketch_.add(
            leaves_.free(text(form.name, sketch_.values.size()), false, nullptr, wanted, place));
      case term_kind::number:
      case term_kind::rough_number:
      case term_kind::list: return sketch_.add(leaves_.literal(form, wanted, place));
      case term_kind::shaped:
        return sketch_.add(leaves_.free(text("input", sketch_.values.size()), false, &form, wanted, place));
      case term_kind::operation: return result_of(form, 0, wanted, place);
      case term_kind::output: return result_of(form.child(), form.index, wanted, place);
      case term_kind::either:
        return build(form.child(source_->at(place).below(form.children.size())), wanted, inner);
      case term_kind::maybe:
        return build(source_->at(place).one_in(2) ? form.child() : form.child().first_operand(), wanted,
                     inner);
      case term_kind::shared: {
        const id result = build(form.child(), wanted, inner);
        if (source_->at(place).one_in(3)) sketch_.outputs.push_back(result);
        return result;
      }
      default: fail("only a graph of operators, captures and literals can be built");
    }
  }

  id bind(const outline& capture, const outline* definition, const wish& wanted, std::uint64_t place) {
    if (const decision* earlier = decided(capture)) return earlier->values[0];
    const bool is_constant = capture.kind == term_kind::constant;
    id bound = definition == nullptr ? twin(wanted, is_constant, place) : sketch::omitted;
    if (definition != nullptr && definition->kind != term_kind::shaped) {
      require(++depth_ < deepest, "the example defines ", capture.name, " by itself");
      bound = build(*definition, wanted, child_place(place, 0));
      sketch_.values[bound].name = capture.name;
      --depth_;
    } else if (bound == sketch::omitted) {
      bound = sketch_.add(leaves_.free(std::string{capture.name}, is_constant, definition, wanted, place));
    }
    decisions_.push_back({&capture, {bound}});
    return bound;
  }

  /// Two captures may be one value, so now and then they are.
  id twin(const wish& wanted, bool is_constant, std::uint64_t place) {
    if (wanted.contents || !source_->at(mix_seeds(place, 3)).one_in(8)) return sketch::omitted;
    for (id i = 0; i < sketch_.values.size(); ++i) {
      const sketch::value& v = sketch_.values[i];
      if (v.source == (is_constant ? sketch::origin::constant : sketch::origin::input) &&
          wanted.types.contains(v.contents.type()) && wanted.shape == v.contents.shape())
        return i;
    }
    return sketch::omitted;
  }

  id result_of(const outline& form, std::size_t index, const wish& wanted, std::uint64_t place) {
    if (const decision* earlier = decided(form)) {
      require(index < earlier->values.size(), form.op->name, " has no output ", index);
      return earlier->values[index];
    }
    const std::array ends{sketch_.values.size(), sketch_.nodes.size(), sketch_.outputs.size(),
                          decisions_.size()};
    const int depth = depth_;
    for (int attempt = 1;; ++attempt) {
      try {
        return add_node(form, index + 1, wanted, place, attempt > 1) + index;
      } catch (const error& e) {
        if (source_->is_replay() || attempt == attempts_per_node || ++failures_ >= attempts_per_graph)
          throw e.at_node(std::string{form.op->name});
      }
      sketch_.values.resize(ends[0]);
      sketch_.nodes.resize(ends[1]);
      sketch_.outputs.resize(ends[2]);
      decisions_.resize(ends[3]);
      depth_ = depth;
    }
  }

  id add_node(const outline& form, std::size_t least_results, const wish& wanted, std::uint64_t place,
              bool has_failed) {
    const op_descriptor& op = form.descriptor();
    dice roll = source_->at(place);
    const bool ignores_shape = roll.pick(2, has_failed ? roll.unrecorded(2) : 0) == 1;
    const bool commutes = op.is(trait::commutative) && roll.one_in(2);
    const bool has_spare_results = roll.one_in(8);
    const bool escapes = roll.one_in(32);
    std::vector<slot> slots = slots_of(form, roll);
    const std::vector<std::size_t> order = building_order(op, slots);

    sketch::node made{&op, {}, std::vector<attribute_value>(op.attributes.size())};
    std::vector<tensor> operands(slots.size());
    const auto fill = [&](std::size_t i, dice& local, wish operand) {
      operand.types = types_at(op, i, operands, wanted.types, local);
      if (slots[i].value == sketch::omitted)
        slots[i].value = build(*slots[i].form, operand, child_place(place, i));
      operands[i] = sketch_.values[slots[i].value].contents;
    };
    dice for_lead = source_->at(mix_seeds(place, 1));
    if (!order.empty())
      fill(order[0], for_lead, propose_lead(for_lead, op, ignores_shape ? std::nullopt : wanted.shape));
    const tensor lead = order.empty() ? tensor{} : operands[order[0]];
    set_attributes(form, made.attributes, lead, wanted.types, mix_seeds(place, 2));
    for (std::size_t k = 1; k < order.size(); ++k) {
      dice local = source_->at(child_place(mix_seeds(place, 3), order[k]));
      fill(order[k], local, proposals{local, op, lead, made.attributes, operands}.operand(order[k]));
    }

    remember_runs(form, slots);
    for (const slot& filled : slots) made.operands.push_back(filled.value);
    if (commutes && slots.size() == 2) std::swap(made.operands[0], made.operands[1]);
    made.result_count = std::max(least_results, result_count(made, operands, has_spare_results));
    const std::size_t count = made.result_count;
    const id first = sketch_.add(std::move(made));
    decisions_.push_back({&form});
    for (std::size_t i = 0; i < count; ++i) decisions_.back().values.push_back(first + i);
    if (escapes) sketch_.outputs.push_back(first + count - 1);
    return first;
  }

  std::vector<slot> slots_of(const outline& form, dice& roll) const {
    std::vector<slot> slots;
    for (const outline* part : form.children) {
      if (part->kind == term_kind::values) {
        add_run(*part, *form.op, slots, roll);
      } else if (part->kind == term_kind::optional) {
        const bool present = pin_of(part->child()) != nullptr || roll.one_in(2);
        slots.push_back({present ? &part->child() : nullptr});
      } else if (part->is_operand()) {
        slots.push_back({part});
      }
    }
    while (!slots.empty() && slots.back().form == nullptr && slots.back().value == sketch::omitted)
      slots.pop_back();
    require(slots.empty() || form.op->input_port(slots.size() - 1) != nullptr, "there are too many operands");
    return slots;
  }

  void add_run(const outline& run, const op_schema& op, std::vector<slot>& slots, dice& roll) const {
    if (const decision* earlier = decided(run)) {
      for (const id value : earlier->values) slots.push_back({nullptr, &run, value});
    } else if (const outline* pinned = pin_of(run)) {
      for (std::size_t i = 0; i < root_count(*pinned); ++i) slots.push_back({&root(*pinned, i), &run});
    } else {
      for (const port* next = nullptr; (next = op.input_port(slots.size())) != nullptr;) {
        if (next->repeats()) return slots.resize(slots.size() + roll.below(3), {&run, &run});
        slots.push_back({next->is_required() || roll.one_in(2) ? &run : nullptr, &run});
      }
    }
  }

  void remember_runs(const outline& form, const std::vector<slot>& slots) {
    for (const outline* part : form.children) {
      if (part->kind != term_kind::values || decided(*part) != nullptr) continue;
      decisions_.push_back({part});
      for (const slot& filled : slots) {
        if (filled.run == part) decisions_.back().values.push_back(filled.value);
      }
    }
  }

  /// How easily a term bends to a wish.
  [[nodiscard]] int freedom_of(const outline* form) const {
    if (form == nullptr || decided(*form) != nullptr) return 0;
    if (const outline* pinned = pin_of(*form)) form = pinned;
    if (form->kind == term_kind::number || form->kind == term_kind::rough_number) return 3;
    return form->kind == term_kind::constant ? 2 : form->is_capture() ? 1 : 0;
  }

  /// Where operands are peers, the least free one leads.
  [[nodiscard]] std::vector<std::size_t> building_order(const op_schema& op,
                                                        const std::vector<slot>& slots) const {
    const bool peers = op.is(trait::elementwise) || (!op.inputs.empty() && op.inputs[0].repeats());
    std::vector<std::size_t> order;
    for (int freedom = 0; freedom <= 3; ++freedom) {
      for (std::size_t i = 0; i < slots.size(); ++i) {
        const bool present = slots[i].form != nullptr || slots[i].value != sketch::omitted;
        if (present && (peers ? freedom_of(slots[i].form) : 0) == freedom) order.push_back(i);
      }
    }
    return order;
  }

  static type_set types_at(const op_schema& op, std::size_t index, std::span<const tensor> operands,
                           type_set result_types, dice& roll) {
    const port& wanted = *op.input_port(index);
    const type_set allowed = op.types_of(wanted);
    if (wanted.variable.empty()) return allowed;
    for (std::size_t i = 0; i < operands.size(); ++i) {
      if (operands[i] && op.input_port(i)->variable == wanted.variable) return operands[i].type();
    }
    if (operands[0] && allowed.contains(operands[0].type()) && !roll.one_in(4)) return operands[0].type();
    return wanted.variable == op.outputs[0].variable ? allowed & result_types : allowed;
  }

  static std::size_t result_count(const sketch::node& n, std::span<const tensor> operands,
                                  bool with_optional) {
    if (n.op->name == "Split") {
      const auto* parts = std::get_if<std::int64_t>(&n.attributes[n.op->attribute_index("num_outputs")]);
      return operands.size() > 1 ? operands[1].size() : parts != nullptr ? to_size(*parts) : 2;
    }
    return to_size(std::count_if(n.op->outputs.begin(), n.op->outputs.end(),
                                 [&](const port& p) { return with_optional || p.is_required(); }));
  }

  /// Only the attributes that the pattern captures vary, since the others must be at their defaults to match.
  void set_attributes(const outline& form, std::vector<attribute_value>& attributes, const tensor& lead,
                      type_set result_types, std::uint64_t place) {
    const op_schema& op = *form.op;
    const auto propose = [&](std::size_t i, bool is_named) {
      dice roll = source_->at(child_place(place, i));
      const attribute_spec& spec = op.attributes[i];
      const bool is_default = spec.when_absent != presence::required && !roll.one_in(is_named ? 2 : 3) &&
                              !(is_named && spec.when_absent == presence::optional && roll.one_in(2));
      if (is_default) return attribute_value{};
      return proposals{roll, op, lead, attributes, {}}.attribute(spec,
                                                                 result_types & op.types_of(op.outputs[0]));
    };

    const auto set_named = [&](const outline& part) {
      const std::size_t i = form.slot_of(part);
      const outline& given = part.child();
      if (const decision* same = decided(given)) {
        attributes[i] = same->attributes[0];
      } else if (const outline* literal = given.is_capture() ? pin_of(given) : &given) {
        attributes[i] = literal_attribute(*literal, op.attributes[i]);
      } else {
        attributes[i] = propose(i, true);
        decisions_.push_back({&given, {}, {op.attributes[i].or_default(attributes[i])}});
      }
    };
    // The layout goes first, since the other attributes are fitted to it.
    const auto is_layout = [](const outline& part) { return part.name == "channels_last"; };
    for (const outline* part : form.children) {
      if (part->kind == term_kind::setting && is_layout(*part)) set_named(*part);
    }

    const auto others = std::find_if(form.children.begin(), form.children.end(), [](const outline* part) {
      return part->kind == term_kind::other_attributes;
    });
    const bool varies = others != form.children.end();
    const decision* earlier = varies ? decided(**others) : nullptr;
    for (std::size_t i = 0; i < attributes.size(); ++i) {
      if (((form.mentioned_slots() >> i) & 1U) != 0 || op.attributes[i].since == internal_opset) continue;
      if (earlier != nullptr && i < earlier->attributes.size()) {
        attributes[i] = earlier->attributes[i];
      } else if (varies || op.attributes[i].when_absent == presence::required) {
        attributes[i] = propose(i, false);
      }
    }
    if (varies && earlier == nullptr) decisions_.push_back({*others, {}, attributes});

    for (const outline* part : form.children) {
      if (part->kind == term_kind::setting && !is_layout(*part)) set_named(*part);
    }
  }

  static constexpr int deepest = 64;

  const outline* pattern_;
  const outline* example_;
  choices* source_;
  dice roll_;
  leaf_maker leaves_;
  sketch sketch_;
  std::vector<decision> decisions_;
  int failures_ = 0;
  int depth_ = 0;  ///< Of captures that are defined by terms.
};

}  // namespace graft::pattern::detail::testing
