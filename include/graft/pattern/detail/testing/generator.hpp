#pragma once

#include <graft/ops/conversion.hpp>
#include <graft/ops/standard.hpp>
#include <graft/pattern/detail/faults.hpp>
#include <graft/pattern/detail/testing/computed_constant.hpp>
#include <graft/pattern/detail/testing/constraints.hpp>
#include <graft/pattern/detail/testing/fitting.hpp>
#include <graft/pattern/detail/testing/leaves.hpp>
#include <graft/pattern/rule_info.hpp>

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
        replacement_{rule.replacement},
        example_{example},
        source_{&source},
        roll_{source.at(0)},
        leaves_{source, roll_, rule} {
    if (example != nullptr && !example->children.empty() && !is_pin(example->child()))
      pattern_ = &example->child();
  }

  /// Fails if the choices lead nowhere.
  trial generate() {
    require(pattern_ != nullptr, "an example of a graph_rule has to start with the term to build");
    const auto opset = static_cast<int>(roll_.one_in(2) ? roll_.between(7, newest_opset) : newest_opset);
    // Being an output limits what may happen to a value, so the roots are not always outputs themselves.
    const bool has_reader = roll_.one_in(2);
    const bool repeats = root(*pattern_, 0).kind == term_kind::each;
    const std::size_t count = repeats ? 2 + roll_.below(2) : root_count(*pattern_);
    for (std::size_t i = 0; i < count; ++i) {
      if (repeats) repetition_ = i;
      id result = build(repeats ? root(*pattern_, 0).child() : root(*pattern_, i), {}, child_place(0, i));
      if (has_reader) result = sketch_.add(sketch::node{&descriptor_of<ops::identity>(), {result}, {}});
      sketch_.outputs.push_back(result);
    }
    return sketch_.finish(opset, roll_.one_in(3));
  }

  [[nodiscard]] std::size_t size() const { return sketch_.size(); }

 private:
  using id = sketch::id;
  static constexpr int attempts_per_node = 4;
  static constexpr int attempts_per_graph = 40;

  static constexpr std::size_t once = SIZE_MAX;
  /// Stands for an operand that the pattern leaves open.
  static constexpr outline unnamed{.kind = term_kind::values, .name = "operand", .id = hash_name(" ")};

  /// What a capture, or an operation that the pattern repeats, has become.
  struct decision {
    const outline* form = nullptr;
    std::size_t repetition = once;
    std::vector<id> values = {};
    std::vector<attribute_value> attributes = {};
    const op_descriptor* op = nullptr;
  };

  /// An operand to be. Without a term it is omitted, unless it has a value already.
  struct slot {
    const outline* form = nullptr;
    const outline* run = nullptr;  ///< The `values` capture that it is part of.
    id value = sketch::omitted;
    std::size_t repetition = once;
  };

  static bool is_pin(const outline& form) {
    return form.kind == term_kind::named && form.child().kind != term_kind::node;
  }

  static std::uint64_t child_place(std::uint64_t place, std::size_t index) {
    return mix_seeds(place, 16 + index);
  }

  [[nodiscard]] std::size_t repetition_of(const outline& form) const {
    return contains(form, term_kind::values) || contains(form, term_kind::constants) ? repetition_ : once;
  }

  [[nodiscard]] const decision* decided(const outline& form) const {
    for (const decision& earlier : decisions_) {
      const bool is_same = earlier.form == &form || (form.is_capture() && earlier.form->id == form.id);
      if (is_same && earlier.repetition == repetition_of(form)) return &earlier;
    }
    return nullptr;
  }

  decision& decide(const outline& form) {
    return decisions_.emplace_back(decision{&form, repetition_of(form)});
  }

  /// The term that the example gives a capture, or null.
  [[nodiscard]] const outline* pin_of(const outline& capture) const {
    for (std::size_t i = 0; example_ != nullptr && capture.is_capture() && i < example_->children.size();
         ++i) {
      const outline& pin = example_->child(i);
      if (is_pin(pin) && pin.child(0).id == capture.id) return &pin.child(1);
    }
    return nullptr;
  }

  id build(const outline& form, wish wanted, std::uint64_t place) {
    const std::uint64_t inner = child_place(place, 0);
    switch (form.kind) {
      case term_kind::values:
      case term_kind::constants:
        if (repetition_ == once || &form == &unnamed)
          return sketch_.add(leaves_.free(text(form.name, sketch_.values.size()), form.is_constant(), nullptr,
                                          wanted, place));
        [[fallthrough]];
      case term_kind::value:
      case term_kind::constant: return bind(form, pin_of(form), wanted, place);
      case term_kind::node: return build_captured(form, form, wanted, place);
      case term_kind::named:
        if (form.child(0).kind == term_kind::node)
          return build_captured(form.child(0), form.child(1), wanted, place);
        if (is_carried(form.child(0))) wanted.carrier = &form.child(0);
        return bind(form.child(0), &form.child(1), wanted, place);
      case term_kind::number:
      case term_kind::rough_number:
      case term_kind::list: return sketch_.add(leaves_.literal(form, wanted, place));
      case term_kind::function:
        return sketch_.add(sketch::value{text("constant", sketch_.values.size()), sketch::origin::constant,
                                         computed_constant(form)});
      case term_kind::shaped:
        return sketch_.add(leaves_.free(text("input", sketch_.values.size()), false, &form, wanted, place));
      case term_kind::operation: return result_of(form, form.descriptor(), 0, wanted, place);
      case term_kind::output:
        return result_of(form.child(), form.child().descriptor(), form.index, wanted, place);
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
      case term_kind::chain: {
        dice roll = source_->at(place);
        if (!roll.one_in(2)) return build(form.child(1), wanted, inner);
        const outline& step = form.child(0).child(roll.below(form.child(0).children.size()));
        wanted.chain = &form;
        return result_of(step, operator_for(step, roll), 0, wanted, inner);
      }
      default: fail("only a graph of operators, captures and literals can be built");
    }
  }

  [[nodiscard]] bool is_carried(const outline& capture) const {
    return replacement_ != nullptr && carries(*replacement_, capture.id);
  }

  static const op_descriptor& operator_for(const outline& operation, dice& roll) {
    if (operation.op_id != 0) return operation.descriptor();
    std::vector<const op_descriptor*> fitting;
    for (const op_descriptor* op : standard_operators().members()) {
      if (op->is(operation.traits | trait::pure) && !graft::detail::has_body(*op) && !op->inputs.empty() &&
          (operation.children.empty() || !fault_in_parts(operation, *op)))
        fitting.push_back(op);
    }
    require(!fitting.empty(), "no standard operator has that trait and those operands");
    return *fitting[roll.below(fitting.size())];
  }

  /// `alternatives` has an operation for each operator of the capture. Where that is repeated, it has the
  /// same one.
  id build_captured(const outline& capture, const outline& alternatives, wish wanted, std::uint64_t place) {
    if (alternatives.kind == term_kind::operation) return build(alternatives, wanted, place);
    const decision* earlier = decided(capture);
    if (earlier != nullptr && &alternatives == &capture && !earlier->values.empty())
      return earlier->values[0];
    dice roll = source_->at(place);
    const outline* chosen = &alternatives.child(roll.below(alternatives.children.size()));
    const op_descriptor& op = earlier != nullptr ? *earlier->op : operator_for(*chosen, roll);
    for (const outline* alternative : alternatives.children)
      chosen = alternative->takes(op) ? alternative : chosen;
    if (&alternatives == &capture || is_carried(capture)) wanted.carrier = &capture;
    const id result = result_of(*chosen, op, 0, wanted, child_place(place, 0));
    decision& made = decide(capture);
    made = {made.form, made.repetition, {result}, sketch_.nodes.back().attributes, &op};
    return result;
  }

  id bind(const outline& capture, const outline* definition, const wish& free, std::uint64_t place) {
    if (const decision* earlier = decided(capture); earlier != nullptr && !earlier->values.empty())
      return earlier->values[0];
    const wish wanted = constraints_.narrowed(free, capture, source_->at(mix_seeds(place, 4)));
    const std::string name = capture.is_list() ? text(capture.name, repetition_) : text(capture.name);
    id bound = definition == nullptr ? twin(wanted, capture.is_constant(), place) : sketch::omitted;
    if (definition != nullptr && definition->kind != term_kind::shaped) {
      require(++depth_ < deepest, "the example defines ", capture.name, " by itself");
      bound = build(*definition, wanted, child_place(place, 0));
      sketch_.values[bound].name = name;
      --depth_;
    } else if (bound == sketch::omitted) {
      bound = sketch_.add(leaves_.free(name, capture.is_constant(), definition, wanted, place));
    }
    constraints_.note(capture, sketch_.values[bound].contents.shape());
    decide(capture).values = {bound};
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

  id result_of(const outline& form, const op_descriptor& op, std::size_t index, const wish& wanted,
               std::uint64_t place) {
    if (const decision* earlier = form.children.empty() ? nullptr : decided(form);
        earlier != nullptr && earlier->op == &op) {
      require(index < earlier->values.size(), op.name, " has no output ", index);
      return earlier->values[index];
    }
    const std::array ends{sketch_.values.size(), sketch_.nodes.size(), sketch_.outputs.size(),
                          decisions_.size()};
    const int depth = depth_;
    const std::size_t repetition = repetition_;
    const constraints named_sizes = constraints_;
    for (int attempt = 1;; ++attempt) {
      try {
        return add_node(form, op, index + 1, wanted, place, attempt > 1) + index;
      } catch (const error& e) {
        if (source_->is_replay() || attempt == attempts_per_node || ++failures_ >= attempts_per_graph)
          throw e.at_node(std::string{op.name});
      }
      sketch_.values.resize(ends[0]);
      sketch_.nodes.resize(ends[1]);
      sketch_.outputs.resize(ends[2]);
      decisions_.resize(ends[3]);
      depth_ = depth;
      repetition_ = repetition;
      constraints_ = named_sizes;
    }
  }

  id add_node(const outline& form, const op_descriptor& op, std::size_t least_results, const wish& wanted,
              std::uint64_t place, bool has_failed) {
    dice roll = source_->at(place);
    const bool ignores_shape = roll.pick(2, has_failed ? roll.unrecorded(2) : 0) == 1;
    const bool commutes = op.is(trait::commutative) && roll.one_in(2);
    const bool has_spare_results = roll.one_in(8);
    const bool escapes = roll.one_in(32);
    std::vector<slot> slots = slots_of(form, op, roll);
    if (wanted.chain != nullptr) slots.at(0) = {wanted.chain};
    const std::vector<std::size_t> order = building_order(op, slots);

    sketch::node made{&op, {}, std::vector<attribute_value>(op.attributes.size())};
    std::vector<tensor> operands(slots.size());
    const auto fill = [&](std::size_t i, dice& local, wish operand) {
      operand.types = types_at(op, i, operands, wanted.types, local);
      if (!op.domain.empty() && i != order[0] && operand.shape && !operand.contents &&
          !(operand.types & types::all).empty()) {
        const element_type type = draw_type(local, operand.types);
        operand.shape = shape_fitter{op, made.attributes, operands}.shape_for(i, type, *operand.shape, local);
        if (slots[i].form != nullptr && slots[i].form->is_capture() && slots[i].form->children.empty())
          operand.types = type;
      }
      const std::size_t outer =
          std::exchange(repetition_, slots[i].repetition != once ? slots[i].repetition : repetition_);
      if (slots[i].value == sketch::omitted)
        slots[i].value = build(*slots[i].form, operand, child_place(place, i));
      repetition_ = outer;
      operands[i] = sketch_.values[slots[i].value].contents;
    };
    dice for_lead = source_->at(mix_seeds(place, 1));
    if (!order.empty())
      fill(order[0], for_lead, propose_lead(for_lead, op, ignores_shape ? std::nullopt : wanted.shape));
    const tensor lead = order.empty() ? tensor{} : operands[order[0]];
    set_attributes(form, op, made.attributes, lead, wanted, mix_seeds(place, 2));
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
    decide(form).op = &op;
    for (std::size_t i = 0; i < count; ++i) decisions_.back().values.push_back(first + i);
    if (escapes) sketch_.outputs.push_back(first + count - 1);
    return first;
  }

  [[nodiscard]] slot slot_for(const outline& operand, dice& roll) const {
    if (operand.kind != term_kind::optional) return {operand.kind != term_kind::none ? &operand : nullptr};
    return {pin_of(operand.child()) != nullptr || roll.one_in(2) ? &operand.child() : nullptr};
  }

  std::vector<slot> slots_of(const outline& form, const op_schema& op, dice& roll) const {
    std::vector<slot> slots;
    for (const outline* part : form.children) {
      if (part->kind == term_kind::each) {
        for (std::size_t i = 0, count = 1 + roll.below(3); i < count; ++i)
          slots.push_back({.form = &part->child(), .repetition = i});
      } else if (part->is_list() && repetition_ == once) {
        add_run(*part, op, slots, roll);
      } else if (part->is_operand()) {
        slots.push_back(slot_for(*part, roll));
      }
    }
    if (form.children.empty() || (form.has_part(term_kind::port) && !form.has_run()))
      add_run(unnamed, op, slots, roll);
    for (const outline* part : form.children) {
      if (part->kind != term_kind::port) continue;
      slots.resize(std::max(slots.size(), op.input_index(part->name) + 1));
      slots[op.input_index(part->name)] = slot_for(part->child(), roll);
    }
    while (!slots.empty() && slots.back().form == nullptr && slots.back().value == sketch::omitted)
      slots.pop_back();
    require(slots.empty() || op.input_port(slots.size() - 1) != nullptr, "there are too many operands");
    return slots;
  }

  void add_run(const outline& run, const op_schema& op, std::vector<slot>& slots, dice& roll) const {
    if (const decision* earlier = decided(run)) {
      for (const id value : earlier->values) slots.push_back({nullptr, &run, value});
    } else if (const outline* pinned = pin_of(run)) {
      for (std::size_t i = 0; i < root_count(*pinned); ++i) slots.push_back({&root(*pinned, i), &run});
    } else {
      // The more optional inputs an operator has, the likelier that some do not go together.
      const std::size_t rarity = std::max<std::size_t>(2, op.inputs.size() / 2);
      for (const port* next = nullptr; (next = op.input_port(slots.size())) != nullptr;) {
        if (next->repeats())
          return slots.resize(std::max<std::size_t>(slots.size() + roll.below(3), &run == &unnamed ? 1 : 0),
                              {&run, &run});
        slots.push_back({next->is_required() || roll.one_in(rarity) ? &run : nullptr, &run});
      }
    }
  }

  void remember_runs(const outline& form, const std::vector<slot>& slots) {
    for (const outline* part : form.children) {
      if (!part->is_list() || decided(*part) != nullptr) continue;
      decision& run = decide(*part);
      for (const slot& filled : slots) {
        if (filled.run == part) run.values.push_back(filled.value);
      }
    }
  }

  /// How easily a term bends to a wish.
  [[nodiscard]] int freedom_of(const outline* form) const {
    if (form == nullptr || decided(*form) != nullptr) return 0;
    if (const outline* pinned = pin_of(*form)) form = pinned;
    if (form->is_number()) return 3;
    return form->is_constant() ? 2 : form->is_capture() && form->kind != term_kind::node ? 1 : 0;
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
    if (kind_name(*n.op) == "Split") {
      const auto* parts = std::get_if<std::int64_t>(&n.attributes[n.op->attribute_index("num_outputs")]);
      return operands.size() > 1 ? operands[1].size() : parts != nullptr ? to_size(*parts) : 2;
    }
    return to_size(std::count_if(n.op->outputs.begin(), n.op->outputs.end(),
                                 [&](const port& p) { return with_optional || p.is_required(); }));
  }

  /// Only the attributes that the pattern captures vary, since the others must be at their defaults to match.
  void set_attributes(const outline& form, const op_schema& op, std::vector<attribute_value>& attributes,
                      const tensor& lead, const wish& wanted, std::uint64_t place) {
    const auto propose = [&](std::size_t i, bool is_named) {
      dice roll = source_->at(child_place(place, i));
      const attribute_spec& spec = op.attributes[i];
      const bool is_default = spec.when_absent != presence::required && !roll.one_in(is_named ? 2 : 3) &&
                              !(is_named && spec.when_absent == presence::optional && roll.one_in(2));
      if (is_default) return attribute_value{};
      return proposals{roll, op, lead, attributes, {}}.attribute(spec,
                                                                 wanted.types & op.types_of(op.outputs[0]));
    };

    const auto set_named = [&](const outline& part) {
      const std::size_t i = op.attribute_index(part.name);
      const outline& given = part.child();
      if (const decision* same = decided(given)) {
        attributes[i] = same->attributes[0];
      } else if (const outline* literal = given.is_capture() ? pin_of(given) : &given) {
        attributes[i] = literal_attribute(*literal, op.attributes[i]);
      } else {
        attributes[i] = propose(i, true);
        decide(given).attributes = {op.attributes[i].or_default(attributes[i])};
      }
    };
    // The layout goes first, since the other attributes are fitted to it.
    const auto is_layout = [](const outline& part) { return part.name == "channels_last"; };
    for (const outline* part : form.children) {
      if (part->kind == term_kind::setting && is_layout(*part)) set_named(*part);
    }

    const auto others = std::ranges::find(form.children, term_kind::other_attributes, &outline::kind);
    const outline* taker = others != form.children.end() ? *others : wanted.carrier;
    const bool varies = taker != nullptr || wanted.chain != nullptr;
    const decision* earlier = taker != nullptr ? decided(*taker) : nullptr;
    for (std::size_t i = 0; i < attributes.size(); ++i) {
      if (form.has_part(term_kind::setting, op.attributes[i].name) ||
          op.attributes[i].since == internal_opset)
        continue;
      if (earlier != nullptr && i < earlier->attributes.size()) {
        attributes[i] = earlier->attributes[i];
      } else if (varies || op.attributes[i].when_absent == presence::required) {
        attributes[i] = propose(i, false);
      }
    }
    if (others != form.children.end() && earlier == nullptr) decide(**others).attributes = attributes;

    for (const outline* part : form.children) {
      if (part->kind == term_kind::setting && !is_layout(*part)) set_named(*part);
    }
  }

  static constexpr int deepest = 64;

  const outline* pattern_;
  const outline* replacement_;
  const outline* example_;
  choices* source_;
  dice roll_;
  leaf_maker leaves_;
  constraints constraints_;
  sketch sketch_;
  std::size_t repetition_ = once;  ///< Of the `each` that is being built.
  std::vector<decision> decisions_;
  int failures_ = 0;
  int depth_ = 0;  ///< Of captures that are defined by terms.
};

}  // namespace graft::pattern::detail::testing
