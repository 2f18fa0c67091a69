#pragma once

#include <graft/core/error.hpp>

#ifdef GRAFT_WITH_ZLIB
#include <zlib.h>
#endif

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace graft::data::detail {

/// What an archive needs of zlib. It is passed around, so that graft::compiled need not link it.
struct zip_codec {
  /// CRC-32. Pass one result as `crc` to go on with more bytes.
  std::uint32_t (*checksum)(std::span<const std::byte> bytes, std::uint32_t crc);
  /// Fills `to` exactly from a raw deflate stream, or fails. Null without zlib.
  void (*inflate)(std::span<const std::byte> from, std::span<std::byte> to);
};

// Two names, so that one program may have sources with the macro and without.
#ifdef GRAFT_WITH_ZLIB
inline namespace with_zlib {

inline std::uint32_t zip_checksum(std::span<const std::byte> bytes, std::uint32_t crc) {
  if (bytes.empty()) return crc;  // To zlib, a null pointer means to start again.
  return static_cast<std::uint32_t>(crc32_z(crc, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

inline void zip_inflate(std::span<const std::byte> from, std::span<std::byte> to) {
  constexpr std::size_t longest_piece = std::size_t{1} << 30U;  // zlib counts in 32 bits.
  z_stream stream{};
  require(inflateInit2(&stream, -MAX_WBITS) == Z_OK, "cannot start zlib");
  stream.next_in = const_cast<Bytef*>(reinterpret_cast<const Bytef*>(from.data()));
  stream.next_out = reinterpret_cast<Bytef*>(to.data());
  int status = Z_OK;
  while (status == Z_OK) {
    stream.avail_in = static_cast<uInt>(std::min(longest_piece, from.size() - stream.total_in));
    stream.avail_out = static_cast<uInt>(std::min(longest_piece, to.size() - stream.total_out));
    status = inflate(&stream, Z_NO_FLUSH);
  }
  const bool whole = status == Z_STREAM_END && stream.total_out == to.size();
  inflateEnd(&stream);
  require(whole, "it is damaged: it does not decompress");
}

inline constexpr zip_codec available_codec{zip_checksum, zip_inflate};

}  // namespace with_zlib
#else
inline namespace without_zlib {

/// zlib has to be linked, and plain .npz files must work with headers alone.
inline std::uint32_t zip_checksum(std::span<const std::byte> bytes, std::uint32_t crc) {
  static constexpr std::array<std::uint32_t, 256> table = [] {
    std::array<std::uint32_t, 256> entries{};
    for (std::uint32_t byte = 0; byte < entries.size(); ++byte) {
      std::uint32_t& entry = entries[byte] = byte;
      for (int bit = 0; bit < 8; ++bit) entry = (entry >> 1U) ^ ((entry & 1U) != 0 ? 0xedb88320U : 0U);
    }
    return entries;
  }();
  crc = ~crc;
  for (const std::byte byte : bytes)
    crc = (crc >> 8U) ^ table[(crc ^ std::to_integer<std::uint32_t>(byte)) & 0xffU];
  return ~crc;
}

inline constexpr zip_codec available_codec{zip_checksum, nullptr};

}  // namespace without_zlib
#endif

}  // namespace graft::data::detail
