#pragma once

#include <graft/ir/traverse.hpp>
#include <graft/ir/verify.hpp>

#include <cstddef>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <variant>
#include <vector>

namespace graft::ir {
namespace detail {

/// Follows a pointer only once it has met its target in the graph, because a broken edit leaves some
/// dangling.
class verifier {
 public:
  void verify(const graph& g) {
    for (const node* outer = g.parent(); outer != nullptr; outer = outer->owner().parent())
      admit_values_before(*outer);
    for_each_graph(
        g, [&](const graph& inner) { for_each_value(inner, [&](const value& v) { defined_.insert(&v); }); });
    verify_graph(g);
    for_each_graph(
        g, [&](const graph& inner) { for_each_value(inner, [&](const value& v) { verify_uses(v); }); });
  }

 private:
  template <class Visit>
  static void for_each_value(const graph& g, const Visit& visit) {
    for (const value& source : g.sources()) visit(source);
    for (const node& n : g.nodes()) {
      for (std::size_t i = 0; i < n.output_count(); ++i) visit(n.output(i));
    }
  }

  static std::string label(const value& v) {
    return v.name.empty() ? text("value #", v.id()) : text('\'', v.name, '\'');
  }

  void admit_values_before(const node& outer) {
    for_each_value(outer.owner(), [&](const value& v) {
      defined_.insert(&v);
      if (v.producer() == nullptr || v.producer()->precedes(outer)) visible_.insert(&v);
    });
  }

  void verify_graph(const graph& g) {
    std::size_t inputs = 0;
    for (const value& source : g.sources()) {
      visible_.insert(&source);
      inputs += source.is_input() ? 1U : 0U;
    }
    require(inputs == g.inputs().size(), "the graph lists ", g.inputs().size(), " inputs, but has ", inputs);
    for (const value* input : g.inputs())
      require(input->is_input() && input->declared != nullptr, "the input ", label(*input),
              " is not declared as one");

    for (const node& n : g.nodes()) verify_node(g, n);

    require(g.outputs().size() == g.output_ports().size(), "the graph declares ", g.output_ports().size(),
            " outputs, but has ", g.outputs().size());
    for (std::size_t i = 0; i < g.outputs().size(); ++i) {
      require(g.outputs()[i] != nullptr, "nothing feeds the output '", g.output_ports()[i].name, '\'');
      verify_operand(g, *g.outputs()[i]);
    }
    users_.insert(&const_cast<graph&>(g).sink());
    for_each_value(g, [&](const value& v) { visible_.erase(&v); });
  }

  void verify_node(const graph& g, const node& n) {
    try {
      users_.insert(&n);
      for (const value* operand : n.inputs()) {
        if (operand != nullptr) verify_operand(g, *operand);
      }
      if (!n.op().is(trait::foreign)) verify_operand_counts(n);
      verify_attributes(n);
      for (const auto& inner : n.bodies()) verify_graph(*inner);
      for (std::size_t i = 0; i < n.output_count(); ++i) visible_.insert(&n.output(i));
    } catch (const error& e) {
      throw e.at_node(to_string(n));
    }
  }

  void verify_operand(const graph& g, const value& operand) {
    require(defined_.contains(&operand), "an operand was erased, or belongs to another model");
    if (!visible_.contains(&operand)) {
      fail(label(operand),
           operand.owner().encloses(g) ? " is used before it is made" : " is used outside its subgraph");
    }
    ++use_counts_[&operand];
  }

  static void verify_operand_counts(const node& n) {
    const op_descriptor& op = n.op();
    require(n.inputs().empty() || op.input_port(n.inputs().size() - 1) != nullptr, "expected at most ",
            op.inputs.size(), " inputs, found ", n.inputs().size());
    require(n.output_count() == 0 || op.output_port(n.output_count() - 1) != nullptr, "expected at most ",
            op.outputs.size(), " outputs, found ", n.output_count());
    for (std::size_t i = 0; i < n.inputs().size() || i < op.inputs.size(); ++i) {
      const port& input = *op.input_port(i);
      require(n.input(i) != nullptr || !input.is_required(), "the input '", input.name, "' is missing");
    }
    for (std::size_t i = n.output_count(); i < op.outputs.size(); ++i)
      require(!op.outputs[i].is_required(), "the output '", op.outputs[i].name, "' is missing");
  }

  static void verify_attributes(const node& n) {
    require(n.attributes.size() == n.op().attributes.size(), "expected ", n.op().attributes.size(),
            " attribute slots, found ", n.attributes.size());
    for (std::size_t i = 0; i < n.attributes.size(); ++i) {
      const attribute_spec& spec = n.op().attributes[i];
      if (kind_of(n.attributes[i]) == attribute_kind::absent) {
        require(spec.when_absent != presence::required, "the attribute '", spec.name, "' is missing");
        continue;
      }
      require(kind_of(n.attributes[i]) == spec.kind, "the attribute '", spec.name, "' is of the wrong kind");
      std::vector<body> named;
      if (const auto* one = std::get_if<body>(&n.attributes[i])) named.push_back(*one);
      if (const auto* many = std::get_if<std::vector<body>>(&n.attributes[i])) named = *many;
      for (const body which : named)
        require(which.index < n.bodies().size(), "the attribute '", spec.name, "' names a missing subgraph");
    }
  }

  void verify_uses(const value& v) {
    bool exact = v.uses().size() == use_counts_[&v];
    for (const use& u : v.uses()) exact = exact && users_.contains(u.user) && u.user->input(u.index) == &v;
    if (!exact) fail("the use list of ", label(v), " does not match the nodes that read it");
  }

  std::unordered_set<const value*> defined_;
  std::unordered_set<const value*> visible_;
  std::unordered_set<const node*> users_;
  std::unordered_map<const value*, std::size_t> use_counts_;
};

}  // namespace detail

template <class>
void verify(const graph& g) {
  detail::verifier{}.verify(g);
}

}  // namespace graft::ir
