#pragma once

#include <graft/core/numeric.hpp>
#include <graft/ir/graph.hpp>
#include <graft/ops/activation.hpp>
#include <graft/ops/arithmetic.hpp>
#include <graft/ops/conversion.hpp>
#include <graft/ops/convolution.hpp>
#include <graft/ops/indexing.hpp>
#include <graft/ops/invoke.hpp>
#include <graft/ops/markers.hpp>
#include <graft/ops/math.hpp>
#include <graft/ops/matrix.hpp>
#include <graft/ops/movement.hpp>
#include <graft/ops/normalization.hpp>
#include <graft/ops/padding.hpp>
#include <graft/ops/pooling.hpp>
#include <graft/ops/rearrangement.hpp>
#include <graft/ops/reduction.hpp>
#include <graft/ops/reshaping.hpp>
#include <graft/ops/softmax.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

// Backpropagation: the vector-Jacobian product of each operator.
namespace graft::quant::detail {

template <class... Ops>
bool is_any_of(const ir::node& n) {
  return (n.is<Ops>() || ...);
}

/// One run of a node.
struct node_run {
  const ir::node* node;
  std::vector<tensor> operands;
  std::vector<tensor> results = {};
};

/// Carries gradients, which are float32, from a node's results back to one of its operands.
class adjoint {
 public:
  /// There is an entry of `gradients` for each result, and it is empty if nothing depends on that.
  adjoint(const node_run& run, std::span<const tensor> gradients, std::size_t operand, thread_pool& pool)
      : node_{*run.node}, run_{run}, gradients_{gradients}, operand_{operand}, pool_{pool} {}

  /// Empty if there is no rule for this operator and operand.
  [[nodiscard]] tensor gradient() const {
    using namespace ops;
    if (operand().size() == 0) return zeros().share();
    if (is_any_of<concat, split, slice, expand, tile, ops::gather, gather_elements, gather_nd, pad,
                  depth_to_space, space_to_depth>(node_))
      return of_movement();
    if (std::any_of(gradients_.begin() + 1, gradients_.end(), [](const tensor& g) { return !!g; })) return {};
    if (given().size() == 0) return zeros().share();
    if (is_any_of<add, sub>(node_)) return spread(given().shape(), node_.is<sub>() && operand_ == 1 ? -1 : 1);
    if (node_.is<matmul>()) return of_matmul();
    if (node_.is<gemm>()) return of_gemm();
    if (node_.is<relu>()) return of_relu();
    if (is_any_of<cast, identity, cast_hint, barrier>(node_)) return given();
    // The derivative of a step is 0, which would hide that errors do get through it.
    if (is_any_of<sign, ops::floor, ops::ceil, ops::round>(node_) || node_.op().is(trait::never_folded))
      return {};
    if (node_.op().is(trait::elementwise)) return by_differences();
    if (operand_ != 0) return {};
    if (is_any_of<reshape, flatten, squeeze, unsqueeze, cast_like>(node_))
      return given().reshaped(operand().shape());
    if (node_.is<transpose>()) return of_transpose();
    if (node_.is<softmax>()) return of_softmax<softmax>();
    if (node_.is<log_softmax>()) return of_softmax<log_softmax>();
    if (node_.is<layer_normalization>()) return of_normalization<layer_normalization>(true);
    if (node_.is<rms_normalization>()) return of_normalization<rms_normalization>(false);
    if (node_.is<batch_normalization>() && node_.output_count() == 1) return by_differences();
    if (node_.is<reduce_sum>()) return of_reduction(kept_by<reduce_sum>(), false);
    if (node_.is<reduce_mean>()) return of_reduction(kept_by<reduce_mean>(), true);
    if (node_.is<global_average_pool>()) return of_reduction(given().shape(), true);
    if (node_.is<conv>()) return of_conv();
    if (node_.is<max_pool>()) return of_max_pool();
    if (node_.is<average_pool>()) return of_average_pool();
    return {};
  }

 private:
  using row = ops::detail::row;

  [[nodiscard]] const tensor& operand() const { return run_.operands[operand_]; }
  [[nodiscard]] const tensor& given() const { return gradients_[0]; }

  [[nodiscard]] tensor_buffer blank() const { return {element_type::float32, operand().shape()}; }
  [[nodiscard]] tensor_buffer zeros() const {
    tensor_buffer buffer = blank();
    std::fill_n(buffer.values<float>().begin(), operand().size(), 0.0F);
    return buffer;
  }

  [[nodiscard]] std::vector<tensor> rerun(std::span<const tensor> operands, std::size_t results = 1) const {
    graft::detail::lone_host host{pool_};
    return invoke(node_.op(), node_.attributes, operands, results, host);
  }

  /// Calls `visit(element of the operand, element of shape)`, for an operand that broadcasts to `shape`.
  template <class Visit>
  static void broadcast(const extents& from, const extents& shape, Visit visit) {
    ops::detail::for_each_row(shape, {ops::detail::broadcast_strides(from, shape.size())}, [&](const row& r) {
      for (std::size_t i = 0; i < r.size; ++i) visit(r.at(0, i), r.first + i);
    });
  }

  /// For an operand that is broadcast to `shape` and multiplied by `factor`.
  [[nodiscard]] tensor spread(const extents& shape, float factor) const {
    if (factor == 1 && operand().size() == given().size()) return given().reshaped(operand().shape());
    const tensor_buffer result = zeros();
    const std::span<float> sums = result.values<float>();
    const elements<float> g = given().values<float>();
    broadcast(operand().shape(), shape, [&](std::size_t own, std::size_t i) { sums[own] += factor * g[i]; });
    return result.share();
  }

  [[nodiscard]] tensor of_relu() const {
    const tensor_buffer result = blank();
    const elements<float> x = operand().values<float>();
    const elements<float> g = given().values<float>();
    std::transform(x.begin(), x.end(), g.begin(), result.values<float>().begin(),
                   [](float value, float slope) { return static_cast<float>(value > 0) * slope; });
    return result.share();
  }

  /// Each result comes from one element of the operand, so one run with all of them nudged gives every slope.
  [[nodiscard]] tensor by_differences() const {
    std::vector<tensor> operands = run_.operands;
    for (tensor& each : operands) each = is_float(each.type()) ? each.converted(element_type::float32) : each;
    const bool is_precise = run_.results[0].type() == element_type::float32;
    const elements<float> before = (is_precise ? run_.results[0] : rerun(operands)[0]).values<float>();
    const elements<float> x = operands[operand_].values<float>();

    double magnitudes = 0;
    for (const float value : x) magnitudes += std::abs(value) < 1e9F ? std::abs(value) : 0;  // Not masks.
    const float least = static_cast<float>(0x1p-14 * magnitudes / static_cast<double>(x.size())) + 1e-30F;
    const tensor_buffer moved = blank();
    const std::span<float> nudged = moved.values<float>();
    for (std::size_t i = 0; i < x.size(); ++i) nudged[i] = x[i] + 0x1p-10F * std::abs(x[i]) + least;
    operands[operand_] = moved.share();
    const elements<float> after = rerun(operands)[0].values<float>();

    const tensor_buffer result = zeros();
    const std::span<float> sums = result.values<float>();
    const elements<float> g = given().values<float>();
    broadcast(operand().shape(), given().shape(), [&](std::size_t own, std::size_t i) {
      const float slope = (after[i] - before[i]) / (nudged[own] - x[own]);
      sums[own] += is_finite(slope) ? slope * g[i] : 0;
    });
    return result.share();
  }

  /// Runs the operator on the elements' indices, from 1 up, to learn where each one goes.
  [[nodiscard]] tensor of_movement() const {
    std::vector<tensor> operands = run_.operands;
    for (std::size_t i = 0; i < operands.size(); ++i) {
      if (!is_float(operands[i].type())) continue;
      const tensor_buffer numbers{element_type::int32, operands[i].shape()};
      const std::span<std::int32_t> all = numbers.values<std::int32_t>();
      i == operand_ ? std::iota(all.begin(), all.end(), 1) : std::fill(all.begin(), all.end(), 0);
      operands[i] = numbers.share();
    }
    const std::vector<tensor> moved = rerun(operands, gradients_.size());
    const tensor_buffer result = zeros();
    for (std::size_t i = 0; i < moved.size(); ++i) {
      if (gradients_[i]) scatter(gradients_[i], moved[i], 1, result.values<float>());
    }
    return result.share();
  }

  static void scatter(const tensor& gradient, const tensor& places, std::int32_t first,
                      std::span<float> sums) {
    const elements<float> g = gradient.values<float>();
    const elements<std::int32_t> to = places.values<std::int32_t>();
    for (std::size_t i = 0; i < g.size(); ++i) {
      if (to[i] >= first) sums[to_size(to[i] - first)] += g[i];
    }
  }

  [[nodiscard]] tensor of_transpose() const {
    const ints order = ops::transpose::order(node_.attribute<ops::transpose, "perm">(), operand().rank());
    ints back(order.size());
    for (std::size_t axis = 0; axis < order.size(); ++axis) back[to_size(order[axis])] = to_int(axis);
    return evaluate<ops::transpose>(pool_, {given()}, attr<"perm"> = std::move(back));
  }

  [[nodiscard]] tensor of_matmul() const {
    const ops::detail::matmul_layout of{run_.operands[0].shape(), run_.operands[1].shape()};
    const elements<float> other = run_.operands[1 - operand_].values<float>();
    const elements<float> g = given().values<float>();
    const tensor_buffer result = zeros();
    std::vector<float> part(of.k * (operand_ == 0 ? of.m : of.n));
    ops::detail::for_each_row(of.batch, {of.a_strides, of.b_strides}, [&](const row& r) {
      for (std::size_t i = 0; i < r.size; ++i) {
        const simd::matrix_view slopes{&g[(r.first + i) * of.m * of.n], of.n, 1};
        if (operand_ == 0) {
          simd::gemm(of.m, of.k, of.n, slopes, {&other[r.at(1, i) * of.k * of.n], 1, of.n}, part.data(), of.k,
                     pool_);
        } else {
          simd::gemm(of.k, of.n, of.m, {&other[r.at(0, i) * of.m * of.k], 1, of.k}, slopes, part.data(), of.n,
                     pool_);
        }
        float* sums = &result.values<float>()[r.at(operand_, i) * part.size()];
        for (std::size_t j = 0; j < part.size(); ++j) sums[j] += part[j];
      }
    });
    return result.share();
  }

  [[nodiscard]] tensor of_gemm() const {
    if (operand_ == 2) return spread(given().shape(), node_.attribute<ops::gemm, "beta">());
    const auto product = [&](const tensor& a, bool turn_a, const tensor& b, bool turn_b) {
      return evaluate<ops::gemm>(pool_, {a, b}, attr<"alpha"> = node_.attribute<ops::gemm, "alpha">(),
                                 attr<"transA"> = turn_a, attr<"transB"> = turn_b);
    };
    const tensor other = run_.operands[1 - operand_].converted(element_type::float32);
    const bool turns_a = node_.attribute<ops::gemm, "transA">();
    const bool turns_b = node_.attribute<ops::gemm, "transB">();
    if (operand_ == 0)
      return turns_a ? product(other, turns_b, given(), true) : product(given(), false, other, !turns_b);
    return turns_b ? product(given(), true, other, turns_a) : product(other, !turns_a, given(), false);
  }

  template <class Op>
  [[nodiscard]] tensor of_softmax() const {
    axis_split along =
        split_at(operand().shape(), normalize_axis(node_.attribute<Op, "axis">(), operand().rank()));
    if (node_.attribute<Op, "flatten">()) along = {along.outer, along.extent * along.inner, 1};
    const bool is_log = node_.is<ops::log_softmax>();
    const elements<float> y = run_.results[0].values<float>();
    const elements<float> g = given().values<float>();
    const tensor_buffer result = blank();
    const std::span<float> slopes = result.values<float>();
    for (std::size_t line = 0; line < along.outer * along.inner; ++line) {
      const std::size_t begin = line / along.inner * along.extent * along.inner + line % along.inner;
      const std::size_t end = begin + along.extent * along.inner;
      float shared = 0;
      for (std::size_t i = begin; i < end; i += along.inner) shared += is_log ? g[i] : g[i] * y[i];
      for (std::size_t i = begin; i < end; i += along.inner)
        slopes[i] = is_log ? g[i] - shared * std::exp(y[i]) : y[i] * (g[i] - shared);
    }
    return result.share();
  }

  template <class Op>
  [[nodiscard]] tensor of_normalization(bool centres) const {
    const tensor_buffer result = blank();
    const std::span<float> slopes = result.values<float>();
    const elements<float> x = operand().values<float>();
    const elements<float> scale = run_.operands[1].values<float>();
    const elements<float> g = given().values<float>();
    broadcast(run_.operands[1].shape(), operand().shape(),
              [&](std::size_t own, std::size_t i) { slopes[i] = scale[own] * g[i]; });

    const std::size_t axis = normalize_axis(node_.attribute<Op, "axis">(), operand().rank());
    const std::size_t length = element_count(std::span{operand().shape()}.subspan(axis));
    for (std::size_t first = 0; first < x.size(); first += length) {
      const auto mean_of = [&](auto term) {
        double sum = 0;
        for (std::size_t i = first; i < first + length; ++i) sum += term(i);
        return sum / static_cast<double>(length);
      };
      const double mean = centres ? mean_of([&](std::size_t i) { return x[i]; }) : 0;
      const double shift = centres ? mean_of([&](std::size_t i) { return slopes[i]; }) : 0;
      const double variance = mean_of([&](std::size_t i) { return (x[i] - mean) * (x[i] - mean); }) +
                              node_.attribute<Op, "epsilon">();
      const double growth = mean_of([&](std::size_t i) { return slopes[i] * (x[i] - mean); }) / variance;
      const double factor = 1 / std::sqrt(variance);
      for (std::size_t i = first; i < first + length; ++i)
        slopes[i] = static_cast<float>((slopes[i] - shift - growth * (x[i] - mean)) * factor);
    }
    return result.share();
  }

  template <class Op>
  [[nodiscard]] extents kept_by() const {
    const bool has_axes = run_.operands.size() > 1 && run_.operands[1];
    const ints axes = has_axes ? run_.operands[1].to_vector<std::int64_t>() : ints{};
    extents kept = operand().shape();
    for (const std::size_t axis :
         ops::detail::reduced_axes(axes, kept.size(), node_.attribute<Op, "noop_with_empty_axes">()))
      kept[axis] = 1;
    return kept;
  }

  [[nodiscard]] tensor of_reduction(const extents& kept, bool averages) const {
    const tensor_buffer result = blank();
    const std::span<float> slopes = result.values<float>();
    const elements<float> g = given().values<float>();
    const float share = averages ? static_cast<float>(g.size()) / static_cast<float>(slopes.size()) : 1;
    broadcast(kept, operand().shape(), [&](std::size_t own, std::size_t i) { slopes[i] = share * g[own]; });
    return result.share();
  }

  [[nodiscard]] tensor of_conv() const {
    const ops::detail::convolution_layout layout{ops::detail::window_of<ops::conv>(node_.attributes),
                                                 node_.attribute<ops::conv, "group">(), operand().shape(),
                                                 run_.operands[1].shape(), given().shape()};
    const tensor_buffer result = zeros();
    ops::detail::convolve_back(layout, given().values<float>().data(),
                               run_.operands[1].values<float>().data(), result.values<float>().data(), pool_);
    return result.share();
  }

  [[nodiscard]] tensor of_max_pool() const {
    if (node_.attribute<ops::max_pool, "storage_order">()) return {};
    const tensor_buffer result = zeros();
    scatter(given(), rerun(run_.operands, 2)[1], 0, result.values<float>());
    return result.share();
  }

  /// Takes padding not to count, which is wrong by a little at the border if it does.
  [[nodiscard]] tensor of_average_pool() const {
    const ops::detail::placed_window window =
        ops::detail::window_of<ops::average_pool>(node_.attributes)
            .place(node_.attribute<ops::average_pool, "kernel_shape">(), operand().shape(), given().shape());
    const std::size_t positions = window.positions();
    const std::vector<ops::detail::window_run> runs = window.runs(0, positions);
    std::vector<float> taps(positions);
    for (const ops::detail::window_run& run : runs) {
      for (std::size_t i = 0; i < run.length; ++i) ++taps[run.position + i];
    }
    const tensor_buffer result = zeros();
    const elements<float> g = given().values<float>();
    const std::size_t step = window.step();
    for (std::size_t plane = 0; plane < g.size() / positions; ++plane) {
      float* image = &result.values<float>()[plane * window.image_size()];
      for (const ops::detail::window_run& run : runs) {
        for (std::size_t i = 0; i < run.length; ++i)
          image[run.element + i * step] += g[plane * positions + run.position + i] / taps[run.position + i];
      }
    }
    return result.share();
  }

  const ir::node& node_;
  const node_run& run_;
  std::span<const tensor> gradients_;
  std::size_t operand_;
  thread_pool& pool_;
};

}  // namespace graft::quant::detail
