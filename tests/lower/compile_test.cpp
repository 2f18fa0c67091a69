#include <graft/compile.hpp>
#include <graft/ir/builder.hpp>
#include <graft/lower/detail/lowering_rules.hpp>
#include <graft/ops/activation.hpp>
#include <graft/ops/arithmetic.hpp>
#include <graft/ops/convolution.hpp>
#include <graft/ops/indexing.hpp>
#include <graft/ops/markers.hpp>
#include <graft/ops/math.hpp>
#include <graft/ops/matrix.hpp>
#include <graft/ops/quantization.hpp>
#include <graft/ops/random.hpp>
#include <graft/ops/reshaping.hpp>
#include <graft/passes/instruments.hpp>
#include <graft/pattern/check.hpp>

#include <doctest/doctest.h>

#include "support/branching.hpp"
#include "support/errors.hpp"

namespace graft::test::compiling {
namespace {

constexpr element_type f32 = element_type::float32;

/// As in "Relu Add".
std::string operators_in(const code::function& function) {
  std::string names;
  for (const code::step& s : function.steps) names += text(names.empty() ? "" : " ", s.op->name);
  return names;
}

/// Compiles, and holds the program to the evaluator's answers.
program checked(const model& m, const compile_options& options = {}) {
  program made = compile(m, options);
  const program_check result = check_program(m, made, {.lossless = true});
  CHECK(result.moved.runs.count > 0);
  CHECK_MESSAGE(!result.check.failed(), to_string(result.moved));
  return made;
}

template <class Build>
model function_of_x(symbolic_shape shape, const Build& build) {
  model m;
  ir::builder b{m.graph()};
  b.output("y", build(b, b.input("x", f32, std::move(shape))));
  return m;
}

ir::value* dequantized(ir::builder& b) {
  return b.add<ops::dequantize_linear>(
      {b.constant(made_up_tensor(element_type::int8, {4, 4}, 1)), b.constant(tensor::scalar(0.5F))});
}

TEST_CASE("invariant work moves to load time") {
  const model m = function_of_x({4, 4}, [](ir::builder& b, ir::value* x) {
    return b.add<ops::add>({x, dequantized(b)});
  });
  CHECK(operators_in(checked(m).listing().load) == "DequantizeLinear");
  const program unhoisted = checked(m, {.lowering = {.hoist_invariants = false}});
  CHECK(unhoisted.listing().load.steps.empty());
  CHECK(operators_in(unhoisted.listing().main).starts_with("DequantizeLinear"));
}

TEST_CASE("random numbers and inputs with a default are not invariant") {
  model m;
  ir::builder b{m.graph()};
  ir::value* scale = &m.graph().add_input("scale", {f32, symbolic_shape{}, tensor::scalar(2.0F)});
  b.output("negated", b.add<ops::neg>({scale}));
  b.output("noise", b.add<ops::random_normal_like>({b.constant(made_up_tensor(f32, {4}, 0))}));
  const program p = compile(m);
  CHECK(p.listing().load.steps.empty());

  session running{p};
  const named_tensors first = running.run({});
  const named_tensors second = running.run({{"scale", tensor::scalar(3.0F)}});
  CHECK(first[0].value.item<float>() == -2);
  CHECK(second[0].value.item<float>() == -3);
  CHECK(first[1].value != second[1].value);
}

TEST_CASE("a subgraph gives up only the work that cannot fail") {
  model m;
  ir::builder b{m.graph()};
  ir::value* x = b.input("x", f32, {4, 4});
  const auto sound = [&](ir::builder& inner) { return inner.add<ops::add>({x, dequantized(inner)}); };
  const auto broken = [&](ir::builder& inner) {
    return inner.add<ops::gather>({dequantized(inner), inner.constant(tensor::list(ints{0, 1, 2, 9}))});
  };
  b.output("y", add_if(m.graph(), b.input("condition", element_type::boolean, {}), sound, broken));
  const program p = compile(m, reference_options());
  CHECK(operators_in(p.listing().load) == "DequantizeLinear DequantizeLinear");

  session running{p};
  const tensor data = made_up_tensor(f32, {4, 4}, 0);
  CHECK(running.run({{"x", data}, {"condition", tensor::scalar(true)}})[0].value.size() == 16);
  CHECK_FAILS(running.run({{"x", data}, {"condition", tensor::scalar(false)}}), "index 9");
}

struct own_softsign {
  using op = ops::softsign;
  static constexpr std::string_view name = "own";
  static bool accepts(request<op> node) { return node.input(0).rank == 1; }
  explicit own_softsign(request<op> /*node*/) {}
  static std::size_t prepare(const kernel_call& call) { return call.output().size(); }
  static void run(std::size_t count, const kernel_call& call) {
    const float* x = call.input(0).as<float>();
    for (std::size_t i = 0; i < count; ++i) call.output().as<float>()[i] = x[i] / (1 + std::abs(x[i]));
  }
};

model softsign_of(symbolic_shape shape) {
  return function_of_x(std::move(shape),
                       [](ir::builder& b, ir::value* x) { return b.add<ops::softsign>({x}); });
}

TEST_CASE("composite operators are expanded, by rules that keep the answers") {
  CHECK(operators_in(checked(softsign_of({8})).listing().main).find("Softsign") == std::string::npos);
  CHECK(operators_in(checked(softsign_of({8}), {.lowering = {.expand_composites = false}}).listing().main) ==
        "Softsign");
  const auto tested = check(lower::expansion_rules());
  CHECK_MESSAGE(static_cast<bool>(tested), to_string(tested));
}

TEST_CASE("a node goes to the first device that takes it") {
  const auto device_for = [](const model& m, lowering_options options) {
    return checked(m, {.lowering = std::move(options)}).listing().main.steps.at(0).device;
  };
  const device own{"own", {kernels<own_softsign>()}};
  CHECK(device_for(softsign_of({8}), {.devices = {own}}) == "own");
  CHECK(device_for(softsign_of({2, 8}), {.devices = {own}, .default_device = "reference"}) == "reference");

  const model flat =
      function_of_x({2, 3, 4}, [](ir::builder& b, ir::value* x) { return b.add<ops::flatten>({x}); });
  CHECK(device_for(flat, {.devices = {own}}) == "cpu");
  CHECK(device_for(flat, {.default_device = "reference"}) == "reference");
  CHECK(device_for(flat, {.on_reference = {"Flatten"}}) == "reference");
  CHECK_FAILS(compile(flat, {.lowering = {.default_device = "gpu"}}),
              "place: there is no default device 'gpu'");
  CHECK_FAILS(compile(flat, {.lowering = {.on_reference = {"Flaten"}}}), "no operator is named 'Flaten'");
}

TEST_CASE("the clean-up folds what a barrier kept from the passes") {
  const model m = function_of_x({4}, [](ir::builder& b, ir::value* x) {
    ir::value* hidden = b.add<ops::barrier>({b.constant(made_up_tensor(f32, {4}, 1))});
    return b.add<ops::add>({x, b.add<ops::barrier>({b.add<ops::neg>({hidden})})});
  });
  CHECK(checked(m).listing().load.steps.empty());
  CHECK(operators_in(checked(m, {.lowering = {.clean_up = false}}).listing().load) == "Neg");
}

TEST_CASE("the data format decides whether a convolution has transposes around it") {
  const model m = function_of_x({1, 4, 6, 6}, [](ir::builder& b, ir::value* x) {
    return b.add<ops::conv>({x, b.constant(made_up_tensor(f32, {8, 4, 3, 3}, 1))});
  });
  const program last = checked(m);
  CHECK(operators_in(last.listing().main).ends_with("Transpose"));
  CHECK(operators_in(checked(m, {.passes = {.channels_last = false}}).listing().main) == "Conv");
  CHECK(export_model(last).graph().nodes().size() == 1);
}

TEST_CASE("hooks fire around each stage") {
  pass_timer timer;
  static_cast<void>(compile(softsign_of({8}), {.passes = {.instruments = {&timer}}}));
  std::string stages;
  for (const pass_timer::timing& each : timer.timings()) stages += each.depth == 0 ? each.name + ' ' : "";
  CHECK(stages.starts_with("expand optimize channels_last "));
  CHECK(stages.ends_with(
      " remove_barriers clean_up translate hoist place form_streams plan_memory record_source "));
}

TEST_CASE("the source graph shares the weights, and can be left out") {
  const tensor weight = made_up_tensor(f32, {256, 256}, 1);
  const model m = function_of_x({"batch", 256}, [&](ir::builder& b, ir::value* x) {
    return b.add<ops::matmul>({x, b.constant(weight, "w")});
  });
  const std::vector<std::byte> file = to_bytes(compile(m));
  CHECK(file.size() < weight.bytes().size() * 11 / 10);

  const model exported = export_model(program::from_bytes(file));
  CHECK(exported.opset == m.opset);
  REQUIRE(exported.graph().inputs().size() == 1);
  CHECK(exported.graph().nodes().front().input(1)->name == "w");
  CHECK(exported.graph().nodes().front().input(1)->constant() == weight);
  CHECK_FAILS(export_model(compile(m, {.keep = debug_info::none})), "stripped");
}

TEST_CASE("the check tells a program that is not its model's") {
  const model other = function_of_x({8}, [](ir::builder& b, ir::value* x) { return b.add<ops::tanh>({x}); });
  CHECK(check_program(softsign_of({8}), compile(softsign_of({8})), {.lossless = true}).check.passed());
  CHECK(check_program(other, compile(softsign_of({8})), {.lossless = true}).check.failed());
}

}  // namespace
}  // namespace graft::test::compiling
