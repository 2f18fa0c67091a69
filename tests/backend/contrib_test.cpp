#include <graft/ir/builder.hpp>
#include <graft/legalize.hpp>
#include <graft/onnx/load.hpp>
#include <graft/onnx/save.hpp>
#include <graft/ops/activation.hpp>

#include <doctest/doctest.h>

namespace graft::test::contrib {
namespace {

struct own_gelu {
  static constexpr auto signature = define_like<ops::sigmoid>("com.microsoft", "Gelu");
};

shared_bytes file_with_gelu() {
  model m{14};
  ir::builder b{m.graph()};
  b.output("y", b.add<own_gelu>({b.input("x", element_type::float32, {3})}));
  return onnx::serialize(m);
}

TEST_CASE("legalizing opens a contrib operator unless the back end has it") {
  model m = load(file_with_gelu());
  legalize(m, [](const ir::node& /*n*/) { return true; }, {});
  CHECK(m.graph().nodes().front().op().domain == "com.microsoft");
  CHECK(m.opset == 14);

  legalize(m, [](const ir::node& n) { return n.op().domain.empty(); }, {});
  CHECK(m.graph().nodes().front().is<ops::gelu>());
  CHECK(m.opset == 20);
}

TEST_CASE("an operator of your own goes before a contrib operator") {
  const model m = load(file_with_gelu(), {.operators = operators<own_gelu>()});
  CHECK(m.graph().nodes().front().is<own_gelu>());
}

}  // namespace
}  // namespace graft::test::contrib
