#pragma once

#include <graft/ops/descriptor.hpp>

#include <cassert>
#include <cstddef>
#include <list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace graft::pattern {
struct rule_info;
}

namespace graft::ir {

class graph;
class node;

/// What a file says about a value. Graft trusts it for a model's inputs; elsewhere it may be stale.
struct declaration {
  element_type type = element_type::unknown;
  std::optional<symbolic_shape> shape = std::nullopt;
  tensor default_value = {};      ///< What an input is when the caller does not give it.
  std::string foreign_type = {};  ///< The serialized TypeProto of a sequence, map or other non-tensor.
  std::string annex = {};         ///< See `node::annex`.
};

/// One operand of one node.
struct use {
  node* user;
  std::size_t index;
};

/// An input of a graph, a constant, or the result of a node. Nodes of subgraphs use it directly.
class value {
 public:
  value(graph& owner, node* producer, std::size_t index);
  value(const value&) = delete;
  value& operator=(const value&) = delete;
  ~value() = default;

  std::string name;  ///< A wish: the writer makes names unique, and invents those that are empty.
  value_info info;
  std::shared_ptr<const declaration> declared;

  /// Unique in the model and below `graph::value_id_limit()`, to index side tables.
  [[nodiscard]] std::size_t id() const { return id_; }
  [[nodiscard]] graph& owner() const { return *owner_; }
  [[nodiscard]] node* producer() const { return producer_; }
  /// Which of its producer's outputs it is.
  [[nodiscard]] std::size_t index() const { return index_; }
  /// In no particular order. Being an output of a graph is a use by `graph::sink()`.
  [[nodiscard]] std::span<const use> uses() const { return uses_; }
  /// The tensor of an initializer or a Constant node; otherwise empty.
  [[nodiscard]] const tensor& constant() const { return info.constant; }
  [[nodiscard]] bool is_input() const { return producer_ == nullptr && !info.constant; }
  [[nodiscard]] bool is_initializer() const { return producer_ == nullptr && info.constant; }
  [[nodiscard]] bool is_output() const { return output_uses_ != 0; }

  void replace_uses_with(value& other);

 private:
  friend class node;
  friend class graph;

  graph* owner_;
  node* producer_;
  std::size_t index_;
  std::size_t id_;
  std::size_t output_uses_ = 0;
  std::vector<use> uses_;
  std::list<value>::iterator place_;
};

/// One use of an operator: its inputs, attributes, outputs and subgraphs.
class node {
 public:
  node(graph& owner, const op_descriptor& op, std::vector<attribute_value> slots, std::size_t output_count);
  node(const node&) = delete;
  node& operator=(const node&) = delete;
  ~node();

  std::string name;
  /// One slot for each of `op().attributes`.
  std::vector<attribute_value> attributes;
  /// Serialized ONNX fields that Graft does not interpret, such as documentation. They are written back.
  std::string annex;
  /// The user's rule that made this node or what it stems from. No rule of Graft's undoes that one here.
  const pattern::rule_info* origin = nullptr;

  [[nodiscard]] const op_descriptor& op() const { return *op_; }
  template <class Op>
  [[nodiscard]] bool is() const {
    return op_->id == id_of<Op>;
  }
  template <class Op, fixed_string Name>
  [[nodiscard]] auto attribute() const {
    assert(is<Op>());
    return read_attribute<Op, Name>(attributes);
  }

  /// Unique in the model and below `graph::node_id_limit()`, to index side tables.
  [[nodiscard]] std::size_t id() const { return id_; }
  [[nodiscard]] graph& owner() const { return *owner_; }
  [[nodiscard]] bool is_sink() const;

  /// Null where an optional input is omitted.
  [[nodiscard]] std::span<value* const> inputs() const { return inputs_; }
  /// Null also past the last input.
  [[nodiscard]] value* input(std::size_t index) const {
    return index < inputs_.size() ? inputs_[index] : nullptr;
  }
  /// Lengthens the inputs if need be, and drops omitted ones from their end.
  void set_input(std::size_t index, value* operand);

  /// An omitted output is a value without name or uses.
  [[nodiscard]] std::size_t output_count() const { return outputs_.size(); }
  [[nodiscard]] value& output(std::size_t index = 0) const { return *outputs_[index]; }
  [[nodiscard]] bool is_used() const;

  [[nodiscard]] std::span<const std::unique_ptr<graph>> bodies() const { return bodies_; }
  [[nodiscard]] graph& subgraph(body which) const { return *bodies_[which.index]; }
  /// A new, empty subgraph. An attribute names it as `body{bodies().size() - 1}`.
  graph& add_body();

  /// Null at either end of the graph.
  [[nodiscard]] node* next() const;
  [[nodiscard]] node* previous() const;
  /// For two nodes of one graph.
  [[nodiscard]] bool precedes(const node& other) const;

 private:
  friend class graph;
  void release_operands();

  graph* owner_;
  const op_descriptor* op_;
  std::size_t id_;
  std::size_t order_ = 0;  ///< Never falls along the graph; an inserted node ties with its successor.
  std::vector<value*> inputs_;
  std::vector<std::size_t> use_slots_;  ///< Where each input lists this use, so that removal takes no search.
  std::vector<std::unique_ptr<value>> outputs_;
  std::vector<std::unique_ptr<graph>> bodies_;
  std::list<node>::iterator place_;
};

/// An output keeps its name and declared type whichever value feeds it.
struct output_port {
  std::string name;
  declaration declared = {};
};

/// Nodes in an order in which they can run. Nodes and values keep their addresses until they are erased.
class graph {
 public:
  explicit graph(node* parent = nullptr);
  graph(const graph&) = delete;
  graph& operator=(const graph&) = delete;
  ~graph() = default;

  std::string name;
  std::string annex;  ///< See `node::annex`.

  /// The node whose subgraph this is, or null.
  [[nodiscard]] node* parent() const { return parent_; }
  /// Whether `other` is this graph or lies within it.
  [[nodiscard]] bool encloses(const graph& other) const;
  [[nodiscard]] std::size_t node_id_limit() const { return counters_->nodes; }
  [[nodiscard]] std::size_t value_id_limit() const { return counters_->values; }
  /// A symbol for a size that has no name, different from every other in the model.
  dim fresh_symbol() { return dim::symbol(text('?', counters_->symbols++)); }

  [[nodiscard]] std::span<value* const> inputs() const { return inputs_; }
  value& add_input(std::string input_name, declaration declared);
  /// Takes an input out of the interface and makes it a constant.
  void freeze_input(value& input, tensor constant);

  [[nodiscard]] const std::list<value>& sources() const { return sources_; }  ///< Inputs and initializers.
  [[nodiscard]] std::list<value>& sources() { return sources_; }
  value& add_constant(tensor constant, std::string constant_name = {});
  /// Erases an initializer that nothing uses.
  void erase(value& initializer);

  [[nodiscard]] std::span<value* const> outputs() const { return sink_.inputs(); }
  [[nodiscard]] std::span<const output_port> output_ports() const { return output_ports_; }
  [[nodiscard]] std::span<output_port> output_ports() { return output_ports_; }
  void add_output(value& result, output_port port);
  /// The pseudo-node whose inputs are the outputs. It is not among `nodes()`.
  [[nodiscard]] node& sink() { return sink_; }

  /// For iterating; change the list only through `insert` and `erase`.
  [[nodiscard]] const std::list<node>& nodes() const { return nodes_; }
  [[nodiscard]] std::list<node>& nodes() { return nodes_; }
  /// Adds a node in front of `before`, or at the end if that is null.
  node& insert(node* before, const op_descriptor& op, std::span<value* const> operands,
               std::vector<attribute_value> attributes, std::size_t output_count = 1);
  /// Erases a node whose outputs nothing uses.
  void erase(node& unused);

 private:
  friend class value;
  friend class node;

  struct counters {
    std::size_t nodes = 0;
    std::size_t values = 0;
    std::size_t symbols = 0;
  };
  static constexpr op_descriptor sink_operator{{.domain = "graft", .name = "Outputs"}};

  value& add_source(std::string source_name);

  node* parent_;
  counters own_counters_;
  counters* counters_;  ///< Those of the outermost graph.
  std::size_t last_order_ = 0;
  std::list<value> sources_;
  std::vector<value*> inputs_;
  std::list<node> nodes_;
  std::vector<output_port> output_ports_;
  node sink_;
};

inline value::value(graph& owner, node* producer, std::size_t index)
    : owner_{&owner}, producer_{producer}, index_{index}, id_{owner.counters_->values++} {}

inline void value::replace_uses_with(value& other) {
  while (&other != this && !uses_.empty()) uses_.back().user->set_input(uses_.back().index, &other);
}

inline node::node(graph& owner, const op_descriptor& op, std::vector<attribute_value> slots,
                  std::size_t output_count)
    : attributes{std::move(slots)}, owner_{&owner}, op_{&op}, id_{owner.counters_->nodes++} {
  attributes.resize(op.attributes.size());
  outputs_.reserve(output_count);
  for (std::size_t i = 0; i < output_count; ++i) outputs_.push_back(std::make_unique<value>(owner, this, i));
}

inline node::~node() = default;

inline bool node::is_sink() const { return this == &owner_->sink_; }

inline bool node::is_used() const {
  for (const auto& result : outputs_) {
    if (!result->uses().empty()) return true;
  }
  return false;
}

[[gnu::noinline]] inline void node::set_input(std::size_t index, value* operand) {
  if (index >= inputs_.size()) {
    inputs_.resize(index + 1);
    use_slots_.resize(index + 1);
  }
  if (value* old = std::exchange(inputs_[index], operand)) {
    const use moved = old->uses_[use_slots_[index]] = old->uses_.back();
    moved.user->use_slots_[moved.index] = use_slots_[index];
    old->uses_.pop_back();
    if (is_sink()) --old->output_uses_;
  }
  if (operand != nullptr) {
    use_slots_[index] = operand->uses_.size();
    operand->uses_.push_back({this, index});
    if (is_sink()) ++operand->output_uses_;
  }
  while (!inputs_.empty() && inputs_.back() == nullptr) inputs_.pop_back();
}

inline void node::release_operands() {
  while (!inputs_.empty()) set_input(inputs_.size() - 1, nullptr);
  for (const auto& inner : bodies_) {
    inner->sink_.release_operands();
    for (node& member : inner->nodes_) member.release_operands();
  }
}

inline graph& node::add_body() { return *bodies_.emplace_back(std::make_unique<graph>(this)); }

inline node* node::next() const {
  return std::next(place_) == owner_->nodes_.end() ? nullptr : &*std::next(place_);
}
inline node* node::previous() const {
  return place_ == owner_->nodes_.begin() ? nullptr : &*std::prev(place_);
}

inline bool node::precedes(const node& other) const {
  if (order_ != other.order_) return order_ < other.order_;
  for (const node* later = next(); later != nullptr && later->order_ == order_; later = later->next()) {
    if (later == &other) return true;
  }
  return false;
}

inline graph::graph(node* parent)
    : parent_{parent},
      counters_{parent != nullptr ? parent->owner().counters_ : &own_counters_},
      sink_{*this, sink_operator, {}, 0} {}

inline bool graph::encloses(const graph& other) const {
  const graph* inner = &other;
  while (inner != this && inner->parent_ != nullptr) inner = &inner->parent_->owner();
  return inner == this;
}

inline value& graph::add_source(std::string source_name) {
  value& source = sources_.emplace_back(*this, nullptr, 0);
  source.place_ = std::prev(sources_.end());
  source.name = std::move(source_name);
  return source;
}

inline value& graph::add_input(std::string input_name, declaration declared) {
  value& input = add_source(std::move(input_name));
  input.info = {declared.type, declared.shape};
  input.declared = std::make_shared<const declaration>(std::move(declared));
  inputs_.push_back(&input);
  return input;
}

inline void graph::freeze_input(value& input, tensor constant) {
  std::erase(inputs_, &input);
  input.info = value_info::of(std::move(constant));
  input.declared = nullptr;
}

[[gnu::noinline]] inline value& graph::add_constant(tensor constant, std::string constant_name) {
  value& initializer = add_source(std::move(constant_name));
  initializer.info = value_info::of(std::move(constant));
  return initializer;
}

inline void graph::erase(value& initializer) {
  assert(initializer.is_initializer() && initializer.uses().empty());
  sources_.erase(initializer.place_);
}

inline void graph::add_output(value& result, output_port port) {
  sink_.set_input(output_ports_.size(), &result);
  output_ports_.push_back(std::move(port));
}

[[gnu::noinline]] inline node& graph::insert(node* before, const op_descriptor& op,
                                             std::span<value* const> operands,
                                             std::vector<attribute_value> attributes,
                                             std::size_t output_count) {
  const auto place = nodes_.emplace(before != nullptr ? before->place_ : nodes_.end(), *this, op,
                                    std::move(attributes), output_count);
  place->place_ = place;
  place->order_ = before != nullptr ? before->order_ : ++last_order_;
  for (std::size_t i = operands.size(); i-- > 0;) place->set_input(i, operands[i]);
  return *place;
}

inline void graph::erase(node& unused) {
  assert(!unused.is_used());
  unused.release_operands();
  nodes_.erase(unused.place_);
}

/// How errors and reports name a node: "Conv 'stem'", or by its first output if it has no name.
[[gnu::noinline]] inline std::string to_string(const node& n) {
  if (!n.name.empty()) return text(n.op().name, " '", n.name, '\'');
  if (n.output_count() > 0 && !n.output().name.empty())
    return text(n.op().name, " making '", n.output().name, '\'');
  return text(n.op().name, " #", n.id());
}

}  // namespace graft::ir
