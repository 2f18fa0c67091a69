// The README's example: tour MODEL.onnx
// [tour]
#include <graft/graft.hpp>
using namespace graft::pattern;

constexpr auto x = value<"x">;
constexpr auto c = constant<"c">;
constexpr auto mine = rules(rule<"move_sign">(-x * c, x * -c));  // A malformed rule does not compile,

int main(int argc, char** argv) {
  if (argc != 2 || !graft::check(mine)) return 1;  // and an unsound one fails this test.
  graft::model model = graft::load(argv[1]);
  graft::optimize(model, {}, mine);
  graft::quantize(model);
  graft::save(model, "int8.onnx");
  graft::save(graft::compile(model), "int8.graft");
  return 0;
}
// [tour]
