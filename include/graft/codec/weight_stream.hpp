#pragma once

#include <graft/codec/weight_header.hpp>
#include <graft/core/tensor.hpp>
#include <graft/core/thread_pool.hpp>

#include <cstddef>
#include <cstdint>
#include <span>

// A stream is a checksum of the rest, a `weight_header`, and the codes.
namespace graft::entropy {

/// The codes, of which there is at least one, as a vector of bytes. A large one lives in a temporary file.
template <class = void>
tensor encode_weight(std::span<const std::int32_t> codes, const weight_grid& grid, thread_pool& pool);

/// Fails if so short a stream cannot hold so many values. Ask before making room for them.
inline void require_room(std::size_t stream_size, std::size_t values) {
  constexpr std::size_t shortest_chunk = detail::lane_count * sizeof(std::uint64_t);
  detail::require_intact(values / detail::code_layout::chunk_size <= stream_size / shortest_chunk,
                         "it is too short for its node's shape");
}

/// Adds `sign` times a product to a row-major matrix.
template <class = void>
void add_product(const thin_product& product, float sign, std::size_t rows, std::span<float> values,
                 thread_pool& pool);

/// Fails if the stream is damaged, or holds another number of values.
template <class = void>
void decode_weight(std::span<const std::byte> stream, std::span<float> values, thread_pool& pool);

}  // namespace graft::entropy

#ifndef GRAFT_COMPILED
#include <graft/codec/detail/weight_coder.hpp>
#endif
