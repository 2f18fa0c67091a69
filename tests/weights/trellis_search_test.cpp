#include <graft/codec/weight_stream.hpp>
#include <graft/weights/detail/trellis_search.hpp>

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <utility>
#include <vector>

namespace graft::weights::trellis_search_test {
namespace {

using detail::trellis_search;

std::vector<float> normal(std::size_t count, float deviation) {
  std::mt19937 bits{1};
  std::normal_distribution<float> draw{0, deviation};
  std::vector<float> values(count);
  for (float& x : values) x = draw(bits);
  return values;
}

struct rounded {
  std::vector<float> points;
  tensor stream;
};

rounded on_trellis(std::vector<float> values, std::size_t columns) {
  std::vector<std::int32_t> codes(values.size());
  trellis_search search;
  for (std::size_t first = 0; first < values.size();) {
    const std::size_t size = std::min(entropy::trellis_run, columns - first % columns);
    search.round({&values[first], size}, {&codes[first], size});
    first += size;
  }
  const entropy::weight_grid grid{.rows = values.size() / columns, .columns = columns, .on_trellis = true};
  return {std::move(values), entropy::encode_weight(codes, grid, thread_pool::serial())};
}

TEST_CASE("the decoder finds the points that the search chose, and zeros stay") {
  struct form {
    std::size_t rows;
    std::size_t columns;
    float deviation;
  };
  // In the last, a chunk would end within a run.
  for (const auto& [rows, columns, deviation] :
       {form{50, 1, 3}, {40, 7, 0.5F}, {20, 257, 1e4F}, {450, 601, 2}}) {
    std::vector<float> values = normal(rows * columns, deviation);
    for (std::size_t i = 0; i < values.size(); ++i)
      values[i] *= i % 11 == 0 ? 0.0F : i % columns % 2 == 0 ? 8.0F : 1.0F;
    const rounded made = on_trellis(values, columns);
    std::vector<float> decoded(values.size());
    entropy::decode_weight(made.stream.bytes(), decoded, thread_pool::serial());
    CAPTURE(values.size());
    CHECK(decoded == made.points);
    CHECK(std::equal(values.begin(), values.end(), decoded.begin(), [](float exact, float point) {
      return exact == 0 ? point == 0 : std::abs(exact - point) < 2.5F;
    }));
  }
}

TEST_CASE("the trellis comes near the bound for normal values, which rounding misses by 1.5 dB") {
  for (const auto& [deviation, most_decibels] : {std::pair{2.0F, 0.95}, {8.0F, 0.7}}) {
    const std::vector<float> values = normal(200 * 256, deviation);
    const rounded made = on_trellis(values, 256);
    double signal = 0;
    double noise = 0;
    for (std::size_t i = 0; i < values.size(); ++i) {
      signal += values[i] * values[i];
      noise += (values[i] - made.points[i]) * (values[i] - made.points[i]);
    }
    const double bits = 8 * static_cast<double>(made.stream.size()) / static_cast<double>(values.size());
    CHECK(20 * std::log10(2) * bits - 10 * std::log10(signal / noise) < most_decibels);
  }
}

}  // namespace
}  // namespace graft::weights::trellis_search_test
