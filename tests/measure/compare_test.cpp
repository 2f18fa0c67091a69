#include <graft/measure/compare.hpp>
#include <graft/ops/arithmetic.hpp>
#include <graft/ops/logic.hpp>
#include <graft/ops/random.hpp>
#include <graft/ops/reduction.hpp>
#include <graft/ops/reshaping.hpp>

#include <limits>

#include "support/branching.hpp"
#include "support/errors.hpp"

using namespace graft;

namespace {

constexpr element_type f32 = element_type::float32;
constexpr float quiet_nan = std::numeric_limits<float>::quiet_NaN();
constexpr float infinity = std::numeric_limits<float>::infinity();

tensor row(std::initializer_list<float> values) {
  return tensor::of<float>({1, to_int(values.size())}, values);
}

/// y = make(x)
model of_x(symbolic_shape shape, function_ref<ir::value*(ir::builder&, ir::value*)> make) {
  model m;
  ir::builder b{m.graph()};
  b.output("y", make(b, b.input("x", f32, std::move(shape))));
  return m;
}

ir::value* times(ir::builder& b, ir::value* x, float gain) {
  return b.add<ops::mul>({x, b.constant(tensor::scalar(gain))});
}

model scaling(float gain, symbolic_shape shape = {"batch", "length"}) {
  return of_x(std::move(shape), [&](ir::builder& b, ir::value* x) { return times(b, x, gain); });
}

verdict lossless(const model& before, const model& after, sample_source samples = {}) {
  return judge_lossless(compare(before, after, {.samples = std::move(samples), .lossless = true}));
}

bool mentions(const std::vector<std::string>& lines, std::string_view fragment) {
  return text(lines).find(fragment) != std::string::npos;
}

}  // namespace

TEST_CASE("SQNR is pooled over runs, beside the worst channel") {
  error_meter meter;
  meter.add(row({100, 1}), row({100, 1}));
  meter.add(row({100, 1}), row({100, 1.5F}));
  const output_error found = meter.result();
  CHECK(*found.sqnr == doctest::Approx(10 * std::log10(20002 / 0.25)));
  CHECK(found.worst_channel->index == 1);
  CHECK(found.worst_channel->sqnr == doctest::Approx(10 * std::log10(2 / 0.25)));
  CHECK(to_string(found) == "49.0 dB, worst channel 9.0 dB (1 on axis 1)");

  const auto cube = [](float last) { return tensor::of<float>({1, 2, 2}, {9, 1, 9, last}); };
  CHECK(error_between(cube(1), cube(2)).worst_channel->axis == -1);
  CHECK(*error_between(tensor::scalar(1e200), tensor::scalar(1.1e200)).sqnr == doctest::Approx(20));
  CHECK(*error_between(row({0, 0}), row({0, 1})).sqnr < -1e300);
}

TEST_CASE("integers are equal or not, and non-finite elements are counted apart") {
  const std::int64_t large = std::int64_t{1} << 60;
  CHECK(to_string(error_between(tensor::list(ints{large, 2, 3}), tensor::list(ints{large + 1, 2, 3}))) ==
        "66.66% equal");
  const output_error found = error_between(row({quiet_nan, infinity, 1, quiet_nan, infinity, 2}),
                                           row({quiet_nan, infinity, quiet_nan, 1, -infinity, 2}));
  CHECK(found.moved_non_finite == 3);
  CHECK(found.new_non_finite == 1);
  CHECK(found.equal == 3);
}

TEST_CASE("made-up floats are standard normal, and integers 0 or 1") {
  double sum = 0;
  double squares = 0;
  for (const double x : made_up_tensor(f32, {40000}, 1).to_vector<double>()) {
    sum += x / 40000;
    squares += x * x / 40000;
  }
  CHECK(std::abs(sum) < 0.02);
  CHECK(std::abs(squares - 1) < 0.03);
  const ints bits = made_up_tensor(element_type::int32, {1000}, 1).to_vector<std::int64_t>();
  CHECK(std::count(bits.begin(), bits.end(), 0) + std::count(bits.begin(), bits.end(), 1) == 1000);
  CHECK(std::abs(std::count(bits.begin(), bits.end(), 1) - 500) < 60);
}

TEST_CASE("a lossless step needs 80 dB, the same shapes and the same NaNs") {
  baseline before{scaling(1), {.lossless = true}};
  const comparison close = before.compare(scaling(1.00001F));
  CHECK(close.runs.groups.at(0).inputs == "x: float32[2, 16]");
  CHECK(close.runs.groups.at(0).runs == 8);
  CHECK(close.made_up_runs == close.runs.count);
  CHECK(mentions({to_string(close)}, "no measure of accuracy"));
  CHECK(judge_lossless(close).passed());
  CHECK(mentions(judge_lossless(before.compare(scaling(1.001F))).failures, "'y' is at 60.0 dB, under 80 dB"));
  CHECK(mentions(judge_lossless(before.compare(scaling(quiet_nan))).failures, "NaN"));
  const model widened = of_x({"batch", "length"}, [](ir::builder& b, ir::value* x) {
    return b.add<ops::mul>({x, b.constant(tensor::of<float>({1, 1, 1}, {1}))});
  });
  CHECK(
      mentions(judge_lossless(before.compare(widened)).failures, "float32[2, 16] became float32[1, 2, 16]"));
  CHECK(mentions(judge_lossless(before.compare(scaling(1, {2, 3}))).failures, "the changed model fails"));
  CHECK(to_string(before.compare(scaling(1.00001F))) == to_string(close));
}

TEST_CASE(
    "a lossy step is degraded under 20 dB, and fails when it is ruined, not finite or under a minimum") {
  const std::vector<named_tensors> runs{{{"x", row({1, 2})}}, {{"x", row({3, 4, 5})}}};
  const auto against = [&](float gain) { return compare(scaling(1), scaling(gain), {.samples = runs}); };
  CHECK(against(2).runs.count == 2);
  CHECK(judge_lossy(against(1.09F)).passed());
  CHECK(judge_lossy(against(1.11F)).explained() == "degraded: the output 'y' is at 19.2 dB, under 20 dB");
  CHECK(judge_lossy(against(1.7F)).degraded());
  CHECK(mentions(judge_lossy(against(1.72F)).failures, "under 3 dB, so the model is ruined"));
  CHECK(judge_lossy(against(1.72F), 2).degraded());
  CHECK(judge_lossy(against(5), 0).degraded());
  CHECK(judge_lossy(against(infinity), 0).failed());
  CHECK(judge_lossy(compare(scaling(1), scaling(5))).explained() ==
        "not checked: accuracy was not measured, as there were no samples");
  CHECK(judge_lossy(against(1.01F), 39).passed());
  CHECK(judge_lossy(against(1.01F), 41).failed());
  CHECK(judge_lossy(against(infinity)).failed());
  CHECK_FAILS(judge_lossy(compare(scaling(1), scaling(1)), 30), "needs samples");

  const comparison filled_up = compare(scaling(1), scaling(1), {.samples = runs, .lossless = true});
  CHECK(filled_up.runs.groups.at(0).runs == 7);
  CHECK(filled_up.made_up_runs == filled_up.runs.count - 2);
  CHECK_FAILS(compare(scaling(1, {1, 2}), scaling(1), {.samples = runs}),
              "sample 1: the input 'x' must be float32[1, 2]");
}

TEST_CASE("made-up sizes fall back until the model takes them") {
  const auto sizes_for = [](std::int64_t rows, std::int64_t columns) {
    const model m = of_x({"batch", "length"}, [&](ir::builder& b, ir::value* x) {
      return b.add<ops::reshape>({x, b.constant(tensor::list(ints{rows, columns}))});
    });
    const comparison found = compare(m, m);
    return found.why_not_run.empty() ? found.runs.groups.at(0).inputs : found.why_not_run;
  };
  CHECK(sizes_for(2, 256) == "x: float32[2, 256]");
  CHECK(sizes_for(1, 16) == "x: float32[1, 16]");
  CHECK(sizes_for(2, 224) == "x: float32[2, 224]");
  CHECK(mentions({sizes_for(7, 11)}, "the model refuses made-up inputs: Reshape"));

  const model cached = scaling(1, {"batch", "past", "now", "past + now", "past + 1"});
  CHECK(made_up_inputs{cached}.candidate_shapes()[0][0] == extents{2, 16, 16, 32, 17});
  CHECK(compare(scaling(1), scaling(1, {3, "length"})).runs.groups.at(0).inputs == "x: float32[3, 16]");
}

TEST_CASE("a check never passes by default") {
  const auto gaps = [](const model& m) {
    const verdict judged = lossless(m, m);
    CHECK(to_string(judged) == "not checked");
    return judged.unchecked;
  };
  CHECK(mentions(gaps(scaling(1, {"batch", 0})), "the output 'y' was empty"));
  CHECK(mentions(gaps(scaling(infinity)), "the output 'y' was never finite"));
  CHECK(mentions(gaps(of_x({2},
                           [](ir::builder& b, ir::value* x) {
                             return b.add<ops::sub>({x, x});
                           })),
                 "never varied"));
  static constexpr op_descriptor mystery{{.domain = "acme", .name = "Mystery", .traits = trait::foreign}};
  CHECK(mentions(
      gaps(of_x({2}, [](ir::builder& b,
                        ir::value* x) { return &b.add_node(mystery, 1, std::array{x}, {}).output(); })),
      "acme.Mystery"));
}

TEST_CASE(
    "a scalar cycles through what it is compared with, and a changed branch that never ran is not checked") {
  const auto switching = [](float rare_gain) {
    model m;
    ir::builder b{m.graph()};
    ir::value* x = b.input("x", f32, {4});
    ir::value* rare = b.add<ops::equal>(
        {b.input("rate", element_type::int64, {}), b.constant(tensor::scalar<std::int64_t>(8000))});
    b.output("y", test::add_if(
                      m.graph(), rare, [&](ir::builder& in) { return times(in, x, rare_gain); },
                      [&](ir::builder& in) { return times(in, x, 3); }));
    return m;
  };
  CHECK(lossless(switching(2), switching(2)).passed());
  CHECK(lossless(switching(2), switching(5)).failed());

  std::vector<named_tensors> usual;
  for (std::uint64_t i = 0; i < 8; ++i)
    usual.push_back({{"x", made_up_tensor(f32, {4}, i)}, {"rate", tensor::scalar<std::int64_t>(16000)}});
  CHECK(lossless(switching(2), switching(2), usual).passed());
  CHECK(lossless(switching(2), switching(5), usual).unchecked ==
        strings{"the then_branch of If 'choice' was changed, but never ran"});
}

TEST_CASE("where a tie may flip, the inputs decide, and what follows is still checked") {
  const auto picking = [](float nudge, bool last = false, std::int64_t offset = 0) {
    return of_x({8, 1}, [=](ir::builder& b, ir::value* x) {
      ir::value* scores = b.add<ops::mul>({x, b.constant(row({1, 1 + nudge}))});
      ir::value* best = b.add<ops::arg_max>({scores}, attr<"axis"> = 1, attr<"select_last_index"> = last);
      ir::value* signs =
          b.add<ops::arg_max>({b.add<ops::mul>({x, b.constant(row({1, -1}))})}, attr<"axis"> = 1);
      return b.add<ops::add>({b.add<ops::add>({best, signs}), b.constant(tensor::scalar(offset))});
    });
  };
  CHECK(compare(picking(0), picking(1e-6F)).outputs[0].equal_fraction() < 0.8);
  CHECK(lossless(picking(0), picking(1e-6F)).passed());
  CHECK(mentions(lossless(picking(0), picking(1e-3F)).failures, "the input 'data' of ArgMax"));
  CHECK(lossless(picking(0), picking(1)).failed());
  CHECK(lossless(picking(0), picking(0, true)).failed());
  CHECK(lossless(picking(0), picking(1e-6F, false, 1)).failed());
}

TEST_CASE("both models draw the same random numbers") {
  const auto noisy = [](bool with_unused_draw) {
    return of_x({4}, [=](ir::builder& b, ir::value* x) {
      if (with_unused_draw) b.add<ops::random_normal_like>({x});
      return b.add<ops::random_normal_like>({x});
    });
  };
  CHECK(lossless(noisy(true), noisy(false)).passed());
}

TEST_CASE("each runner carries its own state, from zeros or from the start of a stream") {
  std::vector<float> seen;
  const auto accumulator = [&](float gain) -> runner {
    return [&seen, gain](const named_tensors& inputs) -> named_tensors {
      seen.push_back(find_named(inputs, "in")->value.item<float>());
      return {{"out", tensor::of<float>({1}, {seen.back() + gain * inputs[0].value.item<float>()})}};
    };
  };
  const model_interface ports{{{"x", f32, symbolic_shape{}}, {"in", f32, symbolic_shape{"n"}}}, {{"out"}}};
  const carried_state state{ports, {{"out", "in"}}};
  std::vector<named_tensors> runs(3, {{"x", tensor::scalar(1.0F)}});
  CHECK(compare(accumulator(1), accumulator(2), runs, state).runs.count == 3);
  CHECK(seen == floats{0, 0, 1, 2, 2, 4});
  seen.clear();
  for (named_tensors& run : runs) run.push_back({"in", tensor::of<float>({1}, {10})});
  compare(accumulator(1), accumulator(2), runs, state);
  CHECK(seen == floats{10, 10, 11, 12, 12, 14});
  CHECK_FAILS((carried_state{ports, {{"hidden", "in"}}}),
              "cannot carry 'hidden': the model's outputs are 'out'");
}
