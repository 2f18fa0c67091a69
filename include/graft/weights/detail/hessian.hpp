#pragma once

#include <graft/core/os/allocation.hpp>
#include <graft/core/tensor.hpp>
#include <graft/core/thread_pool.hpp>
#include <graft/weights/detail/cholesky.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <memory>
#include <numeric>
#include <span>
#include <vector>

// The Hessian of a layer's squared error in its weight is Σ x xᵀ over its inputs x. GPTQ rounds by its
// factor.
namespace graft::weights::detail {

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

/// What an error in a weight costs: a damped and factorized Hessian, or only its diagonal.
struct hessian {
  weight_matrix matrix;
  /// For each input, the cost of a squared error, once other inputs have made up for what they can.
  std::vector<float> importance;
  /// The inputs from the quietest to the loudest, and in that order the upper Cholesky factor of their
  /// second moments. Both are empty where no input can stand in for another.
  std::vector<std::size_t> order = {};
  tensor factor = {};
  /// For each output, a factor on those costs. Empty if they are all 1.
  std::vector<float> output_importance = {};
  /// The same for the gradients of the outputs, with a factor. Null unless one output can stand in for
  /// another.
  std::shared_ptr<const hessian> outputs = nullptr;

  /// Every element costs the same.
  static hessian uniform(const tensor& weight) {
    const weight_matrix matrix = weight_matrix::of(weight);
    return {matrix, std::vector<float>(matrix.inputs(), 1)};
  }
};

/// Σ x xᵀ over the input vectors x that a layer saw.
struct input_moments {
  std::span<const float> sums;  ///< Square. Only the diagonal and what lies above it are read.
  std::size_t vectors = 0;
  std::span<const float> unseen = {};  ///< Other vectors, one after another, that are not in the sums.
};

/// What each entry of the moments' diagonal gains.
struct damping {
  float floor = 0.02F;  ///< Times the median entry.
  float ridge = 0.2F;   ///< Times the entry itself, and times the inputs for each vector.
};

/// The factor of the moments, in `order` and in multiples of `unit`, once each diagonal entry d has gained
/// `floor + ridge * d`.
inline tensor damped_factor(std::span<const float> sums, std::span<const std::size_t> order, float unit,
                            float floor, float ridge, thread_pool& pool) {
  const std::size_t n = order.size();
  const tensor_buffer factor{element_type::float32, {to_int(n), to_int(n)}, os::allocate_spilled};
  float* r = factor.values<float>().data();
  std::vector<float> damping(n);
  pool.for_each(n, [&](std::size_t i) {
    for (std::size_t j = i; j < n; ++j)
      r[i * n + j] = sums[std::min(order[i], order[j]) * n + std::max(order[i], order[j])] / unit;
    damping[i] = floor + ridge * r[i * (n + 1)];
    r[i * (n + 1)] += damping[i];
  });
  factorize(r, damping, pool);
  return factor.share();
}

/// The logarithm, but for a constant, of the noise that some vectors meet in a weight that was rounded by
/// this factor to a given size.
inline double log_noise(const tensor& factor, std::span<const std::size_t> order,
                        std::span<const float> vectors, thread_pool& pool) {
  const std::size_t n = order.size();
  const std::size_t count = vectors.size() / n;
  std::vector<float> columns(vectors.size());
  for (std::size_t i = 0; i < n; ++i) {
    for (std::size_t j = 0; j < count; ++j) columns[i * count + j] = vectors[j * n + order[i]];
  }
  const elements<float> r = factor.values<float>();
  whiten(r.data(), n, columns, pool);
  double energy = 0;
  for (const double z : columns) energy += z * z;
  double log_pivots = 0;
  for (std::size_t i = 0; i < n; ++i) log_pivots += std::log(r[i * (n + 1)]);
  return std::log(energy) + 2 * log_pivots / static_cast<double>(n);
}

/// Damps more the fewer vectors there were for each input, and more again while that lowers the noise on the
/// unseen vectors. An input that was always 0 keeps some importance, as other data may use it. Moments that
/// are all zero, or not finite, make every element cost the same.
template <class = void>
hessian damped_hessian(const weight_matrix& matrix, const input_moments& moments, damping least,
                       thread_pool& pool) {
  const std::size_t n = matrix.inputs();
  require(moments.sums.size() == n * n, moments.sums.size(), " moments do not suit ", n, " inputs");
  const auto energy = [&](std::size_t input) { return moments.sums[input * (n + 1)]; };
  hessian model{matrix, std::vector<float>(n, 1)};
  std::vector<std::size_t> order(n);
  std::iota(order.begin(), order.end(), 0);
  if (!std::all_of(order.begin(), order.end(), [&](std::size_t i) { return is_finite(energy(i)); }))
    return model;
  std::stable_sort(order.begin(), order.end(), [&](auto i, auto j) { return energy(i) < energy(j); });
  const auto alive = std::find_if(order.begin(), order.end(), [&](std::size_t i) { return energy(i) > 0; });
  if (alive == order.end()) return model;

  // The median sets the unit, since a few inputs of a transformer outweigh all the others.
  const float unit = std::max(energy(alive[(order.end() - alive) / 2]), 1e-8F * energy(order.back()));

  const float ridge = 0.005F + least.ridge * static_cast<float>(n) / static_cast<float>(moments.vectors);

  double least_noise = 0;
  for (const float more : {0.0F, 0.08F, 0.3F, 1.0F}) {
    tensor factor = damped_factor(moments.sums, order, unit, least.floor + more, ridge + more / 2, pool);
    const double noise = moments.unseen.empty() ? 0 : log_noise(factor, order, moments.unseen, pool);
    if (model.factor && !(is_finite(noise) && noise < least_noise)) break;
    model.factor = std::move(factor);
    least_noise = noise;
    if (moments.unseen.empty()) break;
  }
  const elements<float> r = model.factor.values<float>();
  for (std::size_t i = 0; i < n; ++i) model.importance[order[i]] = r[i * (n + 1)] * r[i * (n + 1)];
  model.order = std::move(order);
  return model;
}

#ifdef GRAFT_COMPILED
extern template hessian damped_hessian<>(const weight_matrix&, const input_moments&, damping, thread_pool&);
#endif

}  // namespace graft::weights::detail
