#pragma once

#include <graft/ops/detail/disputed_values.hpp>
#include <graft/ops/detail/folding.hpp>
#include <graft/ops/detail/ordering.hpp>
#include <graft/ops/detail/shape_arithmetic.hpp>
#include <graft/ops/signature.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace graft::ops {
namespace detail {

inline constexpr type_variable summable = any_float(13).since(0, types::wide_integers);
inline constexpr type_variable comparable = summable.since(12, types::bytes).since(20, types::boolean);
inline constexpr type_variable logarithmic = summable.until(28, types::wide_integers);

constexpr auto reducing(std::string_view name, type_variable type = summable, int axes_input_since = 18) {
  return standard(name)
      .inputs(port("data", "T"), port("axes", types::int64).optional().attribute_before(axes_input_since))
      .outputs(port("reduced", "T"))
      .types(type)
      .attributes(attribute<bool>("keepdims", true),
                  attribute<bool>("noop_with_empty_axes", false).since(axes_input_since));
}

/// The axes that a Reduce operator reduces, given those that it lists.
[[gnu::noinline]] inline std::vector<std::size_t> reduced_axes(const ints& axes, std::size_t rank,
                                                               bool none_if_empty) {
  return distinct_axes(axes.empty() && !none_if_empty ? first_integers(rank) : axes, rank);
}

[[gnu::noinline]] inline symbolic_shape reduced_shape(const symbolic_shape& from,
                                                      const std::vector<std::size_t>& axes, bool keep) {
  symbolic_shape shape;
  for (std::size_t axis = 0; axis < from.size(); ++axis) {
    const bool reduced = std::count(axes.begin(), axes.end(), axis) != 0;
    if (keep || !reduced) shape.push_back(reduced ? 1 : from[axis]);
  }
  return shape;
}

[[gnu::noinline]] inline void infer_reduction(const node_inference& op, bool keep, bool none_if_empty) {
  const symbolic_shape& from = op.shape(0);
  const std::optional<std::vector<dim>> list = op.has_input(1) ? listed(op, 1) : std::vector<dim>{};
  if (const std::optional<ints> axes = list ? to_extents(*list) : std::nullopt) {
    op.output().shape = reduced_shape(from, reduced_axes(*axes, from.size(), none_if_empty), keep);
  } else if (keep) {
    op.output().shape = from;
    for (dim& d : *op.output().shape) d = same(d, 1) ? d : dim{};
  } else if (list) {
    require(list->size() <= from.size(), "cannot reduce ", list->size(), " axes of ", from);
    op.output().shape = symbolic_shape(from.size() - list->size());
  }
}

/// Follows shape arithmetic through a reduction to a single element.
[[gnu::noinline]] inline void follow_reduction(const node_inference& op,
                                               dim (*combine)(const dim&, const dim&)) {
  value_info& output = op.output();
  if (!types::indices.contains(output.type) || !output.shape || !same(product(*output.shape), 1)) return;
  const std::optional<std::vector<dim>> all = op.input(0).followed();
  if (!all || all->empty()) return;
  dim result = all->front();
  for (std::size_t i = 1; i < all->size(); ++i) result = combine(result, (*all)[i]);
  if (output.type == element_type::int32 && result.is_number())
    result = static_cast<std::int32_t>(result.number());
  output.contents = std::vector{result};
}

/// The shape of input 0 with 1 for each reduced axis.
[[gnu::noinline]] inline extents kept_extents(const node_call& op, bool none_if_empty) {
  extents kept = op.shape(0);
  const std::span<const std::int64_t> axes = op.read<std::int64_t>(1);
  for (const std::size_t axis : reduced_axes({axes.begin(), axes.end()}, kept.size(), none_if_empty))
    kept[axis] = 1;
  return kept;
}

[[gnu::noinline]] inline std::optional<dispute> disputed_reduction(const node_inference& op, fold_kind kind) {
  if (kind == fold_kind::greatest || kind == fold_kind::least) return disputed_order(op);
  const tensor& x = op.input(0).constant;
  if (!is_integer(x.type())) return std::nullopt;
  double bound = kind == fold_kind::product ? 1 : 0;
  for (const double element : x.values<double>()) {
    const double size = std::fabs(element);
    bound = kind == fold_kind::product ? bound * std::max(size, 1.0)
                                       : bound + (kind == fold_kind::squares ? size * size : size);
  }
  return disputed_magnitude(x.type(), bound);
}

/// Base of a Reduce operator. An `Op::follow(dim, dim)`, if there is one, carries shape arithmetic through
/// it.
template <class Op, fold_kind Kind>
struct reducer {
  static void infer(inference<Op> op) {
    infer_reduction(op, op[attr<"keepdims">], op[attr<"noop_with_empty_axes">]);
    if constexpr (requires { &Op::follow; }) follow_reduction(op, &Op::follow);
  }

  static std::optional<dispute> disputed(const node_inference& op) { return disputed_reduction(op, Kind); }

  template <class T>
  static void compute(call<Op> op) {
    fold<T>(op);
  }

 protected:
  static extents kept(call<Op> op) { return kept_extents(op, op[attr<"noop_with_empty_axes">]); }

  template <class T>
  static std::span<accumulator<T>> fold(call<Op> op) {
    return fold_axes<T>(op, kept(op), Kind);
  }
};

constexpr auto searching(std::string_view name) {
  return standard(name)
      .inputs(port("data", "T"))
      .outputs(port("reduced", types::int64))
      .types(any_number())
      .attributes(axis_attribute(0), attribute<bool>("keepdims", true),
                  attribute<bool>("select_last_index", false).since(12));
}

[[gnu::noinline]] inline void find_extremes(const node_call& op, std::int64_t axis, bool greatest,
                                            bool last) {
  const axis_split around = split_at(op.shape(0), normalize_axis(axis, op.input(0).rank()));
  require(around.extent > 0, "cannot search an empty axis");
  const std::vector<std::uint64_t> keys = ordering_keys(op.input(0));
  const std::span<std::int64_t> out = op.write<std::int64_t>();
  for (std::size_t i = 0; i < out.size(); ++i) {
    const std::uint64_t* line = &keys[i / around.inner * around.extent * around.inner + i % around.inner];
    std::size_t best = 0;
    for (std::size_t k = 1; k < around.extent; ++k) {
      const std::uint64_t key = line[k * around.inner];
      const std::uint64_t rival = line[best * around.inner];
      if (key == rival ? last : (key > rival) == greatest) best = k;
    }
    out[i] = to_int(best);
  }
}

/// Base of ArgMax and ArgMin.
template <class Op, bool Greatest>
struct searcher {
  static void infer(inference<Op> op) {
    op.output().shape = reduced_shape(op.shape(0), {normalize_axis(op[attr<"axis">], op.shape(0).size())},
                                      op[attr<"keepdims">]);
  }
  static std::optional<dispute> disputed(const node_inference& op) { return disputed_order(op); }
  static void compute(call<Op> op) {
    find_extremes(op, op[attr<"axis">], Greatest, op[attr<"select_last_index">]);
  }
};

constexpr auto cumulative(std::string_view name) {
  return standard(name)
      .inputs(port("x", "T"), port("axis", types::indices))
      .outputs(port("y", "T"))
      .types(
          type_variable("T", types::wide_integers | types::float32 | types::float64).since(14, types::floats))
      .attributes(attribute<bool>("exclusive", false), attribute<bool>("reverse", false));
}

template <class A>
[[gnu::noinline]] void accumulate_along(const node_call& op, bool multiplies, bool exclusive, bool reverse) {
  const axis_split around =
      split_at(op.shape(0), normalize_axis(op.read<std::int64_t>(1)[0], op.input(0).rank()));
  const std::span<const A> x = op.read<A>(0);
  const std::span<A> y = op.write<A>();
  for (std::size_t line = 0; line < around.outer * around.inner; ++line) {
    A total = multiplies ? 1 : 0;
    for (std::size_t k = 0; k < around.extent; ++k) {
      const std::size_t at =
          (line / around.inner * around.extent + (reverse ? around.extent - 1 - k : k)) * around.inner +
          line % around.inner;
      const A next = multiplies ? total * x[at] : total + x[at];
      y[at] = exclusive ? total : next;
      total = next;
    }
  }
}

/// Base of CumSum and CumProd.
template <class Op, bool Multiplies>
struct running_total {
  static void infer(const node_inference& op) {
    if (const dim axis = lone_value(op, 1); axis.is_number())
      normalize_axis(axis.number(), op.shape(0).size());
    op.output().shape = op.shape(0);
  }

  static void compute(call<Op> op) {
    const auto kernel =
        is_float(op.output_type()) ? accumulate_along<double> : accumulate_along<std::uint64_t>;
    kernel(op, Multiplies, op[attr<"exclusive">], op[attr<"reverse">]);
  }
};

}  // namespace detail

struct reduce_sum : detail::reducer<reduce_sum, detail::fold_kind::sum> {
  static constexpr auto signature = detail::reducing("ReduceSum", detail::summable, 13);
  static dim follow(const dim& a, const dim& b) { return a + b; }
};

struct reduce_mean : detail::reducer<reduce_mean, detail::fold_kind::sum> {
  static constexpr auto signature = detail::reducing("ReduceMean");

  static std::optional<dispute> disputed(const node_inference& op) {
    const tensor& x = op.input(0).constant;
    return x && x.size() == 0 ? dispute{"the mean of no elements"} : reducer::disputed(op);
  }

  template <class T>
  static void compute(call<reduce_mean> op) {
    const auto totals = fold<T>(op);
    const std::size_t count = op.input(0).size() / totals.size();
    require(count > 0 || std::is_floating_point_v<T>, "integer division by zero: the mean of no elements");
    for (auto& total : totals) total /= static_cast<detail::accumulator<T>>(count);
  }
};

struct reduce_max : detail::reducer<reduce_max, detail::fold_kind::greatest> {
  static constexpr auto signature = detail::reducing("ReduceMax", detail::comparable);
  static dim follow(const dim& a, const dim& b) { return larger(a, b); }
};

struct reduce_min : detail::reducer<reduce_min, detail::fold_kind::least> {
  static constexpr auto signature = detail::reducing("ReduceMin", detail::comparable);
  static dim follow(const dim& a, const dim& b) { return smaller(a, b); }
};

struct reduce_prod : detail::reducer<reduce_prod, detail::fold_kind::product> {
  static constexpr auto signature = detail::reducing("ReduceProd");
  static dim follow(const dim& a, const dim& b) { return a * b; }
};

struct reduce_l1 : detail::reducer<reduce_l1, detail::fold_kind::magnitudes> {
  static constexpr auto signature = detail::reducing("ReduceL1");
};

struct reduce_sum_square : detail::reducer<reduce_sum_square, detail::fold_kind::squares> {
  static constexpr auto signature = detail::reducing("ReduceSumSquare");
};

struct reduce_l2 : detail::reducer<reduce_l2, detail::fold_kind::squares> {
  static constexpr auto signature = detail::reducing("ReduceL2");
  static void compute(call<reduce_l2> op) {
    for (double& total : fold<double>(op)) total = std::sqrt(total);
  }
};

struct reduce_log_sum : detail::reducer<reduce_log_sum, detail::fold_kind::sum> {
  static constexpr auto signature = detail::reducing("ReduceLogSum", detail::logarithmic);
  static void compute(call<reduce_log_sum> op) {
    for (double& total : fold<double>(op)) total = std::log(total);
  }
};

struct reduce_log_sum_exp : detail::reducer<reduce_log_sum_exp, detail::fold_kind::greatest> {
  static constexpr auto signature = detail::reducing("ReduceLogSumExp", detail::logarithmic);

  /// The greatest element is taken out first, so that no exponential overflows.
  static void compute(call<reduce_log_sum_exp> op) {
    const std::span<double> peaks = fold<double>(op);
    const std::span<const double> x = op.read<double>(0);
    if (x.empty()) return;
    std::vector<double> totals(peaks.size());
    detail::for_each_row(op.shape(0), {detail::broadcast_strides(kept(op), op.input(0).rank())},
                         [&](const detail::row& r) {
                           for (std::size_t i = 0; i < r.size; ++i)
                             totals[r.at(0, i)] += std::exp(x[r.first + i] - peaks[r.at(0, i)]);
                         });
    for (std::size_t i = 0; i < peaks.size(); ++i) {
      if (is_finite(peaks[i])) peaks[i] += std::log(totals[i]);
    }
  }
};

struct arg_max : detail::searcher<arg_max, true> {
  static constexpr auto signature = detail::searching("ArgMax");
};

struct arg_min : detail::searcher<arg_min, false> {
  static constexpr auto signature = detail::searching("ArgMin");
};

struct cum_sum : detail::running_total<cum_sum, false> {
  static constexpr auto signature = detail::cumulative("CumSum").since(11);
};

struct cum_prod : detail::running_total<cum_prod, true> {
  static constexpr auto signature = detail::cumulative("CumProd").since(26);
};

struct log_cum_sum_exp {
  static constexpr auto signature = standard("LogCumSumExp")
                                        .since(29)
                                        .inputs(port("X", "T"))
                                        .outputs(port("Y", "T"))
                                        .types(type_variable("T", types::floats))
                                        .attributes(axis_attribute(0));

  static void infer(inference<log_cum_sum_exp> op) {
    static_cast<void>(normalize_axis(op[attr<"axis">], op.shape(0).size()));
    op.output().shape = op.shape(0);
  }

  static void compute(call<log_cum_sum_exp> op) {
    const axis_split around = split_at(op.shape(0), normalize_axis(op[attr<"axis">], op.input(0).rank()));
    const std::span<const double> x = op.read<double>(0);
    const std::span<double> y = op.write<double>();
    for (std::size_t i = 0; i < x.size(); ++i)
      y[i] = i / around.inner % around.extent == 0 ? x[i] : log_of_sum(y[i - around.inner], x[i]);
  }

 private:
  /// log(exp(a) + exp(b)), without the exponentials that could overflow.
  static double log_of_sum(double a, double b) {
    if (is_nan(a) || is_nan(b)) return is_nan(a) ? a : b;
    const double high = std::max(a, b);
    return is_finite(high) ? high + std::log1p(std::exp(std::min(a, b) - high)) : high;
  }
};

using reduction_family = family<reduce_sum, reduce_mean, reduce_max, reduce_min, reduce_prod, reduce_l1,
                                reduce_sum_square, reduce_l2, reduce_log_sum, reduce_log_sum_exp, arg_max,
                                arg_min, cum_sum, cum_prod, log_cum_sum_exp>;

}  // namespace graft::ops
