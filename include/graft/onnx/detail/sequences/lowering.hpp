#pragma once

#include <graft/ir/detail/copy.hpp>
#include <graft/ir/infer.hpp>
#include <graft/ir/model.hpp>
#include <graft/ir/prune.hpp>
#include <graft/onnx/detail/declarations.hpp>
#include <graft/onnx/detail/sequences/sequence.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

// Graft computes with tensors alone, so loading replaces each sequence and optional with a few of those, as
// compilers do in the scalar replacement of aggregates.
namespace graft::onnx::detail::sequences {

inline bool is_lowered(std::string_view domain, std::string_view op_type) {
  static constexpr std::array<std::string_view, 11> names{
      "ConcatFromSequence", "Optional",          "OptionalGetElement", "OptionalHasElement",
      "SequenceAt",         "SequenceConstruct", "SequenceEmpty",      "SequenceErase",
      "SequenceInsert",     "SequenceLength",    "SplitToSequence"};
  return domain.empty() && std::ranges::count(names, op_type) > 0;
}

inline bool is_lowered(const ir::node& n) {
  return n.op().is(trait::foreign) && !n.op().is(trait::function_call) &&
         is_lowered(n.op().domain, n.op().name);
}

inline bool has_any(const ir::graph& g) {
  return ir::has_node(g, [](const ir::node& n) { return is_lowered(n); });
}

/// What a value of the original is in the copy: a tensor or a sequence, which may be optional.
struct lowered {
  ir::value* plain = nullptr;
  std::optional<sequence> elements = std::nullopt;
  ir::value* is_present = nullptr;

  [[nodiscard]] bool is_tensor() const { return !elements && is_present == nullptr; }

  /// As it passes in or out of a subgraph.
  [[nodiscard]] value_list tensors(const body_writer& add) const {
    value_list all = elements ? elements->tensors(add) : value_list{plain};
    if (is_present != nullptr) all.push_back(is_present);
    return all;
  }

  [[nodiscard]] std::vector<element_type> tensor_types() const {
    std::vector<element_type> all;
    if (!elements) all.push_back(plain != nullptr ? plain->info.type : element_type::unknown);
    for (std::size_t i = 0; elements && i < elements->tensor_types().size(); ++i)
      all.push_back(elements->tensor_types()[i]);
    if (is_present != nullptr) all.push_back(element_type::boolean);
    return all;
  }

  /// One of the same kind, from the front of `rest`.
  [[nodiscard]] lowered taken_from(std::span<ir::value* const>& rest) const {
    const std::span<ir::value* const> own = rest.first(tensor_types().size());
    rest = rest.subspan(own.size());
    ir::value* flag = is_present != nullptr ? own.back() : nullptr;
    return elements ? lowered{nullptr, sequence::of_tensors(elements->type, own), flag}
                    : lowered{own[0], {}, flag};
  }

  void require_same_kind(const lowered& other) const {
    require(is_tensor() ? other.is_tensor() : tensor_types() == other.tensor_types(),
            "a value has two types");
  }
};

/// Copies a graph, without its sequences and optionals. Fails if one has to stay.
class lowering {
 public:
  void copy_graph(const ir::graph& from, ir::graph& to) {
    for (const ir::value* input : from.inputs()) copy_input(*input, to);
    copy_contents(from, to);
    for (std::size_t i = 0; i < from.outputs().size(); ++i)
      to.add_output(*tensor_of(from.outputs()[i]), from.output_ports()[i]);
  }

 private:
  ir::value& copy_input(const ir::value& input, ir::graph& to) {
    ir::value& copy = to.add_input(input.name, *input.declared);
    if (to.parent() != nullptr) copy.info.shape.reset();  // It is only a hint.
    copier_.pair_up(input, copy);
    return copy;
  }

  void copy_contents(const ir::graph& from, ir::graph& to) {
    if (to.name.empty()) to.name = from.name;
    if (to.annex.empty()) to.annex = from.annex;
    for (const ir::value& source : from.sources()) {
      if (source.is_initializer()) copier_.pair_up(source, to.add_constant(source.constant()));
    }
    for (const ir::node& n : from.nodes()) {
      const ir::node* before = to.nodes().empty() ? nullptr : &to.nodes().back();
      copy_node(n, body_writer{to});
      if (to.nodes().empty()) continue;
      for (ir::node* added = before != nullptr ? before->next() : &to.nodes().front(); added != nullptr;
           added = added->next())
        static_cast<void>(ir::infer_shapes(*added));
    }
  }

  [[nodiscard]] lowered find(ir::value* original) const {
    const auto found = aggregates_.find(original);
    return found != aggregates_.end() ? found->second : lowered{copier_.copies_of({&original, 1})[0]};
  }

  /// Null for an omitted input.
  [[nodiscard]] ir::value* tensor_of(ir::value* original) const {
    const lowered found = find(original);
    require(found.is_tensor(), "a sequence or an optional has to stay");
    return found.plain;
  }

  [[nodiscard]] ir::value* operand(const ir::node& n, std::size_t index) const {
    require(n.input(index) != nullptr, "an input is missing");
    return tensor_of(n.input(index));
  }

  void define(const ir::value& original, lowered made) {
    if (!made.is_tensor()) return void(aggregates_.insert_or_assign(&original, std::move(made)));
    if (made.plain != nullptr && made.plain->name.empty()) made.plain->name = original.name;
    copier_.substitute(original, made.plain);
  }

  void copy_node(const ir::node& n, const body_writer& add) {
    const auto is_aggregate = [&](const ir::value* v) { return aggregates_.contains(v); };
    if (is_lowered(n)) {
      require(n.output_count() == 1, "the operator has one output");
      define(n.output(),
             n.op().name.starts_with("Optional") ? lower_optional(n, add) : lower_sequence(n, add));
    } else if (n.op().id == standard_id("Identity") && is_aggregate(n.input(0))) {
      define(n.output(), find(n.input(0)));
    } else if (n.op().id == standard_id("If")) {
      copy_if(n, add);
    } else if (n.op().id == standard_id("Loop")) {
      copy_loop(n, add);
    } else if (n.op().is(trait::function_call) && !n.op().is(trait::sealed) &&
               (has_any(*n.bodies().back()) || std::ranges::any_of(n.inputs(), is_aggregate))) {
      inline_call(n, add);
    } else {
      value_list operands;
      for (ir::value* input : n.inputs()) operands.push_back(tensor_of(input));
      ir::node& copy = insert_like(n, add, operands, n.output_count());
      for (const auto& inner : n.bodies()) copy_graph(*inner, copy.add_body());
      for (std::size_t i = 0; i < n.output_count(); ++i) copier_.pair_up(n.output(i), copy.output(i));
    }
  }

  static ir::node& insert_like(const ir::node& n, const body_writer& add, const value_list& operands,
                               std::size_t outputs) {
    ir::node& copy = add.graph().insert(nullptr, n.op(), operands, n.attributes, outputs);
    copy.name = n.name;
    copy.annex = n.annex;
    return copy;
  }

  void inline_call(const ir::node& call, const body_writer& add) {
    require(!call.op().is(trait::spelled_out), "a sequence or an optional has to stay");
    const ir::graph& function = *call.bodies().back();
    for (std::size_t i = 0; i < function.inputs().size(); ++i)
      define(*function.inputs()[i], find(call.input(i)));
    copy_contents(function, add.graph());
    for (std::size_t i = 0; i < call.output_count(); ++i) define(call.output(i), find(function.outputs()[i]));
  }

  // The operators

  template <class T>
  static const T* attribute_of(const ir::node& n, std::string_view name) {
    const std::size_t slot = n.op().attribute_index(name);
    return slot < n.attributes.size() ? std::get_if<T>(&n.attributes[slot]) : nullptr;
  }

  static std::int64_t integer_of(const ir::node& n, std::string_view name, std::int64_t fallback) {
    const auto* given = attribute_of<std::int64_t>(n, name);
    return given != nullptr ? *given : fallback;
  }

  [[nodiscard]] lowered lower_sequence(const ir::node& n, const body_writer& add) const {
    const std::string_view name = n.op().name;
    if (name == "SequenceEmpty")
      return {nullptr, sequence{to_element_type(integer_of(n, "dtype", 1)), value_list{}}};
    if (name == "SequenceConstruct") {
      value_list items{operand(n, 0)};
      while (items.size() < n.inputs().size()) items.push_back(operand(n, items.size()));
      return {nullptr, sequence{items[0]->info.type, items}};
    }
    if (name == "SplitToSequence") {
      return {nullptr, sequence::of_parts(add, operand(n, 0), tensor_of(n.input(1)), integer_of(n, "axis", 0),
                                          integer_of(n, "keepdims", 1) != 0)};
    }
    const lowered first = find(n.input(0));
    if (!first.elements || first.is_present != nullptr)
      fail("the first input is no sequence that Graft made");
    const sequence& s = *first.elements;
    if (name == "SequenceLength") return {s.length(add)};
    if (name == "SequenceAt") return {s.at(add, operand(n, 1))};
    if (name == "SequenceInsert") return {nullptr, s.inserted(add, operand(n, 1), tensor_of(n.input(2)))};
    if (name == "SequenceErase")
      return {nullptr, s.erased(add, n.input(1) != nullptr ? operand(n, 1) : add.scalar(-1))};
    require(attribute_of<std::int64_t>(n, "axis") != nullptr, "the axis is missing");
    return {s.joined(add, integer_of(n, "axis", 0), integer_of(n, "new_axis", 0) != 0)};
  }

  [[nodiscard]] lowered lower_optional(const ir::node& n, const body_writer& add) const {
    lowered x = find(n.input(0));
    const bool is_given = n.input(0) != nullptr;
    require(!is_given || !x.is_tensor() || types::all.contains(x.plain->info.type), "it may be no tensor");
    const auto flag = [&] { return add.scalar(is_given ? 1 : 0, element_type::boolean); };
    if (n.op().name == "OptionalHasElement") return {x.is_present != nullptr ? x.is_present : flag()};
    if (n.op().name == "OptionalGetElement") {
      require(is_given, "an input is missing");
      return {x.plain, x.elements};
    }
    if (!is_given) x = placeholder(n, add);
    return {x.plain, x.elements, flag()};
  }

  /// What an empty optional holds, so that it has the type and the rank of a full one.
  static lowered placeholder(const ir::node& n, const body_writer& add) {
    const auto* given = attribute_of<verbatim_attribute>(n, "type");
    if (given == nullptr) fail("an empty optional has no type");
    std::string_view type = bytes_field(given->proto, attribute_proto::type_value);
    const std::string_view list = bytes_field(type, type_proto::sequence_type);
    if (!list.empty()) type = bytes_field(list, sequence_type_proto::element_type);
    ir::declaration declared;
    read_tensor_type(bytes_field(type, type_proto::tensor_type), declared);
    if (!list.empty()) return {nullptr, sequence{declared.type, value_list{}}};
    const extents shape(declared.shape ? declared.shape->size() : 0, 1);
    return {add.constant(tensor::scalar(0).converted(declared.type).reshaped(shape))};
  }

  // Control flow

  /// Gives `to` the tensors of an output of `from`.
  lowered pass_out(const ir::graph& from, std::size_t index, ir::graph& to) const {
    lowered result = find(from.outputs()[index]);
    const value_list tensors = result.tensors(body_writer{to});
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      to.add_output(*tensors[i], result.is_tensor() ? from.output_ports()[index]
                                                    : ir::output_port{{}, {result.tensor_types()[i]}});
    }
    return result;
  }

  void take_in(const ir::value& original, const lowered& like, std::span<ir::value* const>& rest) {
    const lowered made = like.taken_from(rest);
    made.is_tensor() ? copier_.pair_up(original, *made.plain) : define(original, made);
  }

  /// Only the branches tell how many outputs it gets, so they are first copied into a stand-in.
  void copy_if(const ir::node& n, const body_writer& add) {
    ir::node& stand_in = insert_like(n, add, {operand(n, 0)}, 0);
    std::vector<lowered> results;
    for (const auto& branch : n.bodies()) {
      require(branch->outputs().size() == n.output_count(), "a branch has the wrong number of outputs");
      ir::graph& copy = stand_in.add_body();
      copy_contents(*branch, copy);
      for (std::size_t i = 0; i < n.output_count(); ++i) {
        results.push_back(pass_out(*branch, i, copy));
        results[i].require_same_kind(results.back());
      }
    }
    ir::node& choice = insert_like(n, add, {operand(n, 0)}, stand_in.bodies()[0]->outputs().size());
    for (const auto& branch : stand_in.bodies()) ir::copier{}.copy_graph(*branch, choice.add_body());
    const value_list outputs = outputs_of(choice);
    std::span<ir::value* const> rest = outputs;
    for (std::size_t i = 0; i < n.output_count(); ++i) take_in(n.output(i), results[i], rest);
    add.graph().erase(stand_in);
  }

  /// The tensor that each trip appends to a carried sequence, if that starts empty and is only stacked in the
  /// end. A scan output does the same in linear time, and keeps the shape.
  [[nodiscard]] ir::value* stacked_element(const ir::node& loop, std::size_t carried) const {
    const ir::graph& inner = *loop.bodies()[0];
    const ir::value& before = *inner.inputs()[carried + 2];
    const ir::value& after = *inner.outputs()[carried + 1];
    const ir::node* maker = after.producer();
    const lowered start = find(loop.input(carried + 2));
    const auto stacks = [](const ir::use& use) {
      return is_lowered(*use.user) && integer_of(*use.user, "new_axis", 0) != 0;
    };
    const bool fits = start.elements && start.elements->items == value_list{} && before.uses().size() == 1 &&
                      after.uses().size() == 1 && maker != nullptr && is_lowered(*maker) &&
                      maker->op().name == "SequenceInsert" && maker->inputs().size() == 2 &&
                      maker->input(0) == &before && !loop.output(carried).uses().empty() &&
                      std::ranges::all_of(loop.output(carried).uses(), stacks);
    return fits ? maker->input(1) : nullptr;
  }

  void copy_loop(const ir::node& n, const body_writer& add) {
    const ir::graph& inner = *n.bodies()[0];
    const std::size_t carried = std::max<std::size_t>(n.inputs().size(), 2) - 2;
    require(inner.inputs().size() == carried + 2 && inner.outputs().size() == n.output_count() + 1 &&
                carried <= n.output_count(),
            "the body does not fit the Loop");
    value_list operands{tensor_of(n.input(0)), tensor_of(n.input(1))};
    value_list stacked(n.output_count());
    std::vector<lowered> kinds(n.output_count());
    std::size_t outputs = n.output_count() - carried;
    for (std::size_t i = 0; i < carried; ++i) {
      require(n.input(i + 2) != nullptr, "an input is missing");
      kinds[i] = find(n.input(i + 2));
      stacked[i] = stacked_element(n, i);
      const value_list tensors = stacked[i] == nullptr ? kinds[i].tensors(add) : value_list{};
      operands.insert(operands.end(), tensors.begin(), tensors.end());
      outputs += std::max<std::size_t>(tensors.size(), 1);
    }

    ir::node& loop = insert_like(n, add, operands, outputs);
    ir::graph& copy = loop.add_body();
    copy_input(*inner.inputs()[0], copy).info = {element_type::int64};
    copy_input(*inner.inputs()[1], copy).info = {element_type::boolean};
    for (std::size_t i = 0; i < carried; ++i)
      add_parameter(*inner.inputs()[i + 2], kinds[i], stacked[i], copy);
    copy_contents(inner, copy);

    const value_list results = outputs_of(loop);
    std::span<ir::value* const> rest = results;
    copy.add_output(*tensor_of(inner.outputs()[0]), inner.output_ports()[0]);
    for (std::size_t i = 0; i < n.output_count(); ++i) {
      if (stacked[i] != nullptr) continue;
      kinds[i].require_same_kind(pass_out(inner, i + 1, copy));
      take_in(n.output(i), kinds[i], rest);
    }
    for (std::size_t i = 0; i < carried; ++i) {
      if (stacked[i] == nullptr) continue;
      const element_type type = kinds[i].tensor_types()[0];
      copy.add_output(*tensor_of(stacked[i]), {{}, {type}});
      rest[0]->info.type = type;
      define(n.output(i), {nullptr, sequence::of_slices(add, rest[0], 0, true)});
      rest = rest.subspan(1);
    }
  }

  void add_parameter(const ir::value& original, const lowered& start, const ir::value* stacked,
                     ir::graph& to) {
    if (stacked != nullptr) return define(original, start);
    if (start.is_tensor()) return void(copy_input(original, to).info.type = start.plain->info.type);
    value_list inputs;
    for (const element_type type : start.tensor_types()) inputs.push_back(&to.add_input({}, {type}));
    std::span<ir::value* const> rest = inputs;
    define(original, start.taken_from(rest));
  }

  ir::copier copier_;
  std::unordered_map<const ir::value*, lowered> aggregates_;
};

/// A sequence has several forms, and most go unread.
inline void erase_unread(ir::graph& g) {
  std::vector<ir::node*> dead;
  for (ir::node& n : g.nodes()) {
    if (ir::is_dead(n)) dead.push_back(&n);
  }
  ir::erase_with_operands(std::move(dead), [](const ir::node& /*erased*/) {});
  for (const ir::node& n : g.nodes()) {
    for (const auto& inner : n.bodies()) erase_unread(*inner);
  }
}

/// Replaces all the sequences and optionals of a model, or if one has to stay, none.
inline void lower(model& m) {
  constexpr int first_with_sequences = 11;
  if (m.opset < first_with_sequences || m.opset > newest_opset || !has_any(m.graph())) return;
  model result;
  try {
    lowering{}.copy_graph(m.graph(), result.graph());
  } catch (const error& e) {
    if (e.is_past_limit()) throw;
    return;
  }
  erase_unread(result.graph());
  static_cast<model_header&>(result) = m;
  m = std::move(result);
}

}  // namespace graft::onnx::detail::sequences
