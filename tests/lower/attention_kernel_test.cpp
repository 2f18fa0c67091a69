#include <graft/ops/arithmetic.hpp>
#include <graft/ops/logic.hpp>
#include <graft/ops/matrix.hpp>
#include <graft/ops/movement.hpp>
#include <graft/ops/reshaping.hpp>
#include <graft/ops/softmax.hpp>

#include <algorithm>

#include "vector_kernels.hpp"

namespace graft::test::vector_kernels {

TEST_SUITE_BEGIN("kernels");

struct attention_case {
  std::int64_t queries;
  std::int64_t keys;
  std::int64_t depth;
  std::int64_t width;
};

/// Three heads, whose keys and values are columns of one input.
void add_attention(kernel_trial& t, attention_case size, element_type codes, bool hides) {
  const auto rounded = [&](ir::value* x, double scale, double zero_point) {
    return codes == unknown ? x
                            : dequantized(t, quantized(t, x, scale, zero_point, codes), scale, zero_point);
  };
  const auto heads = [&](ir::value* x, std::int64_t columns, const ints& perm) {
    return rounded(
        t.add<ops::transpose>({t.add<ops::reshape>({x, t.list({0, 0, 3, columns})})}, attr<"perm"> = perm),
        0.03, codes == int8 ? -3 : 111);
  };
  const ir::node& both = t.builder().add_node<ops::split>(
      2, {t.input({2, size.keys, 3 * (size.depth + size.width)}), t.list({3 * size.depth, 3 * size.width})},
      attr<"axis"> = 2);
  ir::value* query = hides && codes != unknown
                         ? dequantized(t, t.input({2, 3, size.queries, size.depth}, int8), 0.02, 5)
                         : heads(t.input({2, size.queries, 3 * size.depth}), size.depth, {0, 2, 1, 3});
  ir::value* scores = t.add<ops::div>(
      {t.add<ops::matmul>({query, heads(&both.output(0), size.depth, {0, 2, 3, 1})}), t.number(9)});
  if (hides) {
    scores = t.add<ops::where>({t.input({size.queries, size.keys}, boolean), t.number(lowest), scores});
  } else if (size.keys > 1) {
    floats mask = t.noise({2, 1, size.queries, size.keys}).to_vector<float>();
    std::fill_n(mask.begin(), size.keys + 1, lowest);  // One row is masked whole, and comes out uniform.
    std::fill_n(mask.end() - size.keys, size.queries > 1 ? size.keys : 1,
                -infinity);  // This one comes out NaN.
    scores = t.add<ops::add>({scores, t.given(tensor::of({2, 1, size.queries, size.keys}, mask))});
  }
  ir::value* weights = rounded(t.add<ops::softmax>({scores}), 0.00393, codes == int8 ? -128 : 0);
  t.output<ops::transpose>({t.add<ops::matmul>({weights, heads(&both.output(1), size.width, {0, 2, 1, 3})})},
                           attr<"perm"> = ints{0, 2, 1, 3});
}

TEST_CASE("attention is one kernel, in floats and in 8 bits") {
  for (const attention_case size : {attention_case{1, 1, 1, 1},
                                    {1, 37, 64, 21},
                                    {2, 5, 7, 80},
                                    {27, 67, 19, 33},
                                    {101, 261, 8, 5},
                                    {5, 16, 259, 16}}) {
    for (const element_type codes : {unknown, uint8, int8}) {
      for (const bool hides : {false, true}) {
        INFO(size.queries, " queries, ", size.keys, " keys, ", to_string(codes), ", hiding ", hides);
        kernel_trial t;
        add_attention(t, size, codes, hides);
        // A weight near a tie may get the next code, which multiplies a value of up to 3.
        const names kernels = t.check(1e-5, codes == unknown ? ties{} : ties{0.02, 0.00393 * 3});
        CHECK(count(kernels, "attention") == 1);
        if (size.keys > 1) CHECK(kernels.size() == 1);  // Otherwise the transposes have become reshapes.
      }
    }
  }
}

TEST_CASE("attention reads operands that lie across the rows, and broadcasts") {
  for (const std::int64_t depth : {0, 21}) {
    kernel_trial t;
    ir::value* query = t.add<ops::transpose>({t.input({1, depth, 18})}, attr<"perm"> = ints{0, 2, 1});
    ir::value* scores =
        t.add<ops::add>({t.add<ops::matmul>({query, t.input({1, depth, 35})}), t.input({4, 18, 1})});
    t.output<ops::matmul>({t.add<ops::softmax>({scores}),
                           t.add<ops::transpose>({t.input({4, 6, 35})}, attr<"perm"> = ints{0, 2, 1})});
    CHECK(t.check(3e-5) == names{"attention"});
  }
}

TEST_CASE("the biases of heads that one product makes go into that product") {
  kernel_trial t;
  ir::value* all = t.add<ops::matmul>({t.input({2, 5, 7}), t.constant(t.noise({7, 18}))});
  const ir::node& parts =
      t.builder().add_node<ops::split>(3, {all}, attr<"axis"> = 2, attr<"num_outputs"> = 3);
  const auto heads = [&](std::size_t part, const ints& perm) {
    ir::value* x =
        part == 1 ? &parts.output(1) : t.add<ops::add>({&parts.output(part), t.constant(t.noise({6}))});
    return t.add<ops::transpose>({t.add<ops::reshape>({x, t.list({0, 0, 2, 3})})}, attr<"perm"> = perm);
  };
  ir::value* scores =
      t.add<ops::mul>({t.add<ops::matmul>({heads(0, {0, 2, 1, 3}), heads(1, {0, 2, 3, 1})}), t.number(0.01)});
  // Models from before opset 13 have `flatten`.
  t.output<ops::matmul>(
      {t.add<ops::softmax>({scores}, attr<"axis"> = 3, attr<"flatten"> = true), heads(2, {0, 2, 1, 3})});
  CHECK(t.check(1e-5) == names{"packed_matmul", "attention"});
}

TEST_SUITE_END();

}  // namespace graft::test::vector_kernels
