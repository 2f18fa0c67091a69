#pragma once

#include <graft/core/os.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <limits>
#include <string>
#include <thread>

namespace graft::os {
namespace detail {

inline constexpr std::size_t no_quota = std::numeric_limits<std::size_t>::max();

/// The quota of one control group, in processors and rounded up.
inline std::size_t own_quota(const std::filesystem::path& group) {
  std::int64_t allowed = 0;  // Without a quota, version 2 says "max" and version 1 says -1.
  std::int64_t period = 0;
  std::ifstream{group / "cpu.max"} >> allowed >> period;
  std::ifstream{group / "cpu.cfs_quota_us"} >> allowed;
  std::ifstream{group / "cpu.cfs_period_us"} >> period;
  return allowed > 0 && period > 0 ? to_size((allowed - 1) / period + 1) : no_quota;
}

/// The least quota among this process's control groups and those above them. `root` has proc/ and sys/.
inline std::size_t processor_quota(const std::filesystem::path& root) {
  std::size_t least = no_quota;
  std::ifstream groups{root / "proc/self/cgroup"};
  for (std::string id, controllers, name; std::getline(groups, id, ':') &&
                                          std::getline(groups, controllers, ':') &&
                                          std::getline(groups, name);) {
    const bool unified = controllers.empty();
    if (!unified && text(',', controllers, ',').find(",cpu,") == std::string::npos) continue;
    // A container sees its own group at the top, and perhaps none of the folders that the name spells.
    std::filesystem::path group = root / (unified ? "sys/fs/cgroup" : "sys/fs/cgroup/cpu");
    least = std::min(least, own_quota(group));
    for (const std::filesystem::path& part : std::filesystem::path{name}.relative_path())
      least = std::min(least, own_quota(group /= part));
  }
  return least;
}

}  // namespace detail

/// How many threads can run at once: the processors in the affinity mask, within any cgroup quota.
inline std::size_t available_processors() {
  const std::size_t allowed = detail::processors_in_mask().value_or(std::thread::hardware_concurrency());
  return std::max<std::size_t>(1, std::min(allowed, detail::processor_quota("/")));
}

}  // namespace graft::os
