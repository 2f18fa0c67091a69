// Runs ONNX's operator conformance cases: conformance FOLDER EXCEPTIONS [PART_OF_A_NAME...]
#include <graft/ir/evaluator.hpp>
#include <graft/ir/infer.hpp>
#include <graft/ir/verify.hpp>
#include <graft/lower/compile.hpp>
#include <graft/onnx/load.hpp>
#include <graft/runtime/session.hpp>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <map>
#include <string>
#include <vector>

#include "inference_audit.hpp"

namespace {

using namespace graft;
namespace fs = std::filesystem;

struct tolerance {
  double relative = 0;
  double absolute = 0;
};

tolerance tolerance_of(const fs::path& folder) {
  tolerance allowed;
  std::ifstream{folder / "tolerance.txt"} >> allowed.relative >> allowed.absolute;
  return allowed;
}

std::string difference(const tensor& expected, const tensor& actual, tolerance allowed, bool random) {
  if (expected.type() != actual.type() || expected.shape() != actual.shape())
    return text("expected ", expected, ", found ", actual);
  if (random) return {};
  if (expected.type() == element_type::bfloat16) allowed.relative = std::max(allowed.relative, 0x1p-6);
  const elements<double> want = expected.values<double>();
  const elements<double> got = actual.values<double>();
  const elements<std::int64_t> want_whole = expected.values<std::int64_t>();
  const elements<std::int64_t> got_whole = actual.values<std::int64_t>();
  for (std::size_t i = 0; i < want.size(); ++i) {
    const bool close = !is_float(expected.type()) ? want_whole[i] == got_whole[i]
                       : is_nan(want[i])          ? is_nan(got[i])
                       : !is_finite(want[i])      ? want[i] == got[i]
                                                  : std::abs(got[i] - want[i]) <=
                                                   allowed.absolute + allowed.relative * std::abs(want[i]);
    if (!close) return text("element ", i, " of ", want.size(), ": expected ", want[i], ", found ", got[i]);
  }
  return {};
}

bool draws_random_numbers(const ir::node& n, std::span<const tensor> operands) {
  if (n.op().is(trait::pure) || !n.bodies().empty()) return false;
  if (n.op().name != "Dropout") return true;
  const bool training = operands.size() > 2 && operands[2] && operands[2].item<bool>();
  return training && (!operands[1] || operands[1].item<double>() != 0);
}

/// How much shape inference is told about the inputs.
enum class knowledge { declared, symbols, values };

model with_inputs_known(model m, named_tensors& inputs, knowledge known) {
  const std::vector<ir::value*> ports(m.graph().inputs().begin(), m.graph().inputs().end());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (known == knowledge::values) m.graph().freeze_input(*ports[i], inputs[i].value);
    if (known != knowledge::symbols) continue;
    symbolic_shape shape;
    while (shape.size() < inputs[i].value.rank())
      shape.push_back(dim::symbol(text(ports[i]->name, '_', shape.size())));
    ports[i]->declared =
        std::make_shared<const ir::declaration>(ir::declaration{inputs[i].value.type(), shape});
  }
  if (known == knowledge::values) inputs.clear();
  ir::infer_shapes(m.graph());
  return m;
}

std::string fault_in_outputs(const named_tensors& outputs, const fs::path& data, tolerance allowed,
                             bool random) {
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const tensor expected = onnx::read_tensor(data / text("output_", i, ".pb")).value;
    const std::string fault = difference(expected, outputs[i].value, allowed, random);
    if (!fault.empty()) return text("output '", outputs[i].name, "': ", fault);
  }
  return {};
}

/// Compiles, saves, reloads and exports. The second run finds its memory used, and its kernels prepared.
std::string fault_in_program(const model& m, const named_tensors& inputs,
                             function_ref<std::string(const named_tensors&)> fault_in) {
  try {
    const std::vector<std::byte> file = to_bytes(compile(m));
    const program reloaded = program::from_bytes(file);
    session running{reloaded};
    for (int run = 0; run < 2; ++run) {
      if (const std::string fault = fault_in(running.run(inputs)); !fault.empty())
        return "compiled: " + fault;
    }
    const model exported = export_model(reloaded);
    const std::string fault = fault_in(evaluator{exported}.run(inputs));
    return fault.empty() ? "" : "exported: " + fault;
  } catch (const error& e) {
    return text("compiled: ", e.what());
  }
}

/// What is wrong, if anything.
std::string fault_in_run(const model& loaded, const fs::path& data, tolerance allowed, knowledge known) {
  named_tensors inputs;
  for (const ir::value* input : loaded.graph().inputs())
    inputs.push_back({input->name, onnx::read_tensor(data / text("input_", inputs.size(), ".pb")).value});
  const model m = with_inputs_known(loaded, inputs, known);

  test::inference_audit audit;
  bool random = false;
  evaluator_options observers;
  observers.on_value = [&](const ir::value& v, const tensor& actual) { audit.see(v, actual); };
  observers.on_operands = [&](const ir::node& n, std::span<tensor> operands) {
    random = random || draws_random_numbers(n, operands);
  };
  const named_tensors outputs = evaluator{m, observers}.run(inputs);

  const auto fault_in = [&](const named_tensors& found) {
    return fault_in_outputs(found, data, allowed, random);
  };
  std::string fault = fault_in(outputs);
  if (!fault.empty()) return fault;
  fault = audit.fault().empty() ? fault_in_program(m, inputs, fault_in) : "inference: " + audit.fault();
  if (fault.empty()) return {};
  return text(fault, known == knowledge::symbols  ? " (on symbols)"
                     : known == knowledge::values ? " (on constants)"
                                                  : "");
}

std::string fault_in_case(const fs::path& folder) {
  const model loaded = load(folder / "model.onnx");
  ir::verify(loaded.graph());
  for (int set = 0; set == 0 || fs::exists(folder / text("test_data_set_", set)); ++set) {
    for (const knowledge known : {knowledge::declared, knowledge::symbols, knowledge::values}) {
      std::string fault =
          fault_in_run(loaded, folder / text("test_data_set_", set), tolerance_of(folder), known);
      if (!fault.empty()) return fault;
    }
  }
  return {};
}

/// "passed", "refused: CAUSE" or "wrong: FAULT".
std::string outcome_of(const fs::path& folder) {
  try {
    const std::string fault = fault_in_case(folder);
    return fault.empty() ? "passed" : "wrong: " + fault;
  } catch (const error& e) {
    return text("refused: ", e.cause());
  } catch (const std::exception& e) {
    return text("wrong: an exception that is not graft::error: ", e.what());
  }
}

/// By the name of a case, what is to come of it instead of passing.
std::map<std::string, std::string> read_exceptions(std::ifstream lines) {
  std::map<std::string, std::string> listed;
  for (std::string name, rest; lines >> name && std::getline(lines >> std::ws, rest);) {
    if (!name.starts_with('#')) listed[name] = rest;
  }
  return listed;
}

/// A disputed case has to give another answer than the stored one. test_disputed_cases.py judges that answer.
bool is_as_expected(const std::string& outcome, const std::string& expected) {
  return expected.starts_with("disputed") ? outcome.starts_with("wrong: output ") : outcome == expected;
}

}  // namespace

int main(int argc, char** argv) {
  std::ifstream names{argc > 2 ? fs::path{argv[1]} / "in-scope.txt" : fs::path{}};
  if (!names || !std::ifstream{argv[2]}) {
    std::fputs("usage: conformance FOLDER EXCEPTIONS [PART_OF_A_NAME...]\ncases.py writes the FOLDER.\n",
               stderr);
    return 2;
  }
  std::map<std::string, std::string> exceptions = read_exceptions(std::ifstream{argv[2]});
  const std::vector<std::string> filters(argv + 3, argv + argc);
  std::map<std::string, int> counts;
  int surprises = 0;
  for (std::string name; names >> name;) {
    const auto listed = exceptions.extract(name);
    const auto matches = [&](const std::string& part) { return name.find(part) != std::string::npos; };
    if (!filters.empty() && std::none_of(filters.begin(), filters.end(), matches)) continue;
    const std::string expected = listed ? listed.mapped() : "passed";
    const std::string outcome = outcome_of(fs::path{argv[1]} / "node" / name);
    if (is_as_expected(outcome, expected)) {
      ++counts[expected.substr(0, expected.find(':'))];
      continue;
    }
    ++surprises;
    std::printf("%s %s\n  but expected %s\n", name.c_str(), outcome.c_str(), expected.c_str());
    std::fflush(stdout);
  }
  for (const auto& stale : exceptions) std::printf("%s is listed, but is no case\n", stale.first.c_str());
  std::printf("%d passed, %d refused, %d disputed, %d not as expected\n", counts["passed"], counts["refused"],
              counts["disputed"], surprises);
  return surprises > 0 || !exceptions.empty() ||
                 counts["passed"] + counts["refused"] + counts["disputed"] == 0
             ? 1
             : 0;
}
