#pragma once

#include <graft/core/os.hpp>
#include <graft/core/tensor.hpp>

#include <atomic>
#include <cstddef>
#include <memory>
#include <optional>
#include <utility>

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
  detail::advise(block.bytes, detail::advice::use_huge_pages);
  return block;
}

/// `allocate_spilled` leaves smaller blocks to the heap, and larger ones too while they total under the
/// allowance.
inline constexpr std::size_t spill_threshold = std::size_t{1} << 20U;
inline constexpr std::size_t heap_allowance = std::size_t{128} << 20U;

namespace detail {
/// A block that counts against the heap allowance while it lives, or none if that is used up.
inline std::optional<writable_bytes> allocate_within_allowance(std::size_t size) {
  static std::atomic<std::size_t> in_use = 0;
  if (size > heap_allowance || in_use + size > heap_allowance) return std::nullopt;
  const writable_bytes block = allocate_bytes(size);
  advise(block.bytes, advice::use_huge_pages);
  in_use += size;
  return writable_bytes{{block.bytes.data(), [block](void* /*start*/) { in_use -= block.bytes.size(); }},
                        block.bytes};
}
}  // namespace detail

/// Memory for a result that stays around. Past the heap allowance it lives in a nameless temporary file,
/// which the system can page out, so a model need not fit in memory.
inline writable_bytes allocate_spilled(std::size_t size) {
  if (size < spill_threshold) return allocate_bytes(size);
  if (std::optional<writable_bytes> block = detail::allocate_within_allowance(size)) return *std::move(block);
  graft::detail::memory_charge charge{size};
  const writable_bytes mapped = detail::file::create_temporary().map_to_write(size);
  return {{mapped.bytes.data(), [mapped, charge = std::move(charge)](void* /*start*/) {}}, mapped.bytes};
}

}  // namespace graft::os
