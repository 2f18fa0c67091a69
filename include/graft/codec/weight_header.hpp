#pragma once

#include <graft/codec/detail/code_reader.hpp>
#include <graft/codec/detail/code_writer.hpp>
#include <graft/core/numeric.hpp>
#include <graft/core/tensor.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numbers>
#include <vector>

namespace graft::entropy {

inline constexpr std::uint8_t stretches_per_octave = 4;
inline constexpr std::uint8_t highest_stretch = 20 * stretches_per_octave;

/// How much a stretch widens the step of a row or a column. A table gives the same bits on every system.
inline float factor_of(std::uint8_t stretch) {
  constexpr std::array<float, stretches_per_octave> roots{1, 1.1892071F, std::numbers::sqrt2_v<float>,
                                                          1.6817928F};
  return std::ldexp(roots[stretch % stretches_per_octave], stretch / stretches_per_octave);
}

/// Two matrices, as streams that have no such product of their own.
struct thin_product {
  static constexpr std::size_t highest_rank = 128;

  std::size_t rank = 0;  ///< The columns of the left and the rows of the right. At 0 there is no product.
  tensor left = {};
  tensor right = {};
};

/// A weight as a row-major matrix, and the values that its codes stand for.
struct weight_grid {
  std::size_t rows = 0;
  std::size_t columns = 0;
  code_meaning meaning = {};
  std::vector<std::uint8_t> row_stretches = {};  ///< One for each row, or none.
  std::vector<std::uint8_t> column_stretches = {};
  bool on_trellis = false;  ///< `meaning` then applies to the points that the codes stand for.
  bool transposed = false;  ///< The weight is the transpose of this matrix.
  thin_product added = {};  ///< To the weight, so after any transposing.
};

namespace detail {

inline constexpr std::uint8_t highest_level = 17;

/// All that a stream says before its codes. The four lists are entropy coded too, each in its own context.
struct weight_header : weight_grid {
  std::vector<std::uint8_t> row_levels = {};
  std::vector<std::uint8_t> column_levels = {};

  [[nodiscard]] code_layout layout() const { return {rows, columns, row_levels, column_levels, on_trellis}; }

  void write(byte_writer& out) const {
    out.number(rows);
    out.number(on_trellis ? 1 : 0);
    out.number(transposed ? 1 : 0);
    out.real(meaning.step);
    out.real(meaning.offset);
    out.number(added.rank);
    for (const tensor* factor : {&added.left, &added.right}) {
      if (added.rank == 0) break;
      out.number(factor->size());
      out.append({factor->bytes().begin(), factor->bytes().end()});
    }
    std::vector<std::int32_t> entries;
    std::vector<std::uint8_t> contexts;
    std::uint8_t context = 0;
    for (const std::vector<std::uint8_t>* list : lists(*this)) {
      out.number(list->empty() ? 0 : 1);
      entries.insert(entries.end(), list->begin(), list->end());
      contexts.resize(entries.size(), context++);
    }
    const code_layout flat{1, entries.size(), {}, contexts};
    thread_pool& pool = thread_pool::serial();
    write_codes(entries, flat, fit_tables(entries, flat, pool).tables, out, pool);
  }

  /// The result points into the stream.
  static weight_header read(byte_reader& in, std::size_t size) {
    weight_header header;
    header.rows = in.number(SIZE_MAX);
    require_intact(header.rows > 0 && size > 0 && size % header.rows == 0,
                   "it does not have its node's shape");
    header.columns = size / header.rows;
    header.on_trellis = in.number(1) == 1;
    header.transposed = in.number(1) == 1;
    header.meaning = {in.real(), in.real()};
    require_intact(is_finite(header.meaning.step) && is_finite(header.meaning.offset),
                   "its step is not finite");
    header.added.rank = in.number(std::min({thin_product::highest_rank, header.rows, header.columns}));
    for (tensor* factor : {&header.added.left, &header.added.right}) {
      if (header.added.rank == 0) break;
      const std::span<const std::byte> stream = in.take(in.number(SIZE_MAX));
      *factor = {element_type::uint8, {to_int(stream.size())}, {nullptr, stream}};
    }

    std::vector<std::uint8_t> contexts;
    std::uint8_t context = 0;
    for (std::vector<std::uint8_t>* list : lists(header)) {
      list->resize(in.number(1) * (context % 2 == 0 ? header.rows : header.columns));
      contexts.resize(contexts.size() + list->size(), context++);
    }
    std::vector<float> entries(contexts.size());
    code_reader{in, {1, entries.size(), {}, contexts}, {}}.decode(entries, thread_pool::serial());
    auto next = entries.begin();
    for (std::vector<std::uint8_t>* list : lists(header)) {
      const bool are_levels = list == &header.row_levels || list == &header.column_levels;
      const float highest = are_levels ? highest_level : highest_stretch;
      for (std::uint8_t& entry : *list) {
        require_intact(*next >= 0 && *next <= highest, "a level or a stretch is out of range");
        entry = static_cast<std::uint8_t>(*next++);
      }
    }
    return header;
  }

 private:
  template <class Header>
  static auto lists(Header& of) -> std::array<decltype(&of.row_levels), 4> {
    return {&of.row_stretches, &of.column_stretches, &of.row_levels, &of.column_levels};
  }
};

}  // namespace detail
}  // namespace graft::entropy
