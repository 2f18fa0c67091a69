#include <graft/ops/attention.hpp>
#include <graft/ops/convolution.hpp>
#include <graft/ops/invoke.hpp>
#include <graft/ops/linear_algebra.hpp>
#include <graft/ops/matrix.hpp>
#include <graft/ops/normalization.hpp>
#include <graft/ops/pooling.hpp>
#include <graft/ops/quantization.hpp>
#include <graft/ops/recurrent.hpp>
#include <graft/ops/resize.hpp>
#include <graft/ops/standard.hpp>

#include "support/errors.hpp"
#include "support/extremes.hpp"

using namespace graft;

namespace {

using graft::test::not_a_number;

value_info data(symbolic_shape shape) { return {element_type::float32, std::move(shape)}; }
tensor ones(const extents& shape) { return tensor::of(shape, floats(element_count(shape), 1)); }
tensor numbers(const floats& values) { return tensor::list(values); }

/// An input of unknown type stands for an omitted one.
std::vector<value_info> inferred(const op_descriptor& op, const std::vector<attribute_value>& attributes,
                                 const std::vector<value_info>& inputs, std::size_t output_count = 1) {
  std::vector<const value_info*> operands(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i)
    operands[i] = inputs[i].type == element_type::unknown ? nullptr : &inputs[i];
  return infer_outputs(op, attributes, operands, output_count, detail::no_bodies);
}

template <class Op, class... Bindings>
std::string shape(const std::vector<value_info>& inputs, Bindings... attributes) {
  return to_string(inferred(descriptor_of<Op>(), make_attributes<Op>(attributes...), inputs)[0]);
}

}  // namespace

TEST_CASE("symbolic dims survive products, windows and normalization") {
  const value_info image = data({"n", 3, "h", "w"});
  const value_info kernel = data({8, 3, 3, 3});
  const value_info tokens = data({"n", "s", 64});
  CHECK(shape<ops::matmul>({tokens, data({64, 10})}) == "float32[n, s, 10]");
  CHECK(shape<ops::matmul>({data({64}), data({"n", 1, 64, "s"})}) == "float32[n, 1, s]");
  CHECK(shape<ops::gemm>({data({4, "n"}), data({4, 5})}, attr<"transA"> = true) == "float32[n, 5]");
  CHECK(shape<ops::einsum>({tokens, tokens}, attr<"equation"> = "...id, ...jd") == "float32[n, s, s]");
  CHECK(shape<ops::conv>({image, kernel}, attr<"pads"> = ints{1, 0, 1, 0}) == "float32[n, 8, h, w-2]");
  CHECK(shape<ops::conv>({image, data({8, 3, "k", "k"})}) == "float32[n, 8, ?, ?]");
  CHECK(shape<ops::conv_transpose>({data({"n", 8, "t"}), data({8, 2, 16})}, attr<"strides"> = ints{8},
                                   attr<"pads"> = ints{4, 4}) == "float32[n, 2, 8*t]");
  CHECK(shape<ops::max_pool>({data({"n", 3, dim{"t"} * 2})}, attr<"kernel_shape"> = ints{2},
                             attr<"strides"> = ints{2}) == "float32[n, 3, t]");
  CHECK(shape<ops::global_average_pool>({image}) == "float32[n, 3, 1, 1]");
  CHECK(shape<ops::layer_normalization>({tokens, data({64})}) == "float32[n, s, 64]");
  CHECK(shape<ops::lstm>({tokens, data({2, 20, 64}), data({2, 20, 5})}, attr<"layout"> = true,
                         attr<"direction"> = "bidirectional") == "float32[n, s, 2, 5]");
  CHECK(shape<ops::attention>({tokens, tokens, tokens}, attr<"q_num_heads"> = 4, attr<"kv_num_heads"> = 4) ==
        "float32[n, s, 64]");
  CHECK(shape<ops::resize>({image, {}, value_info::of(numbers({1, 1.5F, 2, 1.5F}))}) ==
        "float32[n, 4, 2*h, ?]");
  CHECK(shape<ops::quantize_linear>({{element_type::float32}, data({})}) == "uint8[...]");
}

TEST_CASE("bad inputs to neural-network operators are refused with their cause") {
  const tensor x = ones({1, 4, 5});
  const tensor w = ones({2, 4, 3});
  CHECK_FAILS(evaluate<ops::matmul>({x, w}), "cannot multiply matrices of shapes [1, 4, 5] and [2, 4, 3]");
  CHECK_FAILS(evaluate<ops::gemm>({ones({2, 3}), ones({3, 1}), ones({2})}), "does not broadcast to [2, 1]");
  CHECK_FAILS(evaluate<ops::conv>({x, ones({2, 3, 3})}), "the input has 4 channels");
  CHECK_FAILS(evaluate<ops::conv>({x, w, ones({3})}), "input 2 must have shape [2]");
  CHECK_FAILS(evaluate<ops::conv>({x, w}, attr<"group"> = 0), "into 0 groups");
  CHECK_FAILS(evaluate<ops::conv>({x, w}, attr<"strides"> = ints{0}), "strides must lie between 1");
  CHECK_FAILS(evaluate<ops::conv>({x, w}, attr<"pads"> = ints{1}), "pads must have 2 entries");
  CHECK_FAILS(evaluate<ops::conv>({x, w}, attr<"dilations"> = ints{3}),
              "spans 7 does not fit an extent of 5");
  CHECK_FAILS(evaluate<ops::conv>({x, w}, attr<"auto_pad"> = "SAME"), "'SAME' is not one of");
  CHECK_FAILS(evaluate<ops::max_pool>({x}, attr<"kernel_shape"> = ints{2}, attr<"pads"> = ints{2, 0}),
              "wholly in the padding");
  CHECK_FAILS(evaluate<ops::max_unpool>({ones({1, 1, 1}), tensor::of<std::int64_t>({1, 1, 1}, {2})},
                                        attr<"kernel_shape"> = ints{2}),
              "the index 2 is out of range");
  CHECK_FAILS(evaluate<ops::quantize_linear>({x, ones({5})}), "input 1 must have shape [4]");
  CHECK_FAILS(evaluate<ops::resize>({x, {}, numbers({1, 1, 1e30F})}), "too large");
  CHECK_FAILS(evaluate<ops::resize>({x, {}, numbers({1, 1, not_a_number})}), "must be positive");
  CHECK_FAILS(evaluate<ops::einsum>({x}, attr<"equation"> = "ijk->l"), "has a new one");
  CHECK_FAILS(
      evaluate<ops::rnn>({ones({2, 1, 1}), ones({1, 1, 1}), ones({1, 1, 1}), {}, tensor::of<int>({1}, {3})}),
      "the sequence length 3");
}

TEST_CASE("softmax with flatten spans all the axes from its own on") {
  CHECK(evaluate<ops::softmax>({ones({3, 2, 4})}, attr<"axis"> = 1).values<float>()[0] == 0.5F);
  CHECK(evaluate<ops::softmax>({ones({3, 2, 4})}, attr<"axis"> = 1, attr<"flatten"> = true)
            .values<float>()[0] == 0.125F);
}

TEST_CASE("normalization keeps a small spread beside a large mean") {
  CHECK(evaluate<ops::layer_normalization>({numbers({8e6F, 8e6F + 2}), ones({2})}, attr<"epsilon"> = 0.0F) ==
        numbers({-1, 1}));
}

TEST_CASE("QuantizeLinear rounds ties to even before it adds the zero point, and then saturates") {
  const tensor codes = evaluate<ops::quantize_linear>({numbers({1, 3, 5, -1e30F, 1e30F, not_a_number}),
                                                       tensor::scalar(2.0F), tensor::scalar<std::int8_t>(1)});
  CHECK(codes.to_vector<int>() == std::vector{1, 3, 3, -128, 127, -128});
}

TEST_CASE("the last block of a blocked quantization may be short") {
  const tensor x = tensor::of<float>({2, 3}, {1, 2, 30, -4, 80, 6});
  const tensor scales = tensor::of<float>({2, 2}, {1, 10, 4, 2});
  const tensor codes = evaluate<ops::quantize_linear>({x, scales}, attr<"block_size"> = 2,
                                                      attr<"output_dtype"> = element_type::int4);
  CHECK(evaluate<ops::dequantize_linear>({codes, scales}, attr<"block_size"> = 2).to_vector<float>() ==
        floats{1, 2, 30, -4, 28, 6});
}

TEST_CASE("FakeQuantize follows its definition") {
  const auto fake = [](const floats& x, float low, float high, std::int64_t levels) {
    return evaluate<ops::fake_quantize>(
               {numbers(x), numbers({low}), numbers({high}), numbers({10}), numbers({18})},
               attr<"levels"> = levels)
        .to_vector<float>();
  };
  CHECK(fake({-1, 0, 0.5F, 1.5F, 2.5F, 2.6F, 4, 5}, 0, 4, 5) == floats{10, 10, 10, 14, 14, 16, 18, 18});
  CHECK(fake({0, 1, 1.5F}, 1, 1, 2) == floats{10, 10, 18});
  CHECK(fake({0, 1, 3, 5}, 4, 0, 5) ==
        floats{10, 16, 12, 18});  // Inverted limits reverse the interior alone.
  CHECK(is_nan(fake({not_a_number}, 0, 4, 5)[0]));
  CHECK_FAILS(fake({0}, 0, 1, 1), "levels must be at least 2");

  const tensor x = tensor::of<float>({2, 2}, {0, 2, 0, 2});
  const tensor by_row = tensor::of<float>({2, 1}, {-1, -2});
  CHECK(evaluate<ops::fake_quantize>({x, ones({}), ones({}), by_row, numbers({3, 4})}, attr<"levels"> = 2)
            .to_vector<float>() == floats{-1, 4, -2, 4});
  CHECK_FAILS(evaluate<ops::fake_quantize>({ones({2}), x, x, x, x}, attr<"levels"> = 2),
              "does not broadcast");
}
