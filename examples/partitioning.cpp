// Cuts out the parts of a model that an accelerator can run. docs/guides/back-ends.md quotes it.
#include <graft/graft.hpp>

#include <cstdio>

int main(int argc, char** argv) try {
  graft::require(argc == 2, "usage: partitioning MODEL.onnx");
  // [partition]
  const auto supported = [](const graft::ir::node& n) {
    return n.is<graft::ops::conv>() || n.is<graft::ops::relu>() || n.is<graft::ops::gemm>();
  };

  graft::model model = graft::load(argv[1]);
  graft::optimize(model);
  const graft::partition_report report = graft::partition(model, supported, {.name = "npu"});
  std::fputs(to_string(report).c_str(), stdout);
  graft::save(model, "partitioned.onnx");

  for (const auto& region : report.regions)
    graft::save(graft::extract_function(model, region.function), region.function + ".onnx");
  // [partition]

  graft::require(!report.regions.empty(), "there is no region");
  const graft::comparison moved = graft::compare(graft::load(argv[1]), graft::load("partitioned.onnx"));
  graft::require(graft::judge_lossless(moved).passed(), moved);
  return 0;
} catch (const std::exception& e) {
  std::fprintf(stderr, "%s\n", e.what());
  return 1;
}
