#pragma once

#include <graft/codec/detail/code_layout.hpp>
#include <graft/codec/detail/frequencies.hpp>
#include <graft/codec/detail/rans.hpp>
#include <graft/core/thread_pool.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

namespace graft::entropy {

/// What a code stands for. Code 0 is always 0, so that pruning survives.
struct code_meaning {
  double step = 1;
  double offset = 0;

  [[nodiscard]] float operator()(std::int32_t code) const {
    constexpr double largest = std::numeric_limits<float>::max();
    return code == 0 ? 0 : static_cast<float>(std::clamp(step * code + offset, -largest, largest));
  }
};

namespace detail {

/// Reads what `write_codes` wrote, straight to floats.
class code_reader {
 public:
  code_reader(byte_reader& in, const code_layout& layout, code_meaning meaning)
      : layout_{layout}, meaning_{meaning} {
    const frequency_tables tables = frequency_tables::read(in, layout.contexts());
    precision_ = tables.precision;
    slots_.reserve(tables.contexts.size() << precision_);
    for (std::size_t context = 0; context < tables.contexts.size(); ++context) {
      const std::vector<std::uint32_t>& shares = tables.contexts[context];
      add_context(shares.empty() ? std::vector{1U << precision_} : shares,
                  static_cast<std::uint32_t>(context % layout.grids()));
    }
    for (std::size_t chunk = 0; chunk < layout.chunks(); ++chunk)
      chunks_.push_back(in.take(in.number(SIZE_MAX)));
  }

  void decode(std::span<float> values, thread_pool& pool) const {
    pool.for_each(chunks_.size(), [&](std::size_t chunk) {
      rans_decoder decoder{chunks_[chunk]};
      for (const segment& part : layout_.segments(chunk)) {
        float* to = &values[part.first];
        const bool by_column = part.column_levels != nullptr;
        if (layout_.on_trellis) {
          decoder = by_column ? decode_segment<true, true>(decoder, part, to)
                              : decode_segment<false, true>(decoder, part, to);
        } else {
          decoder = by_column ? decode_segment<true, false>(decoder, part, to)
                              : decode_segment<false, false>(decoder, part, to);
        }
      }
      decoder.require_finished();
    });
  }

 private:
  struct symbol {
    std::uint32_t start;
    std::uint32_t others;
    float value;
    std::uint16_t token;
    std::uint8_t plain_bits;
    std::uint8_t parity;  ///< Of the code, unless it has plain bits.
  };

  [[nodiscard]] float value_of(std::int32_t code, std::uint32_t grid) const {
    return meaning_(layout_.on_trellis ? point_of(code, grid) : code);
  }

  void add_context(const std::vector<std::uint32_t>& shares, std::uint32_t grid) {
    std::uint32_t start = 0;
    for (std::uint32_t token = 0; token < shares.size(); start += shares[token++]) {
      slots_.insert(slots_.end(), shares[token], static_cast<std::uint16_t>(symbols_.size()));
      symbols_.push_back({start, (1U << precision_) - shares[token], value_of(code_of(token), grid),
                          static_cast<std::uint16_t>(token), static_cast<std::uint8_t>(plain_bits_of(token)),
                          static_cast<std::uint8_t>(magnitude_of(code_of(token)) % 2)});
    }
  }

  /// The decoder goes by value, and each lane has a constant number, so that the states stay in registers.
  template <bool ByColumn, bool OnTrellis>
  [[gnu::flatten, gnu::noinline]] rans_decoder decode_segment(rans_decoder decoder, const segment& part,
                                                              float* values) const {
    constexpr std::size_t grids = OnTrellis ? 2 : 1;
    const std::uint32_t precision = precision_;
    const std::uint16_t* slots = &slots_[grids * part.row_level << precision];
    const symbol* symbols = symbols_.data();
    const std::uint8_t* levels = part.column_levels;
    trellis_state state;
    const auto decode_one = [&](std::size_t lane, std::size_t i) {
      const std::uint32_t grid = OnTrellis ? state.grid() : 0;
      const std::size_t context = (ByColumn ? grids * levels[i] : 0) + grid;
      const symbol& found = symbols[slots[(context << precision) + decoder.slot(lane, precision)]];
      decoder.drop(lane, found.start, found.others, precision);
      values[i] = found.value;
      std::uint32_t parity = found.parity;
      if (found.plain_bits > 0) [[unlikely]] {
        const std::uint32_t plain = decoder.slot(lane, found.plain_bits);
        decoder.drop(lane, plain, (1U << found.plain_bits) - 1, found.plain_bits);
        values[i] = value_of(code_of(found.token, plain), grid);
        parity = plain;
      }
      state.advance(parity);
    };
    std::size_t i = 0;
    for (; i + lane_count <= part.size; i += lane_count) {
#pragma GCC unroll 4
      for (std::size_t lane = 0; lane < lane_count; ++lane) decode_one(lane, i + lane);
      decoder.require_in_bounds();
    }
#pragma GCC unroll 4
    for (std::size_t lane = 0; lane < lane_count - 1; ++lane) {
      if (i + lane < part.size) decode_one(lane, i + lane);
    }
    decoder.require_in_bounds();
    return decoder;
  }

  code_layout layout_;
  code_meaning meaning_;
  std::uint32_t precision_ = 0;
  std::vector<symbol> symbols_;
  std::vector<std::uint16_t> slots_;  ///< For each context and slot, its place in `symbols_`.
  std::vector<std::span<const std::byte>> chunks_;
};

}  // namespace detail
}  // namespace graft::entropy
