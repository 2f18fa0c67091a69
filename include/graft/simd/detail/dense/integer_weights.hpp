#pragma once

#include <graft/simd/detail/dense/implicit_gemm.hpp>
#include <graft/simd/detail/dense/run_packing.hpp>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace graft::simd::detail {

/// Packed 8-bit weights, and what it takes to make their sums those of centred codes.
class integer_weights {
 public:
  /// There is a zero point for each filter.
  integer_weights(const stored_weights& stored, bool is_signed, std::span<const std::int32_t> zeros,
                  thread_pool& pool)
      : packed_{pack(stored, is_signed, zeros, pool)} {
    if (packed_.words().per_word == 4 && packed_.size() > 0) sum_columns();
  }

  [[nodiscard]] const packed_matrix& packed() const { return packed_; }

  /// Where each column's sum has to start; null for 0. `room` has an integer for each column.
  const std::int32_t* offsets(code_format data, std::byte* room) const {
    const auto zero =
        static_cast<std::uint32_t>(implicit_gemm::unsigned_zero(data) - packed_.words().left_bias);
    if (zero == 0 || column_sums_.empty()) return nullptr;
    auto* offsets = reinterpret_cast<std::int32_t*>(room);
    for (std::size_t i = 0; i < column_sums_.size(); ++i)
      offsets[i] = static_cast<std::int32_t>(-zero * static_cast<std::uint32_t>(column_sums_[i]));
    return offsets;
  }

 private:
  static packed_matrix pack(const stored_weights& stored, bool is_signed, std::span<const std::int32_t> zeros,
                            thread_pool& pool) {
    const auto& kernels = active<integer_dense_kernels>();
    if (fit_bytes(is_signed, zeros) && kernels.quads.multiply != nullptr) {
      packed_matrix bytes = pack_codes(stored, is_signed, zeros, kernels.quads, pool);
      if (!kernels.quads.has_runs || bytes.size() == 0) return bytes;
      if (std::optional<packed_matrix> runs = in_runs(bytes, pool)) return *std::move(runs);
    }
    return pack_codes(stored, is_signed, zeros, kernels.pairs, pool);
  }

  /// As the product with a row of ones.
  void sum_columns() {
    column_sums_.resize(packed_.columns());
    const std::vector<std::uint8_t> ones(packed_.depth() * word_size,
                                         static_cast<std::uint8_t>(1 + packed_.words().left_bias));
    const row_source row = row_source::matrix(ones.data(), 0, packed_.depth());
    const requantization none{.output = stored_as::sums};
    const epilogue finish{.output = column_sums_.data(), .integer = &none};
    for (std::size_t i = 0; i < packed_.panel_count(); ++i) {
      const packed_matrix::panel panel = packed_[i];
      packed_.words().multiply(
          {row, panel.data, packed_.depth(), &finish, {0, panel.column, 1, panel.columns}});
    }
  }

  packed_matrix packed_;
  std::vector<std::int32_t> column_sums_;
};

}  // namespace graft::simd::detail
