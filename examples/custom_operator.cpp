// Adds an operator from outside the library, then loads and runs a model that uses it.
#include <graft/ir/builder.hpp>
#include <graft/ir/evaluator.hpp>
#include <graft/onnx/load.hpp>
#include <graft/onnx/save.hpp>

#include <cmath>
#include <cstdio>

namespace {

/// y = limit · tanh(x / limit), which keeps logits within ±limit.
struct soft_cap {
  static constexpr auto signature = graft::define("com.example", "SoftCap")
                                        .inputs(graft::port("X", "T"))
                                        .outputs(graft::port("Y", "T"))
                                        .types(graft::type_variable("T", graft::types::floats))
                                        .attributes(graft::attribute<float>("limit", 30))
                                        .traits(graft::trait::elementwise);

  static void infer(graft::inference<soft_cap> op) {
    graft::require(op[graft::attr<"limit">] > 0, "the limit must be positive");
    op.output().shape = op.shape(0);
  }

  /// `T` is float or double; Graft converts 16-bit floats on the way in and out.
  template <class T>
  static void compute(graft::call<soft_cap> op) {
    const T limit = op[graft::attr<"limit">];
    const std::span<const T> x = op.read<T>(0);
    const std::span<T> y = op.write<T>();
    for (std::size_t i = 0; i < x.size(); ++i) y[i] = limit * std::tanh(x[i] / limit);
  }
};

/// Stands in for an exporter.
graft::shared_bytes exported_model() {
  graft::model m;
  m.other_opsets.push_back({"com.example", 1});
  graft::ir::builder b{m.graph()};
  graft::ir::value* logits = b.input("logits", graft::element_type::float32, {"n"});
  b.output("capped", b.add<soft_cap>({logits}, graft::attr<"limit"> = 5.0F));
  return graft::onnx::serialize(m);
}

}  // namespace

int main() try {
  const graft::model m = graft::load(exported_model(), {.operators = graft::operators<soft_cap>()});

  const graft::tensor logits = graft::tensor::of<float>({3}, {-1000, 0, 1000});
  const graft::tensor capped = graft::evaluator{m}.run({{"logits", logits}})[0].value;
  std::puts(graft::text(logits.values<float>(), " -> ", capped.values<float>()).c_str());
  return capped == graft::tensor::of<float>({3}, {-5, 0, 5}) ? 0 : 1;
} catch (const std::exception& e) {
  std::fprintf(stderr, "%s\n", e.what());
  return 1;
}
