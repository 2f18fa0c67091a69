#pragma once

#include <graft/core/os/allocation.hpp>
#include <graft/core/tensor.hpp>
#include <graft/core/thread_pool.hpp>
#include <graft/ops/entropy/weight_header.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

// A stream is a checksum of the rest, a `weight_header`, and the codes.
namespace graft::entropy {
namespace detail {

/// Sorts rows or columns by the sum of their magnitudes, in half octaves around the mean.
inline std::vector<std::uint8_t> levels_of(const std::vector<std::uint64_t>& sums) {
  constexpr double lowest = -12;
  constexpr double highest = 5;
  const double mean = std::accumulate(sums.begin(), sums.end(), 0.0) / static_cast<double>(sums.size());
  std::vector<std::uint8_t> levels;
  levels.reserve(sums.size());
  for (const std::uint64_t sum : sums) {
    const double level = sum == 0 ? lowest : std::round(2 * std::log2(static_cast<double>(sum) / mean));
    levels.push_back(static_cast<std::uint8_t>(std::clamp(level, lowest, highest) - lowest));
  }
  return levels;
}

/// Large and small codes tend to keep to their own rows and columns. Gives levels to whichever of the two
/// saves more that way than the levels and their tables cost, and returns the tables.
inline frequency_tables choose_contexts(std::span<const std::int32_t> codes, weight_header& header,
                                        thread_pool& pool) {
  constexpr std::size_t shortest_line = 8;
  constexpr double bits_per_level = 2.5;
  const bool has_lines = std::min(header.rows, header.columns) >= shortest_line;
  std::vector<std::uint64_t> row_sums(header.rows);
  std::vector<std::uint64_t> column_sums(header.columns);
  for (std::size_t row = 0; row < header.rows; ++row) {
    std::uint64_t sum = 0;
    for (std::size_t column = 0; column < header.columns; ++column) {
      const std::int32_t code = codes[row * header.columns + column];
      require(code >= -largest_code && code <= largest_code, "a code is larger than ", largest_code);
      sum += magnitude_of(code);
      column_sums[column] += magnitude_of(code);
    }
    row_sums[row] = sum;
  }

  fitted_tables best = fit_tables(codes, header.layout(), pool);
  const auto try_levels = [&](std::vector<std::uint8_t>& levels, const std::vector<std::uint64_t>& sums) {
    levels = levels_of(sums);
    fitted_tables trial = fit_tables(codes, header.layout(), pool);
    if (trial.bits + bits_per_level * static_cast<double>(levels.size()) < best.bits) {
      best = std::move(trial);
    } else {
      levels.clear();
    }
  };
  if (has_lines) try_levels(header.row_levels, row_sums);
  if (has_lines) try_levels(header.column_levels, column_sums);
  return std::move(best.tables);
}

inline void apply_stretches(const weight_grid& grid, std::span<float> values, thread_pool& pool) {
  if (grid.row_stretches.empty() && grid.column_stretches.empty()) return;
  std::vector<float> factors(grid.columns, 1);
  std::transform(grid.column_stretches.begin(), grid.column_stretches.end(), factors.begin(), factor_of);
  pool.for_each(grid.rows, [&](std::size_t row) {
    const float factor = grid.row_stretches.empty() ? 1 : factor_of(grid.row_stretches[row]);
    float* line = &values[row * grid.columns];
    for (std::size_t column = 0; column < grid.columns; ++column) line[column] *= factor * factors[column];
  });
}

}  // namespace detail

/// The codes, of which there is at least one, as a vector of bytes. A large one lives in a temporary file.
template <class = void>
tensor encode_weight(std::span<const std::int32_t> codes, const weight_grid& grid, thread_pool& pool) {
  const auto suits = [](const std::vector<std::uint8_t>& stretches, std::size_t lines) {
    return stretches.empty() || (stretches.size() == lines &&
                                 *std::max_element(stretches.begin(), stretches.end()) <= highest_stretch);
  };
  require(!codes.empty() && codes.size() == grid.rows * grid.columns, codes.size(), " codes do not fill ",
          grid.rows, " rows of ", grid.columns);
  require(suits(grid.row_stretches, grid.rows) && suits(grid.column_stretches, grid.columns),
          "the stretches do not suit the weight");
  detail::weight_header header{grid};
  const detail::frequency_tables tables = detail::choose_contexts(codes, header, pool);
  detail::byte_writer out;
  header.write(out);
  detail::write_codes(codes, header.layout(), tables, out, pool);

  std::uint64_t sum = 0;
  const tensor_buffer stream{element_type::uint8, {to_int(sizeof sum + out.size())}, os::allocate_spilled};
  const std::span<std::byte> contents = stream.bytes().subspan(sizeof sum);
  out.copy_to(contents.data());
  sum = detail::checksum(contents);
  std::memcpy(stream.bytes().data(), &sum, sizeof sum);
  return stream.share();
}

/// Fails if so short a stream cannot hold so many values. Ask before making room for them.
inline void require_room(std::size_t stream_size, std::size_t values) {
  constexpr std::size_t shortest_chunk = detail::lane_count * sizeof(std::uint64_t);
  detail::require_intact(values / detail::code_layout::chunk_size <= stream_size / shortest_chunk,
                         "it is too short for its node's shape");
}

/// Fails if the stream is damaged, or holds another number of values.
template <class = void>
void decode_weight(std::span<const std::byte> stream, std::span<float> values, thread_pool& pool) {
  detail::byte_reader in{stream};
  const auto sum = detail::load<std::uint64_t>(in.take(sizeof(std::uint64_t)).data());
  detail::require_intact(sum == detail::checksum(stream.subspan(sizeof sum)), "its checksum is wrong");
  const auto header = detail::weight_header::read(in, values.size());
  const detail::code_reader codes{in, header.layout(), header.meaning};
  detail::require_intact(in.at_end(), "it goes on after its codes");
  codes.decode(values, pool);
  detail::apply_stretches(header, values, pool);
}

#ifdef GRAFT_COMPILED
extern template tensor encode_weight<>(std::span<const std::int32_t>, const weight_grid&, thread_pool&);
extern template void decode_weight<>(std::span<const std::byte>, std::span<float>, thread_pool&);
#endif

}  // namespace graft::entropy
