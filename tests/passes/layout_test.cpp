#include <graft/ir/evaluator.hpp>
#include <graft/ir/print.hpp>
#include <graft/ir/verify.hpp>
#include <graft/measure/compare.hpp>
#include <graft/measure/verdict.hpp>
#include <graft/onnx/save.hpp>
#include <graft/ops/activation.hpp>
#include <graft/ops/arithmetic.hpp>
#include <graft/ops/convolution.hpp>
#include <graft/ops/markers.hpp>
#include <graft/ops/movement.hpp>
#include <graft/ops/padding.hpp>
#include <graft/ops/pooling.hpp>
#include <graft/ops/quantization.hpp>
#include <graft/ops/reduction.hpp>
#include <graft/ops/reshaping.hpp>
#include <graft/ops/resize.hpp>
#include <graft/ops/softmax.hpp>
#include <graft/passes/channels_last.hpp>
#include <graft/passes/pipeline.hpp>
#include <graft/passes/subgraph_rewrite.hpp>
#include <graft/pattern.hpp>
#include <graft/pattern/check.hpp>

#include <random>

#include "support/branching.hpp"
#include "support/errors.hpp"
#include "support/scratch_folder.hpp"

namespace graft::layout_test {

using value = ir::value*;

/// x is [N, 4, 6, 5].
struct image_model : model, ir::builder {
  image_model() : model{21}, ir::builder{graph()} {}

  value random(const extents& shape) {
    std::vector<float> elements(element_count(shape));
    for (float& e : elements) e = std::normal_distribution<float>{}(engine);
    return constant(tensor::of(shape, elements));
  }
  value list(const ints& numbers) { return constant(tensor::list(numbers)); }
  value pointwise(value v) { return add<ops::conv>({v, random({4, (*v->info.shape)[1].number(), 1, 1})}); }

  /// Checks that the answers stay, and returns the number of Transposes.
  std::size_t transposes_after_layout(value result) {
    output("y", result);
    const model before = *this;
    pass_context context;
    pipeline{passes::channels_last{}, passes::subgraph_rewrite{}}(*this, context);
    INFO(to_string(graph()));
    ir::verify(graph());
    const verdict judged = judge_lossless(compare(before, *this, {.lossless = true}));
    CHECK(judged.passed());
    std::size_t count = 0;
    ir::for_each_node(graph(), [&](const ir::node& n) {
      count += n.is<ops::transpose>() ? 1 : 0;
      if (n.is<ops::conv>()) CHECK(n.attribute<ops::conv, "channels_last">());
    });
    return count;
  }

  std::mt19937 engine{1};
  value x = input("x", element_type::float32, {"N", 4, 6, 5});
};

TEST_CASE("a region has Transposes only at its borders") {
  using step = value (*)(image_model&, value);
  const std::vector<std::pair<std::string, step>> steps{
      {"Relu", [](image_model& m, value v) { return m.add<ops::relu>({v}); }},
      {"residual",
       [](image_model& m, value v) {
         return m.add<ops::add>({v, m.x});
       }},
      {"by channel",
       [](image_model& m, value v) {
         return m.add<ops::prelu>({v, m.random({4, 1, 1})});
       }},
      {"by column",
       [](image_model& m, value v) {
         return m.add<ops::max>({m.random({5}), v});
       }},
      {"by element",
       [](image_model& m, value v) {
         return m.add<ops::mul>({v, m.random({4, 6, 5})});
       }},
      {"Clip",
       [](image_model& m, value v) {
         return m.add<ops::clip>({v, nullptr, m.random({})});
       }},
      {"Barrier", [](image_model& m, value v) { return m.add<ops::barrier>({v}); }},
      {"Concat",
       [](image_model& m, value v) {
         return m.add<ops::concat>({v, m.x}, attr<"axis"> = -3);
       }},
      {"Split",
       [](image_model& m, value v) {
         return &m.add_node<ops::split>(2, {v, m.list({2, 4})}, attr<"axis"> = 2).output(1);
       }},
      {"Slice",
       [](image_model& m, value v) {
         return m.add<ops::slice>({v, m.list({0, 1, 2}), m.list({9, 3, 5})});
       }},
      {"Pad",
       [](image_model& m, value v) {
         return m.add<ops::pad>({v, m.list({0, 0, 1, 2, 0, 1, 0, 3})}, attr<"mode"> = "edge");
       }},
      {"Resize",
       [](image_model& m, value v) {
         return m.add<ops::resize>({v, nullptr, m.constant(tensor::of<float>({4}, {1, 1, 2, 3}))},
                                   attr<"mode"> = "linear");
       }},
      {"Softmax", [](image_model& m, value v) { return m.add<ops::softmax>({v}, attr<"axis"> = 1); }},
      {"MaxPool",
       [](image_model& m, value v) {
         return m.add<ops::max_pool>({v}, attr<"kernel_shape"> = ints{3, 2});
       }},
      {"AveragePool",
       [](image_model& m, value v) {
         return m.add<ops::average_pool>({v}, attr<"kernel_shape"> = ints{2, 3},
                                         attr<"pads"> = ints{1, 0, 0, 2});
       }},
      {"excitation",
       [](image_model& m, value v) {
         return m.add<ops::mul>({v, m.pointwise(m.add<ops::global_max_pool>({v}))});
       }},
      {"ReduceMean",
       [](image_model& m, value v) {
         return m.add<ops::sub>({v, m.add<ops::reduce_mean>({v, m.list({-1, 2})})});
       }},
      {"grouped",
       [](image_model& m, value v) {
         return m.add<ops::conv>({v, m.random({6, 2, 3, 2}), m.random({6})}, attr<"group"> = 2,
                                 attr<"strides"> = ints{2, 1});
       }},
      {"QDQ",
       [](image_model& m, value v) {
         value scales = m.constant(tensor::of<float>({4}, {0.5F, 0.25F, 1, 2}));
         return m.add<ops::dequantize_linear>({m.add<ops::quantize_linear>({v, scales}), scales});
       }},
      {"FakeQuantize",
       [](image_model& m, value v) {
         value low = m.random({1, 4, 1, 1});
         return m.add<ops::fake_quantize>({v, low, low, m.random({}), m.random({4, 1, 1})},
                                          attr<"levels"> = 2);
       }},
  };
  for (const auto& named : steps) {
    INFO(named.first);
    image_model m;
    CHECK(m.transposes_after_layout(m.pointwise(named.second(m, m.pointwise(m.x)))) == 2);
  }
}

TEST_CASE("some borders cost nothing") {
  image_model m;
  const ints to_first{0, 3, 1, 2};
  value y = m.pointwise(m.add<ops::transpose>({m.x}, attr<"perm"> = to_first));
  SUBCASE("the model's own Transposes") { y = m.add<ops::transpose>({y}, attr<"perm"> = ints{0, 2, 3, 1}); }
  SUBCASE("a pooled image") { y = m.add<ops::flatten>({m.add<ops::global_average_pool>({y})}); }
  SUBCASE("a mean of the spatial axes") {
    y = m.add<ops::reduce_mean>({y, m.list({2, 3})}, attr<"keepdims"> = false);
  }
  SUBCASE("a patch embedding") {
    y = m.add<ops::transpose>({m.add<ops::reshape>({y, m.list({0, 4, -1})})}, attr<"perm"> = ints{0, 2, 1});
  }
  SUBCASE("a Shape") {
    y = m.add<ops::expand>({m.add<ops::reduce_max>({y, m.list({1})}, attr<"keepdims"> = false),
                            m.add<ops::shape_of>({y}, attr<"start"> = -2)});
  }
  CHECK(m.transposes_after_layout(y) == 0);
}

TEST_CASE("a reduction that would reorder the other axes ends the region") {
  image_model m;
  CHECK(m.transposes_after_layout(
            m.add<ops::reduce_sum>({m.pointwise(m.x), m.list({2})}, attr<"keepdims"> = false)) == 2);
}

TEST_CASE("a constant that others broadcast to keeps its rank") {
  image_model m;
  value slope = m.add<ops::reduce_max>({m.pointwise(m.x), m.list({0, 2, 3})});
  CHECK(m.transposes_after_layout(m.add<ops::prelu>({m.random({1, 4, 1, 1}), slope})) == 1);
}

TEST_CASE("a region reaches into subgraphs") {
  image_model m;
  value y = m.pointwise(m.x);
  value w = m.random({4, 4, 1, 1});
  value chosen = test::add_if(
      m.graph(), m.input("c", element_type::boolean, {}),
      [&](ir::builder& b) {
        return b.add<ops::conv>({b.add<ops::relu>({y}), w});
      },
      [&](ir::builder& b) {
        return b.add<ops::add>({y, m.x});
      });
  CHECK(m.transposes_after_layout(chosen) == 3);
}

TEST_CASE("no Transpose parts a DequantizeLinear from its convolution, and weights stay where they are") {
  image_model m;
  value scale = m.constant(tensor::scalar(0.125F));
  value w = m.random({3, 4, 2, 2});
  const std::byte* weights = w->constant().bytes().data();
  m.transposes_after_layout(m.add<ops::conv>(
      {m.add<ops::dequantize_linear>({m.add<ops::quantize_linear>({m.x, scale}), scale}), w}));
  const ir::node& moved = *m.graph().outputs()[0]->producer()->input(0)->producer();
  CHECK(moved.input(0)->producer()->is<ops::dequantize_linear>());
  CHECK(moved.input(1)->constant().bytes().data() == weights);
}

TEST_CASE("rules for ONNX's layout leave the other alone, and ONNX cannot say it") {
  image_model m;
  // With as many channels as rows, this constant would pass for one with a number for each channel.
  value y = m.add<ops::conv>({m.x, m.random({4, 5, 1, 1})}, attr<"channels_last"> = true);
  m.output("y", m.add<ops::mul>({y, m.random({4, 1, 1})}));
  CHECK(rewrite(m, catalogue::table()).rewrites == 0);
  const test::scratch_folder folder;
  CHECK_FAILS(save(m, folder / "m.onnx"), "channels_last");
}

TEST_CASE("rules on channels-last operators can be checked") {
  namespace p = pattern;
  constexpr auto x = p::value<"x">;
  constexpr auto w = p::value<"w">;
  constexpr auto others = p::other_attributes<"others">;
  constexpr auto last = attr<"channels_last"> = p::lit<true>;
  CHECK(check(p::rules(p::rule<"right">(-p::conv(x, w, last, others), p::conv(-x, w, last, others))),
              {.trials = 200}));
  CHECK_FALSE(check(
      p::rules(p::rule<"wrong">(p::abs(p::conv(x, w, last, others)), p::conv(p::abs(x), w, last, others)))));
  for (const pattern::rule_table& table : {passes::channels_first_rules(), passes::layout_rules()}) {
    const auto report = check(table);
    CHECK_MESSAGE(static_cast<bool>(report), to_string(report));
  }
}

}  // namespace graft::layout_test
