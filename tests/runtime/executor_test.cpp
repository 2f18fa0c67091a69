#include <graft/ir/builder.hpp>
#include <graft/ir/evaluator.hpp>
#include <graft/ops/arithmetic.hpp>
#include <graft/ops/conversion.hpp>
#include <graft/ops/random.hpp>
#include <graft/ops/reshaping.hpp>

#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "random_programs.hpp"
#include "support/allocations.hpp"
#include "support/assembler.hpp"
#include "support/errors.hpp"

namespace executor_test {

using namespace graft;
using namespace graft::test;

namespace {

using enum element_type;
using id = assembler::id;

bool same_values(const named_tensors& a, const named_tensors& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [](const named_tensor& x, const named_tensor& y) { return x.value == y.value; });
}

/// x doubled `trips` times, with the outer value `x + x` added on each trip, and every stage as a second
/// output.
probing doubling_loop() {
  probing a;
  const id x = a.input("x", {2});
  const id trips = a.input("trips", {}, int64);
  a.listing.main.buffers = {{64}};
  const id twice = a.add("Add", {x, x}, planned({2}, 0));
  const std::uint32_t inner = a.body([&] {
    a.into->buffers = {{64}};
    a.parameter(int64, {});
    const id goes_on = a.parameter(boolean, {});
    const id carried = a.parameter(float32, {2});
    const id doubled = a.add("Add", {carried, carried}, planned({2}, 0));
    const id next = a.add("Add", {doubled, twice}, {float32, symbolic_shape{2}});
    a.last().stream = 1;
    return std::vector{goes_on, next, doubled};
  });
  a.output("last", a.add("Loop", {trips, code::no_value, x}, {float32}, {{"body", body{0}}}));
  a.last().bodies = {inner};
  a.output("stages", a.last().outputs.emplace_back(a.value()));
  return a;
}

}  // namespace

TEST_CASE("any plan that links gives the answers of no plan, at any thread count") {
  thread_pool pool{4};
  std::size_t shared_places = 0;
  for (unsigned seed = 0; seed < 30; ++seed) {
    std::mt19937 dice{seed};
    std::mt19937 same_dice{seed};
    probing plain = random_program(same_dice, false);
    for (code::step& s : plain.listing.main.steps) s.device = reference_device_name;
    const program tight = random_program(dice, true).link();
    for (const code::value& v : tight.listing().values)
      shared_places += v.home == code::storage::planned ? 1 : 0;

    session expected{plain.link()};
    session serial{tight};
    session parallel{tight, {.pool = &pool}};
    for (int run = 0; run < 4; ++run) {
      const named_tensors inputs = random_inputs(dice);
      CHECK(same_values(serial.run(inputs), expected.run(inputs)));
      CHECK(same_values(parallel.run(inputs), expected.run(inputs)));
    }
  }
  CHECK(shared_places > 30 * 6);  // More values than there are places.
}

TEST_CASE("sessions on several threads share one program and one pool") {
  std::mt19937 dice{1};
  const probing a = random_program(dice, true);
  const named_tensors inputs = random_inputs(dice);
  const named_tensors expected = session{a.link()}.run(inputs);

  const program shared = a.link();
  thread_pool pool{3};
  std::atomic<int> agreed = 0;
  std::vector<std::thread> threads(4);
  for (std::thread& t : threads) {
    t = std::thread{[&] {
      session own{shared, {.pool = &pool}};
      for (int run = 0; run < 20; ++run) agreed += same_values(own.run(inputs), expected) ? 1 : 0;
    }};
  }
  for (std::thread& t : threads) t.join();
  CHECK(agreed == 80);
}

TEST_CASE("carried state is not copied: two blocks take turns") {
  probing a;
  const id x = a.input("x", {2});
  a.output("after", a.add("Sub", {a.input("before", {2}), x}));
  session s{a.link(), {.carries = {{"after", "before"}}}};
  const extents form{2};
  const std::array<float, 2> in{1, 2};
  const auto run = [&](int times) {
    for (int i = 0; i < times; ++i)
      s.run(std::array<tensor_view, 2>{input_view(in.data(), form)}, std::array<mutable_view, 1>{});
  };
  run(2);
  CHECK(allocations_during([&] { run(7); }) == 0);
  CHECK(first_output(s, {{"x", floats_of({1, 2})}}) == floats{-10, -20});
}

TEST_CASE("a warm run into the caller's buffers allocates nothing") {
  probing a;
  a.listing.main.buffers = {{64}, {}};
  const id x = a.input("x", {"n"});
  const id shape = a.add("Shape", {x}, {int64});
  const id ones = a.add("ConstantOfShape", {shape}, {float32}, {{"value", floats_of({1})}});
  const id left = a.add("Sub", {x, ones}, planned({4}, 0));
  const id right = a.add("Sub", {ones, x}, planned({"n"}, 0, 1));
  a.last().stream = 1;
  a.output("y", a.add("Reshape", {a.add("Sub", {left, right}), shape}, view_value()));
  a.output("x again", x);

  for (const std::size_t threads : {1U, 3U}) {
    thread_pool pool{threads};
    session s{a.link(), {.pool = &pool}};
    const extents form{4};
    std::array<float, 4> in{1, 2, 3, 4};
    std::array<float, 8> out{};
    const std::array inputs{input_view(in.data(), form)};
    const std::array outputs{output_view(out.data(), form), output_view(&out[4], form)};
    s.run(inputs, outputs);
    const std::size_t allocations = allocations_during([&] {
      for (int run = 0; run < 50; ++run) {
        ++in[0];
        s.run(inputs, outputs);
      }
    });
    CHECK(allocations == 0);
    CHECK(out == std::array<float, 8>{100, 2, 4, 6, 51, 2, 3, 4});
    CHECK(first_output(s, {{"x", floats_of({1, 1, 1, 1})}}) == floats{0, 0, 0, 0});
    CHECK(out[0] == 100);
  }
}

TEST_CASE("a result's memory is used again only after it has been dropped") {
  probing a;
  const id x = a.input("x", {16});
  a.output("y", a.add("Add", {x, x}));
  session s{a.link()};
  const auto doubled = [&](const tensor& t) { return s.run({{"x", t}})[0].value; };

  const tensor kept = doubled(floats_of(floats(16, 1)));
  tensor state = kept;
  std::vector<std::weak_ptr<const void>> owners(6);
  for (std::weak_ptr<const void>& owner : owners) owner = (state = doubled(state)).storage().owner;
  CHECK(kept == floats_of(floats(16, 2)));
  CHECK(state == floats_of(floats(16, 128)));
  CHECK(owners[3].lock() == state.storage().owner);
  CHECK(owners[4].lock() != state.storage().owner);
}

TEST_CASE("work that depends only on shapes is done when they change") {
  probing a;
  a.listing.main.buffers = {{}};
  const id x = a.input("x", {"n"});
  const id ones = a.add("ConstantOfShape", {a.add("Shape", {x}, {int64})}, planned({"n"}, 0),
                        {{"value", floats_of({1})}});
  const id sum = a.add("Add", {x, ones}, planned({"n"}, 0));
  a.output("y", a.add("Add", {sum, sum}));

  std::string ran;
  session s{a.link(),
            {.on_step = [&](const step_report& step) { ran += text(step.device, ':', step.kernel, ' '); }}};
  preparations = 0;
  const named_tensors first = s.run({{"x", floats_of({1, 2})}});
  CHECK(std::exchange(ran, "") ==
        "reference:Shape reference:ConstantOfShape probe:probe_add probe:probe_add ");
  CHECK(first_output(s, {{"x", floats_of({3, 4})}}) == floats{8, 10});
  CHECK(std::exchange(ran, "") == "probe:probe_add probe:probe_add ");
  CHECK(preparations == 2);
  CHECK(first_output(s, {{"x", floats_of(floats(100, 1))}}) == floats(100, 4));
  CHECK(preparations == 4);
  CHECK(first_output(s, {{"x", floats_of({})}}).empty());
  CHECK(first[0].value == floats_of({4, 6}));
}

TEST_CASE("shapes and parameters that come from data are followed") {
  probing a;
  const id x = a.input("x", {4});
  a.output("shaped", a.add("Reshape", {x, a.input("shape", {2}, int64)}, view_value()));
  a.output("power", a.add("Pow", {a.constant(tensor::scalar(2.0F)), a.input("exponent", {})}));
  a.output("found", a.add("NonZero", {x}, {int64}));
  session s{a.link()};
  for (const std::int64_t rows : {1, 2, 2, 4}) {
    const named_tensors outputs = s.run({{"x", floats_of({0, 1, static_cast<float>(rows - 1), 0})},
                                         {"shape", tensor::list(ints{rows, -1})},
                                         {"exponent", tensor::scalar(static_cast<float>(rows))}});
    CHECK(outputs[0].value.shape() == extents{rows, 4 / rows});
    CHECK(outputs[1].value.item<int>() == 1 << rows);
    CHECK(outputs[2].value.size() == (rows == 1 ? 1 : 2));
  }
}

TEST_CASE("a value that outgrows its planned place moves out") {
  probing a;
  a.listing.main.buffers = {{128}};
  const id x = a.input("x", {"n"});
  const id neighbour = a.add("Add", {x, x}, planned({16}, 64));
  a.output("y", a.add("Sub", {a.add("Sub", {x, x}, planned({16}, 0)), neighbour}));
  session s{a.link()};
  CHECK(first_output(s, {{"x", floats_of(floats(40, 1))}}) == floats(40, -2));
}

TEST_CASE("load-time values are freed as kernels absorb them") {
  probing a;
  id x = a.input("x", {256});
  const id stored = a.constant(floats_of(floats(256, -2)));
  id weight = stored;
  for (int layer = 0; layer < 5; ++layer) {
    a.into = &a.listing.load;
    weight = a.add("Neg", {a.add("Add", {stored, stored})});
    a.into = &a.listing.main;
    x = a.add("Mul", {x, weight});
  }
  a.output("y", a.add("Add", {x, weight}));  // This kernel absorbs nothing, so the last weight stays.

  weights_seen.clear();
  most_weights_alive = 0;
  const program p = a.link();
  CHECK(p.listing().values[stored].constant.bytes().data() ==
        a.listing.values[stored].constant.bytes().data());
  CHECK(weights_seen.empty());
  session s{p};
  const session second{p};
  CHECK(most_weights_alive == 1);
  CHECK_FALSE(weights_seen.at(0).expired());
  CHECK(first_output(s, {{"x", floats_of(floats(256, 1))}}) == floats(256, 1028));
}

TEST_CASE("steps that apply one layer share its packed weights") {
  probing a;
  const id twos = a.constant(floats_of(floats(256, 2)));
  const id threes = a.constant(floats_of(floats(256, 3)));
  id x = a.add("Identity", {a.input("x", {256})});  // Whose rank is undeclared, as are the products'.
  for (const id weight : {twos, threes, twos, twos, threes}) x = a.add("Mul", {x, weight});
  a.output("y", x);

  weights_seen.clear();
  const program p = a.link();
  session s{p};
  CHECK(weights_seen.size() == 2);
  CHECK(first_output(s, {{"x", floats_of(floats(256, 1))}}) == floats(256, 72));
}

TEST_CASE("a session that has the only copy of a program frees the stored weights too") {
  for (const bool is_shared : {false, true}) {
    probing a;
    const id weight = a.constant(floats_of(floats(256, -2)));
    a.output("y", a.add("Mul", {a.input("x", {256}), weight}));
    a.listing.source.weights = {a.listing.values[weight].constant};
    const std::weak_ptr<const void> stored = a.listing.values[weight].constant.storage().owner;
    program p = a.link();
    a.listing = {};

    const std::optional<program> copy = is_shared ? std::optional{p} : std::nullopt;
    session s{std::move(p)};
    CHECK(stored.expired() == !is_shared);
    CHECK(s.ports().inputs.at(0).name == "x");
    CHECK(first_output(s, {{"x", floats_of(floats(256, 3))}}) == floats(256, -6));
    if (copy) CHECK(copy->listing().values[weight].constant == floats_of(floats(256, -2)));
  }
}

TEST_CASE("load-time steps that several readers share run on a pool") {
  probing a;
  a.into = &a.listing.load;
  std::vector<id> weights{a.constant(floats_of(floats(256, 1)))};
  for (std::size_t i = 0; i < 20; ++i)
    weights.push_back(a.add("Sub", {weights[i / 2], a.add("Neg", {weights[0]})}));
  a.into = &a.listing.main;
  id x = a.input("x", {256});
  for (const id weight : weights) x = a.add("Add", {x, weight});
  a.output("y", x);
  a.output("weight", weights.back());
  thread_pool pool{4};
  const named_tensors inputs{{"x", floats_of(floats(256, 0))}};
  const named_tensors outputs = session{a.link(), {.pool = &pool}}.run(inputs);
  CHECK(outputs[0].value == floats_of(floats(256, 79)));
  CHECK(outputs[1].value == floats_of(floats(256, 5)));
}

TEST_CASE("a loop carries values, reads outer ones, and ends") {
  thread_pool pool{2};
  session s{doubling_loop().link(), {.pool = &pool, .max_subgraph_runs = 10}};
  const auto run = [&](std::int64_t trips) {
    return s.run({{"x", floats_of({1, 2})}, {"trips", tensor::scalar(trips)}});
  };
  CHECK(run(0)[0].value == floats_of({1, 2}));
  CHECK(run(0)[1].value.shape() == extents{0, 2});
  CHECK_FAILS(run(11), "Loop at step 1: subgraphs ran more than 10 times");
  CHECK(run(3)[0].value == floats_of({22, 44}));
  CHECK(run(3)[1].value == tensor::of<float>({3, 2}, {2, 4, 8, 16, 20, 40}));
}

TEST_CASE("a warm If, Loop or Scan allocates nothing") {
  probing a = doubling_loop();
  const id x = a.listing.main.parameters[0];
  const id stages = a.listing.main.results[1];
  const code::value pair{float32, symbolic_shape{2}};
  const std::uint32_t subtract = a.body([&] {
    const id total = a.parameter(float32, {2});
    const id less = a.add("Sub", {total, a.parameter(float32, {2})}, pair);
    return std::vector{less, total};
  });
  const id rest = a.add("Scan", {x, stages}, pair,
                        {{"body", body{0}},
                         {"num_scan_inputs", 1},
                         {"scan_input_directions", ints{1}},
                         {"scan_output_axes", ints{1}}});
  a.last().bodies = {subtract};
  a.output("totals", a.last().outputs.emplace_back(a.value({float32})));
  const std::uint32_t computed = a.body([&] { return std::vector{a.add("Sub", {x, rest})}; });
  const std::uint32_t outer = a.body([&] { return std::vector{rest}; });
  a.output("chosen", a.add("If", {a.input("which", {}, boolean)}, {float32},
                           {{"then_branch", body{0}}, {"else_branch", body{1}}}));
  a.last().bodies = {computed, outer};

  session s{a.link()};
  const std::array<extents, 3> forms{extents{2}, extents{3, 2}, extents{2, 3}};
  const std::array<float, 2> in{1, 2};
  const std::int64_t trips = 3;
  std::array<float, 2> last{};
  std::array<float, 2> chosen{};
  std::array<float, 6> all{};
  std::array<float, 6> totals{};
  const auto run = [&](bool which) {
    s.run(std::array{input_view(in.data(), forms[0]), input_view(&trips, {}), input_view(&which, {})},
          std::array{output_view(last.data(), forms[0]), output_view(all.data(), forms[1]),
                     output_view(totals.data(), forms[2]), output_view(chosen.data(), forms[0])});
  };
  run(true);
  CHECK(chosen == std::array<float, 2>{30, 60});
  run(false);
  CHECK(allocations_during([&] {
          for (const bool which : {true, true, false, true, false}) run(which);
        }) == 0);
  CHECK(last == std::array<float, 2>{22, 44});
  CHECK(totals == std::array<float, 6>{1, -19, -27, 2, -38, -54});
  CHECK(chosen == std::array<float, 2>{-29, -58});
}

TEST_CASE("random operators draw what the evaluator draws") {
  model m;
  ir::builder b{m.graph()};
  probing a;
  for (std::uint32_t i = 0; i < 6; ++i) {
    b.output(text("r", i), b.add<ops::random_normal>({}, attr<"shape"> = ints{50}));
    a.output(text("r", i), a.add("RandomNormal", {}, {float32}, {{"shape", ints{50}}}));
    a.last().stream = i;
  }
  thread_pool pool{3};
  evaluator expected{m, {.seed = 7}};
  session s{a.link(), {.pool = &pool, .seed = 7}};
  for (int run = 0; run < 10; ++run) CHECK(same_values(s.run({}), expected.run({})));
}

TEST_CASE("an error names its node, and the session goes on") {
  probing a;
  const id x = a.input("x", {"n"});
  const id left = a.add("Add", {x, x});
  const id right = a.add("Gather", {x, a.input("index", {"m"}, int64)});
  a.last().name = "lookup";
  a.last().stream = 1;
  a.output("y", a.add("Add", {left, right}));
  a.last().name = "join";
  thread_pool pool{2};
  session s{a.link(), {.pool = &pool}};
  const auto run = [&](const ints& index) {
    return first_output(s, {{"x", floats_of({1, 2})}, {"index", tensor::list(index)}});
  };
  CHECK_FAILS(run({0, 5}), "Gather 'lookup': ");
  CHECK_FAILS(run({0, 0, 0}), "Add 'join': ");
  CHECK(run({1, 0}) == floats{4, 5});
}

TEST_CASE("the caller's inputs and buffers are checked") {
  probing a;
  a.output("y", a.add("Add", {a.input("x", {"n"}), a.input("shift", {"n"})}));
  a.listing.ports.inputs[1].has_default = true;
  a.listing.defaults = {{"shift", floats_of({10, 20})}};
  session s{a.link()};
  CHECK(to_string(s.ports().inputs[0]) == "float32[n]");

  const tensor x = floats_of({1, 2});
  CHECK(first_output(s, {{"x", x}}) == floats{11, 22});
  CHECK_FAILS(s.run({}), "the input 'x' (float32[n]) is missing");

  std::array<float, 4> out{};
  auto* const start = reinterpret_cast<std::byte*>(out.data());
  const extents three{3};
  const auto run = [&](tensor_view first, tensor_view second, mutable_view result) {
    s.run(std::array{first, second}, {&result, 1});
  };
  run(view_of(x), {}, {float32, x.shape(), start});
  CHECK(out == std::array<float, 4>{11, 22, 0, 0});
  CHECK_FAILS(run({}, {}, {float32, x.shape(), start}), "the input 'x' (float32[n]) is missing");
  CHECK_FAILS(run(view_of(x), view_of(floats_of({1})), {float32, x.shape(), start}),
              "the dimension 'n' is 2");
  CHECK_FAILS(run(view_of(x), {}, {float32, three, start}), "is float32[2], but its buffer is float32[3]");
  CHECK_FAILS(run(view_of(x), {}, {float32, x.shape(), start + 1}), "is not aligned");
  CHECK_FAILS(run(view_of(x), {}, {float32, x.shape(), nullptr}), "is null");
  CHECK_FAILS(run({float32, x.shape(), start + 4}, {}, {float32, x.shape(), start}), "overlaps another");
  CHECK_FAILS(s.run(std::span<const tensor_view>{}, std::span<const mutable_view>{}),
              "has 2 inputs and 1 outputs");
}

}  // namespace executor_test
