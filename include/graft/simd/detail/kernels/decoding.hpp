#pragma once

#include <graft/simd/detail/kernels/attention_rows.hpp>
#include <graft/simd/detail/kernels/blocks.hpp>
#include <graft/simd/detail/kernels/halves.hpp>
#include <graft/simd/detail/kernels/vectors.hpp>
#include <graft/simd/detail/tables/decoding.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

// g++ 12 warns about the deliberately undefined operand inside its own AVX-512 intrinsics.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

namespace graft::simd::detail {

/// Attention over a paged cache whose elements are `Element`: floats, or the bits of float16.
template <class Set, class Element>
class paged_attention {
  using v = vectors<Set>;
  using floats = typename v::floats;
  static constexpr std::size_t page = cache_line::page_tokens;
  static constexpr std::size_t tile_rows = 6;

 public:
  template <bool AreKeys>
  [[gnu::flatten]] static void append(const cache_line& line, std::size_t first, const float* rows,
                                      std::size_t count) {
    const std::size_t size = line.size;
    for (std::size_t token = first; token < first + count; ++token, rows += size) {
      Element* to = page_of(line, token / page) + token % page * (AreKeys ? 1 : cache_line::padded(size));
      v::for_each(size, [&](std::size_t i, auto lanes) {
        if constexpr (AreKeys) {
          std::array<Element, v::width> some;
          store(v::read(rows + i, lanes), some.data());
          for (std::size_t k = 0; k < lanes; ++k) to[(i + k) * page] = some[k];
        } else {
          store(v::read(rows + i, lanes), to + i);
        }
      });
    }
  }

  [[gnu::flatten]] static void attend(const cached_attention& given, float* scores) {
    const cached_attention a = given;  // A copy, since a vector store may alias anything.
    const std::size_t stride = a.score_stride();
    const std::size_t width = cache_line::padded(a.value.size);
    float* sums = scores + a.count * stride;
    float* queries = sums + a.count * width;
    std::array<std::size_t, cached_attention::most_queries> seen;
    std::size_t keys = 0;
    for (std::size_t i = 0; i < a.count; ++i) {
      std::memcpy(queries + i * a.key.size, a.queries[i].query, a.key.size * sizeof(float));
      keys = std::max(keys, seen[i] = keys_seen(a, a.queries[i]));
    }

    for (std::size_t first = 0; first < keys; first += page) {
      const Element* next = first + page < keys ? page_of(a.key, first / page + 1) : page_of(a.value, 0);
      multiply({queries, a.key.size, page_of(a.key, first / page), page, a.key.size, scores + first, stride,
                false, next},
               a.count, std::min(page, keys - first));
    }
    std::array<float, cached_attention::most_queries> factors;
    for (std::size_t i = 0; i < a.count; ++i) {
      exponentiate(a, a.queries[i], seen[i], scores + i * stride, factors[i]);
      std::memset(scores + i * stride + seen[i], 0, (keys - seen[i]) * sizeof(float));
    }
    for (std::size_t first = 0; first < keys; first += page) {
      const Element* next = page_of(a.value, first / page + (first + page < keys ? 1 : 0));
      multiply({scores + first, stride, page_of(a.value, first / page), width, std::min(page, keys - first),
                sums, width, first > 0, next},
               a.count, a.value.size);
    }
    for (std::size_t i = 0; i < a.count; ++i) {
      v::for_each(a.value.size, [&](std::size_t j, auto lanes) {
        v::write(a.queries[i].result + j, v::load(sums + i * width + j) * floats(factors[i]), lanes);
      });
    }
  }

 private:
  struct product {
    const float* left;
    std::size_t left_stride;
    const Element* right;
    std::size_t right_stride;
    std::size_t depth;
    float* sums;
    std::size_t sums_stride;
    bool resumes;
    const Element* upcoming;  ///< The page to fetch meanwhile.
  };

  static Element* page_of(const cache_line& line, std::size_t number) {
    return reinterpret_cast<Element*>(line.pages[number] + line.offset);
  }

  static floats load(const Element* from) {
    return std::is_same_v<Element, float> ? v::load(from) : halves<Set>::load(from);
  }

  static void store(floats x, Element* to) {
    if constexpr (std::is_same_v<Element, float>) {
      x.store_unaligned(to);
    } else {
      halves<Set>::store(x, to);
    }
  }

  /// The keys after these are masked, and have no weight. So a causal mask halves the work.
  static std::size_t keys_seen(const cached_attention& a, const cached_query& q) {
    constexpr float masked = -1e30F;
    const bool by_bias = q.bias != nullptr && a.bias_step == 1;
    if (!by_bias && (q.hidden == nullptr || a.hidden_step == 0 || a.fill > masked)) return a.keys;
    for (std::size_t end = a.keys; end > 0;) {
      const std::size_t count = (end - 1) % v::width + 1;
      const std::size_t first = end - count;
      const floats added =
          by_bias ? v::read(q.bias + first, count)
                  : v::read(reinterpret_cast<const std::uint8_t*>(q.hidden) + first, count) * floats(masked);
      if (!xsimd::all(v::padded(added, count, floats(masked)) <= floats(masked))) return end;
      end = first;
    }
    return a.keys;
  }

  static void exponentiate(const cached_attention& a, const cached_query& q, std::size_t keys, float* row,
                           float& factor) {
    const attention_head head{.keys = keys,
                              .hidden = {q.hidden, 0, a.hidden_step},
                              .bias = {reinterpret_cast<const std::byte*>(q.bias), 0, a.bias_step},
                              .fill = a.fill,
                              .nan_to_zero = a.nan_to_zero};
    attention_rows<Set>::exponentiate(head, {row, 0, 0, 1}, a.scale, &factor);
  }

  /// The sums have room for whole vectors.
  static void multiply(const product& all, std::size_t rows, std::size_t columns) {
    for (std::size_t row = 0; row < rows; row += tile_rows) {
      product part = all;
      part.left += row * all.left_stride;
      part.sums += row * all.sums_stride;
      fitting_rows<tile_rows>(part, rows - row, (columns + v::width - 1) / v::width);
    }
  }

  template <std::size_t Rows>
  static void fitting_rows(const product& p, std::size_t rows, std::size_t vectors) {
    if constexpr (Rows > 1) {
      if (rows < Rows) return fitting_rows<Rows - 1>(p, rows, vectors);
    }
    constexpr std::size_t widest = v::registers == 16 && Rows > 3 ? 2 : 4;
    std::size_t done = 0;
    for (; done + widest <= vectors; done += widest) tile<Rows, widest>(p, done * v::width);
    for (; done < vectors; ++done) tile<Rows, 1>(p, done * v::width);
  }

  template <std::size_t Rows, std::size_t Vectors>
  [[gnu::noinline, gnu::flatten]] static void tile(const product& given, std::size_t column) {
    const product p = given;
    const auto each = [](auto visit) { for_each_vector<Set, Rows, Vectors>(0, visit); };
    std::array<floats, Rows * Vectors> sums;
    each([&](auto t, auto i, auto j, auto /*count*/) {
      sums[t] = p.resumes ? v::load(p.sums + i * p.sums_stride + column + j) : floats(0.0F);
    });
    for (std::size_t k = 0, at = column; k < p.depth; ++k, at += p.right_stride) {
      if constexpr (Rows < tile_rows)
        fetch_range<Set, Vectors * v::width * sizeof(Element)>(p.upcoming, at * sizeof(Element));
      for_each_vector<Set, 1, Vectors>(0, [&](auto s, auto /*row*/, auto j, auto /*count*/) {
        const floats right = load(p.right + at + j);
        for_each_vector<Set, Rows, 1>(0, [&](auto i, auto... /*place*/) {
          sums[i * Vectors + s] =
              v::multiply_add(floats(p.left[i * p.left_stride + k]), right, sums[i * Vectors + s]);
        });
      });
    }
    each([&](auto t, auto i, auto j, auto /*count*/) {
      sums[t].store_unaligned(p.sums + i * p.sums_stride + column + j);
    });
  }
};

template <class Set>
class decoding_steps {
  using v = vectors<Set>;
  using of_floats = paged_attention<Set, float>;
  using of_halves = paged_attention<Set, std::uint16_t>;

 public:
  template <bool AreKeys>
  static void append(const cache_line& line, std::size_t first, const float* rows, std::size_t count) {
    (line.has_halves ? of_halves::template append<AreKeys>
                     : of_floats::template append<AreKeys>)(line, first, rows, count);
  }

  static void attend(const cached_attention& a, float* scratch) {
    (a.key.has_halves ? of_halves::attend : of_floats::attend)(a, scratch);
  }

  [[gnu::flatten]] static void rotate(const rotation& given) {
    const rotation r = given;
    v::for_each(r.half, [&](std::size_t i, auto lanes) {
      const auto read = [&](const float* from) { return v::read(from + i, lanes); };
      const auto first = read(r.x);
      const auto second = read(r.x + r.half);
      v::write(r.y + i, first * read(r.cos) - second * read(r.sin), lanes);
      v::write(r.y + r.half + i,
               second * read(r.cos + r.second_angles) + first * read(r.sin + r.second_angles), lanes);
    });
  }
};

template <class Set>
const decoding_kernels& decoding_kernels::of() {
  using steps = decoding_steps<Set>;
  static constexpr decoding_kernels table{steps::template append<true>, steps::template append<false>,
                                          steps::attend, steps::rotate};
  return table;
}

}  // namespace graft::simd::detail

#pragma GCC diagnostic pop
