#include <graft/ir/dot.hpp>
#include <graft/ir/evaluator.hpp>
#include <graft/ir/print.hpp>
#include <graft/ir/verify.hpp>
#include <graft/ops/arithmetic.hpp>
#include <graft/ops/random.hpp>

#include "support/branching.hpp"
#include "support/errors.hpp"

using namespace graft;

namespace {

constexpr element_type f32 = element_type::float32;
constexpr op_descriptor mystery{{.domain = "acme", .name = "Mystery", .traits = trait::foreign}};

tensor pair_of(float a, float b) { return tensor::of<float>({2}, {a, b}); }

/// y = c ? 2x * x : 2x - 1, where only the branches read 2x.
model branching_model() {
  model m;
  ir::builder b{m.graph()};
  ir::value* x = b.input("x", f32, {"n"});
  ir::value* c = b.input("c", element_type::boolean, {});
  ir::value* twice = b.add<ops::add>({x, x});
  twice->name = "twice";
  b.output("y", test::add_if(
                    m.graph(), c,
                    [&](ir::builder& in) {
                      return in.add<ops::mul>({twice, x});
                    },
                    [&](ir::builder& in) {
                      return in.add<ops::sub>({twice, in.constant(tensor::scalar(1.0F), "one")});
                    }));
  return m;
}

ir::node& first_in_branch(model& m, std::size_t branch) {
  return m.graph().nodes().back().bodies()[branch]->nodes().front();
}

}  // namespace

TEST_CASE("the evaluator keeps captured values for subgraphs, and tells which ran") {
  const model m = branching_model();
  std::vector<const ir::graph*> entered;
  evaluator network{m, {.on_subgraph = [&](const ir::graph& g) { entered.push_back(&g); }}};
  CHECK(network.run({{"c", tensor::scalar(true)}, {"x", pair_of(1, 3)}})[0].value == pair_of(2, 18));
  CHECK(network.run({{"x", pair_of(1, 3)}, {"c", tensor::scalar(false)}})[0].value == pair_of(1, 5));
  const auto branches = m.graph().nodes().back().bodies();
  CHECK(entered == std::vector<const ir::graph*>{branches[0].get(), branches[1].get()});
}

TEST_CASE("the evaluator frees each value after its last use") {
  model m;
  ir::builder b{m.graph()};
  ir::value* v = b.input("x", f32, {2});
  for (int i = 0; i < 10; ++i) v = b.add<ops::add>({v, v});
  b.output("y", v);

  std::vector<std::weak_ptr<const void>> results;
  std::ptrdiff_t most_alive = 0;
  const auto watch = [&](const ir::value& made, const tensor& contents) {
    if (made.producer() != nullptr) results.push_back(contents.storage().owner);
    most_alive = std::max(most_alive, std::count_if(results.begin(), results.end(),
                                                    [](const auto& r) { return !r.expired(); }));
  };
  CHECK(evaluator{m, {.on_value = watch}}.run({{"x", pair_of(1, 2)}})[0].value == pair_of(1024, 2048));
  CHECK(most_alive == 2);
}

TEST_CASE("wrong inputs say what was expected and what was found") {
  model m;
  ir::builder b{m.graph()};
  ir::value* sum = b.add<ops::add>({b.input("a", f32, {"n", 1}), b.input("b", f32, {"n"})});
  b.output("y", b.add<ops::mul>(
                    {sum, &m.graph().add_input("gain", {f32, symbolic_shape{}, tensor::scalar(2.0F)})}));
  evaluator network{m};
  const named_tensor a{"a", tensor::of<float>({1, 1}, {1})};
  const named_tensor good{"b", tensor::of<float>({1}, {2})};
  CHECK(network.run({a, good})[0].value.item<float>() == 6);
  CHECK(network.run({a, good, {"gain", tensor::scalar(3.0F)}})[0].value.item<float>() == 9);
  CHECK_FAILS(network.run({a}), "the input 'b' (float32[n]) is missing; found 'a'");
  CHECK_FAILS(network.run({a, good, {"z", a.value}}), "no input 'z'; its inputs are 'a', 'b', 'gain'");
  CHECK_FAILS(network.run({a, good, good}), "'b' is given twice");
  CHECK_FAILS(network.run({a, {"b", tensor::of<int>({1}, {2})}}), "'b' must be float32[n], but is int32[1]");
  CHECK_FAILS(network.run({a, {"b", a.value}}), "'b' must be float32[n], but is float32[1, 1]");
  CHECK_FAILS(network.run({a, {"b", pair_of(1, 2)}}), "'n' is 1 in the input 'a', but 2 in the input 'b'");
}

TEST_CASE("an error names the innermost node, and an unknown operator is refused only where it is needed") {
  model m;
  ir::builder b{m.graph()};
  ir::value* x = b.input("x", element_type::int32, {});
  ir::node& unused = m.graph().insert(nullptr, mystery, std::array{x}, {});
  const auto divide = [&](ir::builder& in) {
    ir::value* quotient = in.add<ops::div>({x, x});
    quotient->producer()->name = "ratio";
    return quotient;
  };
  b.output("y", test::add_if(m.graph(), b.input("c", element_type::boolean, {}), divide,
                             [&](ir::builder& in) { return &in.add_node(mystery, 1, {}, {}).output(); }));
  const auto run = [&](int number, bool c) {
    return evaluator{m}.run({{"x", tensor::scalar(number)}, {"c", tensor::scalar(c)}});
  };
  CHECK(run(4, true)[0].value.item<int>() == 1);
  CHECK_FAILS(run(0, true), "Div 'ratio': integer division by zero");
  CHECK_FAILS(run(4, false), "no kernel for the operator acme.Mystery");
  b.output("z", &unused.output());
  CHECK_FAILS(evaluator{m}, "no kernel for the operator acme.Mystery");
}

TEST_CASE("an endless loop is an error") {
  model m;
  ir::builder b{m.graph()};
  ir::node& forever =
      b.add_node<ops::loop>(1, {nullptr, nullptr, b.input("x", f32, {2})}, attr<"body"> = body{0});
  ir::builder inner{forever.add_body()};
  inner.input("i", element_type::int64, {});
  inner.output("", inner.input("go", element_type::boolean, {}));
  inner.output("", inner.input("state", f32, {2}));
  b.output("y", &forever.output());
  CHECK_FAILS((evaluator{m, {.max_subgraph_runs = 100}}.run({{"x", pair_of(1, 2)}})), "more than 100 times");
}

TEST_CASE("random numbers follow the seed and the run") {
  model m;
  ir::builder b{m.graph()};
  b.output("first", b.add<ops::random_normal>({}, attr<"shape"> = ints{4}));
  b.output("second", b.add<ops::random_normal>({}, attr<"shape"> = ints{4}));
  evaluator network{m};
  const named_tensors drawn = network.run({});
  CHECK(drawn[0].value != drawn[1].value);
  CHECK(network.run({})[0].value != drawn[0].value);
  CHECK(network.run({}, 0)[0].value == drawn[0].value);
  CHECK(evaluator{m, {.seed = 1}}.run({})[0].value != drawn[0].value);
}

TEST_CASE("the verifier finds each kind of damage") {
  model m = branching_model();
  ir::verify(m.graph());
  ir::node& sum = m.graph().nodes().front();
  ir::node& choice = m.graph().nodes().back();
  std::string expected;
  SUBCASE("order") {
    sum.set_input(0, &choice.output());
    expected = "is used before it is made";
  }
  SUBCASE("visibility") {
    first_in_branch(m, 1).set_input(0, &first_in_branch(m, 0).output());
    expected = "is used outside its subgraph";
  }
  SUBCASE("too few operands") {
    sum.set_input(1, nullptr);
    expected = "Add making 'twice': the input 'B' is missing";
  }
  SUBCASE("too many operands") {
    sum.set_input(2, sum.input(0));
    expected = "expected at most 2 inputs, found 3";
  }
  SUBCASE("attribute kind") {
    choice.attributes[0] = 1.0F;
    expected = "'then_branch' is of the wrong kind";
  }
  SUBCASE("required attribute") {
    choice.attributes[1] = {};
    expected = "'else_branch' is missing";
  }
  SUBCASE("subgraph") {
    choice.attributes[1] = body{2};
    expected = "names a missing subgraph";
  }
  model other;
  SUBCASE("use list") {
    ir::builder{other.graph()}.add<ops::add>({&sum.output(), &sum.output()});
    CHECK_FAILS(ir::verify(other.graph()), "belongs to another model");
    expected = "the use list of 'twice'";
  }
  CHECK_FAILS(ir::verify(m.graph()), expected.c_str());
}

TEST_CASE("the printers show subgraphs") {
  model m = branching_model();
  m.graph().nodes().back().output().name = "y";
  first_in_branch(m, 0).output().name = "a";
  first_in_branch(m, 1).output().name = "b";
  CHECK(ir::to_string(m.graph()) == R"(graph(%x: float32[n], %c: bool[]) {
  %twice: float32[n] = Add(%x, %x)
  %y: float32[n] = If(%c)  # choice
    then_branch() {
      %a: float32[n] = Mul(%twice, %x)
      return %a
    }
    else_branch() {
      %one = float32[]{1}
      %b: float32[n] = Sub(%twice, %one)
      return %b
    }
  return %y
}
)");
  m.graph().nodes().front().name = "say \"hi\"\\";
  const std::string dot = ir::to_dot(m.graph());
  CHECK(dot.find(R"([label="Add\nsay \"hi\"\\"])") != std::string::npos);
  CHECK(dot.find("subgraph cluster_") != std::string::npos);
}
