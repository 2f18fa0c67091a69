#include "vector_kernels.hpp"

#include <graft/ops/detail/cluster_steps.hpp>
#include <graft/ops/generator.hpp>
#include <graft/ops/indexing.hpp>
#include <graft/ops/matrix.hpp>
#include <graft/ops/movement.hpp>
#include <graft/ops/normalization.hpp>
#include <graft/ops/padding.hpp>
#include <graft/ops/pooling.hpp>
#include <graft/ops/rearrangement.hpp>
#include <graft/ops/reduction.hpp>
#include <graft/ops/reshaping.hpp>
#include <graft/ops/scatter.hpp>
#include <graft/ops/softmax.hpp>

#include <algorithm>
#include <vector>

namespace graft::test::vector_kernels {

/// Special values, ties, and then numbers of every size and both signs.
floats hard_numbers() {
  floats all{0,      -0.0F, not_a_number, infinity, -infinity,      lowest,
             1e-40F, 88.7F, -87,          -100,     0x1p23F - 0.5F, 3e9F};
  for (int i = -9; i <= 9; ++i) all.push_back(static_cast<float>(i) / 2);
  for (int i = -1500; i < 500; ++i)
    all.push_back(std::exp(static_cast<float>(i) / 100) * (i % 2 == 0 ? 1.0F : -1.0F));
  return all;
}

template <class... Ops>
void output_each(kernel_trial& t, const std::vector<ir::value*>& inputs) {
  (t.output<Ops>(inputs), ...);
}

TEST_SUITE_BEGIN("kernels");

TEST_CASE("functions of one operand are accurate, and right on NaN and infinities") {
  kernel_trial near;
  ir::value* x = near.given(tensor::list(hard_numbers()));
  output_each<ops::exp, ops::log, ops::erf, ops::tanh, ops::sigmoid, ops::gelu, ops::hard_sigmoid,
              ops::hard_swish>(near, {x});
  near.output<ops::gelu>({x}, attr<"approximate"> = "tanh");
  output_each<ops::sin, ops::cos, ops::atan, ops::softplus, ops::mish, ops::elu>(near, {x});
  floats angles;
  for (int i = -3000; i < 3000; ++i) angles.push_back(static_cast<float>(i) * 13.37F);
  output_each<ops::sin, ops::cos>(near, {near.given(tensor::list(angles))});
  near.check(3e-7);

  kernel_trial exact;
  x = exact.given(tensor::list(hard_numbers()));
  output_each<ops::neg, ops::abs, ops::sqrt, ops::reciprocal, ops::floor, ops::ceil, ops::round, ops::relu,
              ops::leaky_relu, ops::clip, ops::is_not_a_number>(exact, {x});
  exact.output<ops::cos>({exact.given(tensor::scalar(0.0F))});
  exact.output<ops::clip>({x, exact.number(2), exact.number(1)});
  exact.output<ops::clip>({x, nullptr, exact.input({1, 1})});
  for (const element_type type : {boolean, int8, int64, float16})
    exact.output<ops::cast>({x}, attr<"to"> = type);
  exact.check();
}

TEST_CASE("operators of several operands broadcast") {
  const std::vector<std::pair<extents, extents>> shapes{{{}, {}},
                                                        {{37}, {}},
                                                        {{5, 1}, {3}},
                                                        {{700, 3}, {3}},
                                                        {{3, 2500}, {3, 1}},
                                                        {{2, 1, 300}, {5, 1}},
                                                        {{40, 1, 7}, {9, 1}},
                                                        {{3, 1, 5, 1}, {4, 1, 70}},
                                                        {{90, 513}, {513}},
                                                        {{0, 3}, {3}}};
  for (const auto& [first, second] : shapes) {
    kernel_trial t;
    for (const element_type type : {float32, int64, int32}) {
      const std::vector both{t.input(first, type), t.input(second, type)};
      output_each<ops::add, ops::sub, ops::mul, ops::min, ops::max, ops::equal, ops::less,
                  ops::greater_or_equal>(t, both);
      t.output<ops::where>({t.input(second, boolean), both[0], both[1]});
      if (type == float32) output_each<ops::div, ops::pow, ops::greater, ops::less_or_equal>(t, both);
    }
    output_each<ops::logical_and, ops::logical_or, ops::logical_xor>(
        t, {t.input(first, boolean), t.input(second, boolean)});
    t.check();
  }
  kernel_trial t;
  const floats special{not_a_number, -infinity, 0, 1, infinity};
  output_each<ops::min, ops::max, ops::equal, ops::less, ops::greater_or_equal>(
      t, {t.given(tensor::of({5, 1}, special)), t.given(tensor::list(special))});
  t.check();
}

TEST_CASE("quantizing is exact, at ties too") {
  for (const element_type type : {uint8, int8}) {
    kernel_trial t;
    for (const float scale : {0.5F, 0.1F, 0.0372F, 3e-39F, 2e38F, -0.3F}) {
      floats x = hard_numbers();
      for (int i = -260; i < 260; ++i) {
        const float tie = (static_cast<float>(i) + 0.5F) * scale;
        x.insert(x.end(), {std::nextafter(tie, -infinity), tie, std::nextafter(tie, infinity)});
        x.resize(x.size() + 13);  // Lest one tie send its whole vector the careful way.
        for (const float nudge : {0.9999997F, 1.0000004F}) x.insert(x.end(), 16, tie * nudge);
      }
      t.output(quantized(t, t.given(tensor::list(x)), scale, 101, type));
    }
    const extents shape{5, 300, 19};
    for (const std::int64_t axis : {0, 1, 2}) {
      const extents each{shape[to_size(axis)]};
      t.output<ops::quantize_linear>({t.input(shape), t.input(each), t.input(each, type)},
                                     attr<"axis"> = axis);
      t.output<ops::dequantize_linear>({t.input(shape, type), t.input(each), t.input(each, type)},
                                       attr<"axis"> = axis);
    }
    t.output<ops::dequantize_linear>({t.input({33}, int32), t.input({33})}, attr<"axis"> = 0);
    t.output<ops::dequantize_linear>({t.input({33}, type), t.input({})});
    for (const std::int64_t size : {0, 1, 50001}) {
      const ir::node& dynamic = t.builder().add_node<ops::dynamic_quantize_linear>(3, {t.input({size})});
      for (std::size_t i = 0; i < 3; ++i) t.output(&dynamic.output(i));
    }
    t.check();
  }
}

TEST_CASE("a cluster is one kernel, within the allow-list and the least size") {
  const auto kernels = [](const fusion_options& fusion) {
    kernel_trial t;
    ir::value* x = t.add<ops::add>({t.input({70, 9, 33}), t.input({33})});
    ir::value* gated = t.add<ops::mul>({x, t.add<ops::sigmoid>({x})});
    t.output<ops::where>({t.add<ops::less>({x, t.input({9, 1})}), gated, t.number(2)});
    compile_options options{.optimize = false};
    options.passes.fusion = fusion;
    return t.check(1e-6, {}, options);
  };
  CHECK(kernels({}) == names{"elementwise_cluster"});
  CHECK(kernels({.min_cluster_size = 6}) == names(5, "elementwise"));
  const names limited = kernels({.allowed = {"Mul", "Sigmoid"}});
  CHECK(count(limited, "elementwise_cluster") == 1);
  CHECK(count(limited, "elementwise") == 3);
}

TEST_CASE("an addition of codes is one exact kernel, on every pair of codes") {
  std::vector<std::uint8_t> high;
  std::vector<std::uint8_t> low;
  for (unsigned pair = 0; pair < 65536 + 37; ++pair) {
    high.push_back(static_cast<std::uint8_t>(pair >> 8U));
    low.push_back(static_cast<std::uint8_t>(pair));
  }
  // With round ratios many sums are ties, and with extreme ones no estimate is any good.
  for (const double scale : {0.0437, 0.1, 0.02, 1e-9, 1e30}) {
    for (const element_type type : {uint8, int8}) {
      kernel_trial t;
      ir::value* sum =
          t.add<ops::add>({dequantized(t, t.given(tensor::list(high).converted(type)), 0.01, 100),
                           dequantized(t, t.given(tensor::list(low)), 0.05, 131)});
      t.output(quantized(t, type == int8 ? t.add<ops::relu>({sum}) : sum, scale, 9, type));
      CHECK(t.check() == names{"int8_add"});
    }
  }
  kernel_trial t;
  t.output(quantized(t,
                     t.add<ops::add>({dequantized(t, t.input({31, 21}, int8), 0.02, 3),
                                      dequantized(t, t.input({21}, uint8), 0.05, 131)}),
                     0.04, 99));
  CHECK(t.check() == names{"elementwise_cluster"});
}

TEST_CASE("movement copies elements of every size") {
  for (const element_type type : {uint8, float16, float32, int64}) {
    kernel_trial t;
    for (const extents& shape :
         {extents{2, 3, 5}, extents{17, 35, 67}, extents{1, 130, 300}, extents{4, 0, 2}}) {
      ir::value* x = t.input(shape, type);
      for (ints perm{0, 1, 2}; std::next_permutation(perm.begin(), perm.end());)
        t.output<ops::transpose>({x}, attr<"perm"> = perm);
      for (const std::int64_t axis : {0, 1, -1})
        t.output<ops::concat>({x, t.input(shape, type), x}, attr<"axis"> = axis);
      const ir::node& parts =
          t.builder().add_node<ops::split>(3, {x, t.list({1, 0, shape[2] - 1})}, attr<"axis"> = 2);
      for (std::size_t i = 0; i < 3; ++i) t.output(&parts.output(i));
      t.output<ops::slice>({x, t.list({-1, 1}), t.list({-1000, 1000}), t.list({2, 0}), t.list({-2, 3})});
      t.output<ops::slice>({x, t.given(tensor::list(ints{0, 1})), t.list({2, -1})});
      t.output<ops::pad>({x, t.list({1, 0, -1, -1, 2, 3}), t.input({}, type)});
      t.output<ops::pad>({x, t.list({2, 1}), nullptr, t.list({-1})});
      t.output<ops::tile>({x, t.list({2, 1, 2})});
      t.output<ops::trilu>({x, t.number(1, int64)}, attr<"upper"> = type == uint8);
      for (const std::int64_t axis : {0, 2})
        t.output<ops::gather>({x, t.given(tensor::of<std::int32_t>({2, 1}, {-1, 0}))}, attr<"axis"> = axis);
      t.output<ops::shape_of>({x}, attr<"start"> = -2);
      t.output<ops::size_of>({x});
    }
    t.output<ops::expand>({t.input({3, 1, 5, 1}, type), t.list({2, 1, 4, 1, 1500})});
    t.output<ops::scatter_nd>({t.input({4, 3, 2}, type),
                               t.given(tensor::of<std::int64_t>({2, 2}, {-1, 0, 1, 2})),
                               t.input({2, 2}, type)});
    t.output<ops::constant_of_shape>({t.given(tensor::list(ints{3, 1501}))},
                                     attr<"value"> = t.noise({1}, type));
    t.output<ops::range>(
        {t.given(tensor::scalar<std::int64_t>(9)), t.number(-5, int64), t.number(-3, int64)});
    t.check();
  }
}

TEST_CASE("kernels report what the reference reports") {
  kernel_trial gather;
  gather.output<ops::gather>({gather.input({5, 2}), gather.given(tensor::list(ints{0, 5}))});
  CHECK_THROWS_WITH(gather.run(), doctest::Contains("index 5 is out of range for an axis of extent 5"));
  kernel_trial divide;
  divide.output<ops::div>({divide.input({100}, int64), divide.given(tensor::list(ints(100)))});
  CHECK_THROWS_WITH(divide.run(), doctest::Contains("integer division by zero"));
  kernel_trial pool;
  pool.output<ops::max_pool>({pool.input({1, 2, 3})}, attr<"kernel_shape"> = ints{2},
                             attr<"pads"> = ints{2, 0});
  CHECK_THROWS_WITH(pool.run(), doctest::Contains("a window lies wholly in the padding"));
}

TEST_CASE("softmax, norms and reductions on rows of awkward lengths") {
  for (const std::int64_t length : {1, 3, 16, 47, 4101}) {
    kernel_trial t;
    ir::value* x = t.input({5, 3, length});
    for (const std::int64_t axis : {0, 2}) {
      t.output<ops::softmax>({x}, attr<"axis"> = axis);
      t.output<ops::log_softmax>({x}, attr<"axis"> = axis);
    }
    t.output<ops::layer_normalization>(
        {t.add<ops::add>({x, t.input({5, 3, length})}), t.input({length}), t.input({length})});
    t.output<ops::layer_normalization>({t.add<ops::add>({x, t.number(1000)}), t.input({3, length})},
                                       attr<"axis"> = 1);
    t.output<ops::rms_normalization>({x, t.input({length})});
    for (const ints& axes : {ints{2}, ints{0}, ints{0, 1}, ints{0, 2}})
      output_each<ops::reduce_mean, ops::reduce_min, ops::reduce_max>(t, {x, t.list(axes)});
    t.output<ops::reduce_sum>({x, t.list({1})}, attr<"keepdims"> = false);
    output_each<ops::global_average_pool, ops::global_max_pool>(t, {x});
    t.check(2e-6);
  }
  kernel_trial t;
  ir::value* x = t.given(tensor::of<float>(
      {5, 2}, {-infinity, -infinity, lowest, lowest, not_a_number, 1, infinity, 0, -infinity, 0}));
  output_each<ops::softmax, ops::log_softmax>(t, {x});
  for (const std::int64_t axis : {0, 1})
    output_each<ops::reduce_min, ops::reduce_max>(t, {x, t.list({axis})});
  t.check(1e-6);
}

TEST_CASE("a norm takes in the addition before it and the rounding after it") {
  kernel_trial t;
  ir::value* sum = t.add<ops::add>({t.input({200, 77}), t.input({200, 77})});
  t.output(quantized(t, t.add<ops::layer_normalization>({sum, t.input({77}), t.input({77})}), 0.05, 120));
  CHECK(t.check(0, {1e-3, 1}) == names{"norm_rows"});
}

TEST_CASE("pools of floats and of codes") {
  for (const element_type type : {float32, uint8, int8}) {
    for (const std::int64_t channels : {1, 19, 300}) {
      kernel_trial t;
      ir::value* stored = t.input({2, channels, 9, 12}, type);
      const auto output = [&]<class Op>(Op, double scale, auto... attributes) {
        ir::value* y = t.add<Op>({type == float32 ? stored : dequantized(t, stored, 0.1, 17)}, attributes...);
        t.output(type == float32 ? y : quantized(t, y, scale, 17, type));
      };
      const auto kernel = attr<"kernel_shape"> = ints{3, 2};
      const auto strides = attr<"strides"> = ints{2, 3};
      const auto pads = attr<"pads"> = ints{1, 0, 2, 1};
      output(ops::max_pool{}, 0.1, kernel, strides, pads);
      output(ops::max_pool{}, 0.1, kernel, attr<"dilations"> = ints{2, 3}, attr<"auto_pad"> = "SAME_LOWER");
      for (const bool flag : {false, true})
        output(ops::average_pool{}, 0.0713, kernel, strides, pads, attr<"ceil_mode"> = true,
               attr<"count_include_pad"> = flag);
      output(ops::global_average_pool{}, 0.0713);
      if (type == float32)
        t.output<ops::max_pool>({t.input({2, channels, 11})}, attr<"kernel_shape"> = ints{4});
      const names kernels = t.check(1e-6, type == float32 ? ties{} : ties{0.005, 1});
      CHECK(count(kernels, "elementwise") + count(kernels, "elementwise_cluster") == 0);
    }
  }
}

TEST_SUITE_END();

}  // namespace graft::test::vector_kernels
