// Loads and saves models for the judges in tests/judge/.
//
//   convert_tool              Each line of input is a job: IN, OUT and options, separated by tabs. Each line
//                             of output is "ok" and the foreign operators, or "error" and the message.
//   convert_tool signatures   Prints the signatures of Graft's operators as JSON.
//
// Options: opset=N, external, keep (overridable initializers), infer (shapes), host=OP,OP (partitions all
// other operators).

#include <graft/ir/infer.hpp>
#include <graft/ir/traverse.hpp>
#include <graft/onnx/load.hpp>
#include <graft/onnx/opset.hpp>
#include <graft/onnx/save.hpp>
#include <graft/ops/standard.hpp>
#include <graft/partition.hpp>

#include <iostream>
#include <optional>
#include <sstream>
#include <string>
#include <vector>

namespace {

using namespace graft;

std::string run_job(const std::string& line) {
  std::istringstream words{line};
  std::string input;
  std::string output;
  std::getline(words, input, '\t');
  std::getline(words, output, '\t');
  load_options reading;
  save_options writing;
  int opset = 0;
  bool infer = false;
  std::optional<std::string> on_host;
  for (std::string word; std::getline(words, word, '\t');) {
    if (word.starts_with("opset=")) opset = std::stoi(word.substr(word.find('=') + 1));
    if (word == "external") writing.external_data = true;
    if (word == "keep") reading.keep_overridable_initializers = true;
    if (word == "infer") infer = true;
    if (word.starts_with("host=")) on_host = text(',', word.substr(word.find('=') + 1), ',');
  }

  model m = load(input, reading);
  std::string foreign;
  ir::for_each_node(m.graph(), [&](const ir::node& n) {
    if (n.op().is(trait::foreign)) foreign += text(' ', n.op().name);
  });
  if (on_host)
    partition(m, [&](const ir::node& n) {
      return on_host->find(text(',', n.op().name, ',')) == std::string::npos;
    });
  raise_opset(m, opset);
  const bool lowers = opset != 0 && opset < m.opset;
  if (lowers) m.opset = opset;
  if (lowers || infer) ir::infer_shapes(m.graph());
  save(m, output, writing);
  return foreign;
}

std::string in_quotes(std::string_view word) { return text('"', word, '"'); }

std::string describe(const op_schema& op, const port& p) {
  ints types_at;  // For each opset, a bit for each element type.
  for (int opset = 0; opset <= newest_opset; ++opset) {
    std::int64_t& mask = types_at.emplace_back();
    for (type_set left = op.types_of(p, opset); !left.empty(); left = left - left.front())
      mask |= std::int64_t{1} << static_cast<int>(left.front());
  }
  return text(R"({"name": )", in_quotes(p.name), R"(, "arity": )", static_cast<int>(p.count),
              R"(, "since": )", p.first_opset, R"(, "input_since": )", p.first_input_opset,
              R"(, "optional_since": )", p.first_optional_opset, R"(, "attribute": )",
              in_quotes(p.former_attribute), R"(, "types": )", types_at, '}');
}

std::string describe(const op_schema& /*op*/, const attribute_spec& spec) {
  std::string fallback = "null";
  if (spec.when_absent == presence::defaulted) {
    fallback = spec.kind == attribute_kind::integer ? text(spec.default_integer)
               : spec.kind == attribute_kind::real  ? text(spec.default_real)
                                                    : in_quotes(spec.default_string);
  }
  return text(R"({"name": )", in_quotes(spec.name), R"(, "kind": )", static_cast<int>(spec.kind),
              R"(, "required": )", spec.when_absent == presence::required, R"(, "since": )", spec.since,
              R"(, "default": )", fallback, '}');
}

template <class Part>
strings describe_all(const op_schema& op, std::span<const Part> parts) {
  strings described;
  for (const Part& part : parts) described.push_back(describe(op, part));
  return described;
}

std::string signatures() {
  strings described;
  for (const op_descriptor* op : standard_operators().members()) {
    described.push_back(text(R"({"domain": )", in_quotes(op->domain), R"(, "name": )", in_quotes(op->name),
                             R"(, "since": )", op->since, R"(, "inputs": )", describe_all(*op, op->inputs),
                             R"(, "outputs": )", describe_all(*op, op->outputs), R"(, "attributes": )",
                             describe_all(*op, op->attributes), '}'));
  }
  return text(described);
}

}  // namespace

int main(int argc, char** /*argv*/) {
  if (argc > 1) {
    std::cout << signatures() << '\n';
    return 0;
  }
  for (std::string line; std::getline(std::cin, line);) {
    try {
      const std::string foreign = run_job(line);
      std::cout << "ok" << foreign << std::endl;
    } catch (const graft::error& e) {
      std::cout << "error " << e.what() << std::endl;
    }
  }
  return 0;
}
