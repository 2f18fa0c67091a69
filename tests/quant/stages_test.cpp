#include <graft/ir/evaluator.hpp>
#include <graft/ir/print.hpp>
#include <graft/ir/verify.hpp>
#include <graft/measure/sqnr.hpp>
#include <graft/quant/annotate.hpp>
#include <graft/quant/calibrate.hpp>
#include <graft/quant/collect.hpp>
#include <graft/quant/partition.hpp>
#include <graft/quant/realize.hpp>
#include <graft/quant/statistics_file.hpp>

#include <doctest/doctest.h>

#include <algorithm>
#include <limits>
#include <random>

namespace graft::quant::stages_test {
namespace {

std::vector<float> normal(std::size_t count, unsigned seed, float size = 1) {
  std::mt19937 bits{seed};
  std::normal_distribution<float> draw{0, size};
  std::vector<float> values(count);
  for (float& x : values) x = draw(bits);
  return values;
}

/// Conv -> Relu -> LeakyRelu -> Conv
model network() {
  model m;
  ir::builder b{m.graph()};
  const auto filters = [&](unsigned seed) { return b.constant(tensor::of({4, 4, 1, 1}, normal(16, seed))); };
  ir::value* x = b.input("x", element_type::float32, {1, 4, 8, 8});
  ir::value* hidden = b.add<ops::leaky_relu>({b.add<ops::relu>({b.add<ops::conv>({x, filters(1)})})});
  b.output("y", b.add<ops::conv>({hidden, filters(2)}));
  return m;
}

named_tensors image(unsigned seed) { return {{"x", tensor::of({1, 4, 8, 8}, normal(256, seed))}}; }

tensor answer(const model& m) { return evaluator{m}.run(image(0))[0].value; }

template <class Op>
std::ptrdiff_t count_of(const model& m) {
  ir::verify(m.graph());
  return std::count_if(m.graph().nodes().begin(), m.graph().nodes().end(),
                       [](const ir::node& n) { return n.is<Op>(); });
}

TEST_CASE("each stage can be called, printed and run alone") {
  model m = network();
  const tensor expected = answer(m);

  partition(m);
  CHECK(count_of<ops::barrier>(m) == 4);
  CHECK(to_string(m.graph()).find("CastHint") != std::string::npos);
  CHECK(answer(m) == expected);

  annotate(m);
  CHECK(count_of<ops::fake_quantize>(m) == 6);
  model early = m;
  CHECK_THROWS_AS(realize(early), error);

  calibrate(m, collect(m, sample_set{{.samples = std::vector{image(0), image(1)}}}), min_max{});
  const tensor simulated = answer(m);
  CHECK(*error_between(expected, simulated).sqnr > 30);
  CHECK(*error_between(expected, simulated).sqnr < 50);

  realize(m);
  CHECK(count_of<ops::quantize_linear>(m) == 4);
  CHECK(count_of<ops::barrier>(m) + count_of<ops::cast_hint>(m) + count_of<ops::fake_quantize>(m) == 0);
  CHECK(*error_between(simulated, answer(m)).sqnr > 55);
}

struct leaky_rule {
  using operators = ops::family<ops::leaky_relu>;
  static std::optional<open_region> apply(partitioner::step step) { return step.take(0); }
};

TEST_CASE("a rule of one's own extends a region") {
  model m = network();
  partition<leaky_rule>(m);
  CHECK(count_of<ops::barrier>(m) == 3);
}

struct fixed_range {
  static constexpr std::string_view name = "fixed";
  float reach;
  [[nodiscard]] range choose(const histogram& /*seen*/, const activation_format& /*format*/) const {
    return {0, reach};
  }
};

TEST_CASE("a calibrator of one's own sets the limits") {
  model m = network();
  partition(m);
  annotate(m);
  const statistics seen = collect(m, sample_set{{.samples = std::vector{image(0), image(1)}}});
  calibrate(m, seen, fixed_range{255});
  CHECK(quantizer::all_in(m.graph())[0].parameters()[0].scale == 1);
  CHECK_THROWS_AS(calibrate(m, seen, fixed_range{std::numeric_limits<float>::infinity()}), error);
}

TEST_CASE("exact sums lose nothing in any order") {
  std::vector<float> terms{3e38F, 1, -3e38F, 1e-45F, -1, 0.1F, -0.1F, -7e-20F, 7e-20F};
  std::mt19937 bits{1};
  for (int trial = 0; trial < 50; ++trial) {
    std::shuffle(terms.begin(), terms.end(), bits);
    exact_sum sum;
    for (const float x : terms) sum += exact_sum::of(x);
    CHECK(sum == exact_sum::of(1e-45F));
  }
  for (const float x : terms) CHECK(exact_sum::of(x).value() == x);
}

TEST_CASE("a histogram is the same however its values are ordered and grouped") {
  std::vector<std::vector<float>> parts{std::vector<float>(9), {-0.0F, 1e-44F}};
  for (const float size : {1e-30F, 1e-9F, 1e-5F, 1.0F, 40.0F}) parts.push_back(normal(500, 3, size));
  histogram rising;
  histogram merged;
  for (const std::vector<float>& part : parts) rising.add(part);
  for (auto part = parts.rbegin(); part != parts.rend(); ++part) {
    histogram alone;
    alone.add(*part);
    merged.merge(alone);
  }
  CHECK(rising == merged);
  CHECK(rising.total() == 2511);
}

TEST_CASE("counts go past 32 bits, and survive their file") {
  statistics seen{.model = 7, .samples = 1};
  seen.tensors["x"].values.add(normal(100, 1));
  seen.tensors["x"].channels.push_back({{-1, 2}, exact_sum::of(-0.3F), exact_sum::of(5)});
  for (int doubling = 0; doubling < 40; ++doubling) seen.merge(statistics{seen});
  const std::string bytes = to_bytes(seen);
  const statistics read = statistics_from(std::as_bytes(std::span{bytes}));
  CHECK(read.of("x").values.total() == std::uint64_t{100} << 40U);
  CHECK(read.of("x").channels[0].sum.value() == -0.3F * 0x1p40);
  CHECK(to_bytes(read) == bytes);
}

TEST_CASE("the calibrators that search cut a long tail") {
  std::vector<float> values = normal(200'000, 5);
  for (float& x : values) x *= std::abs(x);
  histogram seen;
  seen.add(values);
  const activation_format four_bits{.bits = 4};
  const auto error_of = [&](range r) {
    const qparams g = four_bits.fit(r);
    double sum = 0;
    for (const float x : values)
      sum += std::pow(x - static_cast<float>(g.code_of(x) - g.zero_point) * g.scale, 2);
    return sum;
  };
  const double least = error_of(least_error::choose(seen, four_bits));
  for (const float share : {0.2F, 0.3F, 0.4F, 0.5F, 0.7F, 1.0F})
    CHECK(least < 1.03 * error_of({share * seen.extremes().low, share * seen.extremes().high}));
  CHECK(entropy::choose(seen, {}).high < seen.extremes().high);
  CHECK(percentile{99}.choose(seen, {}).high == doctest::Approx(2.326 * 2.326).epsilon(0.03));
}

}  // namespace
}  // namespace graft::quant::stages_test
