// Matching alone, with 1, 10 and 100 rules over a large graph, against a hand-written matcher for the same
// rules.
#include <graft/ir/builder.hpp>
#include <graft/ops/activation.hpp>
#include <graft/ops/math.hpp>
#include <graft/pattern.hpp>
#include <graft/pattern/detail/decision_tree.hpp>

#include <benchmark/benchmark.h>

#include <random>
#include <tuple>

namespace {

using namespace graft;
using namespace graft::pattern;

using unary = std::tuple<ops::relu, ops::sigmoid, ops::tanh, ops::exp, ops::log, ops::sqrt, ops::abs,
                         ops::erf, ops::floor, ops::ceil>;
constexpr std::size_t kinds = std::tuple_size_v<unary>;

template <std::size_t Rule>
using outer = std::tuple_element_t<Rule % kinds, unary>;
template <std::size_t Rule>
using inner = std::tuple_element_t<Rule / kinds, unary>;

template <std::size_t Rule>
constexpr auto numbered_rule() {
  constexpr char name[]{'r', '0' + Rule / 10, '0' + Rule % 10, '\0'};  // NOLINT(*-avoid-c-arrays)
  constexpr auto x = value<"x">;
  constexpr auto a = constant<"a">;
  constexpr auto b = constant<"b">;
  return rule<fixed_string{name}>(op<outer<Rule>>(op<inner<Rule>>(x) * a) + b, x + a * b);
}

/// Random nodes of those operators, in which matches and near misses are common.
model large_model(std::size_t nodes) {
  model m;
  ir::builder b{m.graph()};
  const auto operators =
      std::apply([](auto... op) { return std::array{&descriptor_of<decltype(op)>()...}; }, unary{});
  std::mt19937 random{1};  // NOLINT(cert-*): the same graph each time
  ir::value* last = b.input("x", element_type::float32, {8});
  for (ir::value* earlier = last; m.graph().nodes().size() < nodes;) {
    std::vector operands{last, random() % 4 == 0 ? earlier : b.constant(tensor::scalar(2.0F))};
    if (random() % 2 == 0) std::swap(operands[0], operands[1]);
    earlier = last;
    switch (random() % 4) {
      case 0: last = b.add<ops::add>(operands); break;
      case 1: last = b.add<ops::mul>(operands); break;
      default: last = &b.add_node(*operators[random() % kinds], 1, std::array{last}, {}).output();
    }
  }
  b.output("y", last);
  return m;
}

template <class Match>
void count_matches(benchmark::State& state, const Match& matches) {
  model m = large_model(to_size(state.range(0)));
  ir::graph& g = m.graph();
  std::size_t found = 0;
  for ([[maybe_unused]] const auto iteration : state) {
    found = 0;
    for (ir::node& n : g.nodes()) found += matches(n) ? 1U : 0U;
    benchmark::DoNotOptimize(found);
  }
  state.SetItemsProcessed(state.iterations() * to_int(g.nodes().size()));
  state.counters["matches"] = static_cast<double>(found);
}

template <std::size_t Count>
void rule_set_of(benchmark::State& state) {
  constexpr auto set = []<std::size_t... I>(std::index_sequence<I...>) {
    return rules(numbered_rule<I>()...);
  }(std::make_index_sequence<Count>{});
  const pattern::detail::decision_tree tree{set.infos, to_size(state.range(0)) / 4};
  pattern::detail::search search;
  count_matches(state, [&](ir::node& n) {
    for (const std::size_t candidate : tree.candidates(n)) {
      if (search.find(*set.infos[candidate], n, [] { return true; })) return true;
    }
    return false;
  });
}

/// The place of the operator that makes `v` among the first `Count` of `unary`, or `Count`.
template <std::size_t Count>
std::size_t kind_of_maker(const ir::value* v) {
  static constexpr auto ids =
      std::apply([](auto... op) { return std::array{id_of<decltype(op)>...}; }, unary{});
  if (v->producer() == nullptr) return Count;
  return to_size(std::find(ids.begin(), ids.begin() + Count, v->producer()->op().id) - ids.begin());
}

/// The operand beside a constant, or null.
const ir::value* beside_constant(const ir::node& n) {
  return n.input(1)->constant() ? n.input(0) : n.input(0)->constant() ? n.input(1) : nullptr;
}

/// It knows that the rules differ only in two operators, and so walks the graph once for all of them.
template <std::size_t Count>
void by_hand(benchmark::State& state) {
  constexpr std::size_t outers = std::min(Count, kinds);
  constexpr std::size_t inners = (Count + kinds - 1) / kinds;
  count_matches(state, [](const ir::node& n) {
    const ir::value* applied = n.is<ops::add>() ? beside_constant(n) : nullptr;
    if (applied == nullptr || kind_of_maker<outers>(applied) == outers) return false;
    const ir::node* product = applied->producer()->input(0)->producer();
    const ir::value* factor =
        product != nullptr && product->is<ops::mul>() ? beside_constant(*product) : nullptr;
    return factor != nullptr && kind_of_maker<inners>(factor) != inners;
  });
}

// The larger graph outgrows the caches, so it mostly measures memory.
BENCHMARK(rule_set_of<1>)->Arg(10'000)->Arg(100'000);
BENCHMARK(by_hand<1>)->Arg(10'000)->Arg(100'000);
BENCHMARK(rule_set_of<10>)->Arg(10'000)->Arg(100'000);
BENCHMARK(by_hand<10>)->Arg(10'000)->Arg(100'000);
BENCHMARK(rule_set_of<100>)->Arg(10'000)->Arg(100'000);
BENCHMARK(by_hand<100>)->Arg(10'000)->Arg(100'000);

}  // namespace
