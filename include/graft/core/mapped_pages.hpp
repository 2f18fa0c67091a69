#pragma once

#include <graft/core/os.hpp>

#include <cstddef>
#include <functional>
#include <span>

namespace graft::os {

/// If `part` lies in the mapped file, gives its pages back to the system. Reading it fetches them again.
inline void release_pages(std::span<const std::byte> mapping, std::span<const std::byte> part) {
  const std::less<> below;
  if (below(part.data(), mapping.data()) || !below(part.data(), mapping.data() + mapping.size())) return;
#ifdef MADV_DONTNEED
  detail::advise(part, MADV_DONTNEED);
#endif
}

}  // namespace graft::os
