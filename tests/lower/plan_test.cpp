#include <graft/ir/builder.hpp>
#include <graft/lower/compile.hpp>
#include <graft/lower/detail/memory.hpp>
#include <graft/lower/detail/streams.hpp>
#include <graft/lower/detail/translate.hpp>
#include <graft/lower/summary.hpp>
#include <graft/measure/made_up.hpp>
#include <graft/ops/activation.hpp>
#include <graft/ops/arithmetic.hpp>
#include <graft/ops/matrix.hpp>
#include <graft/ops/reshaping.hpp>
#include <graft/runtime/session.hpp>

#include <doctest/doctest.h>

#include <random>

namespace graft::test::plan {
namespace {

using numbers = std::vector<std::size_t>;
constexpr std::uint64_t unlimited = stream_options::unlimited;

/// A fork into three branches that cost 100, 30 and 20, and their join.
std::vector<lower::task> fork_and_join() { return {{1}, {100, {0}}, {30, {0}}, {20, {0}}, {1, {1, 2, 3}}}; }

TEST_CASE("the cost threshold is the least work that gets a stream") {
  CHECK(lower::form_streams(fork_and_join(), {.cost_threshold = 1}) == numbers{0, 0, 1, 2, 0});
  CHECK(lower::form_streams(fork_and_join(), {.cost_threshold = 25}) == numbers{0, 0, 1, 0, 0});
  CHECK(lower::form_streams(fork_and_join(), {.cost_threshold = 50}) == numbers{0, 0, 1, 1, 0});
  CHECK(lower::form_streams(fork_and_join(), {.cost_threshold = 51}) == numbers(5, 0));
  CHECK(lower::form_streams(fork_and_join(), {.cost_threshold = unlimited}) == numbers(5, 0));
}

TEST_CASE("the upper threshold cuts a long chain") {
  const std::vector<lower::task> chain{{10}, {10, {0}}, {10, {1}}, {10, {2}}, {10, {3}}, {10, {4}}};
  CHECK(lower::form_streams(chain, {1, unlimited}) == numbers(6, 0));
  CHECK(lower::form_streams(chain, {1, 20}) == numbers{0, 0, 1, 1, 2, 2});
}

TEST_CASE("cheap branches that exchange data can be kept together") {
  // Of four branches, the first feeds the end of the third, and the second that of the fourth.
  const std::vector<lower::task> crossed{{1},      {5, {0}},    {5, {0}},   {6, {0}},
                                         {6, {0}}, {1, {1, 3}}, {1, {2, 4}}};
  CHECK(lower::form_streams(crossed, {10, unlimited, false}) == numbers{0, 1, 1, 0, 0, 0, 0});
  CHECK(lower::form_streams(crossed, {10, unlimited, true}) == numbers{0, 0, 1, 0, 1, 0, 1});
}

ir::value* product(ir::builder& b, ir::value* x, std::int64_t columns, std::uint64_t seed) {
  const extents shape{x->info.shape->back().number(), columns};
  return b.add<ops::matmul>({x, b.constant(made_up_tensor(element_type::float32, shape, seed))});
}

TEST_CASE("cost counts multiply-adds, not elements") {
  model m;
  ir::builder b{m.graph()};
  ir::value* x = b.input("x", element_type::float32, {64, 64});
  b.output("y", b.add<ops::add>({product(b, x, 64, 1), product(b, x, 64, 2)}));
  const auto streams_at = [&](std::uint64_t threshold) {
    compile_options options = reference_options();
    options.lowering.streams.cost_threshold = threshold;
    return summarize(compile(m, options).listing()).streams;
  };
  CHECK(streams_at(std::uint64_t{64} * 64 * 64) == 2);
  CHECK(streams_at(std::uint64_t{64} * 64 * 64 + 1) == 1);
}

/// Products of many widths, sums and views, which read any of the last `reach` values.
model tangle(std::uint64_t seed, const dim& rows, std::size_t nodes, std::size_t reach) {
  std::mt19937_64 random{seed};
  model m;
  ir::builder b{m.graph()};
  std::vector<ir::value*> made{b.input("x", element_type::float32, {rows, 16})};
  const auto recent = [&] { return made[made.size() - 1 - random() % std::min(reach, made.size())]; };
  while (m.graph().nodes().size() < nodes) {
    ir::value* x = recent();
    ir::value* other = recent();
    const std::int64_t width = other->info.shape->back().number();
    switch (random() % 4) {
      case 0: x = product(b, x, to_int(4U << (random() % 4)), random()); break;
      case 1: x = b.add<ops::sigmoid>({x}); break;
      case 2: x = b.add<ops::flatten>({x}); break;
      default: x = b.add<ops::add>({product(b, x, width, random()), other});
    }
    made.push_back(x);
  }
  for (ir::value* v : made) {
    if (v->uses().empty()) b.output(text('y', v->id()), v);
  }
  return m;
}

/// Lowers as if each sigmoid and sum had a kernel that works in place, whatever `cpu` has.
code::listing lowered(const model& m, const stream_options& options) {
  code::listing listing = lower::translate(m);
  std::vector<aliasing> aliases(listing.values.size());
  for (const code::step& s : listing.main.steps) {
    aliases[s.outputs[0]] = s.op->id == id_of<ops::flatten> ? aliasing::view
                            : s.op->is(trait::elementwise)  ? aliasing::in_place
                                                            : aliasing::none;
  }
  lower::form_streams(listing, aliases, options);
  lower::plan_memory(listing, aliases);
  return listing;
}

TEST_CASE("every plan passes the loader's proof, and gives the bytes of no plan at any thread count") {
  thread_pool pool{4};
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    CAPTURE(seed);
    const model m = tangle(seed, seed % 2 == 0 ? dim{8} : dim{"rows"}, 60, 2 + seed % 7);
    const named_tensors inputs{{"x", made_up_tensor(element_type::float32, {8, 16}, seed)}};
    const named_tensors expected = session{program{lower::translate(m)}}.run(inputs);
    for (const stream_options options :
         {stream_options{1}, stream_options{3000, 9000}, stream_options{unlimited}}) {
      const named_tensors found = session{program{lowered(m, options)}, {.pool = &pool}}.run(inputs);
      for (std::size_t i = 0; i < found.size(); ++i) CHECK(found[i].value == expected[i].value);
    }
  }
}

TEST_CASE("on one stream, planned memory is within 1.2 times the live peak") {
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    CAPTURE(seed);
    const plan_summary plan = summarize(lowered(tangle(seed, 8, 100, 2 + seed % 20), {unlimited}));
    REQUIRE(plan.is_exact);
    CHECK(plan.planned_bytes * 10 <= plan.live_peak_bytes * 12);
  }
}

/// Independent chains of products, of which every value takes 1024 bytes.
model towers(int count, int height) {
  model m;
  ir::builder b{m.graph()};
  ir::value* x = b.input("x", element_type::float32, {16, 16});
  ir::value* w = b.constant(made_up_tensor(element_type::float32, {16, 16}, 0));
  for (int tower = 0; tower < count; ++tower) {
    ir::value* top = x;
    for (int floor = 0; floor < height; ++floor) top = b.add<ops::matmul>({top, w});
    b.output(text('y', tower), top);
  }
  return m;
}

TEST_CASE("values share memory within a stream, and not between streams that may run at once") {
  CHECK(summarize(lowered(towers(3, 10), {unlimited})).planned_bytes == 2 * 1024);
  CHECK(summarize(lowered(towers(3, 10), {1})).planned_bytes == 3 * 2 * 1024);
}

TEST_CASE("a step works in place only on a value that dies there, through views too") {
  const auto planned_bytes = [](bool read_again) {
    model m;
    ir::builder b{m.graph()};
    ir::value* first = b.add<ops::sigmoid>({b.input("x", element_type::float32, {16, 16})});
    ir::value* second = b.add<ops::sigmoid>({b.add<ops::flatten>({first})});
    b.output("y", b.add<ops::matmul>({second, read_again ? first : second}));
    return summarize(program{lowered(m, {})}.listing()).planned_bytes;
  };
  CHECK(planned_bytes(false) == 1024);
  CHECK(planned_bytes(true) == 2048);
}

TEST_CASE("more branches than there can be streams, and more live values than a search looks at") {
  model m;
  ir::builder b{m.graph()};
  ir::value* x = b.input("x", element_type::float32, {4, 4});
  for (int phase = 0; phase < 3; ++phase) {
    std::vector<ir::value*> branches(400);
    for (ir::value*& branch : branches) branch = b.add<ops::matmul>({x, x});
    x = b.add<ops::sum>(branches);
  }
  b.output("y", x);
  CHECK(summarize(program{lowered(m, {1})}.listing()).streams == lower::most_streams);
  const plan_summary plan = summarize(program{lowered(m, {unlimited})}.listing());
  CHECK(plan.planned_bytes * 10 <= plan.live_peak_bytes * 12);
}

}  // namespace
}  // namespace graft::test::plan
