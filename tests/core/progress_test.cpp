#include <graft/core/progress.hpp>
#include <graft/core/text.hpp>
#include <graft/core/thread_pool.hpp>

#include <doctest/doctest.h>

#include <string>
#include <thread>
#include <vector>

using namespace graft;

TEST_CASE("the outermost stage is the one that is reported") {
  std::vector<std::string> heard;
  {
    const progress_scope scope{[&](const progress& now) {
      heard.push_back(text(now.number, ' ', now.stage, ' ', now.done.value_or(-1)));
      return true;
    }};
    for (const char* name : {"first", "second"}) {
      const progress_stage outer{name};
      outer.reach(1, 4);
      progress_stage{"inner"}.reach(3, 4);
    }
    allow_cancelling();
  }
  progress_stage{"unwatched"}.reach(0.5);
  CHECK(heard ==
        std::vector<std::string>{"1 first 0.25", "1 first 0.25", "2 second 0.25", "2 second 0.25", "2  -1"});
}

TEST_CASE("the callback runs on its own thread, and cancels a parallel loop") {
  thread_pool pool{4};
  std::vector<std::thread::id> callers;
  const progress_scope scope{[&](const progress& /*now*/) {
    callers.push_back(std::this_thread::get_id());
    return callers.size() < 3;
  }};
  const progress_stage stage{"endless"};
  CHECK_THROWS_AS(pool.for_each(SIZE_MAX, [&](std::size_t i) { stage.reach(i, SIZE_MAX); }), cancelled);
  CHECK(callers == std::vector(3, std::this_thread::get_id()));
}
