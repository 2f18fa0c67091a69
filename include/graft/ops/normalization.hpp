#pragma once

#include <graft/ops/detail/channels_last.hpp>
#include <graft/ops/detail/shape_checks.hpp>
#include <graft/ops/detail/standardize.hpp>
#include <graft/ops/detail/type_history.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace graft::ops {
namespace detail {

inline constexpr auto epsilon_attribute = attribute<float>("epsilon", 1e-5F);
/// Statistics are taken in double whatever this asks for.
inline constexpr auto stash_type_attribute = attribute<element_type>("stash_type", element_type::float32);

/// Every input but the first has one entry per channel.
inline void infer_channel_normalization(const node_inference& op) {
  const symbolic_shape& x = shape_of_least_rank(op, 0, 2);
  for (std::size_t i = 1; i < op.input_count(); ++i) expect_shape(op, i, {x[1]});
  op.output().shape = x;
}

inline std::size_t elements_from(const extents& shape, std::int64_t axis) {
  return element_count(std::span{shape}.subspan(normalize_axis(axis, shape.size())));
}

}  // namespace detail

struct batch_normalization {
  static constexpr auto signature =
      standard("BatchNormalization")
          .inputs(port("X", "T"), port("scale", "T1"), port("B", "T1"), port("input_mean", "T2"),
                  port("input_var", "T2"))
          .outputs(port("Y", "T"), port("running_mean", "T2").optional().since(14),
                   port("running_var", "T2").optional().since(14))
          .types(detail::any_float(14), detail::any_float(14, "T1"), detail::any_float(14, "T2"))
          .attributes(detail::epsilon_attribute, attribute<float>("momentum", 0.9F),
                      attribute<bool>("training_mode", false).since(14));

  static void infer(inference<batch_normalization> op) {
    const symbolic_shape& x = detail::shape_of_least_rank(op, 0, 1);
    const symbolic_shape channels{x.size() > 1 ? x[1] : dim{1}};
    for (std::size_t i = 1; i < op.input_count(); ++i) detail::expect_shape(op, i, channels);
    require(op[attr<"training_mode">] || op.output_count() <= 1, "only training_mode has running statistics");
    op.output().shape = x;
    op.output(1).shape = op.output(2).shape = channels;
  }

  template <class T>
  static void compute(call<batch_normalization> op) {
    const detail::element_sets::moments stats = statistics(op);
    const std::span<const double> scale = op.read<double>(1);
    const std::span<const double> bias = op.read<double>(2);
    const std::span<const T> x = op.read<T>(0);
    const std::span<T> y = op.write<T>();
    const std::size_t plane = op.shape(0).size() > 2 ? detail::elements_from(op.shape(0), 2) : 1;
    for (std::size_t first = 0; first < x.size(); first += plane) {
      const std::size_t c = first / plane % scale.size();
      const double factor = scale[c] / std::sqrt(stats.variances[c] + op[attr<"epsilon">]);
      for (std::size_t i = first; i < first + plane; ++i)
        y[i] = static_cast<T>((x[i] - stats.means[c]) * factor + bias[c]);
    }
  }

 private:
  /// The statistics to normalize by. In training they are the batch's, and update the running ones.
  [[gnu::noinline]] static detail::element_sets::moments statistics(call<batch_normalization> op) {
    detail::element_sets::moments given{op.input(3).to_vector<double>(), op.input(4).to_vector<double>()};
    if (!op[attr<"training_mode">]) return given;
    require(op.input(0).size() > 0, "an input of shape ", op.shape(0), " has nothing to normalize");
    extents kept(op.shape(0).size(), 1);
    if (kept.size() > 1) kept[1] = op.shape(0)[1];
    auto batch = detail::element_sets{op.shape(0), kept}.moments_of(op.read<double>(0));
    const double momentum = op[attr<"momentum">];
    const std::span<double> means = op.write<double>(1);
    const std::span<double> variances = op.write<double>(2);
    for (std::size_t c = 0; c < means.size(); ++c) {
      means[c] = given.means[c] * momentum + batch.means[c] * (1 - momentum);
      variances[c] = given.variances[c] * momentum + batch.variances[c] * (1 - momentum);
    }
    return batch;
  }
};

struct layer_normalization {
  static constexpr auto signature =
      standard("LayerNormalization")
          .since(17)
          .inputs(port("X", "T"), port("Scale", "T"), port("B", "T").optional())
          .outputs(port("Y", "T"), port("Mean", "U").optional(), port("InvStdDev", "U").optional())
          .types(type_variable("T", types::floats), type_variable("U", types::float32 | types::bfloat16))
          .attributes(axis_attribute(-1), detail::epsilon_attribute, detail::stash_type_attribute)
          .traits(trait::unranked);

  static void infer(inference<layer_normalization> op) {
    const element_type stash = op[attr<"stash_type">];
    require(op.output_count() <= 1 || is_float(stash), "the stash_type ", stash, " is not a float");
    op.output(1).type = op.output(2).type = stash;
    if (!op.input(0).shape) return;
    symbolic_shape shape = op.shape(0);
    detail::expect_broadcast(op, 1, shape);
    detail::expect_broadcast(op, 2, shape);
    op.output().shape = shape;
    for (std::size_t i = normalize_axis(op[attr<"axis">], shape.size()); i < shape.size(); ++i) shape[i] = 1;
    op.output(1).shape = op.output(2).shape = shape;
  }

  template <class T>
  static void compute(call<layer_normalization> op) {
    detail::standardization how{detail::elements_from(op.shape(0), op[attr<"axis">]), op[attr<"epsilon">]};
    if (op.output_count() > 1) {
      how.means = op.write<float>(1);
      how.inverse_deviations = op.write<float>(2);
    }
    detail::standardize<T>(op, how);
  }
};

struct rms_normalization {
  static constexpr auto signature =
      standard("RMSNormalization")
          .since(23)
          .inputs(port("X", "T"), port("scale", "V"))
          .outputs(port("Y", "V"))
          .types(type_variable("T", types::floats), type_variable("V", types::floats))
          .attributes(axis_attribute(-1), detail::epsilon_attribute, detail::stash_type_attribute);

  static void infer(inference<rms_normalization> op) {
    static_cast<void>(normalize_axis(op[attr<"axis">], op.shape(0).size()));
    detail::expect_broadcast(op, 1, op.shape(0));
    op.output().shape = op.shape(0);
  }

  template <class T>
  static void compute(call<rms_normalization> op) {
    detail::standardize<T>(op, {.length = detail::elements_from(op.shape(0), op[attr<"axis">]),
                                .epsilon = op[attr<"epsilon">],
                                .centres = false});
  }
};

struct instance_normalization {
  static constexpr auto signature =
      standard("InstanceNormalization")
          .inputs(port("input", "T"), port("scale", "T"), port("B", "T"))
          .outputs(port("output", "T"))
          .types(detail::any_float(22))
          .attributes(detail::epsilon_attribute, detail::channels_last_attribute);

  static void infer(inference<instance_normalization> node) {
    detail::with_channels_first(node,
                                [](const node_inference& op) { detail::infer_channel_normalization(op); });
  }

  template <class T>
  static void compute(call<instance_normalization> node) {
    detail::with_channels_first(node, [](call<instance_normalization> op) {
      detail::standardize<T>(
          op, {.length = split_at(op.shape(0), 1).inner, .epsilon = op[attr<"epsilon">], .by_channel = true});
    });
  }
};

/// Before opset 21 a file has a scale and a bias per group, which the ONNX layer spreads over the channels.
struct group_normalization {
  static constexpr auto signature =
      standard("GroupNormalization")
          .since(18)
          .inputs(port("X", "T"), port("scale", "T"), port("bias", "T"))
          .outputs(port("Y", "T"))
          .types(type_variable("T", types::floats))
          .attributes(detail::epsilon_attribute, required_attribute<std::int64_t>("num_groups"),
                      detail::stash_type_attribute.since(21), detail::channels_last_attribute);

  static void infer(inference<group_normalization> node) {
    detail::with_channels_first(node, [](inference<group_normalization> op) {
      detail::infer_channel_normalization(op);
      static_cast<void>(detail::equal_part(op.shape(0)[1], op[attr<"num_groups">], "channels", "groups"));
    });
  }

  template <class T>
  static void compute(call<group_normalization> node) {
    detail::with_channels_first(node, [](call<group_normalization> op) {
      const std::size_t length = detail::elements_from(op.shape(0), 1) / to_size(op[attr<"num_groups">]);
      detail::standardize<T>(op, {.length = length, .epsilon = op[attr<"epsilon">], .by_channel = true});
    });
  }
};

struct lp_normalization {
  static constexpr auto signature = standard("LpNormalization")
                                        .inputs(port("input", "T"))
                                        .outputs(port("output", "T"))
                                        .types(detail::any_float(22))
                                        .attributes(axis_attribute(-1), attribute<std::int64_t>("p", 2));

  static void infer(inference<lp_normalization> op) {
    static_cast<void>(normalize_axis(op[attr<"axis">], op.shape(0).size()));
    require(op[attr<"p">] == 1 || op[attr<"p">] == 2, "p must be 1 or 2, but is ", op[attr<"p">]);
    op.output().shape = op.shape(0);
  }

  static void compute(call<lp_normalization> op) {
    const std::span<const double> x = op.read<double>(0);
    const std::span<double> y = op.write<double>();
    const bool squares = op[attr<"p">] == 2;
    extents kept = op.shape(0);
    kept[normalize_axis(op[attr<"axis">], kept.size())] = 1;
    const detail::element_sets sets{op.shape(0), kept};
    const std::vector<double> sums =
        sets.sums([&](std::size_t i, std::size_t /*set*/) { return squares ? x[i] * x[i] : std::abs(x[i]); });
    sets.for_each([&](std::size_t i, std::size_t set) {
      y[i] = sums[set] == 0 ? 0 : x[i] / (squares ? std::sqrt(sums[set]) : sums[set]);
    });
  }
};

struct mean_variance_normalization {
  static constexpr auto signature =
      standard("MeanVarianceNormalization")
          .since(9)
          .inputs(port("X", "T"))
          .outputs(port("Y", "T"))
          .types(detail::any_float(13))
          .attributes(optional_attribute<ints>("axes"), attribute<float>("epsilon", 1e-9F).since(29));

  static void infer(inference<mean_variance_normalization> op) {
    for (const std::int64_t axis : axes(op.attributes()))
      static_cast<void>(normalize_axis(axis, op.shape(0).size()));
    op.output().shape = op.shape(0);
  }

  static void compute(call<mean_variance_normalization> op) {
    const double epsilon = op[attr<"epsilon">];
    const ints reduced = axes(op.attributes());
    extents kept = reduced.empty() ? extents{} : op.shape(0);
    for (const std::int64_t axis : reduced) kept[normalize_axis(axis, kept.size())] = 1;
    const std::span<const double> x = op.read<double>(0);
    const std::span<double> y = op.write<double>();
    const detail::element_sets sets{op.shape(0), kept};
    const detail::element_sets::moments stats = sets.moments_of(x);
    sets.for_each([&](std::size_t i, std::size_t set) {
      y[i] = (x[i] - stats.means[set]) / (std::sqrt(stats.variances[set]) + epsilon);
    });
  }

 private:
  static ints axes(std::span<const attribute_value> slots) {
    return read_attribute<mean_variance_normalization, "axes">(slots).value_or(ints{0, 2, 3});
  }
};

struct lrn {
  static constexpr auto signature =
      standard("LRN")
          .inputs(port("X", "T"))
          .outputs(port("Y", "T"))
          .types(detail::any_float(13))
          .attributes(attribute<float>("alpha", 1e-4F), attribute<float>("beta", 0.75F),
                      attribute<float>("bias", 1), required_attribute<std::int64_t>("size"));

  static void infer(inference<lrn> op) {
    require(op[attr<"size">] > 0, "size must be positive, but is ", op[attr<"size">]);
    detail::infer_channel_normalization(op);
  }

  static void compute(call<lrn> op) {
    const std::span<const double> x = op.read<double>(0);
    const std::span<double> y = op.write<double>();
    const axis_split channels = split_at(op.shape(0), 1);
    const std::size_t size = to_size(op[attr<"size">]);
    const double factor = op[attr<"alpha">] / static_cast<double>(size);
    const double bias = op[attr<"bias">];
    const double beta = op[attr<"beta">];
    for (std::size_t i = 0; i < x.size(); ++i) {
      const std::size_t c = i / channels.inner % channels.extent;
      const std::size_t first = i - std::min(c, (size - 1) / 2) * channels.inner;
      const std::size_t last = i + std::min(channels.extent - 1 - c, size / 2) * channels.inner;
      double squares = 0;
      for (std::size_t j = first; j <= last; j += channels.inner) squares += x[j] * x[j];
      y[i] = x[i] / std::pow(bias + factor * squares, beta);
    }
  }
};

using normalization_family =
    family<batch_normalization, layer_normalization, rms_normalization, instance_normalization,
           group_normalization, lp_normalization, mean_variance_normalization, lrn>;

}  // namespace graft::ops
