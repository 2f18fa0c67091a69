#pragma once

#include <graft/codec/weight_stream.hpp>
#include <graft/core/os/allocation.hpp>
#include <graft/simd/detail/pieces.hpp>
#include <graft/simd/gemm.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

namespace graft::entropy {
namespace detail {

/// Sorts rows or columns by the sum of their magnitudes, in half octaves around the mean.
inline std::vector<std::uint8_t> levels_of(const std::vector<std::uint64_t>& sums) {
  constexpr double lowest = -12;
  constexpr double highest = lowest + highest_level;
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

inline std::vector<float> factors_of(const std::vector<std::uint8_t>& stretches, std::size_t lines) {
  std::vector<float> factors(lines, 1);
  std::transform(stretches.begin(), stretches.end(), factors.begin(), factor_of);
  return factors;
}

/// Applies the stretches, and transposes if need be. Otherwise `decoded` may be `values` itself.
inline void arrange(const weight_grid& grid, const float* decoded, float* values, thread_pool& pool) {
  constexpr std::size_t band = 16;  // Transposed, so many rows fill a cache line.
  const std::vector<float> down = factors_of(grid.row_stretches, grid.rows);
  const std::vector<float> across = factors_of(grid.column_stretches, grid.columns);
  pool.for_each(simd::detail::piece_count(grid.rows, band), [&](std::size_t index) {
    const std::size_t first = index * band;
    const std::size_t end = std::min(first + band, grid.rows);
    const auto value = [&](std::size_t row, std::size_t column) {
      return decoded[row * grid.columns + column] * (down[row] * across[column]);
    };
    if (grid.transposed) {
      for (std::size_t column = 0; column < grid.columns; ++column) {
        for (std::size_t row = first; row < end; ++row) values[column * grid.rows + row] = value(row, column);
      }
    } else {
      for (std::size_t row = first; row < end; ++row) {
        for (std::size_t column = 0; column < grid.columns; ++column)
          values[row * grid.columns + column] = value(row, column);
      }
    }
  });
}

/// Decodes all but the product that is to be added.
inline weight_header decode_codes(std::span<const std::byte> stream, std::span<float> values,
                                  thread_pool& pool) {
  byte_reader in{stream};
  const auto sum = load<std::uint64_t>(in.take(sizeof(std::uint64_t)).data());
  require_intact(sum == checksum(stream.subspan(sizeof sum)), "its checksum is wrong");
  auto header = weight_header::read(in, values.size());
  const code_reader codes{in, header.layout(), header.meaning};
  require_intact(in.at_end(), "it goes on after its codes");
  const tensor_buffer apart{
      element_type::float32, {header.transposed ? to_int(values.size()) : 0}, os::allocate_spilled};
  const std::span<float> decoded = header.transposed ? apart.values<float>() : values;
  codes.decode(decoded, pool);
  if (header.transposed || !header.row_stretches.empty() || !header.column_stretches.empty())
    arrange(header, decoded.data(), values.data(), pool);
  return header;
}

}  // namespace detail

template <class>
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

template <class>
void add_product(const thin_product& product, float sign, std::size_t rows, std::span<float> values,
                 thread_pool& pool) {
  constexpr std::size_t tile = 192;
  const std::size_t rank = product.rank;
  const std::size_t columns = values.size() / rows;
  const auto decoded = [&](const tensor& stream, std::size_t lines) {
    std::vector<float> factor(lines * rank);
    detail::require_intact(detail::decode_codes(stream.bytes(), factor, pool).added.rank == 0,
                           "its products are nested");
    return factor;
  };
  const std::vector<float> left = decoded(product.left, rows);
  const std::vector<float> right = decoded(product.right, columns);
  const std::size_t across = simd::detail::piece_count(columns, tile);
  pool.for_each(simd::detail::piece_count(rows, tile) * across, [&](std::size_t index) {
    const std::size_t row = index / across * tile;
    const std::size_t column = index % across * tile;
    const std::size_t height = std::min(tile, rows - row);
    const std::size_t width = std::min(tile, columns - column);
    std::vector<float> sums(height * width);
    simd::gemm(height, width, rank, {&left[row * rank], rank, 1}, {&right[column], columns, 1}, sums.data(),
               width, thread_pool::serial());
    for (std::size_t i = 0; i < height; ++i) {
      float* to = &values[(row + i) * columns + column];
      for (std::size_t j = 0; j < width; ++j) to[j] += sign * sums[i * width + j];
    }
  });
}

template <class>
void decode_weight(std::span<const std::byte> stream, std::span<float> values, thread_pool& pool) {
  const detail::weight_header header = detail::decode_codes(stream, values, pool);
  if (header.added.rank > 0)
    add_product(header.added, 1, header.transposed ? header.columns : header.rows, values, pool);
}

}  // namespace graft::entropy
