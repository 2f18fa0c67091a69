#pragma once

#include <graft/core/printable.hpp>
#include <graft/ir/print.hpp>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

namespace graft::ir {
namespace detail {

inline std::string reference_to(const value* v) {
  return v == nullptr ? "_" : v->name.empty() ? text('%', v->id()) : text('%', v->name);
}

/// Type and shape, and the elements too if they are few.
inline std::string brief(const tensor& t) {
  constexpr std::size_t most_shown = 8;
  if (t.size() > most_shown || !types::all.contains(t.type())) return to_string(t);
  std::string list = t.type() == element_type::float64  ? text(t.values<double>())
                     : t.type() == element_type::uint64 ? text(t.values<std::uint64_t>())
                     : is_float(t.type())               ? text(t.values<float>())
                                                        : text(t.values<std::int64_t>());
  list.front() = '{';
  list.back() = '}';
  return text(t, list);
}

inline std::string brief(const attribute_value& attribute) {
  const auto show = []<class T>(const T& held) -> std::string {
    if constexpr (std::is_same_v<T, tensor>) {
      return brief(held);
    } else if constexpr (std::is_same_v<T, std::string>) {
      return text('"', held, '"');
    } else if constexpr (std::is_same_v<T, body>) {
      return text("body ", held.index);
    } else if constexpr (std::is_same_v<T, std::vector<body>>) {
      return text(held.size(), " bodies");
    } else if constexpr (std::is_same_v<T, std::monostate> || std::is_same_v<T, verbatim_attribute>) {
      return "...";
    } else {
      return text(held);
    }
  };
  return std::visit(show, attribute);
}

class printer {
 public:
  std::string print(const graph& g) && {
    print_graph(g, g.name.empty() ? "graph" : text("graph ", g.name), "");
    return std::move(out_);
  }

 private:
  static void append_item(std::string& list, const std::string& item) {
    list += list.empty() ? item : ", " + item;
  }

  void add_line(std::string_view line) { out_ += printable(line) + '\n'; }

  static std::string definition(const value& v) {
    const bool known = v.info.type != element_type::unknown || v.info.shape;
    return known ? text(reference_to(&v), ": ", v.info) : reference_to(&v);
  }

  void print_graph(const graph& g, const std::string& title, const std::string& indent) {
    std::string inputs;
    for (const value* input : g.inputs()) append_item(inputs, definition(*input));
    add_line(text(indent, title, '(', inputs, ") {"));
    for (const value& source : g.sources()) {
      if (source.is_initializer())
        add_line(text(indent, "  ", reference_to(&source), " = ", brief(source.constant())));
    }
    for (const node& n : g.nodes()) print_node(n, indent + "  ");
    std::string outputs;
    for (std::size_t i = 0; i < g.outputs().size(); ++i) {
      const value* output = g.outputs()[i];
      const std::string& name = g.output_ports()[i].name;
      const bool renamed = !name.empty() && (output == nullptr || output->name != name);
      append_item(outputs, text(reference_to(output), renamed ? " as " + name : ""));
    }
    add_line(text(indent, "  return ", outputs));
    add_line(indent + '}');
  }

  void print_node(const node& n, const std::string& indent) {
    std::string results;
    std::string arguments;
    for (std::size_t i = 0; i < n.output_count(); ++i) append_item(results, definition(n.output(i)));
    for (const value* input : n.inputs()) append_item(arguments, reference_to(input));
    std::vector<std::string> titles;
    for (std::size_t i = 0; i < n.bodies().size(); ++i) titles.push_back(text("body ", i));
    for (std::size_t i = 0; i < n.attributes.size() && i < n.op().attributes.size(); ++i) {
      const std::string_view name = n.op().attributes[i].name;
      if (const auto* which = std::get_if<body>(&n.attributes[i]);
          which != nullptr && which->index < titles.size()) {
        titles[which->index] = name;
      } else if (kind_of(n.attributes[i]) != attribute_kind::absent) {
        append_item(arguments, text(name, '=', brief(n.attributes[i])));
      }
    }
    add_line(text(indent, results, " = ", qualified_name(n.op()), '(', arguments, ')',
                  n.name.empty() ? "" : "  # ", n.name));
    for (std::size_t i = 0; i < titles.size(); ++i) print_graph(*n.bodies()[i], titles[i], indent + "  ");
  }

  std::string out_;
};

}  // namespace detail

template <class>
std::string to_string(const graph& g) {
  return detail::printer{}.print(g);
}

}  // namespace graft::ir
