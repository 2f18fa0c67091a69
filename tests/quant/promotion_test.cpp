#include <graft/quant/detail/promotion.hpp>

#include <doctest/doctest.h>

#include <cmath>
#include <numeric>
#include <vector>

namespace graft::quant::promotion_test {
namespace {

using detail::promotable;
using detail::promotion_search;
using detail::site_ids;

/// A model whose noise is the sum of that of its rounded tensors.
struct additive {
  std::vector<double> noises;
  std::size_t trials = 0;

  site_ids search(double allowed, const std::vector<promotable>& activations,
                  const std::vector<promotable>& weights) {
    const auto sqnr = [&](const site_ids& promoted) {
      double noise = std::accumulate(noises.begin(), noises.end(), 0.0);
      for (const std::size_t id : promoted) noise -= noises[id];
      ++trials;
      return -10 * std::log10(noise);
    };
    const double start = sqnr({});
    trials = 0;
    return promotion_search{-10 * std::log10(allowed), start, sqnr}.run(activations, weights);
  }
};

TEST_CASE("activations are rounded again once the guilty weight is in float") {
  const auto promoted = [](double allowed) {
    return additive{{1, 8, 2, 1, 50}}.search(allowed, {{0, 1}, {1, 8}, {2, 2}}, {{3, 1}, {4, 50}});
  };
  CHECK(promoted(55) == site_ids{1});
  CHECK(promoted(20) == site_ids{4});
  CHECK(promoted(2.5) == site_ids{4, 1, 2});
  CHECK(promoted(0.5).size() == 5);
}

TEST_CASE("a cheap weight goes before a noisier one that costs much more") {
  CHECK(additive{{4, 5}}.search(6, {}, {{0, 4, 1}, {1, 5, 100}}) == site_ids{0});
}

TEST_CASE("the trials are few if the predictions are right, and bounded if they are wrong") {
  constexpr std::size_t count = 100'000;
  additive network{std::vector<double>(count, 1)};
  std::vector<promotable> right;
  std::vector<promotable> wrong;
  for (std::size_t id = 0; id < count; ++id) {
    right.push_back({id, 1});
    wrong.push_back({id, id < 10 ? 1e9 : 1e-9});
  }
  CHECK(network.search(1000.5, right, {}).size() == count - 1000);
  CHECK(network.trials == 2);
  CHECK(network.search(1000.5, wrong, {}).size() >= count - 1000);
  CHECK(network.trials <= promotion_search::most_trials);
}

}  // namespace
}  // namespace graft::quant::promotion_test
