// Defines some rules, tests them, and optimizes a model with them: custom_rules IN.onnx OUT.onnx
#include <graft/onnx/load.hpp>
#include <graft/onnx/save.hpp>
#include <graft/ops/activation.hpp>
#include <graft/ops/convolution.hpp>
#include <graft/ops/movement.hpp>
#include <graft/ops/reshaping.hpp>
#include <graft/optimize.hpp>
#include <graft/pattern.hpp>
#include <graft/pattern/check.hpp>

#include <cstdio>

namespace {

// [first]
using namespace graft::pattern;

constexpr auto x = value<"x">;     // Any value.
constexpr auto c = constant<"c">;  // Only a constant.

// -x · c = x · -c, where -c is computed as the replacement is built.
constexpr auto move_sign = rule<"move_sign">(-x * c, x * -c);
// [first]

// [guard]
constexpr auto slope = attr_value<"slope">;
constexpr auto x32 = x.of<graft::types::float32>();

bool is_positive(float alpha) { return alpha > 0; }
float squared(float alpha) { return alpha * alpha; }

// The first keeps a negative x negative only if its slope is positive. And an attribute is a float, too
// coarse for a double x, as `check` points out if the type is left off.
constexpr auto merge_leaky_relus =
    rule<"merge_leaky_relus">(leaky_relu(leaky_relu(x32, attr<"alpha"> = slope), attr<"alpha"> = slope),
                              leaky_relu(x, attr<"alpha"> = apply<squared>(slope)))
        .when<is_positive>(slope)
        .approximate();
// [guard]

// [amend]
constexpr auto layer = value<"layer">;
constexpr auto filters = value<"filters">.shaped<"m", any, any, any>();

// This Conv, whatever its strides and pads, but with a bias.
constexpr auto take_bias = rule<"take_bias">((layer = conv(x, filters)) + c.shaped<"m", 1, 1>(),
                                             amend(layer, input<"B"> = reshape(c, list<-1>)))
                               .approximate();
// [amend]

// [many]
constexpr auto act = one_of<"act", graft::ops::relu, graft::ops::sigmoid, graft::ops::leaky_relu>;
constexpr auto moves = with_trait<"moves", graft::trait::moves_data>;
constexpr auto xs = values<"xs">;
constexpr auto others = other_attributes<"others">;

// Any number of operands, each behind the same activation.
constexpr auto activate_once = rule<"activate_once">(concat(each(act(xs)), others), act(concat(xs, others)));

// Through any number of Transposes, Reshapes, Slices and their like.
constexpr auto cancel_signs = rule<"cancel_signs">(-through(moves, -x), through(moves, x));
// [many]

// [function]
graft::ir::value* product_of_copies(rewriter& builder, graft::ir::value* base,
                                    const graft::tensor& exponent) {
  if (exponent.rank() != 0) return nullptr;  // Declines.
  const auto copies = exponent.item<double>();
  if (copies != 2 && copies != 3) return nullptr;
  graft::ir::value* square = builder.add<graft::ops::mul>({base, base});
  return copies == 2 ? square : builder.add<graft::ops::mul>({square, base});
}

constexpr auto multiply_out =
    rule<"multiply_out">(pow(x, c), apply<product_of_copies>(x, c)).approximate().last().example(c = lit<3>);
// [function]

}  // namespace

int main(int argc, char** argv) try {
  graft::require(argc == 3, "usage: custom_rules IN.onnx OUT.onnx");
  // [use]
  constexpr auto mine =
      rules(move_sign, merge_leaky_relus, take_bias, activate_once, cancel_signs, multiply_out);

  const auto tested = graft::check(mine);
  std::fputs(to_string(tested).c_str(), stdout);
  if (!tested) return 1;

  graft::model model = graft::load(argv[1]);
  std::fputs(to_string(graft::optimize(model, {}, mine)).c_str(), stdout);
  graft::save(model, argv[2]);
  // [use]
  return 0;
} catch (const std::exception& e) {
  std::fprintf(stderr, "%s\n", e.what());
  return 1;
}
