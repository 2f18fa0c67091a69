#pragma once

#include <graft/ir/model.hpp>
#include <graft/onnx/detail/attribute_writer.hpp>
#include <graft/onnx/detail/declarations.hpp>
#include <graft/onnx/detail/downgrade.hpp>
#include <graft/onnx/detail/names.hpp>
#include <graft/onnx/detail/requirements.hpp>
#include <graft/onnx/detail/tensor_writer.hpp>

#include <map>
#include <string_view>
#include <utility>
#include <vector>

namespace graft::onnx::detail {

/// Turns a model's graph and its subgraphs into GraphProtos, and notes what they require.
class graph_writer {
 public:
  graph_writer(const model& m, requirements& needs, external_data* external)
      : opset_{m.opset},
        needs_{&needs},
        external_{external},
        names_{m.graph()},
        is_read_(m.graph().value_id_limit()) {}

  message write_graph(const ir::graph& g) {
    const value_names::graph_names entered = names_.enter(g);
    graph_in_progress out;
    write_nodes(g, entered, out,
                [&](const message& node) { out.proto.add_message(graph_proto::node, node); });
    out.proto.add_bytes(graph_proto::name, g.name.empty() ? "graph" : g.name);
    write_initializers(g, out);
    for (const ir::value* input : g.inputs())
      declare(out, graph_proto::input, names_.of(*input), *input->declared);
    for (std::size_t i = 0; i < entered.outputs.size(); ++i)
      declare(out, graph_proto::output, entered.outputs[i].name, output_declaration(g, i));
    write_value_infos(g, out);
    out.proto.append(g.annex);
    names_.leave(entered);
    return std::move(out.proto);
  }

  /// The FunctionProtos, without imports, of the regions that the graphs so far call. By name.
  [[nodiscard]] const std::map<std::string_view, message>& regions() const { return regions_; }

 private:
  struct graph_in_progress {
    message proto;
    std::vector<std::pair<std::string_view, tensor>> literals;  ///< Constants that conversions made up.
  };

  std::string_view read(const ir::value& v) {
    is_read_[v.id()] = true;
    return names_.of(v);
  }

  void write_nodes(const ir::graph& g, const value_names::graph_names& entered, graph_in_progress& out,
                   function_ref<void(const message&)> add) {
    name_pool node_names;
    for (const ir::node& n : g.nodes()) node_names.expect(n.name);
    for (const ir::node& n : g.nodes()) {
      try {
        add(write_node(n, n.name.empty() ? "" : node_names.take(n.name), out));
        if (n.op().is(trait::sealed) && !regions_.contains(n.op().name))
          regions_.emplace(n.op().name, write_region(n));
      } catch (const error& e) {
        throw e.at_node(to_string(n));
      }
    }
    for (std::size_t i = 0; i < entered.outputs.size(); ++i) {
      const std::string_view source = read(*g.outputs()[i]);
      if (!entered.outputs[i].needs_identity) continue;
      add(message{}
              .add_bytes(node_proto::input, source)
              .add_bytes(node_proto::output, entered.outputs[i].name)
              .add_bytes(node_proto::op_type, "Identity"));
    }
  }

  /// A function cannot have initializers, so its constants become nodes.
  message write_region(const ir::node& call) {
    const ir::graph& g = *call.bodies().back();
    name_pool callers = names_.enter_function(g);
    const value_names::graph_names entered = names_.enter(g);
    graph_in_progress out;
    std::vector<message> nodes;
    write_nodes(g, entered, out, [&](const message& node) { nodes.push_back(node); });
    for (const ir::value& source : g.sources()) {
      if (source.is_initializer() && is_read_[source.id()])
        out.literals.emplace_back(names_.of(source), source.constant());
    }

    out.proto.add_bytes(function_proto::name, call.op().name);
    for (const ir::value* input : g.inputs()) out.proto.add_bytes(function_proto::input, names_.of(*input));
    for (const auto& output : entered.outputs) out.proto.add_bytes(function_proto::output, output.name);
    for (const auto& literal : out.literals)
      out.proto.add_message(function_proto::node, write_constant(literal.first, literal.second));
    for (const message& node : nodes) out.proto.add_message(function_proto::node, node);
    out.proto.add_bytes(function_proto::domain, call.op().domain);
    names_.leave_function(std::move(callers));
    return std::move(out.proto);
  }

  message write_constant(std::string_view name, const tensor& contents) {
    return message{}
        .add_bytes(node_proto::output, name)
        .add_bytes(node_proto::op_type, "Constant")
        .add_message(node_proto::attribute, write_named({"value", contents}, nullptr));
  }

  /// `owner` has the subgraphs that the attribute may name.
  message write_named(const named_attribute& attribute, const ir::node* owner) {
    return write_attribute(
        attribute, [&](const tensor& t) { return write_tensor(t, {}); },
        [&](body which) { return write_graph(owner->subgraph(which)); });
  }

  static bool is_omitted(const ir::node& n, std::size_t output) {
    if (!n.output(output).name.empty() || !n.output(output).uses().empty()) return false;
    const port* declared = n.op().output_port(output);
    return declared == nullptr || declared->count == arity::optional;
  }

  [[nodiscard]] std::size_t written_output_count(const ir::node& n) const {
    const auto can_go = [&](std::size_t output) {
      const port* declared = n.op().output_port(output);
      return is_omitted(n, output) || (declared != nullptr && declared->first_opset > opset_);
    };
    std::size_t count = n.output_count();
    while (count > 1 && can_go(count - 1)) --count;
    return count;
  }

  message write_node(const ir::node& n, std::string_view name, graph_in_progress& out) {
    require(n.op().domain != "graft", "the operator is Graft's own, and ONNX has no way to say it");
    require_survival(n, opset_);
    needs_->need_operator(n);
    spelling spelled = spell(n, opset_);

    message proto;
    for (operand& input : spelled.inputs) {
      std::string_view input_name = input.value != nullptr ? read(*input.value) : "";
      if (input.literal)
        input_name = out.literals.emplace_back(names_.invent("constant"), std::move(input.literal)).first;
      proto.add_bytes(node_proto::input, input_name);
    }
    for (std::size_t i = 0, count = written_output_count(n); i < count; ++i)
      proto.add_bytes(node_proto::output, is_omitted(n, i) ? "" : names_.of(n.output(i)));
    if (!name.empty()) proto.add_bytes(node_proto::name, name);
    proto.add_bytes(node_proto::op_type, spelled.op_type);
    for (const named_attribute& attribute : spelled.attributes)
      proto.add_message(node_proto::attribute, write_named(attribute, &n));
    if (!spelled.domain.empty()) proto.add_bytes(node_proto::domain, spelled.domain);
    proto.append(n.annex);
    return proto;
  }

  message write_tensor(const tensor& t, std::string_view name) {
    needs_->need_type(t.type());
    return write_tensor_proto(t, name, external_);
  }

  /// One that has a name and never had a reader may be there for a tool that Graft does not know.
  [[nodiscard]] bool is_written(const ir::value& initializer) const {
    return is_read_[initializer.id()] || (initializer.uses().empty() && !initializer.name.empty());
  }

  void write_initializers(const ir::graph& g, graph_in_progress& out) {
    const auto add = [&](const tensor& contents, std::string_view name, const ir::declaration* declared) {
      needs_->need_ir_version(4);  // Before that, an initializer had to pose as an input.
      message proto = write_tensor(contents, name);
      if (declared != nullptr) proto.append(tensor_notes(declared->annex));
      out.proto.add_message(graph_proto::initializer, proto);
    };
    for (const ir::value& source : g.sources()) {
      if (source.is_initializer()) {
        if (is_written(source)) add(source.constant(), names_.of(source), source.declared.get());
      } else if (source.declared->default_value) {
        add(source.declared->default_value, names_.of(source), source.declared.get());
      }
    }
    for (const auto& literal : out.literals) add(literal.second, literal.first, nullptr);
  }

  void declare(graph_in_progress& out, std::uint32_t number, std::string_view name,
               const ir::declaration& declared) {
    needs_->need_type(declared.type);
    out.proto.add_message(number, write_declaration(name, declared));
  }

  /// ONNX insists on the types and ranks of a model's outputs, so inference fills in for the declaration.
  static ir::declaration output_declaration(const ir::graph& g, std::size_t index) {
    ir::declaration declared = g.output_ports()[index].declared;
    const value_info& info = g.outputs()[index]->info;
    // Nor does the checker look up the type of an initializer that a subgraph returns.
    const bool needs_type = g.parent() == nullptr || g.outputs()[index]->is_initializer();
    if (needs_type && declared.type == element_type::unknown) declared.type = info.type;
    if (g.parent() == nullptr && !declared.shape) declared.shape = info.shape;
    return declared;
  }

  /// Readers infer types and shapes themselves, but they cannot look into a foreign operator either.
  void write_value_infos(const ir::graph& g, graph_in_progress& out) {
    const auto keep_annotation = [&](const ir::value& v) {
      if (v.declared->annex.size() == tensor_notes(v.declared->annex).size()) return;
      ir::declaration current = *v.declared;
      if (v.info.type != element_type::unknown) current.type = v.info.type;
      current.shape = v.info.shape;
      declare(out, graph_proto::value_info, names_.of(v), current);
    };
    for (const ir::value& source : g.sources()) {
      if (source.declared && source.is_initializer() && is_written(source)) keep_annotation(source);
    }
    for (const ir::node& n : g.nodes()) {
      for (std::size_t i = 0; i < n.output_count(); ++i) {
        const ir::value& result = n.output(i);
        if (!result.declared || result.is_output() || is_omitted(n, i)) continue;
        if (n.op().is(trait::foreign)) {
          declare(out, graph_proto::value_info, names_.of(result), *result.declared);
        } else {
          keep_annotation(result);
        }
      }
    }
  }

  int opset_;
  requirements* needs_;
  external_data* external_;
  value_names names_;
  std::vector<bool> is_read_;
  std::map<std::string_view, message> regions_;
};

}  // namespace graft::onnx::detail
