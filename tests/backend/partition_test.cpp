#include <graft/compile.hpp>
#include <graft/ir/builder.hpp>
#include <graft/ir/evaluator.hpp>
#include <graft/ir/verify.hpp>
#include <graft/onnx/load.hpp>
#include <graft/onnx/save.hpp>
#include <graft/ops/activation.hpp>
#include <graft/ops/arithmetic.hpp>
#include <graft/ops/control_flow.hpp>
#include <graft/ops/math.hpp>
#include <graft/ops/matrix.hpp>
#include <graft/ops/movement.hpp>
#include <graft/ops/reshaping.hpp>
#include <graft/optimize.hpp>
#include <graft/partition.hpp>
#include <graft/quantize.hpp>

#include <doctest/doctest.h>

#include <random>
#include <set>
#include <vector>

#include "support/errors.hpp"

using namespace graft;

namespace {

bool all_but_tanh(const ir::node& n) { return !n.is<ops::tanh>(); }

tensor noise(const extents& shape, unsigned seed) {
  std::mt19937 random{seed};
  std::vector<float> numbers(element_count(shape));
  for (float& number : numbers) number = static_cast<float>(random() % 200) / 100 - 1;
  return tensor::of(shape, numbers);
}

named_tensors answers(const model& m) { return evaluator{m}.run({{"x", noise({2, 32}, 1)}}); }

void require_same_answers(const model& m, const model& original) {
  const named_tensors found = answers(m);
  const named_tensors wanted = answers(original);
  REQUIRE(found.size() == wanted.size());
  for (std::size_t i = 0; i < found.size(); ++i) REQUIRE(found[i].value == wanted[i].value);
}

std::vector<const ir::node*> calls_in(const model& m) {
  std::vector<const ir::node*> calls;
  ir::for_each_node(m.graph(), [&](const ir::node& n) {
    if (n.op().is(trait::sealed)) calls.push_back(&n);
  });
  return calls;
}

/// Three products with a Tanh after each of the first two. The last reads a transposed weight.
model layers(int opset = 17) {
  model m{opset};
  ir::builder b{m.graph()};
  ir::value* turned = b.add<ops::transpose>({b.constant(noise({32, 32}, 4), "third")});
  ir::value* v = b.input("x", element_type::float32, {"batch", 32});
  v = b.add<ops::tanh>({b.add<ops::matmul>({v, b.constant(noise({32, 32}, 2), "first")})});
  v = b.add<ops::tanh>({b.add<ops::matmul>({v, b.constant(noise({32, 32}, 3), "second")})});
  b.output("y",
           b.add<ops::reshape>({b.add<ops::matmul>({v, turned}), b.constant(tensor::list(ints{0, 4, 8}))}));
  return m;
}

model random_graph(unsigned seed) {
  std::mt19937 random{seed};
  model m;
  ir::builder b{m.graph()};
  std::vector values{b.input("x", element_type::float32, {2, 32}), b.constant(noise({2, 32}, seed)),
                     b.constant(tensor::scalar(0.5F))};
  const auto pick = [&] { return values[random() % values.size()]; };
  for (int i = 0; i < 30; ++i) {
    ir::value* first = pick();
    const auto kind = random() % 3;
    values.push_back(kind == 0   ? b.add<ops::tanh>({first})
                     : kind == 1 ? b.add<ops::neg>({first})
                                 : b.add<ops::add>({first, pick()}));
  }
  for (ir::value* v : values) {
    if (v->producer() != nullptr && v->uses().empty()) b.output(text('y', v->id()), v);
  }
  return m;
}

/// Whether a path leads from one node to the other through a third.
bool has_detour(const ir::node& from, const ir::node& to) {
  std::set<const ir::node*> reached;
  for (const ir::node* n = from.next(); n != &to; n = n->next()) {
    for (const ir::value* v : n->inputs()) {
      if (v->producer() == &from || reached.contains(v->producer())) reached.insert(n);
    }
  }
  return std::ranges::any_of(to.inputs(),
                             [&](const ir::value* v) { return reached.contains(v->producer()); });
}

struct own_relu {
  static constexpr auto signature = define_like<ops::relu>("com.example", "OwnRelu");
};

}  // namespace

TEST_CASE("regions of random graphs are convex and maximal, and keep the answers") {
  std::size_t pairs = 0;
  for (unsigned seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    const model original = random_graph(seed);
    model m = original;
    const partition_report report = partition(m, all_but_tanh);
    ir::verify(m.graph());  // A region that is not convex would have to read what comes after it.
    for (const ir::node& n : m.graph().nodes()) REQUIRE((n.is<ops::tanh>() || n.op().is(trait::sealed)));
    const std::vector<const ir::node*> calls = calls_in(m);
    REQUIRE(calls.size() == report.regions.size());
    std::size_t nodes = report.left_out.size();
    for (std::size_t i = 0; i < calls.size(); ++i) {
      nodes += report.regions[i].nodes.size();
      for (const ir::node& n : calls[i]->bodies().back()->nodes()) REQUIRE(all_but_tanh(n));
      for (std::size_t earlier = 0; earlier < i; ++earlier, ++pairs)
        REQUIRE(has_detour(*calls[earlier], *calls[i]));
    }
    REQUIRE(nodes == original.graph().nodes().size());
    require_same_answers(m, original);
    require_same_answers(load(onnx::serialize(m)), original);
  }
  CHECK(pairs > 100);
}

TEST_CASE("weights are operands, sizes go inside, and what prepares a weight joins its reader") {
  const model original = layers();
  model m = original;
  const partition_report report = partition(m, all_but_tanh, {.name = "npu"});
  REQUIRE(report.regions.size() == 3);
  CHECK(report.regions[0].inputs == strings{"x", "first"});
  CHECK(report.regions[2].inputs == strings{"third", "npu_3_input_1"});
  CHECK(report.regions[2].nodes.size() == 3);
  CHECK(report.left_out.size() == 2);
  CHECK(to_string(report).starts_with("npu_1: 1 node, 2 inputs, 1 output\n"));
  CHECK(calls_in(m)[2]->input(0)->constant().bytes().data() ==
        original.graph().sources().front().constant().bytes().data());
  CHECK(m.graph().sources().size() == 4);

  model loaded = load(onnx::serialize(m));
  ir::infer_shapes(loaded.graph());
  CHECK(to_string(loaded.graph().outputs()[0]->info) == to_string(original.graph().outputs()[0]->info));
}

TEST_CASE("sizes that the host computes reach the inference of a region") {
  model m;
  ir::builder b{m.graph()};
  ir::value* x = b.input("x", element_type::float32, {"batch", 32});
  b.output("y", b.add<ops::reshape>({b.add<ops::transpose>({x}), b.add<ops::shape_of>({x})}));
  partition(m, [](const ir::node& n) { return !n.is<ops::shape_of>(); });
  CHECK(to_string(m.graph().outputs()[0]->info) == to_string(x->info));
}

TEST_CASE("later steps leave the regions alone, after saving and loading too") {
  const model original = layers(11);
  model made = original;
  partition(made, all_but_tanh);
  for (model m : {made, load(onnx::serialize(made))}) {
    optimize(m);
    CHECK(calls_in(m).size() == 3);
    raise_opset(m, 21);
    m = load(onnx::serialize(m));
    CHECK(calls_in(m).size() == 3);
    require_same_answers(m, original);
    CHECK(check_program(original, compile(m), {.lossless = true}).check.passed());
  }
}

TEST_CASE("a region of constants is not folded") {
  model m = layers();
  partition(m, [](const ir::node& n) { return n.is<ops::transpose>(); });
  optimize(m);
  CHECK(calls_in(m).size() == 1);
}

TEST_CASE("quantizing takes the host's weights, and no region's") {
  std::vector<named_tensors> samples;
  for (unsigned seed = 0; seed < 16; ++seed) samples.push_back({{"x", noise({2, 32}, seed)}});
  for (const quantize_mode mode :
       {quantize_mode::weights, quantize_mode::dynamic_activations, quantize_mode::static_activations}) {
    model m = layers(11);
    partition(m, [](const ir::node& n) { return n.input(1) != nullptr && n.input(1)->name == "second"; });
    const quantize_report report = quantize(m, samples, {.mode = mode});
    CHECK(report.check.passed());
    CHECK(report.bytes_after < report.bytes_before);
    const model loaded = load(onnx::serialize(m));
    REQUIRE(calls_in(loaded).size() == 1);
    CHECK(calls_in(loaded)[0]->input(1)->constant() == noise({32, 32}, 3));
    CHECK(calls_in(loaded)[0]->bodies().back()->nodes().size() == 1);
  }
}

TEST_CASE("a region is a model of its own") {
  model m = layers();
  const partition_report report = partition(m, all_but_tanh);
  const model alone =
      load(onnx::serialize(extract_function(load(onnx::serialize(m)), report.regions[0].function)));
  const tensor x = noise({2, 32}, 1);
  const tensor w = noise({32, 32}, 2);
  CHECK(evaluator{alone}.run({{"x", x}, {"first", w}})[0].value == evaluate<ops::matmul>({x, w}));
}

TEST_CASE("a second back end takes what the first left, and small regions stay out") {
  model m = layers();
  CHECK(partition(m, all_but_tanh, {.min_nodes = 2}).left_out.size() == 4);
  const partition_report second = partition(m, [](const ir::node&) { return true; });
  REQUIRE(second.regions.size() == 1);
  CHECK(second.regions[0].function == "region_2");
  CHECK(second.left_out.empty());
  require_same_answers(load(onnx::serialize(m)), layers());
}

TEST_CASE("a node with subgraphs joins a region only with all in them") {
  model original;
  ir::builder b{original.graph()};
  ir::value* negated = b.add<ops::neg>({b.input("x", element_type::float32, {2, 32})});
  ir::node& choice = b.add_node<ops::if_else>(1, {b.constant(tensor::scalar(true))},
                                              attr<"then_branch"> = body{0}, attr<"else_branch"> = body{1});
  ir::builder first{choice.add_body()};
  first.output("first", first.add<ops::relu>({first.add<ops::tanh>({negated})}));
  ir::builder{choice.add_body()}.output("second", negated);
  ir::infer_shapes(original.graph());
  b.output("y", &choice.output());

  model whole = original;
  CHECK(partition(whole, [](const ir::node&) { return true; }).regions.size() == 1);
  CHECK(whole.graph().nodes().size() == 1);
  require_same_answers(load(onnx::serialize(whole)), original);

  model parts = original;
  const partition_report report = partition(parts, all_but_tanh);
  CHECK(report.regions.size() == 2);
  CHECK(report.left_out.size() == 2);
  require_same_answers(load(onnx::serialize(parts)), original);
}

TEST_CASE("a region may hold your own operators") {
  model m;
  ir::builder b{m.graph()};
  b.output("y", b.add<own_relu>({b.input("x", element_type::float32, {2, 32})}));
  const model original = m;
  partition(m, all_but_tanh);
  const model loaded = load(onnx::serialize(m), {.operators = operators<own_relu>()});
  CHECK(calls_in(loaded).at(0)->bodies().back()->nodes().front().is<own_relu>());
  require_same_answers(loaded, original);
}

TEST_CASE("bad arguments are refused") {
  model m = layers();
  CHECK_FAILS(partition(m, {}), "the filter of supported nodes is empty");
  for (const char* name : {"", "2nd", "my npu"})
    CHECK_FAILS(partition(m, all_but_tanh, {.name = name}), "not an identifier");
}
