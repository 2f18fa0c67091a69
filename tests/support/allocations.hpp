#pragma once

#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <new>

namespace graft::test {

/// How often any thread has called `operator new`, in a program that includes this header.
inline std::atomic<std::size_t> allocations = 0;

}  // namespace graft::test

// Weak, so that several sources may include them, and ThreadSanitizer may bring its own.
// NOLINTBEGIN(misc-definitions-in-headers)
[[gnu::weak]] void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  ++graft::test::allocations;
  return std::malloc(size == 0 ? 1 : size);
}
[[gnu::weak]] void* operator new(std::size_t size) {
  if (void* block = operator new(size, std::nothrow)) return block;
  throw std::bad_alloc{};
}
[[gnu::weak]] void operator delete(void* block) noexcept { std::free(block); }
[[gnu::weak]] void operator delete(void* block, std::size_t /*size*/) noexcept { std::free(block); }
// NOLINTEND(misc-definitions-in-headers)
