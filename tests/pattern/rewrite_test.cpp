#include <graft/ir/builder.hpp>
#include <graft/ir/evaluator.hpp>
#include <graft/ir/traverse.hpp>
#include <graft/ops/activation.hpp>
#include <graft/ops/control_flow.hpp>
#include <graft/ops/conversion.hpp>
#include <graft/ops/math.hpp>
#include <graft/ops/matrix.hpp>
#include <graft/ops/movement.hpp>
#include <graft/ops/reshaping.hpp>
#include <graft/ops/selection.hpp>
#include <graft/optimize.hpp>
#include <graft/pattern.hpp>
#include <graft/pattern/print.hpp>

#include "support/errors.hpp"
#include "support/rewriting.hpp"

using namespace graft;
using namespace graft::pattern;

namespace rewrite_test {
namespace {

constexpr auto x = value<"x">;
constexpr auto y = value<"y">;
constexpr auto a = constant<"a">;
constexpr auto b = constant<"b">;

constexpr auto merge_shifts = rule<"merge_shifts_too">((x + a) + b, x + (a + b)).approximate();
constexpr auto drop_one = rule<"drop_one">(x * lit<1>, x);

}  // namespace

TEST_CASE_FIXTURE(test::rewriting,
                  "operands match either way round, and constants fold as the replacement is built") {
  ir::value * sum = in;
  for (int i = 1; i <= 4; ++i)
    sum =
        g.add<ops::add>(i % 2 == 0 ? std::vector{sum, number(float(i))} : std::vector{number(float(i)), sum});
  g.output("out", sum);
  CHECK(apply(rules(merge_shifts)).fired("merge_shifts_too") == 3);
  CHECK(operators() == "Add");
  CHECK(m.graph().nodes().front().input(1)->constant() == tensor::scalar(10.0F));
  CHECK(m.graph().sources().size() == 2);
}

TEST_CASE_FIXTURE(test::rewriting, "the matcher backtracks out of a guard and an alternative") {
  constexpr auto is_relu = [](const ir::value& v) {
    return v.producer() != nullptr && v.producer()->is<ops::relu>();
  };
  constexpr auto pick = rule<"pick">(abs(either(x - y, x + y)), x).when<is_relu>(x);
  g.output("out", g.add<ops::abs>({g.add<ops::add>({g.add<ops::neg>({in}), g.add<ops::relu>({in})})}));
  CHECK(apply(rules(pick)).rewrites == 1);
  CHECK(operators() == "Relu");
}

TEST_CASE_FIXTURE(test::rewriting, "a repeated capture means the same value") {
  g.output("same", g.add<ops::max>({in, in}));
  g.output("other", g.add<ops::max>({in, g.add<ops::neg>({in})}));
  CHECK(apply(rules(rule<"max_of_one">(max(x, x), x))).rewrites == 1);
  CHECK(operators() == "Identity Neg Max");
}

TEST_CASE_FIXTURE(test::rewriting, "an inner value with another reader stops a rule, unless it is shared") {
  ir::value * negated = g.add<ops::neg>({in});
  g.output("first", g.add<ops::abs>({negated}));
  g.output("second", negated);
  CHECK(apply(rules(rule<"plain">(abs(-x), abs(x)))).rewrites == 0);
  CHECK(missed("is an output"));
  CHECK(apply(rules(rule<"sharing">(abs(shared(-x)), abs(x)))).rewrites == 1);
  CHECK(m.graph().outputs()[0]->producer()->input(0) == in);
}

TEST_CASE_FIXTURE(test::rewriting,
                  "an attribute that the pattern does not mention has to be at its default") {
  g.output("steep", g.add<ops::relu>({g.add<ops::leaky_relu>({in}, attr<"alpha"> = -1)}));
  g.output("plain", g.add<ops::relu>({g.add<ops::leaky_relu>({in}, attr<"alpha"> = 0.01)}));
  CHECK(apply(rules(rule<"absorb">(relu(leaky_relu(x)), relu(x)))).rewrites == 1);
  CHECK(operators() == "LeakyRelu Relu Relu");
  CHECK(missed("'alpha', which the pattern does not mention"));
}

TEST_CASE_FIXTURE(test::rewriting, "a replacement of another shape is refused, and leaves nothing behind") {
  g.output("wider", g.add<ops::mul>({in, filled({2, 1, 1}, 1)}));
  g.output("maybe_wider", g.add<ops::mul>({in, filled({4, 3}, 1)}));
  CHECK(apply(rules(rule<"as_abs">(x * lit<1>, abs(x + lit<0>)))).rewrites == 0);
  CHECK(missed("where the original is float32[2, n, 3]"));
  CHECK(operators() == "Mul Mul");
  CHECK(m.graph().sources().size() == 3);
}

TEST_CASE_FIXTURE(test::rewriting, "where the rank is unknown, only a scalar is known not to broadcast") {
  ir::value * any = &m.graph().add_input("any", {element_type::float32});
  g.output("scalar", g.add<ops::relu>({g.add<ops::mul>({any, number(1)})}));
  g.output("list", g.add<ops::relu>({g.add<ops::mul>({any, filled({1}, 1)})}));
  g.output("reshaped",
           g.add<ops::relu>({g.add<ops::reshape>({in, g.input("to", element_type::int64, {2})})}));
  apply(rules(drop_one, rule<"drop_reshape">(reshape(x, y), x)));
  CHECK(operators() == "Relu Mul Relu Reshape Relu");
}

TEST_CASE_FIXTURE(test::rewriting, "a literal is exact, so an epsilon is not zero") {
  g.output("out", g.add<ops::relu>({g.add<ops::add>({in, number(1e-30F)})}));
  CHECK(apply(rules(rule<"drop_zero">(x + lit<0>, x))).rewrites == 0);
}

TEST_CASE_FIXTURE(test::rewriting, "a rule fires only if its result exists at the model's opset") {
  constexpr auto fuse = rule<"fuse">(x * hard_sigmoid(x), hard_swish(x));
  g.output("out", g.add<ops::mul>({in, g.add<ops::hard_sigmoid>({in})}));
  m.opset = 13;
  CHECK(apply(rules(fuse)).rewrites == 0);
  CHECK(missed("HardSwish needs opset 14"));
  m.opset = 14;
  CHECK(apply(rules(fuse)).rewrites == 1);
}

TEST_CASE_FIXTURE(test::rewriting,
                  "approximate rules stay away from overflow and from steps that magnify rounding") {
  const auto shifted = [&](float first, float second) {
    return g.add<ops::add>({g.add<ops::add>({in, number(first)}), number(second)});
  };
  g.output("huge", shifted(3e38F, 3e38F));
  g.output("size", g.add<ops::floor>({shifted(0.1F, 0.9F)}));
  CHECK(apply(rules(merge_shifts)).rewrites == 0);
  CHECK(missed("not finite"));
  CHECK(missed("could change what a Floor further on"));
}

TEST_CASE_FIXTURE(test::rewriting, "a tied weight is not duplicated") {
  constexpr auto fold = rule<"fold">(matmul(x, a) * b, matmul(x, a * b)).approximate();
  ir::value * tied = filled({3, 4096}, 2);
  g.output("scaled", g.add<ops::mul>({g.add<ops::matmul>({in, tied}), number(3)}));
  g.output("plain", g.add<ops::matmul>({in, tied}));
  CHECK(apply(rules(fold)).rewrites == 0);
  CHECK(missed("would grow by"));
  CHECK(apply(rules(fold), {.growth_limit = 1 << 20}).rewrites == 1);
  CHECK(tied->constant().values<float>()[0] == 2);
}

TEST_CASE_FIXTURE(test::rewriting, "optional nodes and inputs") {
  constexpr auto bounded =
      rule<"bounded">(clip(maybe(relu(x)), lit<0>, optional(a)), relu(clip(x, lit<-1>, a)));
  g.output("both", g.add<ops::clip>({g.add<ops::relu>({in}), number(0), number(6)}));
  g.output("neither", g.add<ops::clip>({in, number(0)}));
  CHECK(apply(rules(bounded)).rewrites == 2);
  CHECK(operators() == "Clip Relu Clip Relu");
  CHECK(m.graph().outputs()[1]->producer()->input(0)->producer()->inputs().size() == 2);
}

TEST_CASE_FIXTURE(test::rewriting, "a repeated optional input is omitted everywhere or nowhere") {
  constexpr auto once = rule<"clip_once">(clip(clip(x, optional(a)), optional(a)), clip(x, a));
  ir::value * floor = number(1);
  const auto clipped_twice = [&](const char * name, ir::value * inner, ir::value * outer) {
    g.output(name, g.add<ops::clip>({g.add<ops::clip>({in, inner}), outer}));
  };
  clipped_twice("inner", floor, nullptr);
  clipped_twice("outer", nullptr, floor);
  CHECK(apply(rules(once)).rewrites == 0);
  CHECK(missed("an omitted input is not the a found elsewhere"));
  CHECK(missed("is omitted elsewhere"));
  clipped_twice("both", floor, floor);
  clipped_twice("neither", nullptr, nullptr);
  CHECK(apply(rules(once)).rewrites == 2);
}

TEST_CASE_FIXTURE(test::rewriting, "several outputs of one node") {
  constexpr auto top = op<ops::top_k>(-x, y);
  constexpr auto bottom = op<ops::top_k>(x, y, attr<"largest"> = lit<false>);
  ir::node& n = g.add_node<ops::top_k>(2, {g.add<ops::neg>({in}), g.constant(tensor::list(ints{2}))});
  g.output("values", &n.output(0));
  g.output("indices", &n.output(1));
  CHECK(apply(rules(rule<"values_only">(top, -bottom))).rewrites == 0);
  CHECK(apply(rules(rule<"both">(outputs(top, output<1>(top)), outputs(-bottom, output<1>(bottom)))))
            .rewrites == 1);
  CHECK(operators() == "TopK Neg");
}

TEST_CASE_FIXTURE(test::rewriting,
                  "siblings are replaced before the first of them, unless one feeds the other") {
  constexpr auto stacked = concat(x + y, x - value<"z">, attr<"axis"> = lit<1>);
  constexpr auto join =
      rule<"join">(outputs(max(x, y), min(x, value<"z">)), split(stacked, list<3, 3>, attr<"axis"> = lit<1>));
  ir::value * first = g.add<ops::max>({in, number(1)});
  g.output("between", g.add<ops::relu>({first}));
  SUBCASE("independent") {
    g.output("second", g.add<ops::min>({in, number(2)}));
    CHECK(apply(rules(join)).rewrites == 1);
    CHECK(operators() == "Add Sub Concat Split Relu");
  }
  SUBCASE("dependent") {
    g.output("second", g.add<ops::min>({in, first}));
    CHECK(apply(rules(join)).rewrites == 0);
    CHECK(missed("depends on what it replaces"));
  }
}

TEST_CASE_FIXTURE(test::rewriting,
                  "rules enter subgraphs, where an outer value reaches an output through Identity") {
  ir::value * outer = g.add<ops::mul>({g.add<ops::relu>({in}), number(1)});
  ir::node& choice = g.add_node<ops::if_else>(1, {g.input("c", element_type::boolean, {})},
                                              attr<"then_branch"> = body{0}, attr<"else_branch"> = body{1});
  for (const char * name : {"then", "else"}) {
    ir::builder branch{choice.add_body()};
    branch.output(name, branch.add<ops::mul>({outer, number(1)}));
  }
  g.output("out", &choice.output());
  CHECK(apply(rules(drop_one)).changed_subgraphs);
  CHECK(operators() == "Relu If Identity Identity");
}

TEST_CASE_FIXTURE(test::rewriting, "rules that keep undoing each other are an error that names them") {
  g.output("out", g.add<ops::relu>({in}));
  constexpr auto x32 = x.of<types::float32>();
  CHECK_FAILS(rewrite(m, rules(rule<"there">(relu(x32), abs(x)), rule<"idle">(-(-x), x),
                               rule<"back">(abs(x), relu(x)))),
              "the rules there and back keep undoing each other");
  CHECK(ir::node_count(m.graph()) == 1);
}

TEST_CASE_FIXTURE(test::rewriting, "rules are switched by name and by exactness") {
  constexpr auto set = rules(merge_shifts, drop_one.opt_in());
  g.output("out",
           g.add<ops::add>({g.add<ops::add>({g.add<ops::mul>({in, number(1)}), number(1)}), number(2)}));
  CHECK(apply(set, {.exact_only = true}).rewrites == 0);
  CHECK(apply(set, {.enable = {"drop_one"}, .disable = {"merge_shifts_too"}}).last_rule == "drop_one");
  CHECK(operators() == "Add Add");
  CHECK_FAILS(apply(set, {.disable = {"absent"}}), "no rule is named 'absent'");
}

TEST_CASE_FIXTURE(test::rewriting, "no depth of graph overflows the stack") {
  ir::value * last = in;
  for (int i = 0; i < 100'000; ++i) last = g.add<ops::abs>({last});
  g.output("out", g.add<ops::mul>({last, number(0)}));
  CHECK(rewrite(m, rules(rule<"forget">(x * lit<0>, expand(lit<0>, shape_of(x))),
                         rule<"same_shape">(shape_of(abs(x)), shape_of(x))))
            .nodes_after == 2);
}

TEST_CASE_FIXTURE(test::rewriting, "optimize names the guilty rule and leaves the model as it was") {
  ir::value * last = g.add<ops::identity>({g.add<ops::identity>({in})});
  last = g.add<ops::tanh>({g.add<ops::identity>({g.add<ops::abs>({last})})});
  g.output("out", g.add<ops::mul>({g.add<ops::identity>({last}), number(1)}));
  const std::string before = operators();
  CHECK_FAILS(optimize(m, {}, rules(rule<"wishful">(abs(x), x))), "the rule wishful changes the answers");
  CHECK(operators() == before);
  CHECK(optimize(m).check.passed());
  CHECK(operators() == "Abs Tanh");
}

TEST_CASE("a rule prints as its algebra") {
  CHECK(to_string(*static_cast<rule_table>(rules(merge_shifts)).rules[0]) ==
        "merge_shifts_too [approximate]\n     (x + a) + b\n  -> x + (a + b)");
}

}  // namespace rewrite_test
