// The cpu device's convolutions and products against their operators' reference kernels, on awkward sizes.
#include <graft/ops/integer_products.hpp>
#include <graft/ops/internal/fused_products.hpp>
#include <graft/ops/internal/weight_only.hpp>

#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "kernel_sample.hpp"

namespace graft::dense_test {

using test::dice;
using test::sample;
using test::summing_budget;

constexpr double winograd_budget = 5e-5;

/// Gives a sample its attributes, and returns the shapes of the data and the weights.
std::pair<extents, extents> draw_convolution(dice& roll, sample& s, const std::string& algorithm) {
  const bool is_winograd = algorithm.starts_with("winograd");
  const bool is_plain = is_winograd || algorithm == "pointwise";
  const bool is_depthwise = algorithm == "depthwise";
  const bool is_padded = algorithm != "direct" && algorithm != "pointwise";
  const std::int64_t groups = is_depthwise  ? roll.among({1, 5, 16, 37, 80})
                              : is_winograd ? 1
                                            : roll.among({1, 1, 3});
  const std::int64_t channels = is_depthwise ? 1 : roll.among({1, 3, 4, 18, groups == 1 ? 97 : 7});
  const std::int64_t filters = is_depthwise ? 1 : roll.among({1, 7, 16, 24, 45, groups == 1 ? 133 : 2});
  extents image{roll.among({1, 1, 2})};
  extents weights{filters * groups, channels};
  const std::size_t rank = is_winograd || roll.between(0, 3) > 0 ? 2 : 1;
  ints strides, dilations, pads(2 * rank);
  for (std::size_t axis = 0; axis < rank; ++axis) {
    weights.push_back(is_winograd ? 3 : is_plain ? 1 : roll.among({1, 2, 3, 3, 3, 5}));
    strides.push_back(is_plain ? 1 : roll.among({1, 1, 2, 3}));
    dilations.push_back(is_plain ? 1 : roll.among({1, 1, 1, 2}));
    for (const std::size_t end : {axis, rank + axis}) pads[end] = is_padded ? roll.among({0, 1, 1, 1, 4}) : 0;
    const std::int64_t least = (weights.back() - 1) * dilations.back() + 1 - pads[axis] - pads[rank + axis];
    image.push_back(std::max<std::int64_t>(least, 1) + roll.between(0, rank == 1      ? 70
                                                                       : is_depthwise ? 30
                                                                                      : 12));
  }
  image.push_back(channels * groups);
  s.set("algorithm", algorithm);
  s.set("group", groups);
  s.set("strides", strides);
  s.set("dilations", dilations);
  if (is_padded && roll.between(0, 4) == 0) {
    s.set("auto_pad", roll.among({"SAME_UPPER", "SAME_LOWER"}));
  } else {
    s.set("pads", pads);
  }
  return {image, weights};
}

std::pair<extents, extents> draw_product(dice& roll, sample& s, const std::string& algorithm) {
  const bool is_batched = algorithm == "batched";
  const std::int64_t depth = roll.among({is_batched ? 0 : 1, 2, 7, 64, 131, 1601});
  extents left{roll.among({1, 2, 3, 5, 13, 50}), depth};
  extents right{depth, roll.among({1, 9, 16, 31, 64, 100, 150})};
  const bool transposed = roll.flip();
  if (transposed) std::swap(right[0], right[1]);
  if (roll.flip()) left.insert(left.begin(), {2, 1});
  if (is_batched && roll.flip()) right.insert(right.begin(), 3);
  s.set("algorithm", algorithm);
  s.set("transB", transposed);
  return {left, right};
}

void draw_activation(dice& roll, sample& s, bool with_curves) {
  s.set("activation", with_curves && roll.flip()
                          ? roll.among({"gelu", "gelu_tanh", "silu", "hard_swish", "leaky_relu"})
                          : roll.among({"none", "relu", "clip"}));
  s.set("alpha", -0.75F);
  s.set("beta", 6.0F);
}

template <class Op, auto Draw>
void check_floats(const std::string& algorithm, double budget) {
  for (unsigned seed = 0; seed < 40; ++seed) {
    INFO(algorithm, " with seed ", seed);
    dice roll{seed};
    sample s{&descriptor_of<Op>()};
    const auto [data, weights] = Draw(roll, s, algorithm);
    s.inputs = {roll.floats(data), roll.floats(weights)};
    const extents shape = s.reference().shape();
    s.inputs.push_back(roll.flip() ? roll.floats({shape.back()}) : tensor{});
    s.inputs.push_back(roll.flip() ? roll.floats(shape) : tensor{});
    draw_activation(roll, s, true);
    s.check(budget);
  }
}

/// With scales that are powers of two the reference rounds nothing, so even ties must come out the same.
template <class Op, auto Draw>
void check_codes(const std::string& algorithm) {
  using in = ops::detail::fused_input;
  for (unsigned seed = 0; seed < 50; ++seed) {
    INFO(algorithm, " with seed ", seed);
    dice roll{seed};
    sample s{&descriptor_of<Op>()};
    const auto [data, weights] = Draw(roll, s, algorithm);
    const element_type data_type = roll.code_type();
    const element_type weight_type = roll.code_type();
    s.inputs = {roll.codes(data_type, data), roll.codes(weight_type, weights)};
    s.inputs.resize(in::output_zero + 1);
    s.inputs[in::data_scale] = s.inputs[in::weight_scale] = tensor::scalar(0x1p-6F);
    const extents shape = s.reference().shape();
    const bool is_exact = element_count(weights) / to_size(shape.back()) <= 64;
    const extents list = roll.flip() ? extents{shape.back()} : extents{};

    s.inputs[in::weight_scale] = roll.numbers(element_type::float32, list, 1, 2, is_exact ? 0x1p-7F : 0.003F);
    if (roll.flip()) s.inputs[in::data_zero] = roll.codes(data_type, {});
    if (roll.between(0, 2) == 0) s.inputs[in::weight_zero] = roll.codes(weight_type, list);
    if (roll.flip()) s.inputs[in::bias] = roll.numbers(element_type::float32, {shape.back()}, -9, 9, 0.125F);
    if (roll.flip()) s.inputs[in::residual] = roll.numbers(element_type::float32, shape, -99, 99, 0.125F);
    if (s.inputs[in::residual] && roll.flip()) {
      s.inputs[in::residual] = roll.codes(roll.code_type(), shape);
      s.inputs[in::residual_scale] = tensor::scalar(0x1p-4F);
      s.inputs[in::residual_zero] = roll.codes(s.inputs[in::residual].type(), {});
    }
    if (roll.between(0, 2) > 0) {
      s.inputs[in::output_scale] = tensor::scalar(roll.among({0x1p-5F, 0x1p-2F}));
      s.inputs[in::output_zero] = roll.codes(roll.code_type(), {});
    }
    draw_activation(roll, s, !is_exact);
    s.check(is_exact ? 0 : 10 * summing_budget, is_exact ? 0 : 1);
  }
}

TEST_CASE("float convolutions match the reference" * doctest::test_suite("large")) {
  for (const char* algorithm : {"gemm", "direct", "pointwise", "depthwise"})
    check_floats<ops::fused_conv, draw_convolution>(algorithm, summing_budget);
  for (const char* algorithm : {"winograd_2", "winograd_4"})
    check_floats<ops::fused_conv, draw_convolution>(algorithm, winograd_budget);
}

TEST_CASE("float products match the reference" * doctest::test_suite("large")) {
  for (const char* algorithm : {"packed", "batched"})
    check_floats<ops::fused_matmul, draw_product>(algorithm, summing_budget);
}

TEST_CASE("integer convolutions and products match the reference" * doctest::test_suite("large")) {
  for (const char* algorithm : {"gemm", "direct", "pointwise", "depthwise"})
    check_codes<ops::quantized_conv, draw_convolution>(algorithm);
  check_codes<ops::quantized_matmul, draw_product>("packed");
}

TEST_CASE("wide depthwise filters match the reference, whatever lies in the padding") {
  dice roll{5};
  for (const auto& [taps, stride, dilation] :
       {std::array<std::int64_t, 3>{5, 1, 1}, {5, 2, 1}, {5, 1, 2}, {7, 1, 1}}) {
    for (int trial = 0; trial < 12; ++trial) {
      const std::int64_t margin = taps / 2 * dilation;
      sample s{&descriptor_of<ops::fused_conv>()};
      s.set("algorithm", "depthwise");
      s.set("group", 19);
      s.set("strides", ints{stride, stride});
      s.set("dilations", ints{dilation, dilation});
      s.set("pads", ints{margin, roll.between(0, margin + 1), margin, roll.between(0, margin + 1)});
      s.inputs = {roll.floats({2, 5, roll.between(9, 30), 19}), roll.floats({19, 1, taps, taps})};
      s.check(summing_budget);
    }
  }
}

TEST_CASE("every transform of a sequence keeps 100 dB" * doctest::test_suite("large")) {
  dice roll{4};
  // The filters, the channels, the taps and the length: for each method, and each way to hold the filters.
  for (const auto& [filters, channels, taps, length] : {std::array<std::int64_t, 4>{32, 32, 3, 700},
                                                        {200, 130, 5, 60},
                                                        {130, 200, 7, 150},
                                                        {100, 100, 11, 1000},
                                                        {140, 200, 11, 2300}}) {
    sample s{&descriptor_of<ops::fused_conv>()};
    s.set("algorithm", "sequence");
    s.inputs = {roll.floats({1, length, channels}), roll.floats({filters, channels, taps})};
    s.check(2e-6);
  }
}

TEST_CASE("products with int4 and int8 weights match the reference" * doctest::test_suite("large")) {
  for (unsigned seed = 0; seed < 80; ++seed) {
    INFO("seed ", seed);
    dice roll{seed};
    sample s{&descriptor_of<ops::weight_only_matmul>()};
    const auto [data, weights] = draw_product(roll, s, "packed");
    const tensor codes = roll.flip() ? roll.numbers(element_type::int4, weights, -8, 7)
                                     : roll.codes(element_type::int8, weights);
    const std::size_t depth_axis = read_attribute<ops::weight_only_matmul, "transB">(s.attributes) ? 1 : 0;
    const std::int64_t block = roll.among({0, 8, 32, 136});
    extents grid = weights;
    if (block > 0) grid[depth_axis] = ceil_divide(weights[depth_axis], block);
    if (block == 0) grid = roll.flip() ? extents{weights[1 - depth_axis]} : extents{};
    s.set("axis", to_int(block > 0 ? depth_axis : 1 - depth_axis));
    s.set("block_size", block);

    s.inputs = {roll.floats(data), codes, {}, {}, roll.numbers(element_type::float32, grid, -99, 99, 1e-4F)};
    const extents shape = s.reference().shape();
    if (roll.flip()) s.inputs[ops::detail::fused_input::bias] = roll.floats({shape.back()});
    if (roll.flip()) s.inputs[ops::detail::fused_input::residual] = roll.floats(shape);
    draw_activation(roll, s, true);
    s.check(summing_budget);
  }
}

TEST_CASE("weights may lie at any address") {
  dice roll{3};
  const auto misaligned = [](const tensor& t) {
    const writable_bytes room = allocate_bytes(t.bytes().size() + 1);
    std::ranges::copy(t.bytes(), room.bytes.begin() + 1);
    return tensor{t.type(), t.shape(), {room.owner, room.bytes.subspan(1)}};
  };
  const auto check = [&](sample s, const std::string& algorithm, auto draw) {
    const auto [data, weights] = draw(roll, s, algorithm);
    s.inputs = {roll.floats(data), misaligned(roll.floats(weights))};
    s.check(winograd_budget);
  };
  for (const char* algorithm : {"gemm", "pointwise", "depthwise", "winograd_2"})
    check({&descriptor_of<ops::fused_conv>()}, algorithm, draw_convolution);
  for (int i = 0; i < 4; ++i) check({&descriptor_of<ops::fused_matmul>()}, "packed", draw_product);
}

TEST_CASE("sums of extreme codes do not saturate") {
  dice roll{1};
  for (const std::int64_t weight : {-128, 127}) {
    for (const std::int64_t zero : {0, 127}) {
      const sample s{
          .op = &descriptor_of<ops::matmul_integer>(),
          .inputs = {roll.numbers(element_type::uint8, {7, 1001}, 254, 255),
                     roll.numbers(element_type::int8, {1001, 35}, weight, weight),
                     tensor::scalar(std::uint8_t{3}), roll.numbers(element_type::int8, {}, zero, zero)}};
      s.check(0);
    }
  }
}

TEST_CASE("products take vectors, and an activation keeps NaN") {
  dice roll{2};
  sample{.op = &descriptor_of<ops::matmul>(), .inputs = {roll.floats({2, 9, 5}), roll.floats({5})}}.check(
      summing_budget);
  sample{.op = &descriptor_of<ops::matmul>(), .inputs = {roll.floats({5}), roll.floats({2, 5, 9})}}.check(
      summing_budget);

  sample s{
      .op = &descriptor_of<ops::fused_matmul>(),
      .inputs = {tensor::of({2, 1}, {std::numeric_limits<float>::quiet_NaN(), 1.0F}), roll.floats({1, 20})}};
  s.set("activation", "relu");
  s.set("algorithm", "packed");
  s.check(summing_budget);
}

}  // namespace graft::dense_test
