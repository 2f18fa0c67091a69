#pragma once

#include <graft/ir/graph.hpp>
#include <graft/onnx/detail/name_table.hpp>

#include <deque>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace graft::onnx::detail {

/// The subgraphs that a file holds: a call's instance of its function is not among them.
inline std::span<const std::unique_ptr<ir::graph>> written_bodies(const ir::node& n) {
  return n.bodies().first(n.bodies().size() - (n.op().is(trait::function_call) ? 1 : 0));
}

/// Grants each wish for a name once. An invented name never takes one that is wished for later.
class name_pool {
 public:
  /// Announce every wish before the first `take`. The pool views the string.
  void expect(std::string_view wish) {
    if (!wish.empty()) number_of(wish);
  }

  /// The wish if it is still free, and otherwise a name made from it, or from `fallback` if it is empty.
  std::string_view take(std::string_view wish, std::string_view fallback = "value") {
    if (wish.empty()) return invent(fallback);
    const std::size_t number = number_of(wish);
    if (taken_[number]) return invent(wish);
    taken_[number] = true;
    granted_.push_back(number);
    return wish;
  }

  [[gnu::noinline]] std::string_view invent(std::string_view stem) {
    std::size_t& count = counts_[stem];
    std::string& name = invented_.emplace_back();
    do {
      name = text(stem, '_', ++count);
    } while (!names_.add(name).second);
    taken_.push_back(true);
    return name;
  }

  [[nodiscard]] std::size_t mark() const { return granted_.size(); }

  /// Frees the wishes that were granted since `mark`.
  void release(std::size_t since) {
    for (; granted_.size() > since; granted_.pop_back()) taken_[granted_.back()] = false;
  }

 private:
  std::size_t number_of(std::string_view name) {
    const auto [number, is_new] = names_.add(name);
    if (is_new) taken_.push_back(false);
    return number;
  }

  name_table names_;
  std::vector<bool> taken_;
  std::vector<std::size_t> granted_;
  name_map<std::size_t> counts_;
  std::deque<std::string> invented_;
};

/// The names under which a model's values are written. Sibling subgraphs may share them.
class value_names {
 public:
  struct named_output {
    std::string_view name;
    bool needs_identity;
  };

  /// The names of one graph, which `leave` frees.
  struct graph_names {
    std::size_t mark;
    std::vector<named_output> outputs;
  };

  explicit value_names(const ir::graph& main) : names_(main.value_id_limit()) { expect_all(main); }

  /// Names what a graph defines: its interface first, as that has the better right.
  graph_names enter(const ir::graph& g) {
    graph_names entered{pool_.mark(), {}};
    for (const ir::value* input : g.inputs()) names_[input->id()] = take_for_interface(g, input->name);
    for (std::size_t i = 0; i < g.outputs().size(); ++i)
      entered.outputs.push_back(name_output(g, *g.outputs()[i], g.output_ports()[i].name));
    const auto grant = [&](const ir::value& v) {
      if (!v.name.empty() && names_[v.id()].empty()) names_[v.id()] = pool_.take(v.name);
    };
    for (const ir::value& source : g.sources()) grant(source);
    for (const ir::node& n : g.nodes()) {
      for (std::size_t i = 0; i < n.output_count(); ++i) grant(n.output(i));
    }
    return entered;
  }

  void leave(const graph_names& entered) { pool_.release(entered.mark); }

  /// A function has names of its own. Returns those of its caller, for `leave_function`.
  name_pool enter_function(const ir::graph& function) {
    name_pool callers = std::exchange(pool_, {});
    expect_all(function);
    return callers;
  }

  void leave_function(name_pool callers) { pool_ = std::move(callers); }

  /// A value that wished for no name gets one when it is first written.
  std::string_view of(const ir::value& v) {
    std::string_view& name = names_[v.id()];
    if (name.empty()) name = invent(v.producer() != nullptr ? v.producer()->op().name : "constant");
    return name;
  }

  std::string_view invent(std::string_view stem) { return pool_.invent(stem); }

 private:
  void expect_all(const ir::graph& g) {
    for (const ir::value& source : g.sources()) pool_.expect(source.name);
    for (const ir::output_port& port : g.output_ports()) pool_.expect(port.name);
    for (const ir::node& n : g.nodes()) {
      for (std::size_t i = 0; i < n.output_count(); ++i) pool_.expect(n.output(i).name);
      for (const auto& inner : written_bodies(n)) expect_all(*inner);
    }
  }

  /// Callers know a model's inputs and outputs by name, and those of a subgraph by position.
  std::string_view take_for_interface(const ir::graph& g, std::string_view wish) {
    const std::string_view name = pool_.take(wish);
    require(g.parent() != nullptr || wish.empty() || name == wish,
            "two different inputs or outputs are named '", wish, '\'');
    return name;
  }

  named_output name_output(const ir::graph& g, const ir::value& result, std::string_view wish) {
    std::string_view& name = names_[result.id()];
    if (&result.owner() == &g) {
      if (name.empty()) return {name = take_for_interface(g, wish), false};
      if (wish == name || (result.is_input() && wish == result.name)) return {name, false};
    }
    return {take_for_interface(g, wish), true};
  }

  name_pool pool_;
  std::vector<std::string_view> names_;
};

}  // namespace graft::onnx::detail
