#pragma once

#include <doctest/doctest.h>

#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <new>

// A sanitizer brings its own `operator new`, and this function to watch it with.
extern "C" [[gnu::weak]] int __sanitizer_install_malloc_and_free_hooks(void (*on_malloc)(const volatile void*,
                                                                                         std::size_t),
                                                                       void (*on_free)(const volatile void*));

namespace graft::test {
namespace counting {

inline std::atomic<std::size_t> allocations = 0;

/// Relaxed, so that counting orders no threads and hides no race.
inline void count_allocation() { allocations.fetch_add(1, std::memory_order_relaxed); }

inline const bool sanitizer_is_hooked =
    __sanitizer_install_malloc_and_free_hooks != nullptr &&
    __sanitizer_install_malloc_and_free_hooks([](const volatile void*, std::size_t) { count_allocation(); },
                                              [](const volatile void*) {}) != 0;

template <class Work>
std::size_t count_during(const Work& work) {
  const std::size_t before = allocations;
  work();
  return allocations - before;
}

}  // namespace counting

/// How often any thread calls `operator new` meanwhile. The test fails if such calls would go unseen.
template <class Work>
std::size_t allocations_during(const Work& work) {
  constexpr std::align_val_t line{64};
  const std::size_t plain = counting::count_during([] { operator delete(operator new(1)); });
  const std::size_t aligned = counting::count_during([] { operator delete(operator new(1, line), line); });
  REQUIRE_MESSAGE((plain > 0 && aligned > 0), "allocations are not being counted");
  return counting::count_during(work);
}

}  // namespace graft::test

// Weak, so that several sources may include them, and a sanitizer may bring its own.
// NOLINTBEGIN(misc-definitions-in-headers)
[[gnu::weak]] void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  graft::test::counting::count_allocation();
  return std::malloc(size == 0 ? 1 : size);
}
[[gnu::weak]] void* operator new(std::size_t size) {
  if (void* block = operator new(size, std::nothrow)) return block;
  throw std::bad_alloc{};
}
[[gnu::weak]] void* operator new(std::size_t size, std::align_val_t alignment,
                                 const std::nothrow_t& /*tag*/) noexcept {
  graft::test::counting::count_allocation();
  const auto unit = static_cast<std::size_t>(alignment);
  const std::size_t whole_units = (size / unit + 1) * unit;
  return whole_units > size ? std::aligned_alloc(unit, whole_units) : nullptr;
}
[[gnu::weak]] void* operator new(std::size_t size, std::align_val_t alignment) {
  if (void* block = operator new(size, alignment, std::nothrow)) return block;
  throw std::bad_alloc{};
}
[[gnu::weak]] void operator delete(void* block) noexcept { std::free(block); }
[[gnu::weak]] void operator delete(void* block, std::size_t /*size*/) noexcept { std::free(block); }
[[gnu::weak]] void operator delete(void* block, std::align_val_t /*alignment*/) noexcept { std::free(block); }
[[gnu::weak]] void operator delete(void* block, std::size_t /*size*/,
                                   std::align_val_t /*alignment*/) noexcept {
  std::free(block);
}
// NOLINTEND(misc-definitions-in-headers)
