#include <graft/ir/builder.hpp>
#include <graft/ops/activation.hpp>
#include <graft/ops/arithmetic.hpp>
#include <graft/ops/control_flow.hpp>
#include <graft/ops/indexing.hpp>
#include <graft/ops/logic.hpp>
#include <graft/ops/matrix.hpp>
#include <graft/ops/movement.hpp>
#include <graft/ops/reshaping.hpp>
#include <graft/pattern/check.hpp>
#include <graft/rules/catalogue.hpp>

#include <doctest/doctest.h>

#include <numeric>
#include <vector>

using namespace graft;

namespace {

/// Each branch reads an outer value and has a constant of its own.
model with_constant_if(bool condition) {
  model m;
  ir::builder b{m.graph()};
  ir::value* x = b.input("x", element_type::float32, {"batch", 3});
  ir::node& choice = b.add_node<ops::if_else>(1, {b.constant(tensor::scalar(condition))},
                                              attr<"then_branch"> = body{0}, attr<"else_branch"> = body{1});
  for (const float factor : {2.F, -3.F}) {
    ir::builder branch{choice.add_body()};
    branch.output("scaled", branch.add<ops::mul>({x, branch.constant(tensor::scalar(factor), "factor")}));
  }
  ir::infer_shapes(m.graph());
  b.output("y", b.add<ops::relu>({&choice.output()}));
  return m;
}

model with_local_function() {
  static constexpr op_descriptor difference{
      {.domain = "local", .name = "Difference", .traits = trait::foreign | trait::function_call}};
  model m;
  ir::builder b{m.graph()};
  const std::vector arguments{b.input("x", element_type::float32, {2, 3}),
                              b.input("y", element_type::float32, {3})};
  ir::node& call = m.graph().insert(nullptr, difference, arguments, {});
  ir::builder instance{call.add_body()};
  ir::value* first = instance.input("first", element_type::float32, {2, 3});
  ir::value* second = instance.input("second", element_type::float32, {3});
  instance.output("result", instance.add<ops::sub>({first, second}));
  ir::infer_shapes(m.graph());
  b.output("z", &call.output());
  return m;
}

model with_dead_code() {
  model m;
  ir::builder b{m.graph()};
  ir::value* live = b.add<ops::neg>({b.input("x", element_type::float32, {4})});
  b.add<ops::relu>({b.add<ops::add>({live, b.constant(tensor::scalar(1.F))})});
  b.constant(tensor::scalar(2.F), "unread");
  b.output("y", live);
  return m;
}

/// The operand that Where never picks still gives the result its shape, of which not even the rank is known.
model with_unranked_bystander() {
  model m;
  ir::builder b{m.graph()};
  ir::value* picked = b.input("x", element_type::float32, {});
  ir::value* unranked = b.add<ops::squeeze>({b.input("y", element_type::float32, {"batch", 3})});
  REQUIRE_FALSE(unranked->info.shape);
  b.output("z", b.add<ops::where>({b.constant(tensor::scalar(true)), picked, unranked}));
  return m;
}

/// Both branches start with the same Relu.
model with_common_start() {
  model m;
  ir::builder b{m.graph()};
  ir::value* x = b.input("x", element_type::float32, {"batch", 3});
  ir::node& choice = b.add_node<ops::if_else>(1, {b.input("p", element_type::boolean, {})},
                                              attr<"then_branch"> = body{0}, attr<"else_branch"> = body{1});
  for (const float shift : {2.F, -3.F}) {
    ir::builder branch{choice.add_body()};
    branch.output("shifted",
                  branch.add<ops::add>({branch.add<ops::relu>({x}), branch.constant(tensor::scalar(shift))}));
  }
  ir::infer_shapes(m.graph());
  b.output("y", &choice.output());
  return m;
}

/// An embedding whose only readers pick one row each, and its transpose.
model with_embedding_twice() {
  std::vector<float> numbers(std::size_t{100} * 64);
  std::iota(numbers.begin(), numbers.end(), 0.F);
  const tensor rows = tensor::of({100, 64}, numbers);
  model m;
  ir::builder b{m.graph()};
  ir::value* table = b.constant(rows);
  ir::value* sum = b.input("x", element_type::float32, {"batch", 64});
  for (const std::int64_t row : {3, 99})
    sum = b.add<ops::add>({sum, b.add<ops::gather>({table, b.constant(tensor::scalar(row))})});
  b.output("y", b.add<ops::matmul>({sum, b.constant(evaluate<ops::transpose>({rows}))}));
  return m;
}

}  // namespace

TEST_CASE("every rule of the catalogue keeps the answers") {
  const check_report report = check(
      catalogue::table(),
      {.trials = 500,
       .models = {with_constant_if(true), with_constant_if(false), with_local_function(), with_dead_code(),
                  with_unranked_bystander(), with_common_start(), with_embedding_twice()}});
  CHECK(report.rules.size() == catalogue::table().rules.size());
  CHECK(report);
}
