#include <graft/compile.hpp>
#include <graft/ir/builder.hpp>
#include <graft/ops/arithmetic.hpp>
#include <graft/ops/conversion.hpp>
#include <graft/ops/generator.hpp>
#include <graft/ops/movement.hpp>
#include <graft/ops/reshaping.hpp>
#include <graft/ops/selection.hpp>
#include <graft/runtime/session.hpp>

#include <doctest/doctest.h>

#include <array>

#include "support/errors.hpp"

namespace graft::test::sessions {
namespace {

constexpr element_type f32 = element_type::float32;

/// Appends x to a cache, and gives the x of two runs before.
program streaming() {
  model m;
  ir::builder b{m.graph()};
  ir::value* x = b.input("x", f32, {1});
  ir::value* past = b.input("past", f32, {"length"});
  ir::value* newer = b.input("newer", f32, {1});
  ir::value* older = b.input("older", f32, {1});
  b.output("y", b.add<ops::neg>({older}));
  b.output("present", b.add<ops::concat>({past, x}, attr<"axis"> = 0));
  b.output("next_newer", b.add<ops::neg>({x}));
  b.output("next_older", newer);
  return compile(std::move(m));
}

const session_options carrying{
    .carries = {{"present", "past"}, {"next_newer", "newer"}, {"next_older", "older"}}};
const extents one{1};

TEST_CASE("a session carries state from run to run, whichever way it is run") {
  session s{streaming(), carrying};
  const auto step = [&](float x) {
    float y = -1;
    s.run(std::array<tensor_view, 4>{input_view(&x, one)}, std::array<mutable_view, 4>{output_view(&y, one)});
    return y;
  };
  CHECK(floats{step(1), step(2), step(3), step(4)} == floats{0, 0, 1, 2});
  const named_tensors outputs = s.run({{"x", tensor::list(floats{5})}});
  CHECK(floats{step(6), step(7), step(8)} == floats{4, 5, 6});
  CHECK(outputs[0].value.item<float>() == 3);
  CHECK(outputs[1].value == tensor::list(floats{0, 1, 2, 3, 4, 5}));

  CHECK_FAILS(s.run({{"x", tensor::list(floats{1, 2})}}), "'x'");
  CHECK(step(9) == 7);
  const named_tensors restarted = s.run({{"x", tensor::list(floats{1})}, {"past", tensor::list(floats{})}});
  CHECK(restarted[1].value == tensor::list(floats{1}));
  s.reset_state();
  CHECK(step(1) == 0);
  CHECK_FAILS((session{streaming(), {.carries = {{"presents", "past"}}}}), "cannot carry 'presents'");
}

TEST_CASE("a session tells its output shapes before a run") {
  session s{streaming(), carrying};
  const std::array<tensor_view, 4> inputs{tensor_view{f32, one}};
  for (std::int64_t length = 2; length < 5; ++length) {
    CHECK(to_string(s.output_shapes(inputs)[1]) == text("float32[", length, ']'));
    s.run({{"x", tensor::list(floats{1})}});
  }
  const extents two{2};
  CHECK_FAILS(s.output_shapes(std::array<tensor_view, 4>{tensor_view{f32, two}}), "'x'");
}

TEST_CASE("an output shape may come from a short input, or only from a run") {
  model m;
  ir::builder b{m.graph()};
  ir::value* x = b.input("x", f32, {"n"});
  ir::value* count = b.add<ops::cast>({b.input("count", f32, {1})}, attr<"to"> = element_type::int64);
  b.output("tiled", b.add<ops::tile>({x, count}));
  b.output("places", b.add<ops::non_zero>({x}));
  const session s{compile(std::move(m))};

  const extents hundred{100};
  const float three = 3;
  const auto told = s.output_shapes(std::array{tensor_view{f32, hundred}, input_view(&three, one)});
  CHECK(to_string(told[0]) == "float32[300]");
  CHECK(told[1].shape.value()[1].is_unknown());
  CHECK(s.output_shapes(std::array{tensor_view{f32, hundred}, tensor_view{f32, one}})[0]
            .shape.value()[0]
            .is_unknown());
}

}  // namespace
}  // namespace graft::test::sessions
