#pragma once

#include <graft/core/numeric.hpp>
#include <graft/ops/entropy/code_reader.hpp>
#include <graft/ops/entropy/code_writer.hpp>

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numbers>
#include <vector>

namespace graft::entropy {

/// No stretch, and no level, is higher.
inline constexpr std::uint8_t highest_stretch = 40;

/// A stretch widens the step of a row or a column by half an octave for each unit.
inline float factor_of(std::uint8_t stretch) {
  return std::ldexp(stretch % 2 == 1 ? std::numbers::sqrt2_v<float> : 1.0F, stretch / 2);
}

/// A weight as a row-major matrix, and the values that its codes stand for.
struct weight_grid {
  std::size_t rows = 0;
  std::size_t columns = 0;
  code_meaning meaning = {};
  std::vector<std::uint8_t> row_stretches = {};  ///< One for each row, or none.
  std::vector<std::uint8_t> column_stretches = {};
};

namespace detail {

/// All that a stream says before its codes. The four lists are entropy coded too, each in its own context.
struct weight_header : weight_grid {
  std::vector<std::uint8_t> row_levels = {};
  std::vector<std::uint8_t> column_levels = {};

  [[nodiscard]] code_layout layout() const { return {rows, columns, row_levels, column_levels}; }

  void write(byte_writer& out) const {
    out.number(rows);
    out.real(meaning.step);
    out.real(meaning.offset);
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

  static weight_header read(byte_reader& in, std::size_t size) {
    weight_header header;
    header.rows = in.number(SIZE_MAX);
    require_intact(header.rows > 0 && size > 0 && size % header.rows == 0,
                   "it does not have its node's shape");
    header.columns = size / header.rows;
    header.meaning = {in.real(), in.real()};
    require_intact(is_finite(header.meaning.step) && is_finite(header.meaning.offset),
                   "its step is not finite");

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
      for (std::uint8_t& entry : *list) {
        require_intact(*next >= 0 && *next <= highest_stretch, "a level or a stretch is out of range");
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
