#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <system_error>
#include <utility>
#include <vector>

// Keeps outputs from replacing the files that the process is working from.
namespace graft::os {

/// A model may be saved over a model, and a program over a program. No other input may be replaced.
enum class file_kind : std::uint8_t { other, model, program };

/// While a copy of it lives, `output_file` refuses the claimed files, under any name that leads to them.
using file_claim = std::shared_ptr<const void>;

namespace detail {

struct claimed_files {
  file_kind kind;
  std::vector<std::filesystem::path> paths;
};

class claim_register {
 public:
  static claim_register& instance() {
    static claim_register only;
    return only;
  }

  void add(const std::shared_ptr<const claimed_files>& claim) {
    const std::lock_guard lock{mutex_};
    std::erase_if(claims_, [](const auto& each) { return each.expired(); });
    claims_.push_back(claim);
  }

  [[nodiscard]] std::vector<std::weak_ptr<const claimed_files>> all() {
    const std::lock_guard lock{mutex_};
    return claims_;
  }

 private:
  std::mutex mutex_;
  std::vector<std::weak_ptr<const claimed_files>> claims_;
};

/// Whether both exist and are one file, however they are linked.
inline bool is_same_file(const std::filesystem::path& a, const std::filesystem::path& b) {
  std::error_code absent;
  return std::filesystem::equivalent(a, b, absent);
}

}  // namespace detail

/// `kind` is that of the first file. The others belong to it, as external data does to its model.
[[nodiscard]] inline file_claim claim_files(std::vector<std::filesystem::path> paths,
                                            file_kind kind = file_kind::other) {
  std::error_code ignored;
  const std::filesystem::path here = std::filesystem::current_path(ignored);
  for (std::filesystem::path& path : paths) path = here / path;
  auto claim = std::make_shared<const detail::claimed_files>(detail::claimed_files{kind, std::move(paths)});
  if (!claim->paths.empty()) detail::claim_register::instance().add(claim);
  return claim;
}

/// The claimed file that `path` leads to, if any. Writing a `kind` at `output` sets aside the claims of the
/// model or program that it replaces.
inline std::optional<std::filesystem::path> find_claimed(const std::filesystem::path& path,
                                                         const std::filesystem::path& output,
                                                         file_kind kind) {
  if (std::error_code absent; !std::filesystem::is_regular_file(path, absent)) return std::nullopt;
  for (const auto& entry : detail::claim_register::instance().all()) {
    const std::shared_ptr<const detail::claimed_files> claim = entry.lock();
    if (claim == nullptr) continue;
    if (kind != file_kind::other && claim->kind == kind && detail::is_same_file(claim->paths[0], output))
      continue;
    const auto found = std::find_if(claim->paths.begin(), claim->paths.end(),
                                    [&](const auto& each) { return detail::is_same_file(each, path); });
    if (found != claim->paths.end()) return *found;
  }
  return std::nullopt;
}

}  // namespace graft::os
