#include <graft/ops/activation.hpp>
#include <graft/ops/arithmetic.hpp>
#include <graft/ops/conversion.hpp>
#include <graft/ops/convolution.hpp>
#include <graft/ops/integer_products.hpp>
#include <graft/ops/matrix.hpp>
#include <graft/ops/quantization.hpp>
#include <graft/simd/detail/dense/packing.hpp>

#include <array>
#include <cmath>
#include <random>
#include <vector>

#include "vector_kernels.hpp"

namespace graft::test::vector_kernels {
namespace {

const compile_options rounding{.optimize = false, .passes = {.rules = {.enable = {"round_activations"}}}};

/// Each block of 32 holds whole multiples of a step, up to 127 of them, so that rounding changes nothing.
ir::value* already_rounded(kernel_trial& t, std::int64_t rows, std::int64_t depth) {
  floats all = t.noise({rows, depth}, int8).to_vector<float>();
  for (std::size_t i = 0; i < all.size(); ++i) {
    const std::size_t column = i % to_size(depth);
    const float step = std::ldexp(1.0F, -7 - static_cast<int>((column / 32 + i / to_size(depth)) % 3));
    all[i] = step * (column % 32 == 0 ? -127 : std::max(all[i], -127.0F));
  }
  return t.given(tensor::of({rows, depth}, all));
}

/// The kernels take sums that are scaled. Floats hold these exactly.
void output_halved(kernel_trial& t, ir::value* sums) {
  t.output<ops::mul>({t.add<ops::cast>({sums}, attr<"to"> = float32), t.number(0.5)});
}

/// With scales of 1, so that the reference's sums are whole numbers too.
void convolve_codes(kernel_trial& t, ir::value* x, ir::value* zero_point, const tensor& filters,
                    std::int64_t pad) {
  t.output<ops::conv>({t.add<ops::dequantize_linear>({x, t.number(1), zero_point}),
                       t.add<ops::dequantize_linear>({t.constant(filters), t.number(1)})},
                      attr<"pads"> = ints(4, pad));
}

bool transforms_codes() {
  return simd::detail::active<simd::detail::integer_dense_kernels>().winograd.input != nullptr;
}

struct block_format {
  element_type codes;
  std::int64_t block;
  bool has_zero_points;
  element_type scales;
};

ir::value* block_product(kernel_trial& t, ir::value* x, std::int64_t depth, std::int64_t columns,
                         block_format form) {
  const extents blocks{ceil_divide(depth, form.block), columns};
  const auto codes = [&](const extents& shape) {
    floats all = t.noise(shape, int8).to_vector<float>();
    for (float& e : all) e = form.codes == int8 ? e : std::floor(e / 16);
    return t.constant(tensor::of(shape, all).converted(form.codes));
  };
  floats scales = t.noise(blocks).to_vector<float>();
  for (float& e : scales) e /= form.codes == int8 ? 1000 : 60;
  ir::value* weights = t.add<ops::dequantize_linear>(
      {codes({depth, columns}),
       t.constant(tensor::of(blocks, scales).converted(form.scales).converted(float32)),
       form.has_zero_points ? codes(blocks) : nullptr},
      attr<"axis"> = 0, attr<"block_size"> = form.block);
  return t.add<ops::add>({t.add<ops::matmul>({x, weights}), t.constant(t.noise({columns}))});
}

}  // namespace

TEST_SUITE_BEGIN("kernels");

TEST_CASE("bytes sum exactly at each bound of 16 bits, and just past it") {
  constexpr std::int64_t depth = 70;
  constexpr std::int64_t columns = 37;
  const std::vector<ints> repeated{{64, 64},  {64, 65},   {-64, -64},  {-64, -65}, {127, 1},    {127, 2},
                                   {-128, 0}, {-128, -1}, {127, -128}, {16, 16},   {16, 17},    {-16, -17},
                                   {32, 32},  {32, 33},   {21, 22},    {127, 127}, {-128, -128}};
  for (const ints& pattern : repeated) {
    // So many columns hold the pattern, and in those so many rows. The other weights are small.
    for (const auto& [wide, deep] : {std::array{columns, depth}, {1, depth}, {columns, 4}}) {
      INFO(text(pattern), " in ", wide, " by ", deep);
      ints weights(depth * columns);
      for (std::int64_t i = 0; i < std::ssize(weights); ++i)
        weights[to_size(i)] =
            i % columns < wide && i / columns < deep ? pattern[to_size(i / columns % 2)] : i % 7 - 3;
      kernel_trial t;
      ir::value* w = t.constant(tensor::of({depth, columns}, weights).converted(int8));
      const auto multiply = [&](ir::value* x, ir::value* zero_point) {
        output_halved(t, t.add<ops::matmul_integer>({x, w, zero_point}));
      };
      for (const auto& [type, code] : {std::pair{uint8, 255}, {int8, 127}, {int8, -128}})
        multiply(t.given(tensor::of({7, depth}, ints(7 * depth, code)).converted(type)), nullptr);
      multiply(t.input({3, depth}, uint8), t.number(200, uint8));
      CHECK(count(t.check(), "int8_packed_matmul") == 4);
    }
  }
}

TEST_CASE("bytes sum exactly whatever the spread of the weights") {
  std::mt19937 engine{1};
  for (const double deviation : {4.0, 20.0, 35.0, 60.0, 300.0}) {
    std::normal_distribution<double> normal{0, deviation};
    std::vector<double> weights(20 * 33 * 9);
    for (double& w : weights) w = std::clamp(std::round(normal(engine)), -128.0, 127.0);
    kernel_trial t;
    ir::value* w = t.constant(tensor::of({20, 33, 3, 3}, weights).converted(int8));
    for (ir::value* x : {t.input({2, 33, 6, 7}, uint8),
                         t.given(tensor::of({1, 33, 4, 4}, ints(33 * 16, 255)).converted(uint8))})
      output_halved(t, t.add<ops::conv_integer>({x, w, t.number(3, uint8)}, attr<"pads"> = ints{1, 1, 1, 1}));
    t.check();
  }
}

TEST_CASE("Winograd's transform of codes is exact") {
  for (const auto& [channels, filters, lines, pixels, pad] : {std::array<std::int64_t, 5>{32, 16, 8, 8, 1},
                                                              {33, 21, 9, 14, 0},
                                                              {47, 40, 7, 7, 1},
                                                              {40, 17, 31, 30, 2}}) {
    for (const element_type type : {uint8, int8}) {
      INFO(channels, " to ", filters, " channels of ", to_string(type), ", ", lines, " by ", pixels);
      kernel_trial t;
      convolve_codes(t, t.input({2, channels, lines, pixels}, type), t.number(type == int8 ? -77 : 201, type),
                     t.noise({filters, channels, 3, 3}, int8), pad);
      CHECK(count(t.check(), "int8_winograd_conv") == transforms_codes());
    }
  }
}

TEST_CASE("Winograd's transform of codes holds at its bounds, and gives way past them") {
  // 255 · 128 · 9 · 114 is just under 2²⁵. These signs make the transformed input largest.
  constexpr std::array<std::int64_t, 6> signs{1, 1, -1, -1, 1, 1};
  for (const std::int64_t channels : {114, 115}) {
    for (const bool alternates : {false, true}) {
      INFO(channels, " channels", alternates ? ", alternating" : "");
      ints image(to_size(channels) * 100);
      for (std::size_t i = 0; i < image.size(); ++i)
        image[i] = alternates && signs[i % 10 % 6] != signs[i / 10 % 10 % 6] ? 0 : 255;
      kernel_trial t;
      convolve_codes(
          t, t.given(tensor::of({1, channels, 10, 10}, image).converted(uint8)), t.number(0, uint8),
          tensor::of({16, channels, 3, 3}, ints(to_size(channels) * 144, -128)).converted(int8), 0);
      CHECK(count(t.check(), "int8_winograd_conv") == (channels == 114 && transforms_codes()));
    }
  }
}

TEST_CASE("a function of one code is the same from a table") {
  for (const element_type type : {uint8, int8}) {
    kernel_trial t;
    const auto square = [&] {
      ir::value* x =
          t.add<ops::dequantize_linear>({t.input({3, 1001}, type), t.number(0.0625), t.number(9, type)});
      return t.add<ops::mul>({x, t.add<ops::relu>({x})});
    };
    t.output(square());
    t.output<ops::quantize_linear>({square(), t.number(0.5), t.number(3, type)});
    CHECK(t.check() == names{"elementwise_cluster", "elementwise_cluster"});
  }
}

TEST_CASE("block weights meet rounded activations in every format") {
  for (const block_format form : {block_format{element_type::int4, 32, false, element_type::float16},
                                  {element_type::int4, 64, true, float32},
                                  {int8, 32, true, element_type::float16},
                                  {int8, 128, false, float32}}) {
    for (const auto& [rows, depth, columns] :
         {std::array<std::int64_t, 3>{1, 128, 70}, {2, 200, 5}, {23, 256, 131}}) {
      INFO(to_string(form.codes), " in blocks of ", form.block, ": ", rows, " by ", depth, " by ", columns);
      kernel_trial t;
      t.output(block_product(t, already_rounded(t, rows, depth), depth, columns, form));
      CHECK(t.check(1e-5, {}, rounding) == names{"rounded_matmul"});
    }
  }
}

TEST_CASE("siblings and a gate round their data once") {
  const block_format form{element_type::int4, 32, true, element_type::float16};
  for (const std::int64_t rows : {1, 9}) {
    kernel_trial t;
    ir::value* x = already_rounded(t, rows, 96);
    for (const std::int64_t columns : {70, 8, 33}) t.output(block_product(t, x, 96, columns, form));
    ir::value* y = already_rounded(t, rows, 96);
    ir::value* gate = block_product(t, y, 96, 75, form);
    t.output<ops::mul>(
        {t.add<ops::mul>({gate, t.add<ops::sigmoid>({gate})}), block_product(t, y, 96, 75, form)});
    CHECK(t.check(1e-5, {}, rounding) == names{"rounded_matmul", "rounded_matmul"});
  }
}

TEST_CASE("activations are rounded only on request, and then by half a step of their block") {
  kernel_trial t;
  t.output(block_product(t, t.input({5, 128}), 128, 40, {element_type::int4, 32, false, float32}));
  CHECK(t.check(1e-5) == names{"weight_only_matmul"});
  // 128 errors of deviation 3 / 127 / √12, times weights of deviation 0.13, have a deviation of 0.01.
  CHECK(t.check(0.05, {}, rounding) == names{"rounded_matmul"});
}

TEST_SUITE_END();

}  // namespace graft::test::vector_kernels
