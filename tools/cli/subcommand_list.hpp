#pragma once

#include <array>
#include <memory>

#include "subcommand.hpp"

namespace graft::cli {

struct listed_subcommand {
  const char* name;
  std::unique_ptr<subcommand> (*make)();
  const char* summary;
  const char* examples;  ///< For `--help`. A test runs them.
};

inline constexpr const char* first_examples =
    "graft inspect model.onnx\n"
    "graft quantize model.onnx -o int8.onnx --data samples.npz\n"
    "graft compare model.onnx int8.onnx --data samples.npz\n"
    "graft quantize --help";

inline constexpr std::array subcommands{
    listed_subcommand{"inspect", make_inspect, "Describe a model",
                      "graft inspect model.onnx\n"
                      "graft inspect model.onnx --dot graph.dot"},
    listed_subcommand{"optimize", make_optimize, "Simplify a model, and check that its answers stay",
                      "graft optimize model.onnx -o simpler.onnx\n"
                      "graft optimize model.onnx -o fixed.onnx --input-shape image:1x1x28x28\n"
                      "graft optimize model.onnx -o fp16.onnx --precision fp16 --data samples.npz"},
    listed_subcommand{"rules", make_rules, "List the rules that optimize applies", "graft rules"},
    listed_subcommand{
        "quantize", make_quantize, "Turn a model's weights, or its arithmetic too, into integers",
        "graft quantize model.onnx -o weights.onnx\n"
        "graft quantize model.onnx -o int8.onnx --data samples.npz --report report.html\n"
        "graft quantize model.onnx -o int8.onnx --data photos --image-mean 0.5 --image-std 0.5\n"
        "graft quantize model.onnx -o int4.onnx --mode weights --bits 4 --block 32 --data samples.npz"},
    listed_subcommand{"calibrate", make_calibrate, "Gather statistics from samples, for quantize",
                      "graft calibrate model.onnx -o 0.stats --data samples.npz --shard 0/2\n"
                      "graft calibrate model.onnx -o 1.stats --data samples.npz --shard 1/2\n"
                      "graft quantize model.onnx -o int8.onnx --stats 0.stats 1.stats"},
    listed_subcommand{"compress", make_compress, "Make a program whose weights are rounded and entropy coded",
                      "graft compress model.onnx -o small.graft\n"
                      "graft compress model.onnx -o small.graft --ratio 10 --data samples.npz\n"
                      "graft compress model.onnx -o small.graft --min-sqnr 30 --data samples.npz"},
    listed_subcommand{"compile", make_compile, "Make a program that Graft's runtime executes",
                      "graft compile model.onnx -o model.graft\n"
                      "graft compile model.onnx -o shipped.graft --strip"},
    listed_subcommand{"export", make_export, "Write a program's model as ONNX",
                      "graft export small.graft -o decoded.onnx"},
    listed_subcommand{"run", make_run, "Run a model on samples, and save its outputs",
                      "graft run model.onnx --data samples.npz -o outputs.npz\n"
                      "graft run model.graft --data samples.npz --batch 32 -o outputs.npz"},
    listed_subcommand{"compare", make_compare, "Measure how far the outputs of two models are apart",
                      "graft compare model.onnx int8.onnx --data samples.npz --report report.html\n"
                      "graft compare model.onnx small.graft --data samples.npz --min-sqnr 25"},
    listed_subcommand{"bench", make_bench, "Time a model, and each of its kernels",
                      "graft bench model.graft\n"
                      "graft bench int8.onnx --data samples.npz --threads 1 --runs 20 --roofline"},
};

}  // namespace graft::cli
