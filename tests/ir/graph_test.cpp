#include <graft/ir/builder.hpp>
#include <graft/ir/detail/availability.hpp>
#include <graft/ir/model.hpp>
#include <graft/ir/traverse.hpp>
#include <graft/ops/arithmetic.hpp>

#include "support/errors.hpp"

using namespace graft;

TEST_CASE("use lists follow every edit") {
  model m;
  ir::builder b{m.graph()};
  ir::value* x = b.input("x", element_type::float32, {"n", 3});
  ir::value* sum = b.add<ops::add>({x, x});
  b.output("y", sum);
  CHECK(x->uses().size() == 2);
  CHECK(sum->is_output());

  ir::value* product = ir::builder{*sum->producer()}.add<ops::mul>({x, b.constant(tensor::scalar(2.0F))});
  CHECK(product->producer()->precedes(*sum->producer()));
  CHECK_FALSE(sum->producer()->precedes(*product->producer()));
  sum->replace_uses_with(*product);
  m.graph().erase(*sum->producer());
  CHECK(x->uses().size() == 1);
  CHECK(m.graph().outputs()[0] == product);
  CHECK(to_string(product->info) == "float32[n, 3]");
}

TEST_CASE("a copy of a model has its own nodes and shares the weights") {
  model m;
  ir::builder b{m.graph()};
  ir::value* w = b.constant(tensor::of<float>({3}, {1, 2, 3}));
  b.output("y", b.add<ops::add>({b.input("x", element_type::float32, {3}), w}));
  const model copy = m;
  const ir::value* copied = copy.graph().nodes().front().input(1);
  CHECK(copied != w);
  CHECK(copied->constant().bytes().data() == w->constant().bytes().data());
  CHECK(ir::node_count(copy.graph()) == 1);
}

TEST_CASE("the builder refuses what the operator rejects") {
  model m;
  ir::builder b{m.graph()};
  ir::value* x = b.input("x", element_type::float32, {2, 3});
  CHECK_FAILS(b.add<ops::add>({x, b.constant(tensor::scalar(1))}), "must be float32");
  CHECK_FAILS(b.add<ops::add>({x, b.input("y", element_type::float32, {2})}), "do not broadcast");
  CHECK(m.graph().nodes().empty());
}

TEST_CASE("a signature tells at which opsets a node exists") {
  model m;
  ir::builder b{m.graph()};
  ir::value* x = b.input("x", element_type::int8, {2});
  const ir::node& sum = *b.add<ops::add>({x, x})->producer();
  CHECK(ir::why_unavailable_at(sum, 14).empty());
  CHECK(ir::why_unavailable_at(sum, 13) == "'A' of type int8 needs a later opset than 13");
}

TEST_CASE("a lone operator runs on tensors") {
  const tensor column = tensor::of<std::int8_t>({2, 1}, {100, 1});
  CHECK(evaluate<ops::add>({column, tensor::of<std::int8_t>({2}, {1, 100})}) ==
        tensor::of<std::int8_t>({2, 2}, {101, -56, 2, 101}));
  CHECK_FAILS(evaluate<ops::div>({tensor::scalar(1), tensor::scalar(0)}), "division by zero");
}
