#include <graft/core/memory_limit.hpp>
#include <graft/core/tensor.hpp>
#include <graft/core/thread_pool.hpp>

#include <atomic>
#include <thread>

#include "support/errors.hpp"

using namespace graft;

TEST_CASE("a memory limit counts the blocks that are alive") {
  writable_bytes kept;
  {
    const memory_limit limit{1000};
    kept = allocate_bytes(600);
    for (int i = 0; i < 3; ++i) CHECK(allocate_bytes(400).bytes.size() == 400);
    CHECK_FAILS(allocate_bytes(401), "another 401 B would take the memory past its limit of 1.0 kB");
  }
  CHECK(allocate_bytes(2000).bytes.size() == 2000);
}

TEST_CASE("a memory limit follows work to a pool's threads") {
  thread_pool pool{2};
  const memory_limit limit{1000};
  std::atomic<int> refusals = 0;
  std::atomic<int> arrived = 0;
  pool.for_each(2, [&](std::size_t /*index*/) {
    for (++arrived; arrived < 2;) std::this_thread::yield();
    try {
      static_cast<void>(allocate_bytes(1001));
    } catch (const error& e) {
      refusals += e.at_node("a node").in_stage("a stage").is_past_limit() ? 1 : 0;
    }
  });
  CHECK(refusals == 2);
}
