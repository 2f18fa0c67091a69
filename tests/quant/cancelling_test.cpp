#include <graft/compress.hpp>
#include <graft/core/progress.hpp>
#include <graft/ir/builder.hpp>
#include <graft/onnx/save.hpp>
#include <graft/ops/activation.hpp>
#include <graft/ops/matrix.hpp>
#include <graft/optimize.hpp>
#include <graft/quantize.hpp>

#include <doctest/doctest.h>

#include <algorithm>
#include <random>
#include <set>
#include <string>

namespace graft::cancelling_test {
namespace {

tensor noise(const extents& shape, unsigned seed) {
  std::mt19937 bits{seed};
  std::vector<float> values(to_size(shape[0] * shape[1]));
  for (float& x : values) x = std::normal_distribution<float>{}(bits);
  return tensor::of(shape, values);
}

model network() {
  model m;
  ir::builder b{m.graph()};
  ir::value* x = b.input("x", element_type::float32, {4, 32});
  ir::value* hidden = b.add<ops::relu>({b.add<ops::matmul>({x, b.constant(noise({32, 32}, 1))})});
  b.output("y", b.add<ops::matmul>({hidden, b.constant(noise({32, 32}, 2))}));
  return m;
}

compare_options with_samples() {
  std::vector<named_tensors> samples;
  for (unsigned seed = 3; seed < 11; ++seed) samples.push_back({{"x", noise({4, 32}, seed)}});
  return {.samples = samples};
}

/// Cancels `work` at points all through it. Returns the stages that it goes through when left alone.
std::set<std::string> cancel_everywhere(function_ref<void(model&)> work) {
  std::set<std::string> stages;
  std::size_t points = 0;
  {
    const progress_scope counting{[&](const progress& now) {
      stages.emplace(now.stage);
      return ++points > 0;
    }};
    model m = network();
    work(m);
  }
  const shared_bytes before = onnx::serialize(network());
  constexpr std::size_t trials = 25;
  for (std::size_t trial = 0; trial <= trials; ++trial) {
    model m = network();
    // It says so only once, so a `catch` that took it for a failed run would show.
    const progress_scope cancelling{
        [left = (points - 1) * trial / trials](const progress&) mutable { return left-- != 0; }};
    CHECK_THROWS_AS(work(m), cancelled);
    CHECK(std::ranges::equal(onnx::serialize(m).bytes, before.bytes));
  }
  return stages;
}

TEST_CASE("cancelled work leaves the model as it was") {
  CHECK(cancel_everywhere([](model& m) { optimize(m); }).contains("comparing"));
  CHECK(cancel_everywhere([](model& m) { quantize(m); }).contains("rounding weights"));
  CHECK(
      cancel_everywhere([](model& m) { quantize(m, {.checking = with_samples()}); }).contains("calibrating"));
  CHECK(cancel_everywhere([](model& m) {
          compress(m, {.aim = goal::min_sqnr{20}, .checking = with_samples()});
        }).contains("searching for the step"));
}

}  // namespace
}  // namespace graft::cancelling_test
