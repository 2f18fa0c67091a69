#include <graft/core/os/processors.hpp>

#include <doctest/doctest.h>

#include <initializer_list>
#include <utility>

#include "support/scratch_folder.hpp"

using namespace graft;

namespace {

/// For a system with these groups, and these files under /sys/fs/cgroup.
std::size_t quota_with(std::string_view groups,
                       std::initializer_list<std::pair<std::string_view, std::string_view>> files) {
  const test::scratch_folder root;
  const auto put = [](const std::filesystem::path& path, std::string_view contents) {
    create_directories(path.parent_path());
    test::write_file(path, contents);
  };
  put(root / "proc/self/cgroup", groups);
  for (const auto& [name, contents] : files) put(root / "sys/fs/cgroup" / name, contents);
  return os::detail::processor_quota(root.path());
}

}  // namespace

TEST_CASE("the least quota above a process counts, rounded up") {
  CHECK(quota_with("0::/\n", {{"cpu.max", "150000 100000\n"}}) == 2);
  CHECK(quota_with("0::/\n", {{"cpu.max", "1000 100000\n"}}) == 1);
  CHECK(quota_with("0::/a/b:c\n", {{"a/cpu.max", "300000 100000\n"}, {"a/b:c/cpu.max", "max 100000\n"}}) ==
        3);
  CHECK(quota_with("0::/a\n", {{"a/cpu.max", "max 100000\n"}, {"b/cpu.max", "1 1\n"}}) ==
        os::detail::no_quota);
  CHECK(quota_with("", {}) == os::detail::no_quota);
}

TEST_CASE("version 1 of control groups has a quota too, which a container sees at the top") {
  const std::string_view groups = "5:cpuset:/other\n4:cpu,cpuacct:/docker/1f\n0::/\n";
  CHECK(quota_with(groups, {{"cpu/cpu.cfs_quota_us", "400000\n"}, {"cpu/cpu.cfs_period_us", "100000\n"}}) ==
        4);
  CHECK(quota_with(groups, {{"cpu/cpu.cfs_quota_us", "-1\n"}, {"cpu/cpu.cfs_period_us", "100000\n"}}) ==
        os::detail::no_quota);
}
