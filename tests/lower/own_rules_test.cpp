// The user's rules and devices against Graft's own, in optimize, compile and legalize.
#include <graft/compile.hpp>
#include <graft/legalize.hpp>
#include <graft/lower/passes.hpp>
#include <graft/ops/activation.hpp>
#include <graft/ops/conversion.hpp>
#include <graft/ops/convolution.hpp>
#include <graft/ops/logic.hpp>
#include <graft/ops/math.hpp>
#include <graft/ops/matrix.hpp>
#include <graft/ops/normalization.hpp>
#include <graft/ops/reduction.hpp>
#include <graft/optimize.hpp>

#include <numbers>

#include "support/errors.hpp"
#include "support/rewriting.hpp"

namespace graft::test::own_rules {
namespace {

using namespace pattern;

constexpr auto x = value<"x">;
constexpr auto p = value<"p">;
constexpr auto b = constant<"b">;
constexpr auto w = constant<"w">;
constexpr auto rest = values<"rest">;
constexpr auto epsilon = attr_value<"epsilon">;

constexpr auto lower_gelu =
    rule<"lower_gelu">(gelu(x), x*(erf(x / about<std::numbers::sqrt2>) + lit<1>)*lit<0.5>).approximate();
constexpr auto centred = x - reduce_mean(x, list<-1>);
constexpr auto lower_norm =
    rule<"lower_norm">(layer_normalization(x, w, b, attr<"epsilon"> = epsilon),
                       centred / sqrt(reduce_mean(centred * centred, list<-1>) + epsilon) * w + b)
        .approximate();
constexpr auto lowerings = rules(lower_gelu, lower_norm);

template <class Base, fixed_string Name>
struct then_relu {
  static constexpr auto signature = define_like<Base>("test", Name.view());
  static void compute(call<then_relu> op) { op.set_output(0, evaluate<ops::relu>({evaluate_base(op)})); }
};
using conv_relu = then_relu<ops::conv, "ConvRelu">;
using gemm_relu = then_relu<ops::gemm, "GemmRelu">;

constexpr auto fuse_conv = rule<"fuse_conv">(relu(p = conv(rest)), amend<conv_relu>(p));
constexpr auto fuse_linear =
    rule<"fuse_linear">(relu(matmul(x.of_rank<2>(), w) + b), op<gemm_relu>(x, w, b)).approximate();

template <class Op>
struct on_reference {
  using op = Op;
  static constexpr std::string_view name = "on_reference";
  static bool accepts(request<op> /*node*/) { return true; }

  explicit on_reference(request<op> node) : attributes{node.attributes.begin(), node.attributes.end()} {}
  static int prepare(const kernel_call& /*call*/) { return 0; }
  void run(int /*plan*/, const kernel_call& call) const {
    std::vector<tensor> inputs;
    for (const tensor_view& v : call.inputs)
      inputs.push_back(tensor::of({v.shape.begin(), v.shape.end()},
                                  floats{v.as<float>(), v.as<float>() + element_count(v.shape)}));
    graft::detail::lone_host host{*call.pool};
    std::ranges::copy(invoke(descriptor_of<Op>(), attributes, inputs, 1, host)[0].template values<float>(),
                      call.output().as<float>());
  }

  std::vector<attribute_value> attributes;
};

struct network : rewriting {
  network() { m.opset = 20; }

  ir::value* wavy(const extents& shape, element_type type = element_type::float32) {
    return g.constant(
        made_up_tensor(element_type::float32, shape, m.graph().value_id_limit()).converted(type));
  }

  ir::value* transformer_block(ir::value* v) {
    return g.add<ops::layer_normalization>(
        {g.add<ops::gelu>({v}), wavy({3}, v->info.type), wavy({3}, v->info.type)});
  }

  void add_convolutions() {
    ir::value* v = g.input("image", element_type::float32, {1, 2, 6, 6});
    v = g.add<ops::conv>({v, wavy({2, 2, 3, 3})}, attr<"kernel_shape"> = ints{3, 3},
                         attr<"pads"> = ints{1, 1, 1, 1});
    v = g.add<ops::batch_normalization>({v, wavy({2}), wavy({2}), wavy({2}), filled({2}, 2)});
    g.output("out", g.add<ops::sigmoid>({g.add<ops::conv>({g.add<ops::relu>({v}), wavy({2, 2, 1, 1})})}));
  }

  /// As in "Relu@cpu".
  std::string compiled(const compile_options& options) {
    const program made = compile(m, options);
    const verdict found = check_program(m, made, {.lossless = true}).check;
    CHECK_MESSAGE(found.passed(), found.explained());
    std::string steps;
    for (const code::step& s : made.listing().main.steps) steps += text(s.op->name, '@', s.device, ' ');
    return steps;
  }
};

bool has(const std::string& all, std::string_view part) { return all.find(part) != std::string::npos; }

}  // namespace

TEST_CASE_FIXTURE(network, "a lowering overrules the built-in rule that undoes it") {
  g.output("out", transformer_block(in));
  SUBCASE("in optimize, and afterwards") {
    const optimize_report report = optimize(m, {}, lowerings);
    CHECK(report.check.passed());
    CHECK(report.rewrites.fired("lower_gelu") == 1);
    CHECK(report.rewrites.fired("lower_norm") == 1);
    CHECK(report.rewrites.nodes_after == 14);
    CHECK(optimize(m).rewrites.rewrites == 0);
  }
  SUBCASE("in compile") {
    const std::string steps = compiled({.passes = {.rewrites = lowerings}});
    CHECK_FALSE(has(steps, "FusedNorm"));
    CHECK(has(steps, "ReduceAxes"));
  }
}

TEST_CASE_FIXTURE(network, "a rule overrules one that undoes it from below its root, or in a later pass") {
  g.output("out", g.add<ops::exp>({g.add<ops::mul>({in, in})}));
  SUBCASE("below") {
    constexpr auto pad_out = rules(rule<"pad_out">(exp(x * x), exp(identity(x * x))));
    CHECK(optimize(m, {}, pad_out).rewrites.rewrites == 1);
    CHECK(operators() == "Mul Identity Exp");
  }
  SUBCASE("later") {
    CHECK(has(compiled({.passes = {.rewrites = rules(rule<"as_power">(x * x, pow(x, lit<2>)))}}), "Pow@"));
  }
}

TEST_CASE_FIXTURE(network, "a smaller built-in pattern leaves the user's larger one its match") {
  // The weights are a constant only once they are folded, and the Identity is in the way until it goes.
  ir::value* sums = g.add<ops::add>({g.add<ops::matmul>({in, g.add<ops::neg>({wavy({3, 4})})}), wavy({4})});
  g.output("out", g.add<ops::relu>({g.add<ops::identity>({sums})}));
  g.output("plain", g.add<ops::add>({g.add<ops::matmul>({in, wavy({3, 4})}), wavy({4})}));
  SUBCASE("as a rewrite") {
    CHECK(optimize(m, {}, rules(fuse_linear)).check.passed());
    CHECK(operators() == "GemmRelu Gemm");
  }
  SUBCASE("as a fusion") {
    CHECK(compiled({.passes = {.fusions = rules(fuse_linear)}}) == "GemmRelu@reference FusedMatMul@cpu ");
  }
}

TEST_CASE_FIXTURE(network, "a Conv fusion fires on defaults, after folding, and the other Convs stay tuned") {
  add_convolutions();
  const std::string steps = compiled({.passes = {.fusions = rules(fuse_conv)}});
  CHECK(steps.starts_with("ConvRelu@reference Transpose@cpu FusedConv@cpu"));
}

TEST_CASE_FIXTURE(network, "a fusion keeps its match from any built-in rule that overlaps it") {
  constexpr auto z = value<"z">;
  const auto fires = [&](const rule_table& fusions) {
    pass_context context{{.fusions = fusions}};
    lower::run_passes(m, context);
    return context.fired("mine");
  };
  SUBCASE("at its root") {
    g.output("out",
             g.add<ops::layer_normalization>({g.add<ops::add>({in, g.add<ops::exp>({in})}), wavy({3})}));
    CHECK(fires(rules(rule<"mine">(layer_normalization(x + z, w), layer_normalization(sum(x, z), w)))) == 1);
  }
  SUBCASE("around it") {
    ir::value* curve = g.add<ops::erf>({g.add<ops::div>({in, number(std::numbers::sqrt2_v<float>)})});
    g.output("out",
             g.add<ops::mul>({g.add<ops::mul>({in, g.add<ops::add>({curve, number(1)})}), number(0.5F)}));
    CHECK(fires(rules(rule<"mine">(erf(x), tanh(x)))) == 1);
  }
  SUBCASE("at its operand") {
    ir::value* sums =
        g.add<ops::conv>({g.input("image", element_type::float32, {1, 2, 6, 6}), wavy({2, 2, 1, 1})});
    g.output("out", g.add<ops::relu>({g.add<ops::add>({sums, wavy({2, 1, 1})})}));
    CHECK(fires(rules(rule<"mine">(relu(x + b), max(x, -b) + b))) == 1);
  }
}

TEST_CASE_FIXTURE(network, "a device keeps a node that a built-in rule would only read through") {
  g.output("out",
           g.add<ops::matmul>({in, g.add<ops::transpose>({g.input("rows", element_type::float32, {4, 3})})}));
  const device mine{"mine", {kernels<on_reference<ops::transpose>>()}};
  CHECK(compiled({.lowering = {.devices = {mine}}}) == "Transpose@mine FusedMatMul@cpu ");
}

TEST_CASE_FIXTURE(network, "legalize needs no ranks, and may lower a node by way of its readers") {
  ir::value* any = &m.graph().add_input("any", {element_type::float32});
  g.output("out", g.add<ops::mul>({number(3), g.add<ops::reciprocal>({g.add<ops::hard_swish>({any})})}));
  legalize(m, matching(one_of<"n", ops::add, ops::mul, ops::div, ops::clip>),
           rules(rule<"swish">(hard_swish(x), x * clip(x / lit<6> + lit<0.5>, lit<0>, lit<1>)),
                 rule<"divide">(b * shared(reciprocal(x)), b / x)));
  CHECK(operators() == "Div Add Clip Mul Div");
}

TEST_CASE_FIXTURE(network, "a device gets the Convs and Relus that it accepts") {
  add_convolutions();
  const device mine{"mine", {kernels<on_reference<ops::conv>, on_reference<ops::relu>>()}};
  CHECK(compiled({.lowering = {.devices = {mine}}}) == "Conv@mine Relu@mine Conv@mine Sigmoid@cpu ");
}

TEST_CASE_FIXTURE(network,
                  "legalize lowers what is not supported, in 16 bits and ahead of a comparison too") {
  const node_filter supported = [](const ir::node& n) {
    return !n.is<ops::gelu>() && !n.is<ops::layer_normalization>();
  };
  g.output("halves", transformer_block(g.input("half", element_type::float16, {2, 3})));
  g.output("compared", g.add<ops::greater>({g.add<ops::gelu>({in}), number(0.5F)}));
  g.output("untouched", g.add<ops::mul>({in, number(1)}));
  const rewrite_report report = legalize(m, supported, rules(lowerings, rule<"unwanted">(x * lit<1>, x)));
  CHECK(report.fired("lower_gelu") == 2);
  CHECK(report.fired("lower_norm") == 1);
  CHECK(report.fired("unwanted") == 0);
  CHECK(m.graph().outputs()[2]->producer()->is<ops::mul>());
}

TEST_CASE_FIXTURE(network, "legalize names each node that is left, and why") {
  ir::value* fast = g.add<ops::gelu>({g.add<ops::gelu>({in})}, attr<"approximate"> = "tanh");
  fast->producer()->name = "fast";
  g.output("out", g.add<ops::floor>({fast}));
  m.graph().nodes().back().name = "step";
  const node_filter supported =
      matching(one_of<"n", ops::add, ops::mul, ops::div>, erf(x.of<types::float32>()));
  CHECK_FAILS(legalize(m, supported, lowerings), "Gelu 'fast': lower_gelu did not fire, as");
  CHECK_FAILS(legalize(m, supported, lowerings),
              "'approximate', which the pattern does not mention\n  Floor 'step': no lowering");
  CHECK(operators() == "Gelu Gelu Floor");
}

TEST_CASE_FIXTURE(network, "legalize raises the opset only if a lowering needs that") {
  m.opset = 11;
  g.output("out", g.add<ops::mul>({in, g.add<ops::hard_sigmoid>({in}, attr<"alpha"> = 1.0 / 6)}));
  constexpr auto whole =
      rules(rule<"whole">(x * hard_sigmoid(x, attr<"alpha"> = about<1.0 / 6>), hard_swish(x)).approximate());
  legalize(m, matching(any_node<"n">), whole);
  CHECK(m.opset == 11);
  legalize(m, matching(hard_swish(x)), whole);
  CHECK(operators() == "HardSwish");
  CHECK(m.opset == 14);
}

}  // namespace graft::test::own_rules
