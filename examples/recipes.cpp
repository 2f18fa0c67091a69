// The short examples of the manual, each run on the demo's model: recipes MODEL.onnx
#include <graft/data/npz_writer.hpp>
#include <graft/graft.hpp>
#include <graft/measure/made_up.hpp>
#include <graft/quant/annotate.hpp>
#include <graft/quant/calibrate.hpp>
#include <graft/quant/collect.hpp>
#include <graft/quant/partition.hpp>
#include <graft/quant/realize.hpp>
#include <graft/simd/min_max.hpp>
#include <graft/simd/rounding.hpp>
#include <graft/simd/scale_search.hpp>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <filesystem>

namespace {

void read_and_write() {
  // [read_and_write]
  // From <graft/onnx/load.hpp>, opset.hpp and save.hpp.
  graft::model model = graft::load("model.onnx", {.input_shapes = {{"image", {1, 1, 28, 28}}}});
  graft::raise_opset(model, 21);
  const std::size_t bytes = graft::save(model, "fixed.onnx");  // The target may be the input too.
  // [read_and_write]
  std::puts(graft::text("Saved ", bytes, " bytes").c_str());
}

void make_tensors() {
  // [tensors]
  const graft::tensor matrix = graft::tensor::of({2, 3}, {1.F, 2.F, 3.F, 4.F, 5.F, 6.F});
  const graft::tensor factor = graft::tensor::scalar(0.5F);

  const graft::tensor_buffer made{graft::element_type::float32, matrix.shape()};
  std::ranges::transform(matrix.values<float>(), made.values<float>().begin(),
                         [&](float x) { return x * factor.item<float>(); });
  const graft::tensor halves = made.share();
  // [tensors]
  std::puts(to_string(halves).c_str());
}

void print_sizes(graft::model model) {
  // [sizes]
  graft::ir::infer_shapes(model.graph());
  for (const graft::ir::node& n : model.graph().nodes()) {
    const graft::value_info& result = n.output().info;
    if (result.rank() == 4 && graft::same((*result.shape)[2], (*result.shape)[3]))
      std::puts(graft::text("A square image: ", result).c_str());
  }
  // [sizes]
}

void run_on_samples(const graft::model& model, const graft::tensor& image) {
  // [samples]
  // From <graft/data/samples.hpp>. Any range of `named_tensors` is a source too.
  const auto files = graft::data::open_samples("samples.npz", graft::interface_of(model), {.batch = 2});
  const graft::sample_source mine = std::vector<graft::named_tensors>{{{"image", image}}};

  graft::evaluator network{model};
  for (const graft::sample_source& source : {files, mine}) {
    for (auto read = source.read(); auto sample = read();)
      std::puts(to_string(network.run(sample->inputs)[0].value).c_str());
  }
  // [samples]
}

void check_a_change(graft::model model) {
  // [check]
  // From <graft/measure/compare.hpp>.
  graft::baseline before{model, {.lossless = true}};  // Also .samples, .carries, .pool, .seed, .min_runs.
  graft::raise_opset(model, 21);
  const graft::comparison found = before.compare(model);
  if (graft::judge_lossless(found).failed()) graft::fail(found);
  // [check]
}

void compile_and_compare(const graft::sample_source& samples) {
  // [compile]
  // From <graft/compile.hpp>.
  const graft::model model = graft::load("model.onnx");
  const graft::program program = graft::compile(model);
  if (graft::check_program(model, program, {.lossless = true}).check.passed())
    graft::save(program, "model.graft");
  // [compile]

  // [compare_programs]
  graft::baseline before{graft::compiled(model), {.samples = samples}};
  const graft::comparison moved = before.compare(graft::as_runnable(program));
  // [compare_programs]
  std::fputs(to_string(moved).c_str(), stdout);
}

void quantize_weights(graft::model model) {
  // [quantize_weights]
  // From <graft/quantize.hpp>.
  const graft::quantize_report report = graft::quantize(model, {.exclude = {"classifier.*"}});
  // [quantize_weights]
  std::fputs(to_string(report).c_str(), stdout);
}

void compare_inside(const graft::model& original, const graft::sample_source& samples) {
  graft::model quantized = original;
  graft::quantize(quantized);
  // [compare_layers]
  // From <graft/measure/compare_layers.hpp>.
  const graft::layer_comparison inside = graft::compare_layers(original, quantized, {.samples = samples});
  for (const graft::compared_layer& layer : inside.layers)
    std::printf("%.1f dB in %s\n", layer.own_sqnr, graft::printable(layer.name).c_str());
  // [compare_layers]
}

void quantize_activations(graft::model model, const graft::sample_source& samples) {
  // [quantize_activations]
  // From <graft/quantize.hpp>.
  const graft::quantize_report report = graft::quantize(model, samples, {.min_sqnr = 20});
  // [quantize_activations]
  std::fputs(to_string(report).c_str(), stdout);
}

void quantize_in_stages(graft::model model, const graft::sample_source& samples) {
  // [stages]
  using namespace graft::quant;
  const config how{.activations = {.type = graft::element_type::int8, .power_of_two = true},
                   .skip = {"*stem*"}};

  partition(model, how);  // Closes each region with a CastHint and a Barrier.
  annotate(model, how);   // Adds FakeQuantize nodes whose limits are free.
  calibrate(model, collect(model, sample_set{{.samples = samples}}), entropy{}, how);  // Sets the limits.
  realize(model);  // Writes QDQ, and drops the markers.
  // [stages]
}

// [forward_rule]
struct leaky_rule {  // The region of a convolution goes on through a LeakyRelu.
  using operators = graft::ops::family<graft::ops::leaky_relu>;
  static std::optional<graft::quant::open_region> apply(graft::quant::partitioner::step step) {
    return step.take(0);
  }
};

void partition_further(graft::model model, const graft::quant::config& how) {
  graft::quant::partition<leaky_rule>(model, how);
}
// [forward_rule]

void compress_to_a_ratio(const graft::model& model, const graft::sample_source& samples) {
  // [compress]
  // From <graft/compress.hpp>.
  const auto [program, report] =
      graft::compress(model, {.aim = graft::goal::ratio{10}, .checking = {.samples = samples}});
  graft::save(program, "model.graft");
  // [compress]
}

void quantize_until(const std::atomic<bool>& stop, graft::model model) {
  // [progress]
  const graft::progress_scope watching{[&](const graft::progress& now) {
    if (now.done) std::puts(graft::text(now.stage, ": ", 100 * *now.done, '%').c_str());
    return !stop;
  }};
  try {
    graft::quantize(model);
  } catch (const graft::cancelled&) {
    std::puts("Stopped.");
  }
  // [progress]
}

void round_per_channel(const graft::tensor& weights, std::size_t axis, graft::thread_pool& pool) {
  using namespace graft;
  // [round_per_channel]
  const simd::float_view values = weights.bytes();  // A float32 tensor.
  const axis_split split = split_at(weights.shape(), axis);
  const simd::code_range range{-127, 127};

  const std::vector<float> scales = simd::covering_scales(simd::min_max(values, split, pool), range);
  std::vector<std::int8_t> codes(values.size());
  const auto errors = simd::round_to_codes(values, split, {scales, range}, std::span{codes}, pool);
  // [round_per_channel]
  std::puts(text("Rounded ", errors.size(), " channels").c_str());
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  std::filesystem::copy_file(argv[1], "model.onnx", std::filesystem::copy_options::overwrite_existing);
  const graft::tensor images = graft::made_up_tensor(graft::element_type::float32, {4, 1, 28, 28}, 0);
  graft::data::npz_writer writer{"samples.npz"};
  writer.add({{"image", images}});
  writer.commit();

  graft::model model = graft::load("model.onnx");
  graft::optimize(model);
  const auto samples = graft::data::open_samples("samples.npz", graft::interface_of(model), {.batch = 1});

  read_and_write();
  make_tensors();
  print_sizes(model);
  run_on_samples(model, images);
  check_a_change(model);
  compile_and_compare(samples);
  quantize_weights(model);
  compare_inside(model, samples);
  quantize_activations(model, samples);
  quantize_in_stages(model, samples);
  partition_further(model, {});
  compress_to_a_ratio(model, samples);
  quantize_until(true, model);
  round_per_channel(images, 0, graft::thread_pool::serial());
  return 0;
}
