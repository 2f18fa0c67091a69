#include <graft/core/os/output_file.hpp>
#include <graft/ir/dot.hpp>
#include <graft/ir/infer.hpp>
#include <graft/ir/interface.hpp>
#include <graft/ir/print.hpp>
#include <graft/lower/print.hpp>

#include <algorithm>
#include <filesystem>
#include <map>

#include "../jobs/compile_arguments.hpp"
#include "../jobs/extended.hpp"
#include "output_guard.hpp"
#include "running_arguments.hpp"
#include "subcommand.hpp"
#include "terminal.hpp"

namespace graft::cli {
namespace {

using counts = std::map<std::string, std::size_t>;

/// What a model is made of, subgraphs included.
struct census {
  std::size_t nodes = 0;
  std::size_t weight_bytes = 0;
  std::size_t weight_elements = 0;
  counts operators;
  counts foreign;  ///< Those that Graft carries along, but cannot run or rewrite.
  counts bytes_by_type;

  /// A file does not hold the nodes inside a called function, but running it needs them.
  void take(const ir::graph& g, bool in_function = false) {
    for (const ir::value& source : g.sources()) {
      weigh(source.is_input() ? source.declared->default_value : source.constant());
    }
    for (const ir::node& n : g.nodes()) {
      const op_descriptor& op = n.op();
      const std::string name = qualified_name(op);
      if (op.is(trait::foreign) && !op.is(trait::function_call)) ++foreign[name];
      // The body of a contrib operator views the weights that are its inputs.
      for (const auto& inner : n.bodies().first(op.is(trait::contrib) ? 0 : n.bodies().size()))
        take(*inner, in_function || op.is(trait::function_call));
      if (in_function) continue;
      ++nodes;
      ++operators[name];
      for (const attribute_value& attribute : n.attributes) {
        if (const auto* held = std::get_if<tensor>(&attribute); held != nullptr && name == "Constant")
          weigh(*held);
      }
    }
  }

  void weigh(const tensor& constant) {
    if (!constant) return;
    weight_bytes += constant.bytes().size();
    weight_elements += constant.size();
    bytes_by_type[text(constant.type())] += constant.bytes().size();
  }

  [[nodiscard]] std::string weights_section() const {
    std::string lines = text("Weights: ", readable_size(weight_bytes), ", ", weight_elements, " elements\n");
    for (const auto& [type, bytes] : bytes_by_type)
      lines += text("  ", type, ": ", readable_size(bytes), '\n');
    return lines;
  }
};

json describe(const counts& counted) {
  json object = json::object();
  for (const auto& [name, count] : counted) object.set(name, count);
  return object;
}

json describe(const std::vector<interface_port>& ports) {
  json all = json::array();
  for (const interface_port& port : ports) {
    json shape = port.shape ? json::array() : json{};
    for (const dim& d : port.shape.value_or(symbolic_shape{}))
      shape.append(d.is_number() ? json{d.number()} : d.is_unknown() ? json{} : json{to_string(d)});
    all.append(json::object({{"name", port.name}, {"type", to_string(port.type)}, {"shape", shape}}));
  }
  return all;
}

std::string section(std::string_view title, const std::vector<interface_port>& ports) {
  std::string lines = text(title, '\n');
  for (const interface_port& port : ports)
    lines += text("  ", printable(text(port.name, ": ", port)), port.has_default ? ", optional\n" : "\n");
  return lines;
}

/// The most frequent first.
std::string section(std::string_view title, const counts& counted) {
  std::multimap<std::size_t, std::string, std::greater<>> ranked;
  for (const auto& [name, count] : counted) ranked.emplace(count, name);
  std::string lines = ranked.empty() ? "" : text(title, '\n');
  for (const auto& [count, name] : ranked) {
    const std::string indent(2 + text(ranked.begin()->first).size() - text(count).size(), ' ');
    lines += text(indent, count, ' ', printable(name), '\n');
  }
  return lines;
}

outcome describe(const std::string& path, const model& m) {
  census parts;
  parts.take(m.graph());
  const model_interface ports = interface_of(m);

  std::string opset_list = text("opset ", m.opset);
  json opsets = json::object({{"ai.onnx", m.opset}});
  for (const opset_import& other : m.other_opsets) {
    opset_list += text(", ", printable(other.domain), ' ', other.version);
    opsets.set(other.domain, other.version);
  }
  std::string lines = text(printable(path), ": ", readable_size(m.source_bytes), ", IR version ",
                           m.ir_version, ", ", opset_list, '\n', section("Inputs", ports.inputs),
                           section("Outputs", ports.outputs), parts.weights_section());
  lines += section(text("Nodes: ", parts.nodes), parts.operators);
  lines += section("Operators that Graft passes through, but cannot run:", parts.foreign);

  return {lines,
          json::object({{"file", path},
                        {"bytes", m.source_bytes},
                        {"ir_version", m.ir_version},
                        {"opsets", opsets},
                        {"inputs", describe(ports.inputs)},
                        {"outputs", describe(ports.outputs)},
                        {"weight_bytes", parts.weight_bytes},
                        {"weight_elements", parts.weight_elements},
                        {"weight_bytes_by_type", describe(parts.bytes_by_type)},
                        {"nodes", parts.nodes},
                        {"operators", describe(parts.operators)},
                        {"foreign_operators", describe(parts.foreign)}}),
          true};
}

outcome describe(const std::string& path, const code::listing& listing) {
  census parts;
  counts devices;
  for (const code::value& v : listing.values) parts.weigh(v.constant);
  const auto count_steps = [&](const code::function& function) {
    for (const code::step& s : function.steps) {
      ++parts.operators[std::string{s.op->name}];
      ++devices[s.device];
    }
  };
  count_steps(listing.main);
  for (const code::function& body : listing.bodies) count_steps(body);
  counts at_load;
  for (const code::step& s : listing.load.steps) ++at_load[std::string{s.op->name}];
  const plan_summary plan = summarize(listing);
  const std::size_t bytes = std::filesystem::file_size(path);
  const bool stripped = listing.source.graph.empty();

  return {
      text(printable(path), ": ", readable_size(bytes), stripped ? ", a stripped program\n" : ", a program\n",
           section("Inputs", listing.ports.inputs), section("Outputs", listing.ports.outputs),
           parts.weights_section(), to_string(plan), section("On each run", parts.operators),
           section("At load", at_load), section("Devices", devices)),
      json::object({{"file", path},
                    {"bytes", bytes},
                    {"stripped", stripped},
                    {"inputs", describe(listing.ports.inputs)},
                    {"outputs", describe(listing.ports.outputs)},
                    {"weight_bytes", parts.weight_bytes},
                    {"weight_elements", parts.weight_elements},
                    {"weight_bytes_by_type", describe(parts.bytes_by_type)},
                    {"plan", to_json(plan)},
                    {"operators", describe(parts.operators)},
                    {"load_operators", describe(at_load)},
                    {"devices", describe(devices)}}),
      true};
}

class inspect_command final : public subcommand {
 public:
  void declare(option_list& options) override {
    options.required("MODEL", "", model_path_, "An ONNX model or a .graft program");
    options.option("--dot", "FILE", dot_path_, "Write the graph for Graphviz");
    options.flag("--graph", show_graph_, "Print every node, with inferred types and shapes");
    loading_.declare(options);
  }

  outcome run(const context& shared) override {
    if (dot_path_) check_output(*dot_path_, ".dot", {model_path_});
    if (is_program(model_path_)) return inspect_program(shared);
    model m = loading_.load(model_path_, shared);
    outcome result = describe(model_path_, m);
    if (show_graph_ || dot_path_) ir::infer_shapes(m.graph());
    if (show_graph_) add_graph(result, ir::to_string(m.graph()));
    if (dot_path_) {
      os::output_file file{*dot_path_};
      file.write(ir::to_dot(m.graph()));
      file.commit();
    }
    return result;
  }

 private:
  [[nodiscard]] outcome inspect_program(const context& shared) const {
    loading_.require_unused(model_path_);
    if (dot_path_) throw usage_error{"--dot is only for ONNX; export the program first"};
    const program p = open_extended(model_path_, shared.pool);
    outcome result = describe(model_path_, p.listing());
    if (show_graph_) add_graph(result, lower::to_string(p.listing()));
    return result;
  }

  static void add_graph(outcome& result, const std::string& lines) {
    result.text += lines;
    result.object.set("graph", lines);
  }

  std::string model_path_;
  std::optional<std::string> dot_path_;
  bool show_graph_ = false;
  model_arguments loading_;
};

}  // namespace

std::unique_ptr<subcommand> make_inspect() { return std::make_unique<inspect_command>(); }

}  // namespace graft::cli
