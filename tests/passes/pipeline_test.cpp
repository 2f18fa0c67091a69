#include <graft/ir/builder.hpp>
#include <graft/ir/evaluator.hpp>
#include <graft/lower/passes.hpp>
#include <graft/measure/compare.hpp>
#include <graft/onnx/save.hpp>
#include <graft/ops/activation.hpp>
#include <graft/ops/conversion.hpp>
#include <graft/ops/markers.hpp>
#include <graft/ops/math.hpp>
#include <graft/ops/quantization.hpp>
#include <graft/ops/reshaping.hpp>
#include <graft/passes/detail/rule_tables.hpp>
#include <graft/passes/instruments.hpp>
#include <graft/passes/pipeline.hpp>
#include <graft/passes/precision.hpp>
#include <graft/pattern.hpp>
#include <graft/pattern/check.hpp>
#include <graft/weights/standard_rules.hpp>

#include <cmath>

#include "support/errors.hpp"
#include "support/scratch_folder.hpp"

namespace graft::pipeline_test {

tensor wavy(const extents& shape) {
  std::vector<float> elements(element_count(shape));
  for (std::size_t i = 0; i < elements.size(); ++i) elements[i] = std::sin(static_cast<float>(i * i % 1009));
  return tensor::of(shape, elements);
}

model small_network() {
  model m{11};
  ir::builder b{m.graph()};
  ir::value* x = b.input("x", element_type::float32, {1, 32, 5, 6});
  ir::value* y = b.add<ops::relu>({b.add<ops::conv>({x, b.constant(wavy({32, 32, 3, 3}), "filters")})});
  b.output("y", b.add<ops::matmul>({b.add<ops::flatten>({y}), b.constant(wavy({384, 16}), "matrix")}));
  return m;
}

element_type stored_type(const model& m, std::size_t elements) {
  for (const ir::value& v : m.graph().sources()) {
    if (v.constant().size() == elements) return v.info.type;
  }
  return element_type::unknown;
}
constexpr std::size_t filters = 32 * 32 * 3 * 3;
constexpr std::size_t matrix = 384 * 16;

double sqnr_between(const model& a, const model& b) { return compare(a, b).outputs.at(0).sqnr.value_or(0); }

struct recorder : instrument {
  recorder(std::string& to, std::string own_name) : log{&to}, name{std::move(own_name)} {}
  void before_all(const model& /*m*/) override { *log += name + "[ "; }
  void before_pass(std::string_view pass, const model& /*m*/) override { *log += text(name, '<', pass, ' '); }
  void after_pass(std::string_view pass, const model& /*m*/) override { *log += text(name, '>', pass, ' '); }
  void after_all(const model& /*m*/) override { *log += name + "] "; }

  std::string* log;
  std::string name;
};

struct greet {
  std::string_view name = "greet";
  void operator()(model& /*m*/, pass_context& context) const { context.report(severity::note, "hello"); }
};

struct nest {
  std::string_view name = "nest";
  void operator()(model& m, pass_context& context) const { pipeline{greet{}}(m, context); }
};

TEST_CASE("hooks nest, and after-hooks run in reverse") {
  std::string log;
  recorder a{log, "a"};
  recorder b{log, "b"};
  pass_context context{{.instruments = {&a, &b}, .diagnostics = [&](const diagnostic& d) {
                          log += text(d.stage, ':', d.message, ' ');
                        }}};
  model m;
  pipeline{nest{}}(m, context);
  CHECK(log == "a[ b[ a<nest b<nest a<greet b<greet greet:hello b>greet a>greet b>nest a>nest b] a] ");
}

TEST_CASE("an error names its pass") {
  pass_context context;
  CHECK_FAILS(context.run_stage("placing", model{}, [] { fail("no room"); }), "placing: no room");
}

TEST_CASE("the seven passes run in order, and the instruments see each") {
  const test::scratch_folder folder;
  graph_saver saver{folder / "graphs"};
  pass_timer timer;
  pass_context context{{.passes = {greet{}}, .instruments = {&saver, &timer}}};
  model m = small_network();
  CHECK_FALSE(lower::run_passes(m, context));
  std::string order;
  for (const pass_timer::timing& t : timer.timings()) order += t.depth == 0 ? t.name + ' ' : "";
  CHECK(order ==
        "greet channels_last subgraph_rewrite mixed_precision selective_quantize resolve_variants fuse "
        "remove_barriers ");
  CHECK(test::read_file(folder / "graphs/00_original.txt").find("Transpose") == std::string::npos);
  CHECK(test::read_file(folder / "graphs/02_channels_last.txt").find("channels_last") != std::string::npos);
  CHECK(sqnr_between(small_network(), m) > 100);
}

TEST_CASE("a barrier stops folding and rewriting until the last pass") {
  model m;
  ir::builder b{m.graph()};
  ir::value* x = b.input("x", element_type::float32, {3});
  b.output("constant", b.add<ops::neg>({b.add<ops::barrier>({b.constant(wavy({3}))})}));
  b.output("x_again", b.add<ops::barrier>({x}));
  b.output("twice", b.add<ops::neg>({b.add<ops::barrier>({b.add<ops::neg>({x})})}));
  pass_context context;
  lower::run_passes(m, context);
  std::string operators;
  for (const ir::node& n : m.graph().nodes()) operators += text(n.op().name, ' ');
  CHECK(operators == "Neg Identity Neg Neg ");
}

TEST_CASE("selective quantization takes what its rules find, and the portable model shows it") {
  model m = small_network();
  pass_context context{{.quantize = {weights::standard_rules[0]}}};
  const model portable = lower::run_passes(m, context, true).value();
  for (const model* each : {&std::as_const(m), &portable}) {
    CHECK(stored_type(*each, filters) == element_type::int8);
    CHECK(stored_type(*each, matrix) == element_type::float32);
  }
  CHECK(portable.opset == 13);
  CHECK(sqnr_between(small_network(), m) > 30);
  CHECK(sqnr_between(portable, m) > 100);
  const test::scratch_folder folder;
  CHECK(save(portable, folder / "m.onnx") > 0);
}

TEST_CASE("16-bit weights stay that way, while their readers compute in float32") {
  model m = small_network();
  pass_context context{{.precision = element_type::float16}};
  const model portable = lower::run_passes(m, context, true).value();
  CHECK(stored_type(portable, filters) == element_type::float16);
  CHECK(stored_type(m, filters) == element_type::float16);
  for (const ir::node& n : m.graph().nodes()) CHECK(n.output().info.type == element_type::float32);
  CHECK(sqnr_between(small_network(), m) > 55);
}

TEST_CASE("with exact rules only, nothing is widened") {
  model m = small_network();
  narrow_floats(m.graph(), element_type::float16);
  const model before = m;
  pass_context context{{.rules = {.exact_only = true}}};
  lower::run_passes(m, context);
  CHECK(sqnr_between(before, m) > 200);
}

TEST_CASE("widening keeps a rounding that the model asks for") {
  model m;
  ir::builder b{m.graph()};
  ir::value* half =
      b.add<ops::cast>({b.input("x", element_type::float32, {})}, attr<"to"> = element_type::float16);
  b.output("rounded", b.add<ops::cast>({half}, attr<"to"> = element_type::float32));
  b.output("stepped", b.add<ops::floor>({b.add<ops::relu>({half})}));
  b.output("entered", b.add<ops::cast>({b.add<ops::abs>({half})}, attr<"to"> = element_type::float32));
  CHECK(widen_floats(m.graph()) == 3);
  for (const named_tensor& result : evaluator{m}.run({{"x", tensor::scalar(0.99999F)}}))
    CHECK(result.value.item<float>() == 1);
}

std::size_t refuse_with_settings(ir::graph& /*g*/, const fusion_options& options) {
  fail("the least size is ", options.min_cluster_size);
}

TEST_CASE("the user's rules go first, and get the options") {
  namespace p = pattern;
  constexpr auto x = p::value<"x">;
  constexpr auto chain = p::variants(p::rule<"first">(p::relu(x.of<types::float32>()), p::max(x, p::lit<0>)),
                                     p::rule<"second">(p::relu(x), p::clip(x, p::lit<0>)));
  model m = small_network();
  pass_options options{.variants = chain};
  SUBCASE("the first of a chain wins") {
    pass_context context{options};
    lower::run_passes(m, context);
    CHECK((context.fired("first") == 1 && context.fired("second") == 0));
  }
  SUBCASE("a variant can be switched off") {
    options.rules.disable = {"first"};
    pass_context context{options};
    lower::run_passes(m, context);
    CHECK(context.fired("second") == 1);
  }
  SUBCASE("a misspelt name is an error") {
    options.rules.disable = {"frist"};
    pass_context context{options};
    CHECK_FAILS(lower::run_passes(m, context), "no rule is named 'frist'");
  }
  SUBCASE("a graph rule sees the fusion options") {
    pass_context context{{.fusions = p::rules(p::graph_rule<"refuse", refuse_with_settings>),
                          .fusion = {.min_cluster_size = 7}}};
    CHECK_FAILS(lower::run_passes(m, context), "fuse_own: the least size is 7");
  }
}

}  // namespace graft::pipeline_test
