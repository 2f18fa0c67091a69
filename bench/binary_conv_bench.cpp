// A convolution of signs, compiled to the binary kernel and to the float ones. `ratio` is the speed-up.
#include <graft/ir/builder.hpp>
#include <graft/lower/compile.hpp>
#include <graft/ops/internal/binary.hpp>
#include <graft/ops/movement.hpp>
#include <graft/ops/quantization.hpp>
#include <graft/runtime/session.hpp>

#include <array>
#include <cmath>

#include "simd_race.hpp"

namespace graft::bench::binary {

tensor made_up_signs(const extents& shape) {
  std::vector<float> signs = made_up_weights(element_count(shape));
  for (float& sign : signs) sign = sign > 0 ? 1 : -1;
  return tensor::of(shape, signs);
}

/// Its input and output have the channels last, so that no Transpose is timed. Given signs, the float layer
/// needs no FakeQuantize, and is timed without one.
model layer(const extents& image, std::int64_t taps, bool binarizes) {
  model m;
  ir::builder b{m.graph()};
  ir::value* x = b.add<ops::transpose>({b.input("x", element_type::float32, to_symbolic(image))},
                                       attr<"perm"> = ints{0, 3, 1, 2});
  if (binarizes) {
    ir::value* zero = b.constant(tensor::scalar(0.0F));
    x = b.add<ops::fake_quantize>(
        {x, zero, zero, b.constant(tensor::scalar(-1.0F)), b.constant(tensor::scalar(1.0F))},
        attr<"levels"> = 2);
  }
  ir::value* y = b.add<ops::conv>({x, b.constant(made_up_signs({image[3], image[3], taps, taps}))},
                                  attr<"pads"> = ints(4, taps / 2));
  b.output("y", b.add<ops::transpose>({y}, attr<"perm"> = ints{0, 2, 3, 1}));
  return m;
}

/// With `winograd` at 0, the float layer adds up the same products, and the results have to be equal.
void binary_conv(benchmark::State& state) {
  const extents image{1, state.range(1), state.range(1), state.range(0)};
  const std::int64_t taps = state.range(2);
  compile_options options;
  options.passes.rules.exact_only = state.range(3) == 0;
  session bits{compile(layer(image, taps, true))};
  session floats{compile(layer(image, taps, false), options)};

  const tensor x = made_up_signs(image);
  const tensor_buffer ours{element_type::float32, image};
  const tensor_buffer theirs{element_type::float32, image};
  const auto run = [&](session& s, const tensor_buffer& y) {
    s.run(std::array{tensor_view{x.type(), image, x.bytes().data()}},
          std::array{mutable_view{x.type(), image, y.bytes().data()}});
  };
  constexpr int repeats = 4;  // Each brings its own weights back into the cache.
  const auto work = static_cast<double>(repeats * to_int(x.size()) * image[3] * taps * taps);
  race(
      state, work,
      [&] {
        for (int i = 0; i < repeats; ++i) run(bits, ours);
      },
      [&] {
        for (int i = 0; i < repeats; ++i) run(floats, theirs);
      });

  float worst = 0;
  for (std::size_t i = 0; i < x.size(); ++i)
    worst = std::max(worst, std::abs(ours.values<float>()[i] - theirs.values<float>()[i]));
  state.counters["difference"] = worst;
  if (worst > 0 && options.passes.rules.exact_only) state.SkipWithError("the results differ");
}

BENCHMARK(binary_conv)
    ->ArgNames({"channels", "side", "taps", "winograd"})
    ->ArgsProduct({{256}, {7, 14, 28}, {3}, {0, 1}})
    ->Args({256, 14, 1, 0})
    ->Args({64, 56, 3, 0})
    ->UseManualTime()
    ->Iterations(40)
    ->Unit(benchmark::kMicrosecond);

}  // namespace graft::bench::binary
