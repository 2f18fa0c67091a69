#pragma once

#include <graft/core/text.hpp>

#include <algorithm>
#include <filesystem>
#include <initializer_list>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

namespace graft::data {
namespace detail {

/// Runs of digits compare as numbers, so "2.npy" comes before "10.npy".
inline bool naturally_before(std::string_view a, std::string_view b) {
  const auto take_number = [](std::string_view& rest) {
    std::string_view digits = rest.substr(0, rest.find_first_not_of("0123456789"));
    rest.remove_prefix(digits.size());
    while (digits.starts_with('0')) digits.remove_prefix(1);
    return std::pair{digits.size(), digits};
  };
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  const bool plainly_before = a < b;
  while (!a.empty() && !b.empty()) {
    if (is_digit(a[0]) && is_digit(b[0])) {
      const auto left = take_number(a);
      const auto right = take_number(b);
      if (left != right) return left < right;
    } else if (a[0] != b[0]) {
      return a.substr(0, 1) < b.substr(0, 1);
    } else {
      a.remove_prefix(1);
      b.remove_prefix(1);
    }
  }
  return a.empty() && b.empty() ? plainly_before : a.empty();
}

inline bool is_pb_input(const std::filesystem::path& path) {
  return path.extension() == ".pb" && path.filename().string().starts_with("input_");
}

inline bool is_pb_folder(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::exists(path / "input_0.pb", ignored);
}

}  // namespace detail

/// In any case of letters. `extensions` are in lower case, with their dots.
inline bool has_extension(const std::filesystem::path& path,
                          std::initializer_list<std::string_view> extensions) {
  std::string found = path.extension().string();
  for (char& c : found) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return std::find(extensions.begin(), extensions.end(), found) != extensions.end();
}

/// The files and folders in `folder` whose names do not start with a dot, in natural order.
inline std::vector<std::filesystem::path> visible_entries(const std::filesystem::path& folder,
                                                          std::error_code& failure) {
  std::vector<std::pair<std::string, std::filesystem::path>> named;
  for (std::filesystem::directory_iterator entry{folder, failure};
       entry != std::filesystem::directory_iterator{}; entry.increment(failure)) {
    std::string name = entry->path().filename().string();
    if (!name.starts_with('.')) named.emplace_back(std::move(name), entry->path());
  }
  std::sort(named.begin(), named.end(),
            [](const auto& a, const auto& b) { return detail::naturally_before(a.first, b.first); });
  std::vector<std::filesystem::path> entries;
  entries.reserve(named.size());
  for (auto& each : named) entries.push_back(std::move(each.second));
  return entries;
}

/// What lies in a folder, at any depth.
struct folder_contents {
  std::vector<std::filesystem::path> files;     ///< In natural order, without hidden ones.
  std::vector<std::filesystem::path> unlisted;  ///< Folders that cannot be read.
};

namespace detail {

inline void gather_files(const std::filesystem::path& path, std::set<std::filesystem::path>& entered,
                         folder_contents& found) {
  std::error_code failure;
  if (!std::filesystem::is_directory(path, failure)) return found.files.push_back(path);
  if (!entered.insert(std::filesystem::canonical(path, failure)).second) return;
  for (const std::filesystem::path& entry : visible_entries(path, failure))
    gather_files(entry, entered, found);
  if (failure) found.unlisted.push_back(path);
}

}  // namespace detail

/// The files in a folder and all its subfolders, or `path` itself if it is no folder. Follows links, and
/// enters each folder once.
inline folder_contents files_below(const std::filesystem::path& path) {
  // A link to a folder above this one is a loop too, and would bring in its neighbours.
  std::set<std::filesystem::path> entered;
  std::error_code absent;
  for (std::filesystem::path above = std::filesystem::canonical(path, absent); above.has_relative_path();) {
    above = above.parent_path();
    entered.insert(above);
  }
  folder_contents found;
  detail::gather_files(path, entered, found);
  return found;
}

/// As in "3 images (such as a.gif)", for messages.
inline std::string some_of(std::span<const std::filesystem::path> paths, std::string_view noun) {
  if (paths.empty()) return text("no ", noun);
  return text(paths.size(), ' ', noun, paths.size() == 1 ? " (" : "s (such as ", paths.front().string(), ')');
}

/// Whether it has the name of a NumPy file, or is a folder with `input_0.pb`.
inline bool is_sample_file(const std::filesystem::path& path) {
  return has_extension(path, {".npy", ".npz"}) || detail::is_pb_folder(path);
}

}  // namespace graft::data
