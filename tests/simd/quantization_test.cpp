#include <graft/simd/isa.hpp>
#include <graft/simd/reference/quantization.hpp>
#include <graft/simd/scale_search.hpp>

#include <doctest/doctest.h>

#include <array>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <tuple>
#include <vector>

#include "support/errors.hpp"

namespace {

using graft::axis_split;
using graft::thread_pool;
using limits = std::numeric_limits<float>;
using floats = std::vector<float>;
namespace simd = graft::simd;
namespace reference = graft::simd::reference;
using simd::zero_code;

thread_pool& serial() { return thread_pool::serial(); }

/// Every end of a vector, a group of rows and a block, in both walks.
constexpr std::array<axis_split, 17> awkward{{{1, 1, 1},
                                              {1, 1, 7},
                                              {1, 3, 16},
                                              {1, 5, 9},
                                              {1, 2, 147},
                                              {3, 2, 33},
                                              {2, 3, 5},
                                              {5, 1, 3},
                                              {1, 19, 1},
                                              {7, 3, 1},
                                              {9, 37, 1},
                                              {8, 32, 1},
                                              {11, 5, 9},
                                              {517, 2, 1},
                                              {2, 1043, 1},
                                              {1, 1, 16391},
                                              {261, 2, 65}}};

std::size_t size_of(axis_split split) { return split.outer * split.extent * split.inner; }

/// Bell-shaped, and wider in some channels than in others.
floats weights(axis_split split) {
  std::uint32_t state = 1;
  const auto uniform = [&] {
    state = state * 1664525U + 1013904223U;
    return static_cast<float>(state >> 8U) * 0x1p-24F - 0.5F;
  };
  floats values(size_of(split));
  for (std::size_t i = 0; i < values.size(); ++i) {
    for (int term = 0; term < 3; ++term) values[i] += uniform();
    values[i] *= static_cast<float>(i / split.inner % split.extent % 5 + 1);
  }
  return values;
}

/// A copy at an odd address that ends where its allocation does.
class unaligned {
 public:
  explicit unaligned(const floats& values) : bytes_(values.size() * sizeof(float) + 1) {
    std::memcpy(&bytes_[1], values.data(), bytes_.size() - 1);
  }
  operator simd::float_view() const { return std::span{bytes_}.subspan(1); }

 private:
  std::vector<std::byte> bytes_;
};

/// Sums are taken in float within a block.
constexpr double sum_budget = 1e-4;
/// The quotient of value and scale is a float too, which blurs an error by this part of the value.
constexpr double quotient_budget = 2e-7;
/// The squared error after correction is a difference of float sums as large as the one before it.
constexpr double cancellation_budget = 1e-6;

bool near(double actual, double expected, double slack = 0) {
  return std::abs(actual - expected) <= sum_budget * std::abs(expected) + slack;
}

double total_noise(const std::vector<simd::channel_error>& errors) {
  double noise = 0;
  for (const simd::channel_error& error : errors) noise += error.noise;
  return noise;
}

template <class Code>
void check_rounding(axis_split split, simd::code_range range) {
  const floats values = weights(split);
  floats scales(split.extent);
  std::vector<std::int32_t> zero_points(split.extent);
  for (std::size_t c = 0; c < split.extent; ++c) {
    scales[c] = static_cast<float>(c % 7 + 3) / static_cast<float>(range.highest - range.lowest);
    zero_points[c] = (range.lowest + range.highest) / 2 + static_cast<std::int32_t>(c % 3);
  }
  const simd::code_grid grid{scales, range, zero_points};
  std::vector<Code> codes(values.size());
  std::vector<Code> expected_codes(values.size());
  const auto errors = simd::round_to_codes(unaligned{values}, split, grid, std::span{codes}, serial());
  const auto expected = reference::round_to_codes(values, split, grid, std::span{expected_codes});
  CHECK(codes == expected_codes);
  CHECK(total_noise(simd::rounding_error(values, split, grid, serial())) == total_noise(errors));
  for (std::size_t c = 0; c < split.extent; ++c) {
    CHECK(near(errors[c].signal, expected[c].signal));
    CHECK(near(std::sqrt(errors[c].noise), std::sqrt(expected[c].noise),
               quotient_budget * std::sqrt(expected[c].signal)));
  }
}

void check_correction(const floats& values, axis_split split, const simd::corrected_step& actual) {
  const auto expected = reference::correct_bias(values, split, actual.step, actual.zeros);
  INFO("error ", actual.error, " against ", expected.error, ", gain ", actual.gain, " against ",
       expected.gain);
  std::vector<std::int32_t> codes(values.size());
  const double uncorrected = reference::detail::mean_relative_error(
      reference::round_to_codes(values, split, {floats{actual.step}}, std::span{codes}));
  CHECK(near(actual.error * actual.error, expected.error * expected.error,
             cancellation_budget * uncorrected * uncorrected + quotient_budget * quotient_budget));
  CHECK(near(actual.gain, expected.gain));
  CHECK(near(actual.decode(codes[0]), expected.decode(codes[0]), sum_budget * actual.step));
}

}  // namespace

TEST_CASE("the set in use is the one that GRAFT_ISA names, or else the best") {
#ifdef GRAFT_COMPILED
  const char* forced = std::getenv("GRAFT_ISA");  // NOLINT(concurrency-mt-unsafe)
  CHECK((forced != nullptr && *forced != 0 ? graft::isa().name == forced : graft::isa().better.empty()));
#endif
  CHECK(to_string(graft::isa_report{"sse2", "avx2"}) == "sse2 (this processor has avx2)");
  CHECK_FAILS(simd::detail::requested_level("mmx", 0), "GRAFT_ISA is 'mmx', which is not one of");
#ifdef __x86_64__
  CHECK_FAILS(simd::detail::requested_level("avx512", 1), "this processor has only [sse2, avx2]");
#endif
}

TEST_CASE("each pass equals its reference on awkward shapes, at any alignment") {
  for (const axis_split split : awkward) {
    INFO(split.outer, " x ", split.extent, " x ", split.inner);
    floats values = weights(split);
    for (const float shift : {0.0F, 20.0F, -40.0F}) {  // So that padding with zeros would show.
      for (float& value : values) value += shift;
      const auto ranges = simd::min_max(unaligned{values}, split, serial());
      const auto expected = reference::min_max(values, split);
      CHECK((ranges.finite && ranges.min == expected.min && ranges.max == expected.max));
      const zero_code zeros = shift < 0 ? zero_code::corrected : zero_code::kept;
      check_correction(values, split, simd::correct_bias(unaligned{values}, split, 0.3F, zeros, serial()));
    }
    check_rounding<std::int8_t>(split, {-127, 127});
    check_rounding<std::uint8_t>(split, {0, 255});
    check_rounding<std::uint16_t>(split, {0, 65535});
    check_rounding<std::int32_t>(split, {-100000, 100000});
  }
}

TEST_CASE("a value that is not finite is reported wherever it lies") {
  for (const axis_split split : {axis_split{1, 1, 85}, {5, 17, 1}}) {
    floats values(85, limits::max());
    for (float& value : values) {
      for (const float bad :
           {limits::quiet_NaN(), -limits::quiet_NaN(), limits::infinity(), -limits::infinity()}) {
        value = bad;
        CHECK_FALSE(simd::min_max(values, split, serial()).finite);
      }
      value = limits::lowest();
      CHECK(simd::min_max(values, split, serial()).finite);
    }
  }
}

TEST_CASE("rounding divides, takes ties to even, adds the zero point and then saturates") {
  const floats values{1, 3, 5, -1, -3, 1e30F, -1e30F, limits::infinity(), limits::quiet_NaN()};
  const std::vector<std::int32_t> odd{3};
  std::vector<std::uint8_t> codes(values.size());
  simd::round_to_codes(values, {1, 1, 9}, {floats{2}, {0, 255}, odd}, std::span{codes}, serial());
  CHECK(codes == std::vector<std::uint8_t>{3, 5, 5, 3, 1, 255, 0, 255, 0});

  floats ties(255);  // Some of these round the other way if multiplied by the reciprocal.
  for (std::size_t i = 0; i < ties.size(); ++i) ties[i] = (static_cast<float>(i) + 0.5F) * 0.3F;
  std::vector<std::uint8_t> expected(ties.size());
  codes.resize(ties.size());
  simd::round_to_codes(ties, {1, 1, 255}, {floats{0.3F}, {0, 255}}, std::span{codes}, serial());
  reference::round_to_codes(ties, {1, 1, 255}, {floats{0.3F}, {0, 255}}, std::span{expected});
  CHECK(codes == expected);
}

TEST_CASE("scales are finite and positive for zero, denormal and huge channels") {
  const floats values{0, 0, 1e-44F, -1e-44F, limits::max(), 0, -254, 1};
  const floats scales = simd::covering_scales(simd::min_max(values, {1, 4, 2}, serial()), {-127, 127});
  CHECK((scales[0] == 1 && scales[1] == limits::min() && scales[3] == 2));
  for (const float scale : simd::least_error_scales(values, {1, 4, 2}, {scales, {-127, 127}}, serial())) {
    CHECK((scale > 0 && graft::is_finite(scale * 127)));
  }
  CHECK(simd::min_max(floats{}, {0, 2, 3}, serial()).max == floats{0, 0});
}

TEST_CASE("the scale search comes within 1% of a dense scan, and never does harm" *
          doctest::test_suite("large")) {
  for (const axis_split split : {axis_split{1, 3, 500}, {500, 3, 1}, {1, 40, 32}}) {
    for (const simd::code_range range : {simd::code_range{-1, 1}, {-8, 7}}) {
      const floats values = weights(split);
      const floats start = simd::covering_scales(simd::min_max(values, split, serial()), range);
      const auto errors = [&](const floats& scales) {
        return simd::rounding_error(values, split, {scales, range}, serial());
      };
      const auto before = errors(start);
      const auto after = errors(simd::least_error_scales(values, split, {start, range}, serial()));
      for (std::size_t c = 0; c < split.extent; ++c) CHECK(after[c].noise <= before[c].noise);
      CHECK(total_noise(after) < 0.99 * total_noise(before));
      CHECK(total_noise(after) <
            1.01 * total_noise(errors(reference::least_error_scales(values, split, {start, range}))));
    }
  }
}

TEST_CASE("the correction restores the mean and the deviation") {
  const floats values{0.4F, 1.4F, 2.3F, 5.45F};
  const auto corrected = simd::correct_bias(values, {1, 1, 4}, 1, zero_code::corrected, serial());
  double sum = 0;
  double squares = 0;
  for (const std::int32_t code : {0, 1, 2, 5}) {
    sum += corrected.decode(code);
    squares += std::pow(corrected.decode(code), 2);
  }
  CHECK(sum == doctest::Approx(9.55));
  CHECK(squares == doctest::Approx(37.1125));
  CHECK(simd::correct_bias(values, {1, 1, 4}, 1, zero_code::kept, serial()).decode(0) == 0);
  CHECK(simd::correct_bias(values, {1, 1, 4}, 1e30F, zero_code::kept, serial()).error == doctest::Approx(1));
}

TEST_CASE("the step search meets its goal in a few passes, at any magnitude") {
  for (const axis_split split : {axis_split{1, 7, 301}, {301, 7, 1}}) {
    for (const float magnitude : {1e-30F, 1.0F, 1e30F}) {
      for (const simd::step_goal goal : {simd::step_goal{}, {.error = 0.3, .zeros = zero_code::corrected}}) {
        floats values = weights(split);
        for (float& value : values) value *= magnitude;
        const simd::found_step found = simd::find_step(values, split, goal, serial());
        CHECK((found.met && found.evaluations <= 5));
        CHECK(std::abs(found.error / goal.error - 1) <= goal.tolerance);
        check_correction(values, split, found);
        CHECK(std::abs(found.step / reference::find_step(values, split, goal).step - 1) < 0.05);
      }
    }
  }
}

TEST_CASE("the step search does not erase a small channel, and ignores a dead one") {
  floats values = weights({1, 1, 900});
  for (std::size_t i = 300; i < 900; ++i) values[i] *= i < 600 ? 1e-4F : 1e-9F;
  const simd::found_step found = simd::find_step(values, {1, 3, 300}, {}, serial());
  CHECK(found.met);
  CHECK((found.step > 1e-6F && found.step < 1e-5F));  // Its codes pass 16 bits.
  check_correction(values, {1, 3, 300}, found);
}

TEST_CASE("the step search ends well on constant, tiny, sparse and all-zero tensors") {
  floats sparse(200, 0);
  sparse[3] = 1;
  sparse[170] = -0.37F;
  for (const floats& values : {floats(50, 0), floats(50, -3.25F), floats{7}, floats{1, 2, 3},
                               floats{1, 1.001F}, sparse, floats{limits::max(), limits::lowest(), 1}}) {
    const axis_split split{1, 1, values.size()};
    const simd::found_step found = simd::find_step(values, split, {}, serial());
    CHECK((found.met && found.error <= 0.0202 && found.evaluations < 100));
    check_correction(values, split, found);
  }
  CHECK(simd::find_step(floats{}, {1, 0, 1}, {}, serial()).met);
}

TEST_CASE("a step search that is cut short keeps its best step and says if that is not enough") {
  const axis_split split{1, 4, 100};
  const floats values = weights(split);
  float largest_met = 0;
  for (std::size_t cap = 1; cap <= 8; ++cap) {
    const auto found = simd::find_step(values, split, {.tolerance = 0, .max_evaluations = cap}, serial());
    CHECK((found.evaluations == cap && found.met == (found.error <= 0.02)));
    CHECK((found.met ? found.step >= largest_met : largest_met == 0));
    if (found.met) largest_met = found.step;
  }
  CHECK(largest_met > 0);
  CHECK_FALSE(simd::find_step(values, split, {.error = 1e-12}, serial()).met);
}

TEST_CASE("bad arguments are refused by name") {
  const floats values{1, 2, 3, 4};
  const floats broken{1, limits::quiet_NaN()};
  std::vector<std::int8_t> codes(4);
  const auto round = [&](const simd::code_grid& grid) {
    return simd::round_to_codes(values, {1, 2, 2}, grid, std::span{codes}, serial());
  };
  CHECK_FAILS(simd::min_max(values, {1, 3, 2}, serial()), "4 values do not fill the shape [1, 3, 2]");
  CHECK_FAILS(round({values, {-8, 7}}), "4 scales for 2 channels");
  CHECK_FAILS(round({floats{0}, {-8, 7}}), "finite and positive");
  CHECK_FAILS(round({floats{1}, {0, 255}}), "do not fit their 8-bit type");
  CHECK_FAILS(round({floats{1}, {1, 7}}), "zero point 0 is not among");
  CHECK_FAILS(simd::least_error_scales(broken, {1, 1, 2}, {floats{1}}, serial()), "NaN or infinite");
  CHECK_FAILS(simd::find_step(broken, {1, 1, 2}, {}, serial()), "NaN or infinite");
  CHECK_FAILS(simd::find_step(values, {1, 1, 4}, {.error = 1}, serial()), "between 0 and 1");
  CHECK_FAILS(simd::correct_bias(values, {1, 1, 4}, 1e-20F, zero_code::kept, serial()), "at least");
}

TEST_CASE("quantization gives the same bytes at any thread count" * doctest::test_suite("large")) {
  for (const axis_split split : {axis_split{1, 1, 100003}, {1, 301, 499}, {1031, 130, 1}, {70, 9, 300}}) {
    const floats values = weights(split);
    const auto run = [&](std::size_t threads) {
      thread_pool pool{threads};
      const floats start = simd::covering_scales(simd::min_max(values, split, pool), {-8, 7});
      const floats scales = simd::least_error_scales(values, split, {start, {-8, 7}}, pool);
      std::vector<std::int8_t> codes(values.size());
      const double noise =
          total_noise(simd::round_to_codes(values, split, {scales, {-8, 7}}, std::span{codes}, pool));
      const simd::found_step found = simd::find_step(values, split, {}, pool);
      return std::tuple{start, scales, codes, noise, found.step, found.gain, found.offset, found.error};
    };
    const auto expected = run(1);
    CHECK((run(2) == expected));
    CHECK((run(8) == expected));
  }
}
