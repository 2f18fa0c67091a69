#pragma once

#include <graft/core/text.hpp>
#include <graft/report/detail/findings.hpp>

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

namespace graft::page::detail {

inline void drop_folder(std::string& words, std::filesystem::path path) {
  if (!path.has_filename()) path = path.parent_path();
  if (!path.has_parent_path() || !path.has_filename()) return;
  const std::string whole = path.string();
  const std::string name = path.filename().string();
  for (std::size_t at = words.find(whole); at != std::string::npos; at = words.find(whole, at + name.size()))
    words.replace(at, whole.size(), name);
}

/// A page gets passed around, so wherever it mentions one of these paths, only the last part stays.
inline void drop_folders(findings& found, std::vector<std::string> paths) {
  // One path may be the start of another.
  std::sort(paths.begin(), paths.end(), [](const auto& a, const auto& b) { return a.size() > b.size(); });
  const auto clean = [&](std::string& words) {
    for (const std::string& path : paths) drop_folder(words, path);
  };
  for (std::string* words :
       {&found.before.path, &found.after.path, &found.moved.why_not_run, &found.moved.breakdown,
        &found.speed.why_not_run, &found.inside.why_not_run, &found.transcript})
    clean(*words);
  for (auto* reasons : {&found.check.failures, &found.check.warnings, &found.check.unchecked})
    std::for_each(reasons->begin(), reasons->end(), clean);
}

}  // namespace graft::page::detail
