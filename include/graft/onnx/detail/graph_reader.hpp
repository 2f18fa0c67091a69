#pragma once

#include <graft/ir/infer.hpp>
#include <graft/ir/model.hpp>
#include <graft/onnx/detail/attribute_reader.hpp>
#include <graft/onnx/detail/axis_names.hpp>
#include <graft/onnx/detail/contrib/table.hpp>
#include <graft/onnx/detail/functions.hpp>
#include <graft/onnx/detail/graph_sources.hpp>
#include <graft/onnx/detail/input_overrides.hpp>
#include <graft/onnx/detail/operator_catalog.hpp>
#include <graft/onnx/detail/scope.hpp>
#include <graft/onnx/detail/sequences/lowering.hpp>

#include <algorithm>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_set>
#include <utility>
#include <variant>
#include <vector>

namespace graft::onnx::detail {

/// Reads a model's graph, its subgraphs, and an instance of a function for each call.
class graph_reader {
 public:
  graph_reader(model& target, source_files& files, function_table& functions, const load_options& options)
      : model_{&target},
        files_{&files},
        functions_{&functions},
        options_{&options},
        catalog_{options.operators, target} {}

  /// Returns how many overridable initializers it froze.
  std::size_t read_main_graph(std::string_view proto, const environment& env) {
    files_->check_expansion(functions_->expansion_of(proto), calls);
    scope names{model_->graph(), env, nullptr};
    const std::vector<std::string_view> outputs = scan_graph(proto, names);
    const bool overridable = model_->ir_version >= 4;  // Before that, each initializer had to be listed.
    const std::size_t frozen = read_sources(
        proto, names, *files_, [&](std::string_view name) { return stays_input(name, *options_, *model_); });
    override_inputs(model_->graph(), *options_);
    if (!options_->trust_axis_names) separate_axes(model_->graph());
    read_nodes_and_outputs(names, outputs);
    for (ir::value* constant : displaced_) {  // In any order: erasing commutes.
      if (constant->uses().empty()) constant->owner().erase(*constant);
    }
    return overridable ? frozen : 0;
  }

 private:
  static constexpr std::string_view calls = "the calls of local functions";
  static constexpr int deepest_copying = 4;

  struct parsed_node {
    spelling spelled;
    std::string_view name;
    std::vector<std::string_view> outputs;
    std::vector<std::pair<std::string_view, scoped_proto>> arguments;  ///< The attributes, still serialized.
    std::vector<scoped_proto> bodies;
    std::string annex;
    binding nearest;  ///< Set if the node is to be spelled out.
    std::unique_ptr<ir::graph> contrib_body;
  };

  /// Sorts the fields of a GraphProto, and returns its outputs.
  static std::vector<std::string_view> scan_graph(std::string_view proto, scope& names) {
    std::vector<std::string_view> outputs;
    for (const field& f : fields{proto}) {
      switch (f.number) {
        case graph_proto::node: names.nodes.push_back(f.bytes()); break;
        case graph_proto::name: names.graph->name = f.bytes(); break;
        case graph_proto::output:
          outputs.push_back(f.bytes());
          names.output_names.push_back(bytes_field(f.bytes(), value_info_proto::name));
          break;
        case graph_proto::value_info:
          names.value_infos[bytes_field(f.bytes(), value_info_proto::name)] = f.bytes();
          break;
        case graph_proto::input:
        case graph_proto::initializer:
        case graph_proto::sparse_initializer: break;
        default: names.graph->annex += f.whole;
      }
    }
    return outputs;
  }

  void read_subgraph(const scoped_proto& source, ir::graph& target) {
    count_instance_of(source.proto);
    scope names{target, *source.origin->env, source.origin};
    const std::vector<std::string_view> outputs = scan_graph(source.proto, names);
    read_sources(source.proto, names, *files_, [](std::string_view) { return false; });
    // A subgraph's declared shapes are only hints, and conversions must not rely on them.
    for (ir::value* input : target.inputs()) input->info.shape.reset();
    read_nodes_and_outputs(names, outputs);
  }

  /// `declarations` has a ValueInfoProto for each output, unless the graph is a function.
  void read_nodes_and_outputs(scope& names, std::span<const std::string_view> declarations) {
    limits::check_nesting(depth_++);
    for (const std::size_t index : names.plan()) {
      try {
        read_node(names.nodes[index], names);
      } catch (const error& e) {
        throw e.at_node(describe(names.nodes[index]));
      }
    }
    for (std::size_t i = 0; i < names.output_names.size(); ++i) {
      const std::string_view name = names.output_names[i];
      ir::value* result = names.value_of(name);
      require(result != nullptr, "the output '", name, "' has no value");
      names.graph->add_output(
          *result, {std::string{name}, read_declaration(i < declarations.size() ? declarations[i] : "")});
    }
    --depth_;
  }

  static std::string describe(std::string_view node) {
    const std::string_view op_type = bytes_field(node, node_proto::op_type);
    const std::string_view name = bytes_field(node, node_proto::name);
    return name.empty() ? text(op_type, " making '", bytes_field(node, node_proto::output), '\'')
                        : text(op_type, " '", name, '\'');
  }

  parsed_node parse_node(std::string_view proto, const scope& names) {
    parsed_node node;
    for (const field& f : fields{proto}) {
      switch (f.number) {
        case node_proto::input: node.spelled.inputs.push_back({names.value_of(f.bytes())}); break;
        case node_proto::output: node.outputs.push_back(f.bytes()); break;
        case node_proto::name: node.name = f.bytes(); break;
        case node_proto::op_type: node.spelled.op_type = f.bytes(); break;
        case node_proto::domain: node.spelled.domain = normalize_domain(f.bytes()); break;
        case node_proto::attribute: add_argument({f.bytes(), &names}, node); break;
        default: node.annex += f.whole;
      }
    }
    require(!node.spelled.op_type.empty(), "the node has no operator");
    limits::check_names(node.arguments.size(), "attributes");
    node.spelled.trim_inputs();
    while (node.outputs.size() > 1 && node.outputs.back().empty()) node.outputs.pop_back();
    for (const auto& argument : node.arguments) parse_attribute(argument.first, argument.second, node);
    return node;
  }

  /// A reference to an attribute that the call does not give leaves the node without one.
  static void add_argument(scoped_proto attribute, parsed_node& node) {
    const std::string_view name = bytes_field(attribute.proto, attribute_proto::name);
    const std::string_view reference = bytes_field(attribute.proto, attribute_proto::reference);
    if (!reference.empty()) {
      const scoped_proto* given = attribute.origin->env->attributes.find(reference);
      if (given == nullptr) return;
      attribute = *given;
    }
    node.arguments.emplace_back(name, attribute);
  }

  void parse_attribute(std::string_view name, const scoped_proto& source, parsed_node& node) {
    spelling& spelled = node.spelled;
    require(spelled.find(name) == nullptr, "the attribute '", name, "' is given twice");
    if (calls_in_progress_ > 0) files_->count_expansion(source.proto.size(), calls);
    if (name == "sparse_value" && is_constant(spelled)) {
      return spelled.set(
          "value", read_sparse_proto(bytes_field(source.proto, attribute_proto::sparse_tensor), *files_));
    }
    const auto defer_graph = [&](std::string_view graph) {
      node.bodies.push_back({graph, source.origin});
      return body{node.bodies.size() - 1};
    };
    spelled.attributes.push_back({name, read_attribute_value(source.proto, *files_, defer_graph)});
  }

  static bool is_constant(const spelling& node) { return node.domain.empty() && node.op_type == "Constant"; }

  /// A subgraph that is passed to a function as an attribute can be copied more often than was foreseen.
  void count_instance_of(std::string_view proto) {
    if (calls_in_progress_ > 0) files_->count_expansion(size_of_fields(proto), calls);
  }

  void read_node(std::string_view proto, scope& names) {
    count_instance_of(proto);
    parsed_node parsed = parse_node(proto, names);
    const std::optional<std::string_view> callee = functions_->callee_of(proto);
    const bool gives_constant =
        !callee && is_constant(parsed.spelled) && parsed.spelled.attributes.size() == 1;
    const tensor constant = gives_constant ? to_tensor(parsed.spelled.attributes[0].value) : tensor{};

    ir::node& added = insert(callee ? bind_call(std::move(parsed.spelled)) : bind(parsed, names),
                             parsed.outputs.size(), *names.graph);
    added.name = parsed.name;
    added.annex = std::move(parsed.annex);
    std::optional<bound_node>& nearest = parsed.nearest.node;
    // A definition holds a copy of the node's subgraph, so each level of such nodes doubles those within.
    const int copies = nearest && !parsed.bodies.empty() ? 1 : 0;
    copying_depth_ += copies;
    require(copying_depth_ <= deepest_copying, "Scans of opset 8 are nested more than ", deepest_copying,
            " deep");
    for (const scoped_proto& inner : parsed.bodies) read_subgraph(inner, added.add_body());
    copying_depth_ -= copies;
    if (callee) instantiate(*callee, parsed, added);
    if (parsed.contrib_body) ir::copier{}.copy_graph(*parsed.contrib_body, added.add_body());
    if (nearest)
      add_definition(added, parsed.nearest.spell_out, *nearest->op, std::move(nearest->attributes));
    for (std::size_t i = 0; i < parsed.outputs.size(); ++i)
      name_output(added.output(i), parsed.outputs[i], names);
    if (constant && !added.op().is(trait::foreign)) {
      added.output().info = value_info::of(constant);
    } else {
      uninferred_.emplace_back(&added);
    }
  }

  bound_node bind_call(spelling call) {
    constexpr trait of_any_call = trait::foreign | trait::function_call;
    if (call.domain != region_domain) return catalog_.bind_foreign(std::move(call), of_any_call);
    // A region is written from its instance, so all instances have to be alike.
    require(call.attributes.empty() && std::ranges::all_of(call.inputs, &operand::value),
            "a function of the domain ", region_domain, " takes no attribute and no omitted input");
    return catalog_.bind_foreign(std::move(call), of_any_call | trait::sealed);
  }

  bound_node bind(parsed_node& parsed, scope& names) {
    const std::optional<int> opset = names.env->opset_of(parsed.spelled.domain);
    require(opset || !parsed.spelled.domain.empty(),
            "no opset of the standard domain is imported; the file may be truncated");
    const auto info_of = [&](const operand& input) -> const value_info& { return inferred(input.value); };
    const auto is_read = [&](std::string_view name) { return names.is_read(name); };
    const reading_context context{opset.value_or(std::numeric_limits<int>::max()), parsed.outputs, info_of,
                                  is_read};
    binding found = catalog_.bind(parsed.spelled, context);
    if (!found.node) explain_or_define(parsed, context, found.refusal);
    constexpr trait spelled_out = trait::foreign | trait::function_call | trait::spelled_out;
    if (parsed.contrib_body)
      return catalog_.bind_foreign(std::move(parsed.spelled), spelled_out | trait::contrib);
    if (found.spell_out != nullptr) {
      parsed.nearest = std::move(found);
      return catalog_.bind_foreign(std::move(parsed.spelled), spelled_out);
    }
    std::optional<bound_node>& known = found.node;
    if (!known) {
      const std::string cause = found.refusal.empty()
                                    ? ""
                                    : text("Graft cannot read this ", parsed.spelled.op_type,
                                           opset ? text(" of opset ", *opset) : "", ": ", found.refusal);
      return catalog_.bind_foreign(std::move(parsed.spelled), trait::foreign, cause);
    }
    for (std::size_t i = 0; i < parsed.spelled.inputs.size() && i < known->inputs.size(); ++i) {
      ir::value* before = parsed.spelled.inputs[i].value;
      if (known->inputs[i].literal && before != nullptr && before->is_initializer())
        displaced_.insert(before);
    }
    return *std::move(known);
  }

  /// For a node that has no canonical form.
  static void explain_or_define(parsed_node& parsed, const reading_context& context, std::string& refusal) {
    if (sequences::is_lowered(parsed.spelled.domain, parsed.spelled.op_type)) {
      refusal =
          "sequences and optionals run only if none is an input or an output of the model, or of an "
          "operator that Graft lacks";
      return;
    }
    try {
      parsed.contrib_body = contrib::define(parsed.spelled, context);
    } catch (const error& e) {
      if (e.is_past_limit()) throw;
      refusal = e.cause();
    }
  }

  ir::node& insert(bound_node bound, std::size_t output_count, ir::graph& g) {
    operands_.clear();
    for (operand& input : bound.inputs)
      operands_.push_back(input.literal ? &g.add_constant(std::move(input.literal)) : input.value);
    return g.insert(nullptr, *bound.op, operands_, std::move(bound.attributes), output_count);
  }

  static void name_output(ir::value& result, std::string_view name, scope& names) {
    if (name.empty()) return;
    result.name = name;
    names.fulfil(name, result);
    if (const std::string_view* found = names.value_infos.find(name))
      result.declared = std::make_shared<const ir::declaration>(read_declaration(*found));
  }

  /// Gives `call` one more body: the function with this call's attributes filled in.
  void instantiate(std::string_view function, const parsed_node& parsed, ir::node& call) {
    ++calls_in_progress_;
    files_->count_expansion(function.size() + size_of_fields(function), calls);
    environment env;
    for (const auto& argument : parsed.arguments) env.attributes.add(argument.first, argument.second);
    scope names{call.add_body(), env, nullptr};
    names.graph->name = call.op().name;
    for (const field& f : fields{function}) {
      switch (f.number) {
        case function_proto::input: add_parameter(f.bytes(), call, names); break;
        case function_proto::output: names.output_names.push_back(f.bytes()); break;
        case function_proto::node: names.nodes.push_back(f.bytes()); break;
        case function_proto::opset_import: env.add_opset(read_opset_import(f.bytes())); break;
        case function_proto::default_attribute:
          env.attributes.add(bytes_field(f.bytes(), attribute_proto::name), scoped_proto{f.bytes(), &names});
          break;
        default: break;
      }
    }
    require(call.inputs().size() <= names.graph->inputs().size() &&
                call.output_count() <= names.output_names.size(),
            "the call has more inputs or outputs than its function");
    read_nodes_and_outputs(names, {});
    --calls_in_progress_;
  }

  void add_parameter(std::string_view name, const ir::node& call, scope& names) {
    ir::value* argument = call.input(names.graph->inputs().size());
    ir::value& parameter = names.graph->add_input(std::string{name}, {});
    names.define(name, argument != nullptr ? &parameter : nullptr);
    if (argument != nullptr) uninferred_.emplace_back(passing{argument, &parameter});
  }

  /// What inference tells of a value. Few conversions ask, so it runs only when one does.
  const value_info& inferred(const ir::value* value) {
    require(value != nullptr, "the first input is missing");
    for (const auto& step : uninferred_) {
      if (const auto* pass = std::get_if<passing>(&step)) {
        pass->parameter->info = {pass->argument->info.type, pass->argument->info.shape};
      } else {
        static_cast<void>(ir::infer_shapes(*std::get<ir::node*>(step)));
      }
    }
    uninferred_.clear();
    return value->info;
  }

  struct passing {
    const ir::value* argument;
    ir::value* parameter;
  };

  model* model_;
  source_files* files_;
  function_table* functions_;
  const load_options* options_;
  operator_catalog catalog_;
  std::vector<std::variant<ir::node*, passing>> uninferred_;
  std::unordered_set<ir::value*> displaced_;  ///< Initializers that a conversion has replaced.
  std::vector<ir::value*> operands_;
  std::size_t depth_ = 0;
  int calls_in_progress_ = 0;
  int copying_depth_ = 0;
};

}  // namespace graft::onnx::detail
