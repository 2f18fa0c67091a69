#pragma once

#include <graft/ops/detail/invocation.hpp>
#include <graft/ops/invoke.hpp>
#include <graft/runtime/code.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace graft::detail {

/// Functions are numbered with `main` first, and then the bodies.
inline const code::function& function_at(const code::listing& listing, std::size_t number) {
  return number == 0 ? listing.main : listing.bodies[number - 1];
}

/// Calls `work`, and blames the step for its failure.
template <class Work>
void at_step(const code::step& s, std::size_t index, const Work& work) {
  try {
    work();
  } catch (const error& e) {
    throw e.at_node(s.name.empty() ? text(s, " at step ", index) : to_string(s));
  }
}

/// Where a value comes from.
struct value_origin {
  enum kind : std::uint8_t { nowhere, constant, hoisted, parameter, computed };

  kind from = nowhere;
  std::size_t function = 0;
  std::size_t step = 0;
  code::value_id root = 0;  ///< The value that holds its bytes: itself, unless it is a view.

  [[nodiscard]] bool is_invariant() const { return from == constant || from == hoisted; }
  [[nodiscard]] bool is_computed_in(std::size_t number) const {
    return from == computed && function == number;
  }
};

/// What a step does, together with its bodies.
struct step_effects {
  std::vector<code::value_id> reads;  ///< Only the values that its own function computes.
  bool draws = false;                 ///< It may draw random numbers.
};

struct program_structure {
  std::vector<value_origin> origins;               ///< By value.
  std::vector<std::vector<step_effects>> effects;  ///< By function and step.
};

/// Holds a listing to every rule but those of the memory plan, and notes who makes and reads each value.
class structure_check {
 public:
  explicit structure_check(const code::listing& listing)
      : listing_{&listing},
        found_{std::vector<value_origin>(listing.values.size()),
               std::vector<std::vector<step_effects>>(listing.bodies.size() + 1)},
        visible_(listing.values.size()),
        entered_(listing.bodies.size()) {}

  program_structure run() && {
    for (code::value_id id = 0; id < listing_->values.size(); ++id) {
      if (listing_->values[id].constant) define(id, {value_origin::constant});
    }
    check_ports();
    check_load();
    check_function(0, 0);
    require(std::find(entered_.begin(), entered_.end(), false) == entered_.end(),
            "a body belongs to no step");
    return std::move(found_);
  }

 private:
  void check_ports() const {
    const model_interface& ports = listing_->ports;
    require(ports.inputs.size() == listing_->main.parameters.size() &&
                ports.outputs.size() == listing_->main.results.size(),
            "the inputs and outputs do not match those of the main function");
    for (const interface_port& input : ports.inputs) {
      const named_tensor* fallback = find_named(listing_->defaults, input.name);
      require(input.has_default == (fallback != nullptr && fallback->value), "the input '", input.name,
              "' disagrees with the defaults about having one");
    }
  }

  void check_load() {
    const code::function& load = listing_->load;
    require(load.parameters.empty() && load.results.empty() && load.buffers.empty(),
            "the load-time function may have nothing but steps");
    for (std::size_t i = 0; i < load.steps.size(); ++i) {
      const code::step& s = load.steps[i];
      require(s.op != nullptr, "a step has no operator");
      at_step(s, i, [&] {
        require(s.op->is(trait::pure) && s.bodies.empty(), "it cannot run at load time");
        check_operands_of(s);
        for (const code::value_id id : s.outputs) define(id, {value_origin::hoisted, 0, i});
        check_operator(s);
      });
    }
  }

  void check_function(std::size_t number, std::size_t depth) {
    limits::check_nesting(depth);
    const code::function& f = function_at(*listing_, number);
    for (const code::value_id id : f.parameters) define(id, {value_origin::parameter, number});
    for (std::size_t i = 0; i < f.steps.size(); ++i) {
      require(f.steps[i].op != nullptr, "a step has no operator");
      at_step(f.steps[i], i, [&] { check_step(f.steps[i], {value_origin::computed, number, i}, depth); });
    }
    for (const code::value_id id : f.results) {
      require_visible(id);
      if (!found_.origins[id].is_computed_in(number)) note_read(id);
    }

    for (const code::value_id id : f.parameters) visible_[id] = false;
    for (const code::step& s : f.steps) {
      for (const code::value_id id : s.outputs) visible_[id] = false;
    }
  }

  void check_step(const code::step& s, const value_origin& here, std::size_t depth) {
    require(s.stream < code::max_streams, "a function may have at most ", code::max_streams, " streams");
    step_effects& effects = found_.effects[here.function].emplace_back();
    effects.draws = !s.op->is(trait::pure);
    check_operands_of(s);
    for (const std::size_t index : s.bodies) {
      require(index < entered_.size(), "there is no body ", index);
      require(!entered_[index], "body ", index, " is used twice");
      entered_[index] = true;
      check_function(index + 1, depth + 1);
      for (const step_effects& inner : found_.effects[index + 1])
        effects.draws = effects.draws || inner.draws;
    }
    for (const code::value_id id : s.outputs) {
      define(id, here);
      if (listing_->values[id].home != code::storage::view) continue;
      require(id == s.outputs[0] && !s.inputs.empty() && s.inputs[0] != code::no_value, "value ", id,
              " is a view of nothing");
      found_.origins[id].root = found_.origins[s.inputs[0]].root;
    }
    check_operator(s);
  }

  void check_operands_of(const code::step& s) {
    for (const code::value_id id : s.inputs) {
      if (id == code::no_value) continue;
      require_visible(id);
      note_read(id);
    }
  }

  void check_operator(const code::step& s) const {
    if (s.op->compute == nullptr) fail(why_no_kernel(*s.op));
    require(!s.outputs.empty(), "it has no output");
    check_attributes(s);

    std::vector<value_info> known(s.inputs.size());
    std::vector<const value_info*> operands(s.inputs.size());
    for (std::size_t i = 0; i < s.inputs.size(); ++i) {
      if (s.inputs[i] != code::no_value) operands[i] = &(known[i] = {listing_->values[s.inputs[i]].type});
    }
    check_operands(*s.op, operands, s.outputs.size());
    const std::vector<value_info> implied = typed_outputs(*s.op, operands, s.outputs.size());
    for (std::size_t i = 0; i < s.outputs.size(); ++i) {
      const element_type declared = listing_->values[s.outputs[i]].type;
      const bool open = declared == element_type::unknown || implied[i].type == element_type::unknown;
      require(open || declared == implied[i].type || s.op->output_port(i)->count == arity::mixed, "output ",
              i, " is ", implied[i].type, ", but is declared ", declared);
    }
  }

  static void check_attributes(const code::step& s) {
    require(s.attributes.size() == s.op->attributes.size(), "expected ", s.op->attributes.size(),
            " attribute slots, found ", s.attributes.size());
    for (std::size_t i = 0; i < s.attributes.size(); ++i) {
      const attribute_spec& spec = s.op->attributes[i];
      const attribute_kind kind = kind_of(s.attributes[i]);
      require(kind != attribute_kind::absent || spec.when_absent != presence::required, "the attribute '",
              spec.name, "' is missing");
      require(kind == attribute_kind::absent || kind == spec.kind, "the attribute '", spec.name,
              "' is of the wrong kind");
      std::vector<body> named;
      if (const auto* one = std::get_if<body>(&s.attributes[i])) named.push_back(*one);
      if (const auto* many = std::get_if<std::vector<body>>(&s.attributes[i])) named = *many;
      for (const body which : named)
        require(which.index < s.bodies.size(), "the attribute '", spec.name, "' names a missing body");
    }
  }

  void define(code::value_id id, value_origin origin) {
    require(id < visible_.size(), "there is no value ", id);
    require(found_.origins[id].from == value_origin::nowhere, "value ", id, " is defined twice");
    require(origin.from == value_origin::computed || listing_->values[id].home == code::storage::own,
            "value ", id, " cannot be planned or be a view");
    origin.root = id;
    found_.origins[id] = origin;
    visible_[id] = true;
  }

  void require_visible(code::value_id id) const {
    require(id < visible_.size(), "there is no value ", id);
    require(visible_[id], "value ", id, " is read where it is not defined");
  }

  /// A read from within a body counts for the step under way in the function that computes the value.
  void note_read(code::value_id id) {
    const value_origin& origin = found_.origins[id];
    if (origin.from == value_origin::computed) found_.effects[origin.function].back().reads.push_back(id);
  }

  const code::listing* listing_;
  program_structure found_;
  std::vector<bool> visible_;
  std::vector<bool> entered_;
};

}  // namespace graft::detail
