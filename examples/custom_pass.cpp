// Adds a pass, a variant and an instrument to the pipeline: custom_pass MODEL.onnx FOLDER
#include <graft/ir/builder.hpp>
#include <graft/ir/traverse.hpp>
#include <graft/lower/passes.hpp>
#include <graft/lower/variant.hpp>
#include <graft/onnx/load.hpp>
#include <graft/ops/activation.hpp>
#include <graft/ops/convolution.hpp>
#include <graft/ops/markers.hpp>
#include <graft/passes/instruments.hpp>
#include <graft/pattern.hpp>
#include <graft/pattern/check.hpp>

#include <cstdio>

namespace custom_pass {

// [pass]
// Keeps each convolution from fusing with what follows it.
struct isolate_convolutions {
  static constexpr std::string_view name = "isolate_convolutions";

  void operator()(graft::model& model, graft::pass_context& context) const {
    for (graft::ir::node& n : model.graph().nodes()) {
      if (!n.is<graft::ops::conv>() || n.next() == nullptr) continue;
      auto* barrier = graft::ir::builder{*n.next()}.add<graft::ops::barrier>({&n.output()});
      n.output().replace_uses_with(*barrier);
      barrier->producer()->set_input(0, &n.output());
      context.report(graft::severity::note, "isolated " + to_string(n));
    }
  }
};
// [pass]

// [variant]
using namespace graft::pattern;

constexpr auto my_variants = variants(rule<"relu_as_max">(relu(value<"x">), max(value<"x">, lit<0>)));
// [variant]

// [instrument]
struct node_counter : graft::instrument {
  void after_pass(std::string_view name, const graft::model& model) override {
    std::puts(graft::text(name, " left ", graft::ir::node_count(model.graph()), " nodes").c_str());
  }
};
// [instrument]

}  // namespace custom_pass

int main(int argc, char** argv) try {
  using namespace custom_pass;
  graft::require(argc == 3, "usage: custom_pass MODEL.onnx FOLDER");
  const auto tested = graft::check(my_variants);
  graft::require(static_cast<bool>(tested), to_string(tested));
  graft::model model = graft::load(argv[1]);

  // [use]
  node_counter counter;
  graft::graph_saver saver{argv[2]};
  graft::pass_timer timer;
  graft::pass_context context{{
      .passes = {isolate_convolutions{}},
      .variants = my_variants,
      .instruments = {&counter, &saver, &timer},
      .diagnostics = [](const graft::diagnostic& d) { std::puts(d.message.c_str()); },
  }};
  graft::lower::run_passes(model, context);
  std::fputs(to_string(timer).c_str(), stdout);
  // [use]
  return context.fired("relu_as_max") > 0 ? 0 : 1;
} catch (const std::exception& e) {
  std::fprintf(stderr, "%s\n", e.what());
  return 1;
}
