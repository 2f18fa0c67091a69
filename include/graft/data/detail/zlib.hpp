#pragma once

#include <graft/core/error.hpp>

#include <zlib.h>

#include <algorithm>
#include <cstddef>
#include <span>

namespace graft::data::detail {

inline void inflate_with_zlib(std::span<const std::byte> from, std::span<std::byte> to) {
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

}  // namespace graft::data::detail
