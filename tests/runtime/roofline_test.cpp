#include <graft/runtime/roofline.hpp>

#include <doctest/doctest.h>

namespace graft::roofline_test {

TEST_CASE("a step's limit is its arithmetic or its traffic, from the cache that holds it") {
  const simd::peak_rates peaks{100, 400, {{16, 1000}, {64, 100}, {256, 10}}};
  CHECK(peaks.bytes_read(1) == 1000);
  CHECK(peaks.bytes_read(255) == 100);
  CHECK(peaks.bytes_read(9999) == 10);

  step_work work{.multiply_adds = 800, .weight_bytes = 50, .data_bytes = 200};
  CHECK(least_time_of(work, 300, peaks).memory == 5 + 2);
  CHECK(least_time_of(work, 300, peaks).seconds() == 8);
  work.is_int8 = true;
  CHECK(least_time_of(work, 300, peaks).seconds() == 7);
  CHECK(least_time_of(work, 64, peaks).seconds() == 2.5);
}

}  // namespace graft::roofline_test
