#pragma once

#include <graft/core/os/allocation.hpp>
#include <graft/core/tensor.hpp>
#include <graft/core/thread_pool.hpp>
#include <graft/simd/gemm.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numeric>
#include <span>
#include <vector>

namespace graft::weights {

/// A weight as a row-major matrix, whose rows or whose columns each meet one input of the layer.
struct weight_matrix {
  std::size_t rows = 0;
  std::size_t columns = 0;
  bool inputs_are_rows = true;

  /// For a weight whose inputs are not known: its first axis that is longer than 1 gives the rows.
  static weight_matrix of(const tensor& weight) {
    const auto first =
        std::find_if(weight.shape().begin(), weight.shape().end(), [](auto n) { return n > 1; });
    const std::size_t rows =
        first != weight.shape().end() && to_size(*first) < weight.size() ? to_size(*first) : 1;
    return {rows, weight.size() / rows};
  }

  [[nodiscard]] std::size_t inputs() const { return inputs_are_rows ? rows : columns; }
  [[nodiscard]] std::size_t outputs() const { return inputs_are_rows ? columns : rows; }
  [[nodiscard]] std::size_t index(std::size_t input, std::size_t output) const {
    return inputs_are_rows ? input * columns + output : output * columns + input;
  }
  [[nodiscard]] std::size_t input_at(std::size_t index) const {
    return inputs_are_rows ? index / columns : index % columns;
  }
};

/// What an error in a weight costs at its layer's output.
struct input_model {
  weight_matrix matrix;
  /// For each input, the cost of a squared error, once other inputs have made up for what they can.
  std::vector<float> importance;
  /// The inputs from the quietest to the loudest, and in that order the upper Cholesky factor of their
  /// second moments. Both are empty where no input can stand in for another.
  std::vector<std::size_t> order = {};
  tensor factor = {};

  /// Every element costs the same.
  static input_model uniform(const tensor& weight) {
    const weight_matrix matrix = weight_matrix::of(weight);
    return {matrix, std::vector<float>(matrix.inputs(), 1)};
  }
};

/// Σ x xᵀ over the input vectors x that a layer saw.
struct input_moments {
  std::span<const float> sums;  ///< Square. Only the diagonal and what lies above it are read.
  std::size_t vectors = 0;
  bool has_other_readers = false;  ///< Some reader of the weight is not counted, and needs every element.
};

namespace detail {

inline constexpr std::size_t factor_block = 128;

/// Turns the upper half of a positive definite matrix into R, where RᵀR is the matrix. No pivot goes below
/// its entry of `least_pivots`, which only the rounding of floats could bring about.
inline void factorize(float* a, std::span<const float> least_pivots, thread_pool& pool) {
  const std::size_t n = least_pivots.size();
  std::vector<float> earlier_blocks(std::min(n, factor_block) * n);
  std::vector<float> own_block(n);
  for (std::size_t first = 0; first < n; first += factor_block) {
    const std::size_t height = std::min(factor_block, n - first);
    simd::gemm(height, n - first, first, {a + first, 1, n}, {a + first, n, 1}, &earlier_blocks[first], n,
               pool);
    for (std::size_t i = first; i < first + height; ++i) {
      const float* above = a + first * n + i;
      simd::gemm(1, n - i, i - first, {above, 1, n}, {above, n, 1}, &own_block[i], n, pool);
      const float* earlier = &earlier_blocks[(i - first) * n];
      float* row = a + i * n;
      const float pivot = std::sqrt(std::max(row[i] - earlier[i] - own_block[i], least_pivots[i]));
      const float inverse = 1 / pivot;
      for (std::size_t j = i + 1; j < n; ++j) row[j] = (row[j] - earlier[j] - own_block[j]) * inverse;
      row[i] = pivot;
    }
  }
}

}  // namespace detail

/// Trusts the correlations less the fewer vectors there were for each input, and takes an input that never
/// varied to be quiet, not dead. Moments that are all zero, or not finite, make every element cost the same.
template <class = void>
input_model model_inputs(const weight_matrix& matrix, const input_moments& moments, thread_pool& pool) {
  const std::size_t n = matrix.inputs();
  require(moments.sums.size() == n * n, moments.sums.size(), " moments do not suit ", n, " inputs");
  const auto energy = [&](std::size_t input) { return moments.sums[input * (n + 1)]; };
  input_model model{matrix, std::vector<float>(n, 1)};
  std::vector<std::size_t> order(n);
  std::iota(order.begin(), order.end(), 0);
  if (!std::all_of(order.begin(), order.end(), [&](std::size_t i) { return is_finite(energy(i)); }))
    return model;
  std::stable_sort(order.begin(), order.end(), [&](auto i, auto j) { return energy(i) < energy(j); });
  const auto alive = std::find_if(order.begin(), order.end(), [&](std::size_t i) { return energy(i) > 0; });
  if (alive == order.end()) return model;

  // The median sets the unit, since a few inputs of a transformer outweigh all the others.
  const float unit = std::max(energy(alive[(order.end() - alive) / 2]), 1e-8F * energy(order.back()));
  const float floor = moments.has_other_readers ? 1 : 0.02F;
  const float doubt = 0.005F + 0.2F * static_cast<float>(n) / static_cast<float>(moments.vectors);

  const tensor_buffer factor{element_type::float32, {to_int(n), to_int(n)}, os::allocate_spilled};
  float* r = factor.values<float>().data();
  std::vector<float> damping(n);
  pool.for_each(n, [&](std::size_t i) {
    for (std::size_t j = i; j < n; ++j)
      r[i * n + j] = moments.sums[std::min(order[i], order[j]) * n + std::max(order[i], order[j])] / unit;
    damping[i] = floor + doubt * r[i * (n + 1)];
    r[i * (n + 1)] += damping[i];
  });
  detail::factorize(r, damping, pool);
  for (std::size_t i = 0; i < n; ++i) model.importance[order[i]] = r[i * (n + 1)] * r[i * (n + 1)];
  model.order = std::move(order);
  model.factor = factor.share();
  return model;
}

#ifdef GRAFT_COMPILED
extern template input_model model_inputs<>(const weight_matrix&, const input_moments&, thread_pool&);
#endif

}  // namespace graft::weights
