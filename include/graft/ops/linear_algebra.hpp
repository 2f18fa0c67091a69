#pragma once

#include <graft/ops/call.hpp>
#include <graft/ops/detail/products.hpp>
#include <graft/ops/detail/type_history.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace graft::ops {
namespace detail {

/// An Einsum equation with a label for every axis. Those of an ellipsis are numbers below any letter.
struct einsum_equation {
  static constexpr std::size_t label_count = 128;

  std::vector<std::string> inputs;
  std::string output;

  [[gnu::noinline]] einsum_equation(std::string_view equation, std::span<const std::size_t> ranks) {
    std::string compact{equation};
    std::erase(compact, ' ');
    const std::size_t arrow = compact.find("->");
    const std::string_view left = std::string_view{compact}.substr(0, arrow);
    require(to_size(std::count(left.begin(), left.end(), ',')) + 1 == ranks.size(), "the equation '",
            equation, "' does not have ", ranks.size(), " inputs");
    std::string all;
    std::size_t widest = 0;
    for (std::size_t start = 0; const std::size_t rank : ranks) {
      const std::string_view term = left.substr(start, left.find(',', start) - start);
      start += term.size() + 1;
      const bool elides = term.find("...") != std::string_view::npos;
      const std::size_t letters = term.size() - (elides ? 3 : 0);
      require(elides ? letters <= rank && rank - letters < 'A' : letters == rank, "the term '", term,
              "' does not suit an input of rank ", rank);
      widest = std::max(widest, rank - letters);
      all += inputs.emplace_back(labels_of(term, rank - letters));
    }

    std::string right = arrow == std::string::npos ? "..." : compact.substr(arrow + 2);
    for (char letter = 'A'; arrow == std::string::npos && letter <= 'z'; ++letter) {
      if (std::count(all.begin(), all.end(), letter) == 1) right += letter;
    }
    output = labels_of(right, widest);
    for (const char label : output) {
      require(all.find(label) != std::string::npos && output.find(label) == output.rfind(label),
              "the output of '", equation, "' repeats a label or has a new one");
    }
  }

 private:
  static std::string labels_of(std::string_view term, std::size_t elided) {
    const std::size_t dots = term.find("...");
    std::string labels;
    for (std::size_t i = 0; i < term.size(); ++i) {
      if (i == dots) {
        for (std::size_t from_end = elided; from_end > 0; --from_end) labels += static_cast<char>(from_end);
        i += 2;
      } else {
        require((term[i] | ' ') >= 'a' && (term[i] | ' ') <= 'z', "the term '", term, "' is malformed");
        labels += term[i];
      }
    }
    return labels;
  }
};

/// A tensor of 4 or 8 bytes an element, with a label for each axis.
struct labelled_tensor {
  tensor value;
  std::string labels;

  /// Rearranged to `wanted`: a repeated label takes the diagonal, and a missing one broadcasts.
  [[nodiscard, gnu::noinline]] tensor arranged(const std::string& wanted, const ints& extent_of) const {
    const ints own = broadcast_strides(value.shape(), value.rank());
    extents shape(wanted.size());
    ints strides(wanted.size());
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      shape[i] = extent_of[to_size(wanted[i])];
      for (std::size_t axis = 0; axis < labels.size(); ++axis)
        strides[i] += labels[axis] == wanted[i] ? own[axis] : 0;
    }
    if (wanted == labels && shape == value.shape()) return value;
    const tensor_buffer result{value.type(), shape};
    const std::size_t width = bit_width(value.type()) / 8;
    for_each_row(shape, {strides}, [&](const row& r) {
      for (std::size_t i = 0; i < r.size; ++i)
        std::copy_n(&value.bytes()[r.at(0, i) * width], width, &result.bytes()[(r.first + i) * width]);
    });
    return result.share();
  }
};

/// Multiplies two operands as a batch of matrices, summing over the labels that are not `needed` later.
[[gnu::noinline]] inline labelled_tensor contract(const labelled_tensor& a, const labelled_tensor& b,
                                                  const std::string& needed, const ints& extent_of,
                                                  thread_pool& pool) {
  std::string batch;
  std::string rows;
  std::string columns;
  std::string summed;
  const std::string both = a.labels + b.labels;
  for (std::size_t i = 0; i < both.size(); ++i) {
    if (both.find(both[i]) < i) continue;
    const bool in_b = b.labels.find(both[i]) != std::string::npos;
    const bool kept = needed.find(both[i]) != std::string::npos;
    (!kept ? summed : i >= a.labels.size() ? columns : in_b ? batch : rows) += both[i];
  }
  const auto shape_of = [&](const std::string& labels) {
    extents shape;
    for (const char label : labels) shape.push_back(extent_of[to_size(label)]);
    return shape;
  };
  const auto size_of = [&](const std::string& labels) { return to_int(element_count(shape_of(labels))); };
  const tensor left = a.arranged(batch + rows + summed, extent_of);
  const tensor right = b.arranged(batch + summed + columns, extent_of);
  const std::string labels = batch + rows + columns;
  const tensor_buffer result{left.type(), shape_of(labels)};
  const matmul_layout layout{{size_of(batch), size_of(rows), size_of(summed)},
                             {size_of(batch), size_of(summed), size_of(columns)}};
  const auto multiply = [&]<class T>(T /*type*/) {
    multiply_batches(layout, left.values<T>().data(), right.values<T>().data(), result.values<T>().data(),
                     pool);
  };
  switch (left.type()) {
    case element_type::float32: multiply(float{}); break;
    case element_type::float64: multiply(double{}); break;
    default: multiply(std::uint64_t{});
  }
  return {result.share(), labels};
}

}  // namespace detail

struct einsum {
  static constexpr auto signature = standard("Einsum")
                                        .since(12)
                                        .inputs(port("Inputs", "T").variadic())
                                        .outputs(port("Output", "T"))
                                        .types(detail::any_number(28))
                                        .attributes(required_attribute<std::string>("equation"));

  static void infer(inference<einsum> op) {
    std::vector<std::size_t> ranks(op.input_count());
    for (std::size_t i = 0; i < ranks.size(); ++i) ranks[i] = op.shape(i).size();
    const detail::einsum_equation equation{op[attr<"equation">], ranks};
    symbolic_shape extent_of(detail::einsum_equation::label_count, 1);
    for (std::size_t i = 0; i < ranks.size(); ++i) {
      const std::string& labels = equation.inputs[i];
      for (std::size_t axis = 0; axis < labels.size(); ++axis) {
        dim& extent = extent_of[to_size(labels[axis])];
        extent = broadcast(extent, unify(op.shape(i)[axis], op.shape(i)[labels.find(labels[axis])]));
      }
    }
    symbolic_shape& y = op.output().shape.emplace();
    for (const char label : equation.output) y.push_back(extent_of[to_size(label)]);
  }

  static void compute(call<einsum> op) {
    std::vector<std::size_t> ranks(op.input_count());
    for (std::size_t i = 0; i < ranks.size(); ++i) ranks[i] = op.shape(i).size();
    const detail::einsum_equation equation{op[attr<"equation">], ranks};
    ints extent_of(detail::einsum_equation::label_count, 1);
    for (std::size_t i = 0; i < ranks.size(); ++i) {
      for (std::size_t axis = 0; axis < ranks[i]; ++axis) {
        if (op.shape(i)[axis] != 1) extent_of[to_size(equation.inputs[i][axis])] = op.shape(i)[axis];
      }
    }

    element_type type = op.output_type();
    if (type != element_type::float64) type = is_float(type) ? element_type::float32 : element_type::uint64;
    // Starting from 1 sums out the labels that the first operand has to itself.
    detail::labelled_tensor result{tensor::scalar(1.0).converted(type), {}};
    for (std::size_t i = 0; i < ranks.size(); ++i) {
      std::string needed = equation.output;
      for (std::size_t later = i + 1; later < ranks.size(); ++later) needed += equation.inputs[later];
      result = detail::contract(result, {op.input(i).converted(type), equation.inputs[i]}, needed, extent_of,
                                op.host().pool());
    }
    op.set_output(0, result.arranged(equation.output, extent_of));
  }
};

struct det {
  static constexpr auto signature =
      standard("Det").since(11).inputs(port("X", "T")).outputs(port("Y", "T")).types(detail::any_float(22));

  static void infer(const node_inference& op) {
    const symbolic_shape& x = detail::shape_of_least_rank(op, 0, 2);
    require(!differ(x.back(), x[x.size() - 2]), "the matrices of shape ", x, " are not square");
    op.output().shape.emplace(x.begin(), x.end() - 2);
  }

  static void compute(const node_call& op) {
    std::vector<double> x = op.input(0).to_vector<double>();
    const std::span<double> y = op.write<double>();
    const std::size_t n = to_size(op.shape(0).back());
    for (std::size_t i = 0; i < y.size(); ++i) y[i] = eliminate(x.data() + i * n * n, n);
  }

 private:
  /// Gaussian elimination with partial pivoting.
  static double eliminate(double* a, std::size_t n) {
    double determinant = 1;
    for (std::size_t k = 0; k < n; ++k) {
      std::size_t pivot = k;
      for (std::size_t i = k + 1; i < n; ++i)
        pivot = std::abs(a[i * n + k]) > std::abs(a[pivot * n + k]) ? i : pivot;
      if (a[pivot * n + k] == 0) return 0;
      if (pivot != k) std::swap_ranges(a + k * n, a + (k + 1) * n, a + pivot * n);
      determinant *= pivot == k ? a[k * n + k] : -a[k * n + k];
      for (std::size_t i = k + 1; i < n; ++i) {
        const double factor = a[i * n + k] / a[k * n + k];
        for (std::size_t j = k; j < n; ++j) a[i * n + j] -= factor * a[k * n + j];
      }
    }
    return determinant;
  }
};

using linear_algebra_family = family<einsum, det>;

}  // namespace graft::ops
