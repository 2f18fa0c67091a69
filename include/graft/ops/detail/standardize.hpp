#pragma once

#include <graft/ops/call.hpp>
#include <graft/ops/detail/strided_walk.hpp>

#include <cmath>
#include <cstddef>
#include <span>
#include <vector>

namespace graft::ops::detail {

/// Normalization of consecutive stretches of input 0, followed by the scale in input 1 and any bias in
/// input 2.
struct standardization {
  std::size_t length;  ///< Of a stretch.
  double epsilon;
  bool centres = true;          ///< Without it, the mean counts as 0.
  bool by_channel = false;      ///< The scale and bias go along axis 1 instead of broadcasting.
  std::span<float> means = {};  ///< Set for each stretch, unless empty.
  std::span<float> inverse_deviations = {};

  [[nodiscard, gnu::noinline]] ints strides_of(const node_call& op, std::size_t index) const {
    ints strides = broadcast_strides(op.has_input(index) && !by_channel ? op.shape(index) : extents{},
                                     op.shape(0).size());
    if (by_channel) strides[1] = 1;
    return strides;
  }
};

template <class T>
[[gnu::noinline]] void standardize(const node_call& op, const standardization& how) {
  const std::span<const T> x = op.read<T>(0);
  const std::span<T> y = op.write<T>();
  require(how.length > 0, "an input of shape ", op.shape(0), " has nothing to normalize");
  const auto count = static_cast<double>(how.length);
  for (std::size_t first = 0; first < x.size(); first += how.length) {
    const std::span<const T> stretch = x.subspan(first, how.length);
    double mean = 0;
    if (how.centres) {
      for (const T element : stretch) mean += element;
      mean /= count;
    }
    double squares = 0;
    for (const T element : stretch) squares += (element - mean) * (element - mean);
    const double factor = 1 / std::sqrt(squares / count + how.epsilon);
    for (std::size_t i = 0; i < how.length; ++i) y[first + i] = static_cast<T>((stretch[i] - mean) * factor);
    if (how.means.empty()) continue;
    how.means[first / how.length] = static_cast<float>(mean);
    how.inverse_deviations[first / how.length] = static_cast<float>(factor);
  }

  const std::span<const T> scale = op.read<T>(1);
  const std::span<const T> bias = op.read<T>(2);
  for_each_row(op.shape(0), {how.strides_of(op, 1), how.strides_of(op, 2)}, [&](const row& r) {
    for (std::size_t i = 0; i < r.size; ++i) {
      const T scaled = y[r.first + i] * scale[r.at(0, i)];
      y[r.first + i] = bias.empty() ? scaled : scaled + bias[r.at(1, i)];
    }
  });
}

/// The elements of a tensor in sets, each of which spans the axes on which `kept` is 1.
class element_sets {
 public:
  [[gnu::noinline]] element_sets(const extents& shape, const extents& kept)
      : shape_{shape}, strides_{broadcast_strides(kept, shape.size())}, count_{element_count(kept)} {}

  /// Calls `visit(element, set)` for each element.
  [[gnu::noinline]] void for_each(function_ref<void(std::size_t, std::size_t)> visit) const {
    for_each_row(shape_, {strides_}, [&](const row& r) {
      for (std::size_t i = 0; i < r.size; ++i) visit(r.first + i, r.at(0, i));
    });
  }

  /// The sum of `term(element, set)` for each set.
  [[nodiscard, gnu::noinline]] std::vector<double> sums(
      function_ref<double(std::size_t, std::size_t)> term) const {
    std::vector<double> totals(count_);
    for_each([&](std::size_t i, std::size_t set) { totals[set] += term(i, set); });
    return totals;
  }

  struct moments {
    std::vector<double> means;
    std::vector<double> variances;
  };

  [[nodiscard, gnu::noinline]] moments moments_of(std::span<const double> x) const {
    const double share = static_cast<double>(count_) / static_cast<double>(x.size());
    moments found;
    found.means = sums([&](std::size_t i, std::size_t /*set*/) { return x[i]; });
    for (double& mean : found.means) mean *= share;
    found.variances = sums([&](std::size_t i, std::size_t set) {
      return (x[i] - found.means[set]) * (x[i] - found.means[set]) * share;
    });
    return found;
  }

 private:
  extents shape_;
  ints strides_;
  std::size_t count_;
};

}  // namespace graft::ops::detail
