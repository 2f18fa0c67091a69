// Optimizing and compiling a graph of a million nodes, against one of 100,000 in the same run.
#include <graft/ir/builder.hpp>
#include <graft/lower/compile.hpp>
#include <graft/onnx/load.hpp>
#include <graft/onnx/save.hpp>
#include <graft/ops/activation.hpp>
#include <graft/ops/arithmetic.hpp>
#include <graft/ops/conversion.hpp>
#include <graft/ops/movement.hpp>
#include <graft/optimize.hpp>

#include <benchmark/benchmark.h>

#include <chrono>

namespace {

using namespace graft;

/// One chain, as deep as it is large, with something in each block for several kinds of rule.
shared_bytes chain_of(std::size_t nodes) {
  model m;
  ir::builder b{m.graph()};
  ir::value* x = b.input("x", element_type::float32, {"batch", 8});
  ir::value* everywhere = b.constant(tensor::scalar(0.5F));
  while (m.graph().nodes().size() < nodes) {
    ir::value* own = b.constant(tensor::scalar(1 / static_cast<float>(m.graph().nodes().size() + 1)));
    ir::value* shifted = b.add<ops::add>({b.add<ops::add>({x, everywhere}), b.add<ops::neg>({own})});
    ir::value* turned = b.add<ops::transpose>({b.add<ops::identity>({shifted})}, attr<"perm"> = ints{1, 0});
    ir::value* back = b.add<ops::transpose>({turned}, attr<"perm"> = ints{1, 0});
    x = b.add<ops::sigmoid>({b.add<ops::mul>({b.add<ops::relu>({back}), b.add<ops::relu>({back})})});
  }
  b.output("y", x);
  return onnx::serialize(m);
}

void optimize_file(const shared_bytes& file) {
  model m = load(file);
  optimize(m, {.check = false});
  benchmark::DoNotOptimize(onnx::serialize(m));
}

void compile_file(const shared_bytes& file) { benchmark::DoNotOptimize(to_bytes(compile(load(file)))); }

void ten_times_the_nodes(benchmark::State& state, void (*work)(const shared_bytes&)) {
  const auto seconds_for = [work](const shared_bytes& file) {
    const auto start = std::chrono::steady_clock::now();
    work(file);
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  const shared_bytes small = chain_of(100'000);
  const shared_bytes large = chain_of(1'000'000);
  for ([[maybe_unused]] auto round : state) {
    const double before = seconds_for(small);
    const double million = seconds_for(large);
    const double unit = (before + seconds_for(small)) / 2;
    state.counters["seconds_100k"] = unit;
    state.counters["seconds_1m"] = million;
    state.counters["ratio"] = million / unit;
  }
}

BENCHMARK_CAPTURE(ten_times_the_nodes, optimize, optimize_file)->Iterations(1)->Unit(benchmark::kSecond);
BENCHMARK_CAPTURE(ten_times_the_nodes, compile, compile_file)->Iterations(1)->Unit(benchmark::kSecond);

}  // namespace
