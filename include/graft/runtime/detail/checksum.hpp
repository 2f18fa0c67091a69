#pragma once

#include <graft/core/thread_pool.hpp>

#pragma push_macro("XXH_INLINE_ALL")
#undef XXH_INLINE_ALL
#define XXH_INLINE_ALL  // So that there is nothing to link.
#include <xxhash.h>
#pragma pop_macro("XXH_INLINE_ALL")

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

namespace graft::detail {

/// The number that starts at `position`, which need not be aligned.
template <class T>
T read_number(std::span<const std::byte> bytes, std::size_t position) {
  T number;
  std::memcpy(&number, bytes.data() + position, sizeof number);
  return number;
}

inline std::uint64_t xxh64(std::span<const std::byte> bytes) { return XXH64(bytes.data(), bytes.size(), 0); }

inline constexpr std::size_t checksum_chunk = std::size_t{1} << 20U;

/// The hash of the hashes of each chunk, so that threads can share the work.
inline std::uint64_t checksum(std::span<const std::byte> bytes, thread_pool& pool) {
  std::vector<std::uint64_t> hashes((bytes.size() + checksum_chunk - 1) / checksum_chunk);
  pool.for_each(hashes.size(), [&](std::size_t i) {
    const std::span<const std::byte> rest = bytes.subspan(i * checksum_chunk);
    hashes[i] = xxh64(rest.first(std::min(checksum_chunk, rest.size())));
  });
  return xxh64(std::as_bytes(std::span{hashes}));
}

/// The same for bytes that lie in pieces.
inline std::uint64_t checksum(std::span<const std::span<const std::byte>> pieces) {
  std::vector<std::uint64_t> hashes;
  std::vector<std::byte> chunk;
  for (std::span<const std::byte> rest : pieces) {
    while (!rest.empty()) {
      const std::span<const std::byte> part =
          rest.first(std::min(checksum_chunk - chunk.size(), rest.size()));
      chunk.insert(chunk.end(), part.begin(), part.end());
      rest = rest.subspan(part.size());
      if (chunk.size() < checksum_chunk) continue;
      hashes.push_back(xxh64(chunk));
      chunk.clear();
    }
  }
  if (!chunk.empty()) hashes.push_back(xxh64(chunk));
  return xxh64(std::as_bytes(std::span{hashes}));
}

}  // namespace graft::detail
