#pragma once

#include <graft/core/os.hpp>
#include <graft/core/tensor.hpp>

#include <cstddef>
#include <memory>

namespace graft::os {

/// Uninitialized memory that will be filled at once and read on every run. As much as fills whole huge pages
/// asks for them: they take a fraction of the time to fault in, and to find again.
inline writable_bytes allocate_huge_pages(std::size_t size) {
  constexpr std::size_t huge_page = std::size_t{2} << 20U;
  if (size < huge_page) return allocate_bytes(size);
  writable_bytes block = allocate_bytes(size + huge_page);  // The part that is skipped is never touched.
  void* start = block.bytes.data();
  std::size_t space = block.bytes.size();
  block.bytes = {static_cast<std::byte*>(std::align(huge_page, size, start, space)), size};
#ifdef MADV_HUGEPAGE
  detail::advise(block.bytes, MADV_HUGEPAGE);
#endif
  return block;
}

}  // namespace graft::os
