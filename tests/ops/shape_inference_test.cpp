#include <graft/ir/builder.hpp>
#include <graft/ir/evaluator.hpp>
#include <graft/ir/model.hpp>
#include <graft/ops/arithmetic.hpp>
#include <graft/ops/control_flow.hpp>
#include <graft/ops/conversion.hpp>
#include <graft/ops/generator.hpp>
#include <graft/ops/indexing.hpp>
#include <graft/ops/logic.hpp>
#include <graft/ops/movement.hpp>
#include <graft/ops/padding.hpp>
#include <graft/ops/reduction.hpp>
#include <graft/ops/reshaping.hpp>

#include "support/errors.hpp"
#include "support/extremes.hpp"

using namespace graft;
using ir::value;

namespace {

using graft::test::highest;
using graft::test::lowest;

/// Anonymous sizes print as "?".
std::string shape(const value* v) {
  if (!v->info.shape) return "unranked";
  symbolic_shape dims = *v->info.shape;
  for (dim& d : dims) d = ir::is_anonymous(d) ? dim{} : d;
  return text(dims);
}

std::string contents(const value* v) { return v->info.contents ? text(*v->info.contents) : "not followed"; }

struct transformer {
  model m;
  ir::builder b{m.graph()};
  value* x = data({"batch", "seq", 768});
  value* sizes = b.add<ops::shape_of>({x});
  value* batch = b.add<ops::gather>({sizes, list({0})});
  value* seq = b.add<ops::gather>({sizes, list({-2})});

  value* data(symbolic_shape dims, element_type type = element_type::float32) {
    return b.input(text("input", m.graph().inputs().size()), type, std::move(dims));
  }
  value* list(const ints& entries) { return b.constant(tensor::list(entries)); }
  value* number(std::int64_t n) { return b.constant(tensor::scalar(n)); }
  value* join(const std::vector<value*>& parts) { return b.add<ops::concat>(parts, attr<"axis"> = 0); }
  value* cut(value* v, value* start, value* end, std::int64_t axis, std::int64_t step = 1) {
    return b.add<ops::slice>({v, start, end, list({axis}), list({step})});
  }
};

/// The value of a formula in one symbol.
dim at(const dim& d, std::int64_t n) {
  if (d.formula() == nullptr) return d;
  dim total = 0;
  for (const auto& term : d.formula()->terms) {
    dim part = term.coefficient;
    for (const auto& f : term.factors) {
      part = part * (f->operation
                         ? detail::combine_dims(*f->operation, at(f->operands[0], n), at(f->operands[1], n))
                         : n);
    }
    total = total + part;
  }
  return total;
}

}  // namespace

TEST_CASE_FIXTURE(transformer, "Reshape uses a symbolic target") {
  value* heads = b.add<ops::reshape>({x, join({batch, seq, list({-1, 64})})});
  CHECK(shape(heads) == "[batch, seq, 12, 64]");
  CHECK(shape(b.add<ops::reshape>({heads, list({0, 0, -1})})) == "[batch, seq, 768]");
  CHECK(shape(b.add<ops::reshape>({heads, join({b.add<ops::mul>({batch, number(12)}), list({-1, 64})})})) ==
        "[12*batch, seq, 64]");
  CHECK(shape(b.add<ops::flatten>({x}, attr<"axis"> = -1)) == "[seq*batch, 768]");

  value* unknown = data({1}, element_type::int64);
  CHECK(shape(b.add<ops::reshape>({x, join({unknown, list({768})})})) == "[seq*batch, 768]");
  CHECK(shape(b.add<ops::reshape>({x, join({unknown, list({-1})})})) == "[?, ?]");
  CHECK(shape(b.add<ops::reshape>({x, join({batch, unknown})})) == "[batch, ?]");
  CHECK(shape(b.add<ops::reshape>({x, data({"n"}, element_type::int64)})) == "unranked");
}

TEST_CASE_FIXTURE(transformer, "contents are followed through shape arithmetic") {
  CHECK(contents(b.add<ops::size_of>({x})) == "[768*seq*batch]");
  CHECK(contents(b.add<ops::reduce_prod>({cut(sizes, list({0}), list({-1}), 0)})) == "[seq*batch]");
  CHECK(contents(cut(sizes, list({-1}), list({lowest}), 0, -1)) == "[768, seq, batch]");
  CHECK(contents(&b.add_node<ops::split>(2, {sizes, list({1, 2})}).output(1)) == "[seq, 768]");
  CHECK(contents(b.add<ops::div>({sizes, number(2)})) == "[div(batch,2), div(seq,2), 384]");
  CHECK(contents(b.add<ops::div>({b.add<ops::neg>({sizes}), number(5)})) == "[?, ?, -153]");
  CHECK(contents(b.add<ops::mod>({b.add<ops::mul>({sizes, number(4)}), number(2)})) == "[0, 0, 0]");
  CHECK(contents(b.add<ops::max>({sizes, number(0)})) == "[batch, seq, 768]");
  CHECK(contents(b.add<ops::less>({sizes, number(1)})) == "[?, ?, 0]");
  CHECK(contents(b.add<ops::cast>({sizes}, attr<"to"> = element_type::int32)) == "[batch, seq, 768]");
  CHECK(contents(b.add<ops::cast>({sizes}, attr<"to"> = element_type::boolean)) == "[?, ?, 1]");
  CHECK(contents(b.add<ops::cast>({sizes}, attr<"to"> = element_type::int8)) == "not followed");
  value* square = b.add<ops::reshape>({join({sizes, list({5})}), list({2, 2})});
  CHECK(contents(b.add<ops::transpose>({square})) == "[batch, 768, seq, 5]");
  CHECK(contents(b.add<ops::concat>({square, square}, attr<"axis"> = 1)) ==
        "[batch, seq, batch, seq, 768, 5, 768, 5]");
}

TEST_CASE_FIXTURE(transformer, "PyTorch's spelling of expand(batch, -1, seq) is understood") {
  value* target = join({batch, list({-1}), seq});
  value* ones =
      b.add<ops::constant_of_shape>({b.add<ops::shape_of>({target})}, attr<"value"> = tensor::list(ints{1}));
  value* kept = b.add<ops::equal>({target, b.add<ops::mul>({ones, number(-1)})});
  CHECK(shape(b.add<ops::expand>({data({1, 7, 1}), b.add<ops::where>({kept, ones, target})})) ==
        "[batch, 7, seq]");
}

TEST_CASE_FIXTURE(transformer, "sizes given as inputs shape the output") {
  value* length = b.add<ops::squeeze>({seq});
  CHECK(shape(b.add<ops::range>({number(0), length, number(1)})) == "[seq]");
  CHECK(shape(b.add<ops::range>({number(1), length, number(1)})) == "[max(seq-1,0)]");
  CHECK(shape(b.add<ops::tile>({data({1, 2}), join({batch, seq})})) == "[batch, 2*seq]");
  CHECK(shape(b.add<ops::pad>({x, list({0, 1, 0, 0, 2, -8})})) == "[batch, seq+3, 760]");
  CHECK(shape(cut(data({1, 512}), list({0}), seq, 1)) == "[1, min(seq,512)]");
  CHECK(shape(cut(x, list({0}), list({highest}), 1)) == "[batch, seq, 768]");
  CHECK(shape(cut(x, list({-1}), list({highest}), 1)) == "[batch, min(seq,1), 768]");
  CHECK(shape(cut(x, list({-1}), list({lowest}), 1, -1)) == "[batch, seq, 768]");
}

TEST_CASE_FIXTURE(transformer, "what a run may contradict is left open") {
  value* axis = data({1}, element_type::int64);
  CHECK(shape(b.add<ops::squeeze>({x})) == "unranked");
  CHECK(shape(b.add<ops::squeeze>({x, axis})) == "[?, ?]");
  CHECK(shape(b.add<ops::unsqueeze>({x, axis})) == "[?, ?, ?, ?]");
  CHECK(shape(b.add<ops::reduce_sum>({data({1, 4}), axis})) == "[1, ?]");
  CHECK(shape(cut(x, b.add<ops::neg>({batch}), list({highest}), 1)) ==
        "[batch, ?, 768]");  // -0 is the front.
}

TEST_CASE("a symbolic slice has the extent of every actual one") {
  const dim n = "n";
  std::vector<dim> bounds{lowest, highest, n, n + 1, n / 2, 0 - n, -1 - n, n - 1};
  for (int bound = -4; bound <= 4; ++bound) bounds.emplace_back(bound);
  int known = 0;
  for (const dim& extent : {n, dim{3}, n + 2, 2 * n - 1}) {
    for (const dim& start : bounds) {
      for (const dim& end : bounds) {
        for (const std::int64_t step : {-2, -1, 1, 3}) {
          const dim claimed = ops::detail::slice_extent(extent, start, end, step);
          if (claimed.is_unknown()) continue;
          ++known;
          for (std::int64_t size = at(extent, 0).number() < 0 ? 1 : 0; size <= 6; ++size) {
            const auto actual = ops::detail::clamp_slice(at(extent, size).number(), at(start, size).number(),
                                                         at(end, size).number(), step);
            if (!same(at(claimed, size), actual.count))
              FAIL(text(extent, '[', start, ':', end, ':', step, "] is not ", claimed, " at ", size));
          }
        }
      }
    }
  }
  CHECK(known > 2000);
}

TEST_CASE_FIXTURE(transformer, "If knows what both branches agree on, or the one that is taken") {
  const auto choose = [&](value* condition) {
    ir::node& n = b.add_node<ops::if_else>(1, {condition}, attr<"then_branch"> = body{0},
                                           attr<"else_branch"> = body{1});
    for (const int copies : {1, 2}) {
      ir::builder branch{n.add_body()};
      branch.output("y", branch.add<ops::tile>({x, list({1, copies, 1})}));
    }
    CHECK_FALSE(ir::infer_shapes(n));
    return shape(&n.output());
  };
  CHECK(choose(b.add<ops::equal>({seq, number(1)})) == "[batch, ?, 768]");
  CHECK(choose(b.add<ops::equal>({seq, number(-1)})) == "[batch, 2*seq, 768]");
}

TEST_CASE("a loop keeps only the extents that no trip changes") {
  model m;
  ir::builder b{m.graph()};
  value* trips = b.input("trips", element_type::int64, {});
  value* row = b.constant(tensor::of<float>({1, 2}, {1, 2}));
  ir::node& n = b.add_node<ops::loop>(3, {trips, nullptr, row, row}, attr<"body"> = body{0});
  ir::builder inner{n.add_body()};
  inner.input("trip", element_type::int64, {});
  inner.output("goes_on", inner.input("went_on", element_type::boolean, {}));
  value* growing = inner.input("growing", element_type::float32, {1, 2});
  inner.input("lagging", element_type::float32, {1, 2});
  inner.output("grown", inner.add<ops::concat>({growing, row}, attr<"axis"> = 0));
  inner.output("lagged", inner.add<ops::identity>({growing}));  // Its shape first changes on the second trip.
  inner.output("total", inner.add<ops::reduce_sum>({growing, inner.constant(tensor::list(ints{0}))}));
  CHECK_FALSE(ir::infer_shapes(n));
  CHECK(shape(&n.output(0)) == "[?, 2]");
  CHECK(shape(&n.output(1)) == "[?, 2]");
  CHECK(shape(&n.output(2)) == "[?, 1, 2]");
  CHECK_FALSE(same(*n.output(0).info.shape, *growing->info.shape));

  b.output("totals", &n.output(2));
  const auto run = [&](std::int64_t count) {
    return evaluator{m}.run({{"trips", tensor::scalar(count)}})[0].value;
  };
  CHECK(run(2) == tensor::of<float>({2, 1, 2}, {1, 2, 2, 4}));
  CHECK(run(0).shape() == extents{0, 1, 2});
}

TEST_CASE("Scan follows its axes and directions") {
  model m;
  ir::builder b{m.graph()};
  value* x = b.input("x", element_type::int32, {2, "time"});
  ir::node& n = b.add_node<ops::scan>(
      2, {b.constant(tensor::of<int>({2}, {0, 0})), x}, attr<"body"> = body{0}, attr<"num_scan_inputs"> = 1,
      attr<"scan_input_axes"> = ints{1}, attr<"scan_input_directions"> = ints{1},
      attr<"scan_output_axes"> = ints{-1}, attr<"scan_output_directions"> = ints{1});
  ir::builder inner{n.add_body()};
  value* total = inner.add<ops::add>(
      {inner.input("total", element_type::int32, {2}), inner.input("step", element_type::int32, {2})});
  inner.output("next", total);
  inner.output("copy", inner.add<ops::identity>({total}));
  CHECK_FALSE(ir::infer_shapes(n));
  CHECK(shape(&n.output(1)) == "[2, time]");
  b.output("y", &n.output(1));
  CHECK(evaluator{m}.run({{"x", tensor::of<int>({2, 3}, {1, 2, 3, 4, 5, 6})}})[0].value ==
        tensor::of<int>({2, 3}, {6, 5, 3, 15, 11, 6}));
}
