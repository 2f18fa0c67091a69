#pragma once

#include <graft/lower/detail/walk.hpp>
#include <graft/runtime/code.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <unordered_map>
#include <vector>

namespace graft::lower {

/// A step as scheduling sees it. Tasks come in an order in which they can run, and name each other by
/// position.
struct task {
  std::uint64_t cost = 1;
  std::vector<std::size_t> producers = {};
};

/// A task of cost 1 for each step.
inline std::vector<task> tasks_of(const code::listing& listing, const code::function& function) {
  std::vector<task> tasks(function.steps.size());
  std::unordered_map<code::value_id, std::size_t> made_by;
  for (std::size_t i = 0; i < tasks.size(); ++i) {
    std::vector<std::size_t>& producers = tasks[i].producers;
    for_each_read(listing, function.steps[i], [&](code::value_id id) {
      if (const auto found = made_by.find(id); found != made_by.end()) producers.push_back(found->second);
    });
    std::sort(producers.begin(), producers.end());
    producers.erase(std::unique(producers.begin(), producers.end()), producers.end());
    for (const code::value_id output : function.steps[i].outputs) made_by.emplace(output, i);
  }
  return tasks;
}

}  // namespace graft::lower
