#pragma once

#include <graft/core/os.hpp>
#include <graft/core/tensor.hpp>

#include <cstddef>
#include <functional>
#include <span>

namespace graft::detail {

/// Memory that every run walks through. Large pages make the first touch and each later one cheaper.
inline writable_bytes allocate_working_memory(std::size_t size) {
  writable_bytes block = allocate_bytes(size);
#ifdef MADV_HUGEPAGE
  constexpr std::size_t large_page = std::size_t{2} << 20U;
  if (size >= large_page) os::detail::advise(block.bytes, MADV_HUGEPAGE);
#endif
  return block;
}

/// If `part` lies in the mapped file, gives its pages back to the system. Reading it fetches them again.
inline void release_pages(std::span<const std::byte> mapping, std::span<const std::byte> part) {
  const std::less<> below;
  if (below(part.data(), mapping.data()) || !below(part.data(), mapping.data() + mapping.size())) return;
#ifdef MADV_DONTNEED
  os::detail::advise(part, MADV_DONTNEED);
#endif
}

}  // namespace graft::detail
