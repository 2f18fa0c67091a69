#include <graft/ops/internal/binary.hpp>

#include <doctest/doctest.h>

#include <cstdint>
#include <limits>

#include "kernel_sample.hpp"

namespace graft::binary_test {

using test::dice;
using test::sample;

// All numbers are small multiples of powers of two, so neither side rounds.
TEST_CASE("binary convolutions equal the reference") {
  using enum element_type;
  for (unsigned seed = 0; seed < 30; ++seed) {
    INFO("seed ", seed);
    dice roll{seed};
    const std::int64_t channels = roll.among({1, 7, 33, 64, 65, 260});
    const std::int64_t filters = roll.among({1, 7, 16, 35});
    extents image{roll.among({1, 2})};
    extents signs{filters};
    ints strides, dilations, pads;
    for (std::int64_t axes = roll.among({1, 2, 2}); axes > 0; --axes) {
      signs.push_back(roll.among({1, 2, 3, 3}));
      strides.push_back(roll.among({1, 1, 2}));
      dilations.push_back(roll.among({1, 1, 2}));
      pads.insert(pads.end(), {roll.between(0, 1), roll.between(0, 1)});
      image.push_back((signs.back() - 1) * dilations.back() + roll.between(1, 5));
    }
    image.push_back(channels);
    signs.push_back(ceil_divide(channels, 8));

    floats pixels = roll.numbers(float32, image, -3, 3).to_vector<float>();
    if (roll.between(0, 3) == 0) pixels[pixels.size() / 2] = std::numeric_limits<float>::quiet_NaN();
    sample s{&descriptor_of<ops::binary_conv>()};
    s.inputs = {tensor::of(image, pixels),
                roll.codes(uint8, signs),
                roll.numbers(float32, {filters}, 1, 4, 0.25F),
                roll.numbers(float32, {channels}, -1, 1),
                roll.numbers(boolean, {channels}, 0, 1),
                roll.flip() ? roll.numbers(float32, {filters}, -9, 9) : tensor{}};
    s.set("low", roll.among({-1.0F, 0.0F}));
    s.set("high", roll.among({1.0F, 0.5F}));
    s.set("strides", strides);
    s.set("dilations", dilations);
    s.set("pads", pads);
    s.check(0);
  }
}

TEST_CASE("a count of mismatches does not overflow where every sign differs") {
  using enum element_type;
  constexpr std::int64_t channels = 64 * 70;
  dice roll{0};
  sample s{&descriptor_of<ops::binary_conv>()};
  s.inputs = {roll.numbers(float32, {1, 5, channels}, 1, 1), roll.numbers(uint8, {3, 1, channels / 8}, 0, 0),
              roll.numbers(float32, {3}, 1, 1), roll.numbers(float32, {channels}, 0, 0),
              roll.numbers(boolean, {channels}, 0, 0)};
  s.set("low", -1.0F);
  s.set("high", 1.0F);
  CHECK(s.reference().to_vector<float>() == floats(15, -channels));
  s.check(0);
}

}  // namespace graft::binary_test
