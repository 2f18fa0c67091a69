#pragma once

#include <graft/core/os.hpp>

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>

namespace graft::os {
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

/// If these bytes are part of such a file, gives their pages back to the system. Reading them fetches them
/// again.
inline void release_pages([[maybe_unused]] const shared_bytes& part) {
#ifdef MADV_DONTNEED
  if (std::get_deleter<detail::mapping_holder>(part.owner) != nullptr)
    detail::advise(part.bytes, MADV_DONTNEED);
#endif
}

}  // namespace graft::os
