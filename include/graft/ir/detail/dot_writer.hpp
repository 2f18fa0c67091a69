#pragma once

#include <graft/core/printable.hpp>
#include <graft/ir/detail/printer.hpp>
#include <graft/ir/dot.hpp>

#include <cstddef>
#include <string>
#include <string_view>

namespace graft::ir {
namespace detail {

class dot_writer {
 public:
  std::string write(const graph& g) && {
    write_graph(g);
    // Edges come last: Graphviz puts a vertex in the first cluster that mentions it.
    return text(
        "digraph model {\nnode [shape=box, fontname=Helvetica];\nedge [fontname=Helvetica, fontsize=10];\n",
        vertices_, edges_, "}\n");
  }

 private:
  static std::string escaped(std::string_view raw) {
    std::string safe;
    for (const char c : printable(raw)) {
      if (c == '"' || c == '\\') safe += '\\';
      safe += c;
      if (c == '&') safe += "amp;";  // Graphviz reads entities in any label.
    }
    return safe;
  }

  void add_edge(const value& from, const std::string& to) {
    const std::string source =
        from.producer() != nullptr ? text('n', from.producer()->id()) : text('v', from.id());
    const std::string label = from.info.type != element_type::unknown ? to_string(from.info) : "";
    edges_ += text(source, " -> ", to, " [label=\"", escaped(label), "\"];\n");
  }

  void add_terminal(const std::string& id, std::string_view label) {
    vertices_ += text(id, " [shape=ellipse, label=\"", escaped(label), "\"];\n");
  }

  void write_graph(const graph& g) {
    for (const value* input : g.inputs()) add_terminal(text('v', input->id()), input->name);
    for (const node& n : g.nodes()) write_node(n);
    for (std::size_t i = 0; i < g.outputs().size(); ++i) {
      const value& output = *g.outputs()[i];
      const std::string id = text('o', outputs_++);
      add_terminal(id, g.output_ports()[i].name);
      if (!output.is_initializer()) add_edge(output, id);
      if (g.parent() != nullptr) edges_ += text(id, " -> n", g.parent()->id(), " [style=dashed];\n");
    }
  }

  /// Constants are listed in their reader's box, which keeps the picture of a real model narrow.
  void write_node(const node& n) {
    const std::string id = text('n', n.id());
    std::string label = escaped(qualified_name(n.op()));
    if (!n.name.empty()) label += text("\\n", escaped(n.name));
    for (const value* input : n.inputs()) {
      if (input == nullptr) continue;
      if (input->is_initializer()) {
        label += text("\\n", brief(input->constant()));
      } else {
        add_edge(*input, id);
      }
    }
    vertices_ += text(id, " [label=\"", label, "\"];\n");
    for (std::size_t i = 0; i < n.bodies().size(); ++i) {
      vertices_ +=
          text("subgraph cluster_", n.id(), '_', i, " {\nlabel=\"", escaped(n.bodies()[i]->name), "\";\n");
      write_graph(*n.bodies()[i]);
      vertices_ += "}\n";
    }
  }

  std::string vertices_;
  std::string edges_;
  std::size_t outputs_ = 0;
};

}  // namespace detail

template <class>
std::string to_dot(const graph& g) {
  return detail::dot_writer{}.write(g);
}

}  // namespace graft::ir
