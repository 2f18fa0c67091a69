// Where the outputs at one size are not enough to go by.
#include <graft/ir/builder.hpp>
#include <graft/measure/compare.hpp>
#include <graft/ops/arithmetic.hpp>
#include <graft/ops/conversion.hpp>
#include <graft/ops/generator.hpp>
#include <graft/ops/logic.hpp>
#include <graft/ops/math.hpp>
#include <graft/ops/matrix.hpp>
#include <graft/ops/reduction.hpp>
#include <graft/ops/reshaping.hpp>

#include "support/errors.hpp"

using namespace graft;

namespace {

/// A model under construction, with a float input `x`.
struct sketch {
  model m;
  ir::builder b{m.graph()};
  ir::value* x;

  explicit sketch(symbolic_shape shape) : x{b.input("x", element_type::float32, std::move(shape))} {}

  template <class Op>
  ir::value* with(ir::value* v, float number) {
    return b.add<Op>({v, b.constant(tensor::scalar(number))});
  }
  ir::value* cast(ir::value* v, element_type type) { return b.add<ops::cast>({v}, attr<"to"> = type); }
  ir::value* length(ir::value* v) { return cast(b.add<ops::size_of>({v}), element_type::float32); }

  model giving(ir::value* y) {
    b.output("y", y);
    return std::move(m);
  }
};

verdict judge_rewrite(const model& before, const model& after, sample_source samples = {}) {
  return judge_lossless(compare(before, after, {.samples = std::move(samples), .lossless = true}));
}

std::vector<named_tensors> one_run(tensor x) { return {{{"x", std::move(x)}}}; }

}  // namespace

TEST_CASE("a lossless check varies each axis by itself, down to 1 and 0") {
  const auto scaled_by_length = [](bool of_past, float least = 0) {
    sketch s{{"n"}};
    ir::value* past = s.b.input("past", element_type::float32, {dim::symbol("n", 1)});
    return s.giving(s.b.add<ops::mul>({s.x, s.with<ops::max>(s.length(of_past ? past : s.x), least)}));
  };
  CHECK(judge_rewrite(scaled_by_length(true), scaled_by_length(true)).passed());
  CHECK(judge_rewrite(scaled_by_length(true), scaled_by_length(false)).failed());
  CHECK(judge_rewrite(scaled_by_length(true, 1), scaled_by_length(true, 2)).failed());
  CHECK(judge_rewrite(scaled_by_length(true, 0), scaled_by_length(true, 1)).failed());
}

TEST_CASE("a check makes fewer runs of a model that is much work, unless it is told how many") {
  sketch s{{1400, 1400}};
  const model heavy = s.giving(s.b.add<ops::matmul>({s.b.add<ops::matmul>({s.x, s.x}), s.x}));
  CHECK(compare(heavy, heavy, {.lossless = true}).runs.count == 1);
  CHECK(compare(heavy, heavy, {.min_runs = 2}).runs.count == 2);
}

TEST_CASE("both models round the same way, unless exact numbers were moved") {
  const auto floored = [](float gain) {
    sketch s{{"n"}};
    return s.giving(s.b.add<ops::floor>({s.with<ops::mul>(s.x, gain)}));
  };
  const std::vector<named_tensors> many = one_run(made_up_tensor(element_type::float32, {100000}, 1));
  CHECK(compare(floored(100), floored(100.0001F), {.samples = many}).outputs[0].equal_fraction() < 1);
  CHECK(judge_rewrite(floored(100), floored(100.0001F), many).passed());
  CHECK(judge_rewrite(floored(100), floored(100.1F), many).failed());
  CHECK(judge_rewrite(floored(100), floored(99.9999F), one_run(tensor::list(floats{1, 2, 3}))).failed());
}

TEST_CASE("a lossy step keeps the original's lengths, and is judged by what decides them") {
  const auto waveform = [](float gain) {
    sketch s{{}};
    ir::value* frames = s.b.add<ops::ceil>({s.with<ops::mul>(s.x, gain)});
    ir::value* start = s.b.constant(tensor::scalar(0.0F));
    ir::value* times = s.b.add<ops::range>({start, frames, s.b.constant(tensor::scalar(1.0F))});
    return s.giving(s.b.add<ops::sin>({times}));
  };
  const compare_options data{.samples = one_run(tensor::scalar(9.99F))};
  const comparison close = compare(waveform(1), waveform(1.01F), data);
  CHECK(to_string(close.outputs[0]) == "identical");
  CHECK(*close.worst_sqnr() == doctest::Approx(40).epsilon(0.001));
  CHECK(judge_lossy(close).passed());
  CHECK(judge_lossy(compare(waveform(1), waveform(1.3F), data)).degraded());
}

TEST_CASE("labels have to agree, and rounded floats have to be close") {
  const auto above = [](float threshold) {
    sketch s{{"n"}};
    return s.giving(s.with<ops::greater>(s.x, threshold));
  };
  const compare_options data{.samples = one_run(tensor::list(floats{1, 2, 3, 4, 5, 6, 7, 8, 9, 10}))};
  CHECK(judge_lossy(compare(above(2.5F), above(3.5F), data)).passed());
  CHECK(judge_lossy(compare(above(2.5F), above(4.5F), data)).explained() ==
        "degraded: the output 'y' has 80.00% of its labels equal, under 90%");
  CHECK(judge_lossy(compare(above(2.5F), above(8.5F), data)).failed());
  CHECK(judge_lossy(compare(above(2.5F), above(8.5F), data), 0).degraded());

  const auto pixels = [](float shift) {
    sketch s{{"n"}};
    return s.giving(s.cast(s.with<ops::add>(s.x, shift), element_type::uint8));
  };
  CHECK(judge_lossy(compare(pixels(100), pixels(101), data)).passed());
  CHECK(judge_lossy(compare(pixels(100), pixels(120), data)).degraded());
}

TEST_CASE("a model that amplifies rounding is judged against its noise floor, or on its inner values") {
  const auto phases = [](float frequency, float first, float last = 1) {
    sketch s{{256}};
    ir::value* time = s.with<ops::mul>(s.with<ops::mul>(s.x, first), 0.3F / first);
    ir::value* phase = s.with<ops::mul>(time, frequency);
    time->name = "time";
    phase->name = "phase";
    return s.giving(s.with<ops::mul>(s.b.add<ops::sin>({phase}), last));
  };
  const comparison noisy = compare(phases(3e4F, 1), phases(3e4F, 7), {.lossless = true});
  CHECK(*noisy.outputs[0].sqnr < 80);
  CHECK(noisy.inner_values.empty());
  CHECK(judge_lossless(noisy).passed());
  CHECK(judge_rewrite(phases(3e4F, 1), phases(3e4F, 7, 1.1F)).failed());

  const comparison chaotic = compare(phases(3e9F, 1), phases(3e9F, 7), {.lossless = true});
  CHECK(*chaotic.outputs[0].sqnr < 10);
  CHECK(judge_lossless(chaotic).passed());
  CHECK(judge_rewrite(phases(3e9F, 1), phases(3e9F, 7, 1.001F)).failed());
  CHECK(judge_rewrite(phases(3e9F, 1), phases(3.003e9F, 7)).explained() ==
        "failed: the value 'phase' is at 60.0 dB, under 80 dB");
}
