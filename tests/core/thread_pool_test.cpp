#include <graft/core/thread_pool.hpp>

#include "support/errors.hpp"

using namespace graft;

TEST_CASE("each index runs once, also in nested loops") {
  thread_pool pool{4};
  std::vector<int> visits(900);
  for (int round = 0; round < 50; ++round) {
    pool.for_each(30,
                  [&](std::size_t i) { pool.for_each(30, [&](std::size_t j) { ++visits[i * 30 + j]; }); });
  }
  CHECK(visits == std::vector(900, 50));
}

TEST_CASE("the failure with the lowest index reaches the caller") {
  thread_pool pool{4};
  for (int round = 0; round < 50; ++round) {
    CHECK_FAILS(pool.for_each(100, [](std::size_t i) { require(i < 40, "index ", i, "."); }), "index 40.");
  }
}
