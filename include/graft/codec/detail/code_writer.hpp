#pragma once

#include <graft/codec/detail/code_layout.hpp>
#include <graft/codec/detail/frequencies.hpp>
#include <graft/codec/detail/rans.hpp>
#include <graft/core/thread_pool.hpp>

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

namespace graft::entropy::detail {

inline fitted_tables fit_tables(std::span<const std::int32_t> codes, const code_layout& layout,
                                thread_pool& pool) {
  std::vector<histogram> total(layout.contexts());
  std::mutex merging;
  pool.for_each(layout.chunks(), [&](std::size_t chunk) {
    std::vector<histogram> counts(total.size());
    for (const segment& part : layout.segments(chunk)) {
      layout.walk(codes, part, [&](std::int32_t code, std::size_t context, std::size_t /*i*/) {
        ++counts[context][token_of(code)];
      });
    }
    const std::lock_guard lock{merging};
    for (std::size_t context = 0; context < total.size(); ++context) {
      for (std::size_t token = 0; token < token_count; ++token)
        total[context][token] += counts[context][token];
    }
  });
  return fit_tables(total);
}

/// Writes the tables, and each chunk after its size.
inline void write_codes(std::span<const std::int32_t> codes, const code_layout& layout,
                        const frequency_tables& tables, byte_writer& out, thread_pool& pool) {
  std::vector<interval> intervals(tables.contexts.size() * token_count);
  for (std::size_t context = 0; context < tables.contexts.size(); ++context) {
    std::uint32_t start = 0;
    interval* next = &intervals[context * token_count];
    for (const std::uint32_t share : tables.contexts[context])
      *next++ = {std::exchange(start, start + share), share};
  }

  std::vector<std::vector<std::byte>> chunks(layout.chunks());
  pool.for_each(chunks.size(), [&](std::size_t chunk) {
    rans_encoder encoder;
    const std::vector<segment> parts = layout.segments(chunk);
    std::vector<std::uint8_t> contexts;
    for (auto part = parts.rbegin(); part != parts.rend(); ++part) {
      contexts.resize(part->size);
      layout.walk(codes, *part,
                  [to = contexts.data()](std::int32_t /*code*/, std::size_t context, std::size_t i) {
                    to[i] = static_cast<std::uint8_t>(context);
                  });
      for (std::size_t i = part->size; i-- > 0;) {
        const std::int32_t code = codes[part->first + i];
        const std::uint32_t token = token_of(code);
        if (const std::uint32_t bits = plain_bits_of(token); bits > 0)
          encoder.put(i % lane_count, {magnitude_of(code) & ((1U << bits) - 1), 1}, bits);
        encoder.put(i % lane_count, intervals[contexts[i] * token_count + token], tables.precision);
      }
    }
    chunks[chunk] = std::move(encoder).finish();
  });

  tables.write(out);
  for (std::vector<std::byte>& chunk : chunks) {
    out.number(chunk.size());
    out.append(std::move(chunk));
  }
}

}  // namespace graft::entropy::detail
