#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace graft::data::detail {

/// Table k advances the checksum over a byte that k more bytes follow, so that eight are taken at a time.
inline std::array<std::array<std::uint32_t, 256>, 8> make_crc_tables() {
  std::array<std::array<std::uint32_t, 256>, 8> tables{};
  for (std::uint32_t byte = 0; byte < 256; ++byte) {
    std::uint32_t crc = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1U) ^ ((crc & 1U) != 0 ? 0xedb88320U : 0U);
      table[byte] = crc;
    }
  }
  return tables;
}

/// ZIP's checksum. Pass one result as `crc` to go on with more bytes.
inline std::uint32_t zip_checksum(std::span<const std::byte> bytes, std::uint32_t crc = 0) {
  static const auto tables = make_crc_tables();
  crc = ~crc;
  for (; bytes.size() >= 8; bytes = bytes.subspan(8)) {
    std::uint32_t next = 0;
#pragma GCC unroll 8
    for (std::size_t i = 0; i < 8; ++i)
      next ^=
          tables[7 - i][(std::to_integer<std::uint32_t>(bytes[i]) ^ (i < 4 ? crc >> (8 * i) : 0U)) & 0xffU];
    crc = next;
  }
  for (const std::byte byte : bytes)
    crc = (crc >> 8U) ^ tables[0][(crc ^ std::to_integer<std::uint32_t>(byte)) & 0xffU];
  return ~crc;
}

}  // namespace graft::data::detail
