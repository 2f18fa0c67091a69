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

TEST_CASE("a growing loop runs the work that it finds") {
  for (const std::size_t threads : {1U, 4U}) {
    thread_pool pool{threads};
    std::vector<int> visits(201);
    pool.for_each_growing(1, [&](std::size_t i, function_ref<void()> add_one) {
      ++visits.at(i);
      for (int child = 0; child < 2 && i < 100; ++child) add_one();
    });
    CHECK(visits == std::vector(201, 1));
  }
}

TEST_CASE("threads that share a pool never meet in one seat") {
  thread_pool pool{3};
  std::atomic<int> clashes = 0;
  const auto use_seats = [&] {
    std::vector<std::atomic<int>> taken(pool.size());
    pool.for_each(40, [&](std::size_t) {
      pool.for_each(20, [&](std::size_t) {
        std::atomic<int>& seat = taken.at(pool.seat());
        clashes += seat++;
        std::this_thread::yield();
        --seat;
      });
    });
  };
  std::thread other{use_seats};
  use_seats();
  other.join();
  CHECK(clashes == 0);
}
