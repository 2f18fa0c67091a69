#include <graft/compile.hpp>
#include <graft/ir/builder.hpp>
#include <graft/ir/evaluator.hpp>
#include <graft/onnx/load.hpp>
#include <graft/onnx/save.hpp>
#include <graft/ops/activation.hpp>
#include <graft/ops/arithmetic.hpp>
#include <graft/ops/convolution.hpp>
#include <graft/ops/math.hpp>
#include <graft/ops/reduction.hpp>

#include <doctest/doctest.h>

#include <algorithm>
#include <vector>

#include "support/errors.hpp"

using namespace graft;

namespace {

struct own_conv {
  static constexpr auto signature = define_like<ops::conv>("com.example", "OwnConv");
};
struct own_clip {
  static constexpr auto signature = define_like<ops::clip>("com.example", "OwnClip");
};
struct own_mean {
  static constexpr auto signature = define_like<ops::reduce_mean>("com.example", "OwnMean");
};

struct scaled_conv {
  static constexpr auto signature =
      define_like<ops::conv>("com.example", "ScaledConv").attributes(attribute<float>("gain", 1));

  template <class T>
  static void compute(call<scaled_conv> op) {
    const T gain = op[attr<"gain">];
    const tensor sums = evaluate_base(op);
    std::ranges::transform(sums.values<T>(), op.write<T>().begin(), [&](T sum) { return gain * sum; });
  }
};

struct second_hand {
  static constexpr auto signature = define_like<scaled_conv>("com.example", "SecondHand");
};

operator_set own_operators() { return operators<own_conv, own_clip, own_mean, scaled_conv, second_hand>(); }

/// Small integers, so that sums are exact in any order and at any width.
tensor pattern_of(const extents& shape, element_type type) {
  std::vector<float> numbers(element_count(shape));
  for (std::size_t i = 0; i < numbers.size(); ++i) numbers[i] = static_cast<float>(i * 7 % 5) - 2;
  return tensor::of(shape, numbers).converted(type);
}

using recipe = function_ref<ir::value*(ir::builder&, ir::value*)>;

model model_of(int opset, element_type type, recipe make) {
  model m{opset};
  ir::builder b{m.graph()};
  b.output("y", make(b, b.input("x", type, {"batch", 2, 4, 4})));
  return m;
}

void require_alike(recipe own, recipe standard, element_type type = element_type::float32) {
  const named_tensors inputs{{"x", pattern_of({3, 2, 4, 4}, type)}};
  const model reference = model_of(18, type, standard);
  const tensor wanted = evaluator{reference}.run(inputs)[0].value;
  // At opset 10 the bases have attributes for some inputs, which must not show in another domain.
  for (const int opset : {10, 18}) {
    CAPTURE(opset);
    model m = load(onnx::serialize(model_of(opset, type, own)), {.operators = own_operators()});
    ir::infer_shapes(m.graph());
    CHECK_FALSE(m.graph().nodes().back().op().is(trait::foreign));
    CHECK(to_string(m.graph().outputs()[0]->info) == to_string(reference.graph().outputs()[0]->info));
    CHECK(evaluator{m}.run(inputs)[0].value == wanted);
    const program compiled = compile(m);
    CHECK(session{compiled}.run(inputs)[0].value == wanted);
    const model exported = export_model(compiled, {.operators = own_operators()});
    CHECK(evaluator{exported}.run(inputs)[0].value == wanted);
  }
}

template <class Op, class... Bindings>
ir::value* convolve(ir::builder& b, ir::value* x, Bindings... more) {
  return b.add<Op>(
      {x, b.constant(pattern_of({3, 2, 3, 3}, x->info.type)), b.constant(pattern_of({3}, x->info.type))},
      attr<"strides"> = ints{2, 1}, attr<"pads"> = ints{1, 0, 1, 1}, more...);
}

template <class Op>
ir::value* clip_above(ir::builder& b, ir::value* x) {
  return b.add<Op>({x, nullptr, b.constant(tensor::scalar(1.F))});
}

template <class Op>
ir::value* average(ir::builder& b, ir::value* x) {
  return b.add<Op>({x, b.constant(tensor::list(ints{-1, 1}))}, attr<"keepdims"> = false);
}

}  // namespace

TEST_CASE("an operator takes over the attributes, inference and kernel of its base") {
  require_alike([](ir::builder& b, ir::value* x) { return convolve<own_conv>(b, x); },
                [](ir::builder& b, ir::value* x) { return convolve<ops::conv>(b, x); });
  require_alike([](ir::builder& b, ir::value* x) { return clip_above<own_clip>(b, x); },
                [](ir::builder& b, ir::value* x) { return clip_above<ops::clip>(b, x); });
  require_alike([](ir::builder& b, ir::value* x) { return average<own_mean>(b, x); },
                [](ir::builder& b, ir::value* x) { return average<ops::reduce_mean>(b, x); });
}

TEST_CASE("its own kernel builds on the result of its base") {
  const auto doubled = [](ir::builder& b, ir::value* x) {
    ir::value* sums = convolve<ops::conv>(b, x);
    return b.add<ops::add>({sums, sums});
  };
  for (const element_type type : {element_type::float32, element_type::float64, element_type::float16}) {
    require_alike(
        [](ir::builder& b, ir::value* x) { return convolve<scaled_conv>(b, x, attr<"gain"> = 2.F); }, doubled,
        type);
  }
  require_alike([](ir::builder& b, ir::value* x) { return convolve<second_hand>(b, x, attr<"gain"> = 2.F); },
                doubled);
}

TEST_CASE("it refuses what its base refuses") {
  const auto misgrouped = [](ir::builder& b, ir::value* x) {
    return convolve<own_conv>(b, x, attr<"group"> = 2);
  };
  CHECK_FAILS(model_of(18, element_type::float32, misgrouped), "OwnConv");
}
