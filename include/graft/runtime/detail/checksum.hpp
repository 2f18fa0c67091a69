#pragma once

#include <graft/core/thread_pool.hpp>

#include <algorithm>
#include <array>
#include <bit>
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

/// The XXH64 hash with seed 0, which keeps up with memory and needs no special instruction.
inline std::uint64_t xxh64(std::span<const std::byte> bytes) {
  constexpr std::uint64_t p1 = 0x9e3779b185ebca87U;
  constexpr std::uint64_t p2 = 0xc2b2ae3d27d4eb4fU;
  constexpr std::uint64_t p3 = 0x165667b19e3779f9U;
  constexpr std::uint64_t p4 = 0x85ebca77c2b2ae63U;
  constexpr std::uint64_t p5 = 0x27d4eb2f165667c5U;
  const auto stir = [](std::uint64_t lane, std::uint64_t word) {
    return std::rotl(lane + word * p2, 31) * p1;
  };
  const auto word_at = [&](std::size_t position) { return read_number<std::uint64_t>(bytes, position); };

  std::size_t done = 0;
  std::uint64_t hash = p5;
  if (bytes.size() >= 32) {
    std::array<std::uint64_t, 4> lanes{p1 + p2, p2, 0, 0 - p1};
    for (; bytes.size() - done >= 32; done += 32) {
      lanes = {stir(lanes[0], word_at(done)), stir(lanes[1], word_at(done + 8)),
               stir(lanes[2], word_at(done + 16)), stir(lanes[3], word_at(done + 24))};
    }
    hash =
        std::rotl(lanes[0], 1) + std::rotl(lanes[1], 7) + std::rotl(lanes[2], 12) + std::rotl(lanes[3], 18);
    for (const std::uint64_t lane : lanes) hash = (hash ^ stir(0, lane)) * p1 + p4;
  }
  hash += bytes.size();
  for (; bytes.size() - done >= 8; done += 8) hash = std::rotl(hash ^ stir(0, word_at(done)), 27) * p1 + p4;
  for (; bytes.size() - done >= 4; done += 4)
    hash = std::rotl(hash ^ (read_number<std::uint32_t>(bytes, done) * p1), 23) * p2 + p3;
  for (; done < bytes.size(); ++done)
    hash = std::rotl(hash ^ (std::to_integer<std::uint64_t>(bytes[done]) * p5), 11) * p1;
  hash = (hash ^ (hash >> 33U)) * p2;
  hash = (hash ^ (hash >> 29U)) * p3;
  return hash ^ (hash >> 32U);
}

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
