#pragma once

#include <graft/codec/weight_stream.hpp>
#include <graft/core/detail/seeds.hpp>
#include <graft/core/os/allocation.hpp>
#include <graft/simd/float_view.hpp>
#include <graft/weights/detail/cholesky.hpp>
#include <graft/weights/detail/floats.hpp>
#include <graft/weights/detail/stretched_lines.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace graft::weights::detail {

/// The few directions along which a matrix is much larger than along the rest. As a product of two thin
/// matrices they take fewer bits than they add to every code. That product is rounded coarsely, since the
/// codes of the remainder make up for its errors.
class low_rank_part {
 public:
  /// None where it would save no bits, or would fill in the zeros of a pruned matrix.
  static std::optional<low_rank_part> of(simd::float_view matrix, std::size_t rows, thread_pool& pool) {
    constexpr std::size_t shortest_side = 128;
    const std::size_t columns = matrix.size() / rows;
    if (std::min(rows, columns) < shortest_side) return std::nullopt;
    std::size_t zeros = 0;
    for (std::size_t i = 0; i < matrix.size(); ++i) zeros += matrix[i] == 0 ? 1U : 0U;
    if (zeros > matrix.size() / 1000) return std::nullopt;

    low_rank_part part{matrix, rows, columns};
    const tensor_buffer even{element_type::float32, {to_int(matrix.size())}, os::allocate_spilled};
    const double energy = part.level(matrix, even.values<float>());
    part.find_directions(even.values<float>().data(), pool);
    part.keep_what_pays(energy);
    return part.sizes_.empty() ? std::nullopt : std::optional{std::move(part)};
  }

  /// For a matrix that is to have this noise over signal. The more that is, the less of the part is left.
  [[nodiscard]] entropy::thin_product encode(double noise, thread_pool& pool) const {
    const std::size_t rank = sizes_.size();
    const double step = std::sqrt(12 * (remainder_ + std::min(noise, 1e12) * mean_square_));
    const stretched_lines directions{energies(), rank};
    const double right_step = step / std::sqrt(directions.top_importance);
    const auto code = [](double steps) { return nearest_code(static_cast<float>(steps), -widest, widest); };
    std::vector<std::int32_t> left(rows_ * rank);
    std::vector<std::int32_t> right(rank * columns_);
    for (std::size_t k = 0; k < rank; ++k) {
      for (std::size_t i = 0; i < rows_; ++i)
        left[i * rank + k] = code(left_[k * rows_ + i] * sizes_[k] / step);
      for (std::size_t j = 0; j < columns_; ++j)
        right[k * columns_ + j] =
            code(right_[k * columns_ + j] / (sizes_[k] * right_step * directions.factors[k]));
    }
    return {rank, entropy::encode_weight(left, {rows_, rank, {step * unit_}, down_.stretches}, pool),
            entropy::encode_weight(
                right, {rank, columns_, {right_step}, directions.stretches, across_.stretches}, pool)};
  }

 private:
  static constexpr float widest = 1 << 22;

  /// Gives each row, and then each column, a factor by its size, as the coder's contexts will.
  low_rank_part(simd::float_view matrix, std::size_t rows, std::size_t columns)
      : rows_{rows}, columns_{columns} {
    std::vector<double> sums(rows);
    for (std::size_t i = 0; i < rows; ++i) {
      for (std::size_t j = 0; j < columns; ++j) sums[i] += std::abs(matrix[i * columns + j]);
    }
    down_ = by_size(sums);
    sums.assign(columns, 0);
    for (std::size_t i = 0; i < rows; ++i) {
      for (std::size_t j = 0; j < columns; ++j)
        sums[j] += std::abs(matrix[i * columns + j]) / down_.factors[i];
    }
    across_ = by_size(sums);
    for (std::size_t j = 0; j < columns; ++j)
      unit_ += sums[j] / across_.factors[j] / static_cast<double>(matrix.size());
  }

  static stretched_lines by_size(const std::vector<double>& sums) {
    constexpr double least = 0x1p-10;
    const double most = *std::max_element(sums.begin(), sums.end());
    std::vector<float> inverse_squares;
    inverse_squares.reserve(sums.size());
    for (const double sum : sums)
      inverse_squares.push_back(static_cast<float>(std::pow(std::max(sum / most, least), -2)));
    return {inverse_squares, sums.size()};
  }

  /// Divides by those factors, and returns the energy that this leaves.
  double level(simd::float_view matrix, std::span<float> even) {
    double energy = 0;
    for (std::size_t i = 0; i < rows_; ++i) {
      for (std::size_t j = 0; j < columns_; ++j) {
        const double value = matrix[i * columns_ + j] / (unit_ * down_.factors[i] * across_.factors[j]);
        even[i * columns_ + j] = static_cast<float>(value);
        energy += value * value;
      }
    }
    mean_square_ = energy / static_cast<double>(even.size());
    return energy;
  }

  /// Orthogonal iteration, which leaves the largest directions about first.
  void find_directions(const float* even, thread_pool& pool) {
    constexpr int rounds = 4;
    const std::size_t rank = std::min(entropy::thin_product::highest_rank, std::min(rows_, columns_) / 4);
    left_.resize(rank * rows_);
    right_.resize(rank * columns_);
    for (std::size_t i = 0; i < right_.size(); ++i)
      right_[i] = graft::detail::mix_seeds(0, i) % 2 == 0 ? 1 : -1;
    for (int round = 0; round < rounds; ++round) {
      orthonormalize(right_, rank, pool);
      simd::gemm(rank, rows_, columns_, {right_.data(), columns_, 1}, {even, 1, columns_}, left_.data(),
                 rows_, pool);
      orthonormalize(left_, rank, pool);
      simd::gemm(rank, columns_, rows_, {left_.data(), rows_, 1}, {even, columns_, 1}, right_.data(),
                 columns_, pool);
    }
    for (std::size_t k = 0; k < rank; ++k) {
      const float* row = &right_[k * columns_];
      sizes_.push_back(std::sqrt(std::inner_product(row, row + columns_, row, 0.0)));
    }
  }

  /// Takes the rank at which normal codes would need the fewest bits.
  void keep_what_pays(double energy) {
    constexpr double rounding_loss = 1.35;  // Each number of the product adds its own rounding error.
    constexpr double least_saving = 0.01;
    const auto elements = static_cast<double>(rows_ * columns_);
    const auto numbers = static_cast<double>(rows_ + columns_);
    std::size_t best = 0;
    double fewest = std::log(mean_square_) - least_saving;
    for (std::size_t rank = 1; rank <= sizes_.size(); ++rank) {
      energy -= sizes_[rank - 1] * sizes_[rank - 1];
      const double remainder = std::max(energy / elements, 1e-4 * mean_square_);
      double cost = std::log(remainder);
      for (const double size : std::span{sizes_}.first(rank))
        cost += numbers / elements *
                (std::log(std::max(size * size / (numbers * remainder), 1.0)) + rounding_loss);
      if (!is_finite(energy) || cost >= fewest) continue;
      fewest = cost;
      best = rank;
      remainder_ = remainder;
    }
    sizes_.resize(best);
    left_ = {left_.data(), left_.data() + best * rows_};
    right_ = {right_.data(), right_.data() + best * columns_};
  }

  [[nodiscard]] std::vector<float> energies() const {
    std::vector<float> squares;
    squares.reserve(sizes_.size());
    for (const double size : sizes_) squares.push_back(static_cast<float>(size * size));
    return squares;
  }

  std::size_t rows_;
  std::size_t columns_;
  stretched_lines down_;
  stretched_lines across_;
  double unit_ = 0;
  // All that follows is of the matrix over its unit and its factors.
  double mean_square_ = 0;
  double remainder_ = 0;       ///< The mean square without the part.
  std::vector<float> left_;    ///< Orthonormal rows, one for each direction.
  std::vector<float> right_;   ///< Those, times the matrix.
  std::vector<double> sizes_;  ///< The norm of each row of `right_`.
};

}  // namespace graft::weights::detail
