// What the runtime itself costs: for each step, and for each byte of a file that it opens.
#include <graft/ops/conversion.hpp>
#include <graft/ops/standard.hpp>
#include <graft/runtime/session.hpp>

#include <benchmark/benchmark.h>

#include <cstddef>
#include <cstdint>
#include <numeric>
#include <string>
#include <string_view>
#include <vector>

namespace executor_bench {
namespace {

using namespace graft;

constexpr std::uint32_t chain_length = 1000;

/// So little work that what remains is the executor's.
struct copy_one {
  using op = ops::identity;
  static constexpr std::string_view name = "copy_one";
  static bool accepts(request<op> /*node*/) { return true; }
  explicit copy_one(request<op> /*node*/) {}
  static int prepare(const kernel_call& /*call*/) { return 0; }
  static void run(int /*plan*/, const kernel_call& call) {
    *call.output().as<float>() = *call.input(0).as<float>();
  }
};

program chain(const std::string& device_name) {
  const code::value scalar{element_type::float32, symbolic_shape{}};
  code::listing listing{.ports = {{{"x", scalar.type, scalar.shape}}, {{"y", scalar.type, scalar.shape}}},
                        .values = std::vector<code::value>(chain_length + 1, scalar),
                        .main = {.parameters = {0}, .results = {chain_length}}};
  for (std::uint32_t i = 0; i < chain_length; ++i)
    listing.main.steps.push_back({&descriptor_of<ops::identity>(), {}, {i}, {i + 1}, {}, device_name});
  return program{listing, {.devices = {{"tuned", {kernels<copy_one>()}}}}};
}

void warm_step(benchmark::State& state, const std::string& device_name) {
  session s{chain(device_name)};
  float x = 1;
  float y = 0;
  const tensor_view input = input_view(&x, {});
  const mutable_view output = output_view(&y, {});
  while (state.KeepRunningBatch(chain_length)) s.run({&input, 1}, {&output, 1});
}

void open_100_mb(benchmark::State& state) {
  std::vector<std::int32_t> weights(25'000'000);
  std::iota(weights.begin(), weights.end(), 0);
  const std::vector<std::byte> file = to_bytes(program{{.values = {{.constant = tensor::list(weights)}}}});
  while (state.KeepRunning()) benchmark::DoNotOptimize(program::from_bytes(file));
  state.SetBytesProcessed(state.iterations() * to_int(file.size()));
}

BENCHMARK_CAPTURE(warm_step, kernel, "tuned");
BENCHMARK_CAPTURE(warm_step, reference, "reference");
BENCHMARK(open_100_mb)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace executor_bench
