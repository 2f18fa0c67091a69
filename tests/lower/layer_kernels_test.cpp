#include <graft/ops/activation.hpp>
#include <graft/ops/arithmetic.hpp>
#include <graft/ops/conversion.hpp>
#include <graft/ops/convolution.hpp>
#include <graft/ops/grid.hpp>
#include <graft/ops/indexing.hpp>
#include <graft/ops/integer_products.hpp>
#include <graft/ops/linear_algebra.hpp>
#include <graft/ops/math.hpp>
#include <graft/ops/movement.hpp>
#include <graft/ops/normalization.hpp>
#include <graft/ops/padding.hpp>
#include <graft/ops/rearrangement.hpp>
#include <graft/ops/recurrent.hpp>
#include <graft/ops/reduction.hpp>
#include <graft/ops/reshaping.hpp>
#include <graft/ops/resize.hpp>
#include <graft/ops/scatter.hpp>
#include <graft/ops/selection.hpp>
#include <graft/ops/signal.hpp>

#include <array>
#include <cmath>
#include <numbers>
#include <random>
#include <vector>

#include "support/errors.hpp"
#include "vector_kernels.hpp"

// The layers of speech models, recurrent networks, detectors and segmenters.
namespace graft::test::vector_kernels {
namespace {

ir::value* weights(kernel_trial& t, const extents& shape, float scale = 0.05F) {
  floats all = t.noise(shape).to_vector<float>();
  for (float& e : all) e *= scale;
  return t.constant(tensor::of(shape, all));
}

/// Noise with these numbers strewn in.
ir::value* input_with(kernel_trial& t, const extents& shape, const floats& strewn) {
  floats all = t.noise(shape).to_vector<float>();
  for (std::size_t i = 0; i < strewn.size(); ++i) all[(i + 1) * 7919 % all.size()] = strewn[i];
  return t.given(tensor::of(shape, all));
}

ir::value* indices(kernel_trial& t, const extents& shape, std::int64_t extent, element_type type = int64) {
  ints all(element_count(shape));
  for (std::size_t i = 0; i < all.size(); ++i) all[i] = to_int(i * 7919 / 5) % (2 * extent) - extent;
  return t.given(tensor::of(shape, all).converted(type));
}

void output_all(kernel_trial& t, const ir::node& n) {
  for (std::size_t i = 0; i < n.output_count(); ++i) t.output(&n.output(i));
}

}  // namespace

TEST_SUITE_BEGIN("kernels");

TEST_CASE("sequences are convolved by transforms, which keep NaN and infinities to their windows") {
  for (const std::int64_t taps : {3, 4, 7, 11, 25}) {
    for (const std::int64_t length : {1, 90, 333}) {
      for (const std::int64_t dilation : {1, 5}) {
        INFO(taps, " taps, ", dilation, " apart, on ", length);
        kernel_trial t;
        ir::value* x =
            input_with(t, {2, 19, length}, length > 1 ? floats{infinity, not_a_number, -infinity} : floats{});
        ir::value* y = t.add<ops::conv>({x, weights(t, {70, 19, taps}), weights(t, {70})},
                                        attr<"dilations"> = ints{dilation},
                                        attr<"pads"> = ints{(taps - 1) * dilation - 1, 1});
        t.output<ops::leaky_relu>({t.add<ops::add>({y, t.input({2, 70, length})})});
        CHECK(count(t.check(1e-5), "sequence_conv") == 1);
      }
    }
  }
}

TEST_CASE("a widely dilated filter leaves out the taps that lie in the padding") {
  for (const auto& [dilation, stride, pad] :
       {std::array<std::int64_t, 3>{5, 1, 5}, {12, 1, 12}, {30, 1, 30}, {7, 2, 7}, {6, 1, 9}}) {
    INFO("dilation ", dilation, ", stride ", stride, ", padding ", pad);
    kernel_trial t;
    ir::value* y =
        t.add<ops::conv>({t.input({2, 33, 9, 13}), weights(t, {37, 33, 3, 3}), t.constant(t.noise({37}))},
                         attr<"dilations"> = ints(2, dilation), attr<"strides"> = ints(2, stride),
                         attr<"pads"> = ints(4, pad));
    t.output<ops::relu>({t.add<ops::add>({y, t.input(*y->info.fixed_shape())})});
    CHECK(count(t.check(1e-5), "gemm_conv") == 1);
  }
}

TEST_CASE("ConvTranspose spreads with any window") {
  std::mt19937 engine{1};
  const auto among = [&](const ints& options) { return options[engine() % options.size()]; };
  for (int trial = 0; trial < 60; ++trial) {
    INFO("trial ", trial);
    const std::int64_t groups = among({1, 1, 3, 17});
    extents image{among({1, 2}), groups * (groups == 17 ? 1 : among({1, 5, 40}))};
    extents filters{image[1], groups == 17 ? 1 : among({1, 7, 33})};
    const auto rank = to_size(among({1, 2}));
    ints strides, dilations, extra, pads(2 * rank);
    for (std::size_t axis = 0; axis < rank; ++axis) {
      image.push_back(among({1, 4, rank == 1 ? 150 : 13}));
      filters.push_back(among({1, 2, 3, 4}));
      strides.push_back(among({1, 2, 3}));
      dilations.push_back(among({1, 1, 2}));
      extra.push_back(among({0, strides.back() - 1}));
      if (image.back() > 1) pads[axis] = among({0, 2});
      if (image.back() > 1) pads[rank + axis] = among({0, 1});
    }
    kernel_trial t;
    t.output<ops::conv_transpose>({input_with(t, image, {not_a_number}), weights(t, filters),
                                   trial % 3 == 0 ? nullptr : weights(t, {groups * filters[1]})},
                                  attr<"group"> = groups, attr<"strides"> = strides,
                                  attr<"dilations"> = dilations, attr<"pads"> = pads,
                                  attr<"output_padding"> = extra);
    t.check(2e-6);
  }

  kernel_trial t;
  ir::value* x = t.input({1, 3, 4, 5});
  t.output<ops::conv_transpose>({x, weights(t, {3, 2, 3, 3})}, attr<"strides"> = ints{2, 2},
                                attr<"auto_pad"> = "SAME_UPPER");
  t.output<ops::conv_transpose>({x, weights(t, {3, 2, 3, 3})}, attr<"strides"> = ints{2, 2},
                                attr<"output_shape"> = ints{8, 13});
  t.output<ops::conv_transpose>({t.input({1, 3, 0}), weights(t, {3, 2, 3}), weights(t, {2})});
  t.check(2e-6);
}

TEST_CASE("volumes are convolved plane by plane") {
  kernel_trial t;
  ir::value* x = t.input({2, 5, 7, 6, 8});
  t.output<ops::conv>({x, weights(t, {4, 5, 3, 3, 3}), weights(t, {4})},
                      attr<"pads"> = ints{1, 1, 1, 1, 1, 1});
  t.output<ops::conv>({x, weights(t, {4, 5, 2, 1, 3})}, attr<"pads"> = ints{0, 1, 2, 3, 0, 1},
                      attr<"strides"> = ints{3, 2, 1}, attr<"dilations"> = ints{2, 1, 2});
  t.output<ops::conv>({x, weights(t, {4, 5, 1, 1, 1})});
  t.check(3e-6);
}

TEST_CASE("the channels stay last through a decoder") {
  kernel_trial t;
  ir::value* skip = t.add<ops::conv>({t.input({1, 4, 6, 6}), weights(t, {8, 4, 1, 1})});
  ir::value* y = t.add<ops::conv_transpose>({skip, weights(t, {8, 8, 2, 2})}, attr<"strides"> = ints{2, 2});
  y = t.add<ops::instance_normalization>({y, weights(t, {8}), weights(t, {8})});
  y = t.add<ops::concat>({y, t.add<ops::resize>({skip, nullptr, nullptr, t.list({1, 8, 12, 12})})},
                         attr<"axis"> = 1);
  y = t.add<ops::pad>({y, t.list({0, 0, 1, 1, 0, 0, 1, 1})}, attr<"mode"> = "reflect");
  t.output<ops::conv>({y, weights(t, {3, 16, 3, 3})});
  CHECK(count(t.check(1e-5), "transpose") == 2);
}

TEST_CASE("a channel shuffle goes into the weights") {
  kernel_trial t;
  const auto channels = [&](ir::value* x, std::int64_t from, std::int64_t to) {
    return t.add<ops::slice>({x, t.list({from}), t.list({to}), t.list({1})});
  };
  ir::value* y = t.add<ops::conv>({t.input({2, 3, 5, 4}), weights(t, {12, 3, 1, 1})});
  for (int block = 0; block < 3; ++block) {
    ir::value* passed = t.add<ops::conv>({channels(y, 6, 12), weights(t, {6, 6, 1, 1}, 0.2F)});
    y = t.add<ops::reshape>(
        {t.add<ops::concat>({channels(y, 0, 6), passed}, attr<"axis"> = 1), t.list({2, 2, 6, 5, 4})});
    y = t.add<ops::reshape>(
        {t.add<ops::transpose>({y}, attr<"perm"> = ints{0, 2, 1, 3, 4}), t.list({2, 12, 5, 4})});
  }
  y = t.add<ops::conv>({y, weights(t, {12, 1, 3, 3}, 1), weights(t, {12})}, attr<"group"> = 12);
  t.output<ops::conv>({y, weights(t, {5, 12, 1, 1})});
  const names ran = t.check(2e-6);
  CHECK(count(ran, "transpose") == 2);
  CHECK(count(ran, "slice") + count(ran, "fixed_gather") == 6);
}

TEST_CASE("recurrent layers run in every direction and layout") {
  for (int variant = 0; variant < 24; ++variant) {
    INFO("variant ", variant);
    const char* direction = std::array{"forward", "reverse", "bidirectional"}[to_size(variant % 3)];
    const std::int64_t ways = variant % 3 == 2 ? 2 : 1;
    const bool batch_first = variant / 3 % 2 == 1;
    const bool is_full = variant / 6 % 2 == 1;
    const std::int64_t hidden = variant < 12 ? 5 : 70;
    const std::int64_t batch = is_full ? 3 : 1;
    kernel_trial t;
    const auto state = [&] {
      return is_full ? t.input(batch_first ? extents{batch, ways, hidden} : extents{ways, batch, hidden})
                     : nullptr;
    };
    const auto layer = [&]<class Op>(Op /*op*/, std::int64_t gates, auto... attributes) {
      std::vector<ir::value*> inputs{
          t.input(batch_first ? extents{batch, 9, 33} : extents{9, batch, 33}),
          weights(t, {ways, gates * hidden, 33}),
          weights(t, {ways, gates * hidden, hidden}, 0.03F),
          is_full ? weights(t, {ways, 2 * gates * hidden}) : nullptr,
          is_full ? t.given(tensor::list(ints{9, 0, 4}).converted(int32)) : nullptr,
          state()};
      if (gates == 4)
        inputs.insert(inputs.end(), {state(), is_full ? weights(t, {ways, 3 * hidden}) : nullptr});
      output_all(t, t.builder().add_node<Op>(gates == 4 ? 3 : 2, inputs, attr<"direction"> = direction,
                                             attr<"layout"> = batch_first, attributes...));
    };
    layer(ops::rnn{}, 1);
    layer(ops::rnn{}, 1, attr<"activations"> = strings{"Relu", "Elu"});
    layer(ops::gru{}, 3);
    layer(ops::gru{}, 3, attr<"linear_before_reset"> = true, attr<"clip"> = 0.7F);
    layer(ops::lstm{}, 4);
    layer(ops::lstm{}, 4, attr<"input_forget"> = true, attr<"clip"> = 0.7F);
    t.check(3e-6);
  }

  kernel_trial t;
  output_all(t, t.builder().add_node<ops::gru>(
                    2, {t.input({0, 2, 3}), weights(t, {1, 6, 3}), weights(t, {1, 6, 2})}));
  t.check();
}

TEST_CASE("group norms keep a small deviation beside a large mean") {
  for (const extents& shape : {extents{2, 6, 1}, {1, 18, 300}, {2, 36, 17, 19}}) {
    kernel_trial t;
    ir::value* x = t.add<ops::add>({t.input(shape), t.number(100)});
    ir::value* scale = weights(t, {shape[1]}, 0.3F);
    t.output<ops::instance_normalization>({x, scale, scale});
    t.output<ops::group_normalization>({t.input(shape), scale, scale}, attr<"num_groups"> = 2);
    ir::value* groups = t.add<ops::reshape>({t.input(shape), t.list({0, 2, -1})});
    t.output<ops::reshape>(
        {t.add<ops::instance_normalization>({groups, weights(t, {2}), weights(t, {2})}), t.list(shape)});
    CHECK(count(t.check(1e-5), "channel_moments") == 3);
  }
}

TEST_CASE("Resize and Pad remake any axes") {
  for (const char* mode : {"nearest", "linear", "cubic"}) {
    kernel_trial t;
    ir::value* x = input_with(t, {2, 19, 6, 7}, {not_a_number});
    for (const char* coordinates : {"half_pixel", "align_corners", "asymmetric"}) {
      for (const ints& sizes : {ints{2, 19, 12, 21}, {2, 19, 4, 15}, {3, 7, 1, 7}, {2, 19, 6, 7}}) {
        t.output<ops::resize>({x, nullptr, nullptr, t.list(sizes)}, attr<"mode"> = mode,
                              attr<"coordinate_transformation_mode"> = coordinates);
      }
    }
    t.output<ops::resize>({x, nullptr, t.constant(tensor::list(floats{0.3F, 1.7F}))}, attr<"mode"> = mode,
                          attr<"axes"> = ints{1, 3}, attr<"antialias"> = true);
    t.check(1e-6);
  }

  kernel_trial t;
  for (const element_type type : {float32, uint8, int64}) {
    ir::value* x = t.input({2, 5, 4}, type);
    t.output<ops::resize>({x, nullptr, nullptr, t.list({2, 11, 3})});
    for (const char* mode : {"reflect", "edge", "wrap"}) {
      for (const ints& pads : {ints{0, 0, 9, 0, 0, 2}, {1, -1, 2, 0, 3, -2}, {0, 0, 0, 0, 0, 0}})
        t.output<ops::pad>({x, t.list(pads)}, attr<"mode"> = mode);
    }
    for (const char* mode : {"DCR", "CRD"})
      t.output<ops::depth_to_space>({t.input({2, 18, 5, 7}, type)}, attr<"blocksize"> = 3,
                                    attr<"mode"> = mode);
    t.output<ops::space_to_depth>({t.input({2, 3, 4, 14}, type)}, attr<"blocksize"> = 2);
  }
  t.check();
}

TEST_CASE("the tables of a kernel keep to the memory limit") {
  const memory_limit limit{1 << 20};
  kernel_trial resized;
  resized.output<ops::resize>({resized.input({1}, uint8), nullptr, nullptr, resized.list({1 << 19})});
  CHECK_FAILS(resized.run(), "past its limit");
}

TEST_CASE("GridSample blends around any point") {
  kernel_trial t;
  ir::value* x = t.input({2, 3, 6, 7});
  ir::value* grid = input_with(t, {2, 20, 17, 2}, {not_a_number, infinity, 1, -1, 0});
  for (const char* mode : {"nearest", "linear", "cubic"}) {
    for (const char* padding : {"zeros", "border", "reflection"}) {
      for (const bool aligned : {false, true})
        t.output<ops::grid_sample>({x, grid}, attr<"mode"> = mode, attr<"padding_mode"> = padding,
                                   attr<"align_corners"> = aligned);
    }
  }
  t.check(1e-6);
}

TEST_CASE("Fourier transforms take any length") {
  for (const std::int64_t length : {1, 2, 7, 20, 64, 90, 512}) {
    INFO("length ", length);
    kernel_trial t;
    ir::value* real = t.input({3, length + 40, 1});
    ir::value* complex = t.input({3, length, 7, 2});
    ir::value* size = t.number(static_cast<double>(length), int64);
    ir::value* axis = t.number(1, int64);
    t.output<ops::stft>({real, t.number(3, int64), weights(t, {length})});
    t.output<ops::stft>({t.input({1, length + 5, 2}), axis, nullptr, size}, attr<"onesided"> = false);
    t.output<ops::dft>({real, size}, attr<"onesided"> = true);
    t.output<ops::dft>({complex, t.number(static_cast<double>(length + 3), int64), axis});
    t.output<ops::dft>({complex, nullptr, axis}, attr<"inverse"> = true);
    t.output<ops::dft>({complex, size, axis}, attr<"inverse"> = true, attr<"onesided"> = true);
    t.check(2e-6 * std::sqrt(length));
  }
}

TEST_CASE("the faint bins of a steady signal have a phase") {
  floats window;
  for (int i = 0; i < 20; ++i)
    window.push_back(0.5F - 0.5F * std::cos(static_cast<float>(i) * std::numbers::pi_v<float> / 10));
  kernel_trial t;
  ir::value* steady = t.add<ops::expand>({t.input({200, 1, 1}), t.list({200, 20, 1})});
  ir::value* bins = t.add<ops::stft>({steady, t.number(5, int64), t.constant(tensor::list(window))});
  const auto part = [&](int which) {
    return t.add<ops::gather>({bins, t.number(which, int64)}, attr<"axis"> = 3);
  };
  t.output<ops::atan>({t.add<ops::div>({part(1), part(0)})});
  t.check(1e-4);
}

TEST_CASE("a convolution with a Fourier basis is an FFT, and one with nearly that is not") {
  constexpr std::int64_t length = 320;
  constexpr std::int64_t bins = length / 2 + 1;
  const auto ffts = [&](const ints& quarter_turns, float flaw) {
    floats all;
    for (const std::int64_t phase : quarter_turns) {
      for (std::int64_t i = 0; i < bins * length; ++i) {
        const std::int64_t bin = i / length;
        const double turns =
            static_cast<double>(bin * (i % length)) / length + static_cast<double>(phase) / 4;
        all.push_back(static_cast<float>(std::cos(2 * std::numbers::pi * turns) *
                                         (0.1 + std::sin(static_cast<double>(i % length) / 100))));
      }
    }
    all[1000] += flaw;
    kernel_trial t;
    const std::int64_t filters = bins * std::ssize(quarter_turns);
    t.output<ops::conv>(
        {t.input({2, 1, 1000}), t.constant(tensor::of({filters, 1, length}, all)), weights(t, {filters})},
        attr<"strides"> = ints{50}, attr<"pads"> = ints{7, 20});
    return count(t.check(5e-5), "fft");
  };
  for (const ints& lots : {ints{0, 1}, {0, 3}, {2, 1}, {0}, {1}, {3}}) {
    CHECK(ffts(lots, 0) == 1);
    CHECK(ffts(lots, 1e-5F) == 0);
  }
}

TEST_CASE("searches and running sums follow any axis") {
  kernel_trial t;
  ir::value* x =
      t.add<ops::round>({input_with(t, {3, 9, 70}, {not_a_number, infinity, -infinity, not_a_number})});
  for (const std::int64_t axis : {0, 1, -1}) {
    for (const bool one : {false, true}) {
      t.output<ops::arg_max>({x}, attr<"axis"> = axis, attr<"select_last_index"> = one);
      t.output<ops::arg_min>({x}, attr<"axis"> = axis, attr<"select_last_index"> = one,
                             attr<"keepdims"> = false);
      output_all(t, t.builder().add_node<ops::top_k>(2, {x, t.list({3})}, attr<"axis"> = axis,
                                                     attr<"largest"> = one));
      for (const element_type type : {float32, int32, int64}) {
        t.output<ops::cum_sum>({t.input({3, 9, 70}, type), t.number(static_cast<double>(axis), int64)},
                               attr<"exclusive"> = one, attr<"reverse"> = (type == int32) != one);
      }
    }
  }
  t.check();
}

TEST_CASE("elements and slices are gathered and scattered") {
  kernel_trial t;
  for (const element_type type : {float32, uint8, int64}) {
    ir::value* x = t.input({4, 5, 6}, type);
    for (const std::int64_t axis : {0, 1, 2}) {
      ir::value* at = indices(t, {3, 5, 4}, 4, type == uint8 ? int32 : int64);
      t.output<ops::gather_elements>({x, at}, attr<"axis"> = axis);
      t.output<ops::scatter_elements>({x, at, t.input({3, 5, 4}, type)}, attr<"axis"> = axis);
      t.output<ops::gather>({x, t.list({1, 2, 3, -4, 0, 1})}, attr<"axis"> = axis);
    }
    t.output<ops::scatter_elements>({x, indices(t, {0, 5, 4}, 4), t.input({0, 5, 4}, type)});
    t.output<ops::gather_nd>({x, indices(t, {7, 2}, 4)});
    t.output<ops::gather_nd>({x, indices(t, {4, 3, 2}, 5)}, attr<"batch_dims"> = 1);
  }
  t.check();
}

TEST_CASE("an Einsum of two operands is a matrix product") {
  kernel_trial t;
  const auto einsum = [&](const char* equation, const extents& left, const extents& right) {
    t.output<ops::einsum>({t.input(left), t.input(right)}, attr<"equation"> = equation);
  };
  einsum("bhid,bhjd->bhij", {2, 3, 4, 5}, {2, 1, 6, 5});
  einsum("bqc,bchw->bqhw", {2, 3, 4}, {2, 4, 5, 6});
  einsum("blhk,hkd->dbl", {2, 3, 4, 5}, {4, 5, 6});
  einsum("...i,i", {2, 3, 4}, {4});
  einsum("i,i", {7}, {7});
  einsum("abk,kcd->cadb", {2, 3, 4}, {4, 5, 6});
  einsum("ik,kj", {2, 0}, {0, 3});
  t.check(3e-6);
}

TEST_CASE("a dynamically quantized convolution sums codes") {
  kernel_trial t;
  const ir::node& codes = t.builder().add_node<ops::dynamic_quantize_linear>(3, {t.input({2, 5, 7, 6})});
  ir::value* sums = t.add<ops::conv_integer>(
      {&codes.output(0), t.constant(t.noise({9, 5, 3, 3}, uint8)), &codes.output(2), t.number(120, uint8)},
      attr<"pads"> = ints{1, 1, 1, 1});
  t.output<ops::mul>(
      {t.add<ops::cast>({sums}, attr<"to"> = float32), t.add<ops::mul>({&codes.output(1), t.number(0.01)})});
  CHECK(count(t.check(1e-6), "int8_gemm_conv") == 1);
}

TEST_SUITE_END();

}  // namespace graft::test::vector_kernels
