#include <graft/simd/detail/tables/block_scales.hpp>
#include <graft/simd/isa.hpp>

#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <random>
#include <vector>

namespace graft::block_scales_test {

using simd::detail::block_tile;

struct block {
  std::vector<double> values;
  std::vector<double> importance;
  double lowest;
  double highest;

  [[nodiscard]] double code(double x, double scale) const {
    return std::clamp(std::nearbyint(x / scale), lowest, highest);
  }

  [[nodiscard]] double error(double rounding_scale, double scale) const {
    double sum = 0;
    for (std::size_t i = 0; i < values.size(); ++i)
      sum += importance[i] * std::pow(values[i] - code(values[i], rounding_scale) * scale, 2);
    return sum;
  }

  [[nodiscard]] double extreme() const {
    return *std::ranges::max_element(values, {}, [](double x) { return std::abs(x); });
  }

  /// The error of the least-squares scale for the codes that put the extreme value at `place`.
  [[nodiscard]] double fitted_error(double place) const {
    double xq = 0;
    double qq = 0;
    for (std::size_t i = 0; i < values.size(); ++i) {
      const double q = code(values[i], extreme() / place);
      xq += importance[i] * values[i] * q;
      qq += importance[i] * q * q;
    }
    return error(extreme() / place, xq / qq);
  }
};

TEST_CASE("each block's scale is as good as a scalar fit at either end of the codes") {
  std::mt19937 random{1};
  const auto draw = [&] { return static_cast<float>(random() % 20001) / 10000 - 1; };
  for (const float highest : {7.0F, 127.0F}) {
    for (const std::size_t length : {1U, 5U, 32U, 131U}) {
      std::vector<float> values(length * block_tile::count);
      std::vector<float> importance(values.size());
      std::vector<block> blocks(block_tile::count, {{}, {}, -highest - 1, highest});
      for (std::size_t i = 0; i < values.size(); ++i) {
        const std::size_t b = i % block_tile::count;
        const float magnitude = b == 0 ? 0 : std::ldexp(1.0F, 12 * static_cast<int>(b) - 100);
        blocks[b].values.push_back(values[i] = draw() * magnitude);
        blocks[b].importance.push_back(importance[i] = 1.1F + draw());
      }
      std::array<float, block_tile::count> scales{};
      simd::detail::active<simd::detail::block_scale_kernels>().fit(
          {values.data(), importance.data(), length, -highest - 1, highest}, scales.data(), nullptr);

      CHECK(scales[0] == 0);
      for (std::size_t b = 1; b < blocks.size(); ++b) {
        INFO("block ", b, " of ", length, " values, with codes up to ", highest);
        const block& one = blocks[b];
        const double best = std::min(one.fitted_error(one.lowest), one.fitted_error(one.highest));
        CHECK(one.error(scales[b], scales[b]) <= 1.001 * best + 1e-9 * std::pow(one.extreme(), 2));
      }
    }
  }
}

TEST_CASE("zero points give all the codes to a block that is off centre") {
  constexpr std::size_t length = 32;
  std::vector<float> values(length * block_tile::count);
  const std::vector<float> importance(values.size(), 1);
  // Block b has every code, with the zero point b - 8 and a scale of a quarter.
  const auto value_at = [](std::size_t i) {
    return (static_cast<float>(i / block_tile::count % 16) - static_cast<float>(i % block_tile::count)) / 4;
  };
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = value_at(i);
  std::array<float, block_tile::count> scales{};
  std::array<float, block_tile::count> zeros{};
  simd::detail::active<simd::detail::block_scale_kernels>().fit(
      {values.data(), importance.data(), length, -8, 7}, scales.data(), zeros.data());
  for (std::size_t i = 0; i < values.size(); ++i) {
    const float scale = scales[i % block_tile::count];
    const float zero = zeros[i % block_tile::count];
    const float code = std::clamp(std::nearbyint(value_at(i) / scale + zero), -8.0F, 7.0F);
    CHECK((code - zero) * scale == doctest::Approx(value_at(i)));
  }
}

}  // namespace graft::block_scales_test
