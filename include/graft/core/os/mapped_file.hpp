#pragma once

#include <graft/core/os.hpp>
#include <graft/core/tensor.hpp>

#include <filesystem>
#include <memory>
#include <system_error>

namespace graft::os {

/// A whole file, read-only. The mapping outlives a rename or removal of the file.
inline shared_bytes map_file(const std::filesystem::path& path) {
  const std::string purpose = text("open '", path.string(), '\'');
  std::error_code ignored;
  require(!std::filesystem::is_directory(path, ignored), "cannot ", purpose, ": Is a directory");
  const auto file = detail::file::open_to_read(path, purpose);
  const std::size_t size = file.size();
  return size == 0 ? shared_bytes{} : file.map_to_read(size);
}

namespace detail {

/// A deleter by whose type the owner of some bytes is known to be a mapped file.
struct mapping_holder {
  std::shared_ptr<const void> mapping;
  void operator()(const void* /*start*/) { mapping.reset(); }
};

}  // namespace detail

/// Like `map_file`, for a file of weights, most of which are read only once.
inline shared_bytes map_releasable_file(const std::filesystem::path& path) {
  const shared_bytes file = map_file(path);
  return {{file.bytes.data(), detail::mapping_holder{file.owner}}, file.bytes};
}

/// Whether these bytes are part of such a file.
inline bool is_releasable(const shared_bytes& part) {
  return std::get_deleter<detail::mapping_holder>(part.owner) != nullptr;
}

/// If they are, gives their pages back to the system. Reading them fetches them
/// again.
inline void release_pages(const shared_bytes& part) {
  if (is_releasable(part)) detail::advise(part.bytes, detail::advice::drop_pages);
}

}  // namespace graft::os
