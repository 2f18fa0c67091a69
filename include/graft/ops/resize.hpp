#pragma once

#include <graft/ops/call.hpp>
#include <graft/ops/detail/disputed_values.hpp>
#include <graft/ops/detail/resampling.hpp>
#include <graft/ops/detail/shape_arithmetic.hpp>
#include <graft/ops/detail/shape_checks.hpp>

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace graft::ops {

/// An empty `roi`, `scales` or `sizes` counts as omitted, which is how opset 11 has to say it.
struct resize {
  static constexpr auto signature =
      standard("Resize")
          .since(10)
          .inputs(port("X", "T1"), port("roi", "T2").optional(13).since(11),
                  port("scales", types::float32).optional(13),
                  port("sizes", types::int64).optional().since(11))
          .outputs(port("Y", "T1"))
          .types(detail::interpolated_types(13), type_variable("T2", types::ieee_floats))
          .attributes(attribute<bool>("antialias", false).since(18),
                      optional_attribute<ints>("axes").since(18),
                      attribute<std::string>("coordinate_transformation_mode", "half_pixel")
                          .among("half_pixel|half_pixel_symmetric|pytorch_half_pixel|align_corners|"
                                 "asymmetric|tf_half_pixel_for_nn|tf_crop_and_resize")
                          .since(11),
                      attribute<float>("cubic_coeff_a", -0.75F).since(11),
                      attribute<bool>("exclude_outside", false).since(11),
                      attribute<float>("extrapolation_value", 0).since(11),
                      attribute<std::string>("keep_aspect_ratio_policy", "stretch")
                          .among("stretch|not_larger|not_smaller")
                          .since(18),
                      attribute<std::string>("mode", "nearest").among("nearest|linear|cubic"),
                      attribute<std::string>("nearest_mode", "round_prefer_floor")
                          .among("round_prefer_floor|round_prefer_ceil|floor|ceil")
                          .since(11));

  static void infer(inference<resize> op) {
    const symbolic_shape& x = op.shape(0);
    const std::vector<std::size_t> axes = axes_of(op.attributes(), x.size());
    const auto is_given = [&](input index) {
      return op.has_input(index) && !same(product(op.shape(index)), 0);
    };
    const auto is_certain = [&](input index) { return is_given(index) && op.input(index).fixed_shape(); };
    require(is_given(scales) || is_given(sizes), "one of scales and sizes is needed");
    require(!is_certain(scales) || !is_certain(sizes), "scales and sizes cannot both be given");
    const bool crops =
        resampler_of(op.attributes()).coordinates == detail::coordinate_mode::tf_crop_and_resize;
    if (crops && is_given(roi)) detail::expect_shape(op, roi, {2 * axes.size()});
    if (is_given(scales)) detail::expect_shape(op, scales, {axes.size()});
    if (is_given(sizes)) detail::expect_shape(op, sizes, {axes.size()});

    symbolic_shape& y = op.output().shape.emplace(x);
    for (const std::size_t axis : axes) y[axis] = {};
    if (is_given(scales) && op.input(scales).constant) {
      const elements<float> factors = op.input(scales).constant.values<float>();
      for (std::size_t i = 0; i < axes.size(); ++i) y[axes[i]] = scaled(x[axes[i]], factors[i]);
    } else if (is_certain(sizes)) {
      const symbolic_shape wanted = op.input(sizes).followed().value_or(symbolic_shape(axes.size()));
      for (const dim& size : wanted)
        require(!size.is_number() || size.number() >= 0, "sizes is ", wanted, ", which has a negative entry");
      const bool stretches = policy_of(op.attributes()) == policy::stretch;
      const std::optional<float> scale = common_scale(op.attributes(), x, axes, wanted);
      for (std::size_t i = 0; i < axes.size(); ++i) {
        if (stretches) y[axes[i]] = wanted[i];
        if (scale) y[axes[i]] = whole(std::round(*scale * static_cast<float>(x[axes[i]].number())));
      }
    }
  }

  /// ONNX Runtime truncates integers, and copies an input whose shape stays, whatever the scales and the
  /// region.
  static std::optional<dispute> disputed(inference<resize> op) {
    if (!op.input(0).constant) return std::nullopt;
    const detail::resampler how = resampler_of(op.attributes());
    if (is_integer(op.input(0).type) && how.mode != detail::interpolation::nearest)
      return dispute{"how a blend of integers is rounded"};
    const bool crops = how.coordinates == detail::coordinate_mode::tf_crop_and_resize;
    const bool rescales = detail::holds_float(op, scales, [](double scale) { return scale != 1; });
    return (crops || rescales) && keeps_shape(op) ? std::optional{dispute{"a Resize that keeps the shape"}}
                                                  : std::nullopt;
  }

  static void compute(call<resize> op) {
    const detail::resampler how = resampler_of(op.attributes());
    const std::vector<detail::resized_axis> axes =
        plan(op.attributes(), op.shape(0), op.output_shape(),
             {op.read<float>(roi), op.read<float>(scales), op.read<std::int64_t>(sizes)});
    const bool blends = how.mode != detail::interpolation::nearest;
    tensor y = blends ? op.input(0).converted(element_type::float64) : op.input(0);
    for (const std::size_t axis : detail::resizing_order(axes)) y = how.resize(y, axis, axes[axis]);

    const std::span<std::byte> out = op.write_as(0, y.type());
    std::memcpy(out.data(), y.bytes().data(), out.size());
    const tensor outside = tensor::scalar(op[attr<"extrapolation_value">]).converted(y.type());
    for (std::size_t axis = 0; axis < axes.size(); ++axis) {
      const axis_split along = split_at(y.shape(), axis);
      for (std::size_t at = 0; at < along.extent; ++at) {
        if (!how.source(axes[axis], at)) fill(out, along, at, outside.bytes());
      }
    }
    if (blends) detail::round_for(op.output_type(), {reinterpret_cast<double*>(out.data()), y.size()});
  }

  using slots = std::span<const attribute_value>;

  [[gnu::noinline]] static detail::resampler resampler_of(slots all) {
    return {read_word<detail::interpolation, resize, "mode">(all),
            read_word<detail::coordinate_mode, resize, "coordinate_transformation_mode">(all),
            read_word<detail::nearest_mode, resize, "nearest_mode">(all),
            read_attribute<resize, "cubic_coeff_a">(all),
            read_attribute<resize, "antialias">(all),
            read_attribute<resize, "exclude_outside">(all)};
  }

  /// The inputs after the first, each empty if it is omitted.
  struct parameters {
    std::span<const float> region = {};
    std::span<const float> factors = {};
    std::span<const std::int64_t> sizes = {};
  };

  [[gnu::noinline]] static std::vector<detail::resized_axis> plan(slots attributes, const extents& from,
                                                                  const extents& to, parameters given) {
    require(element_count(from) > 0, "an input of shape ", from, " has nothing to resize");
    std::vector<detail::resized_axis> all(from.size());
    for (std::size_t axis = 0; axis < all.size(); ++axis)
      all[axis] = {from[axis], to[axis], static_cast<float>(to[axis]) / static_cast<float>(from[axis])};
    const std::vector<std::size_t> axes = axes_of(attributes, from.size());
    const bool crops = resampler_of(attributes).coordinates == detail::coordinate_mode::tf_crop_and_resize;
    const std::optional<float> common =
        given.factors.empty() ? common_scale(attributes, to_symbolic(from), axes, to_symbolic(given.sizes))
                              : std::nullopt;
    for (std::size_t i = 0; i < axes.size(); ++i) {
      detail::resized_axis& a = all[axes[i]];
      a.scale = given.factors.empty() ? common.value_or(a.scale) : given.factors[i];
      if (given.region.empty() || !crops) continue;
      a.start = given.region[i];
      a.end = given.region[axes.size() + i];
    }
    return all;
  }

 private:
  enum input : std::uint8_t { roi = 1, scales, sizes };
  enum class policy : std::uint8_t { stretch, not_larger, not_smaller };

  static policy policy_of(slots all) { return read_word<policy, resize, "keep_aspect_ratio_policy">(all); }

  [[gnu::noinline]] static std::vector<std::size_t> axes_of(slots all, std::size_t rank) {
    const ints given = read_attribute<resize, "axes">(all).value_or(ints{});
    return detail::distinct_axes(given.empty() ? detail::first_integers(rank) : given, rank);
  }

  static bool keeps_shape(const node_inference& op) {
    const std::vector<std::size_t> axes = axes_of(op.attributes(), op.shape(0).size());
    const bool by_sizes = op.has_input(sizes) && op.input(sizes).constant.size() > 0;
    const tensor& given = op.input(by_sizes ? sizes : scales).constant;
    if (given.size() != axes.size()) return false;
    for (std::size_t i = 0; i < axes.size(); ++i) {
      const dim& extent = op.shape(0)[axes[i]];
      const dim resized =
          by_sizes ? given.values<std::int64_t>()[i] : scaled(extent, given.values<float>()[i]);
      if (!same(resized, extent)) return false;
    }
    return true;
  }

  static std::int64_t whole(float length) {
    require(is_finite(length) && length < 0x1p60F, "a resized extent of ", length, " is too large");
    return static_cast<std::int64_t>(length);
  }

  /// A symbol survives a whole scale, and one that is a power of two.
  static dim scaled(const dim& extent, float scale) {
    require(is_finite(scale) && scale > 0, "a scale must be positive, but is ", scale);
    if (scale == std::floor(scale)) return extent * whole(scale);
    int exponent = 0;
    if (std::frexp(scale, &exponent) == 0.5F) return extent / whole(1 / scale);
    return extent.is_number() ? whole(static_cast<float>(extent.number()) * scale) : dim{};
  }

  /// The one scale of all the axes, if the policy keeps the aspect ratio and the extents are known.
  [[gnu::noinline]] static std::optional<float> common_scale(slots all, const symbolic_shape& x,
                                                             std::span<const std::size_t> axes,
                                                             const symbolic_shape& wanted) {
    const policy keep = policy_of(all);
    std::optional<float> scale;
    for (std::size_t i = 0; keep != policy::stretch && i < axes.size(); ++i) {
      if (!x[axes[i]].is_number() || !wanted[i].is_number()) return std::nullopt;
      require(x[axes[i]].number() > 0, "an input of shape ", x, " has no aspect ratio");
      const float one = static_cast<float>(wanted[i].number()) / static_cast<float>(x[axes[i]].number());
      if (!scale || (keep == policy::not_larger) == (one < *scale)) scale = one;
    }
    return scale;
  }

  /// Sets all the elements at one index along an axis.
  static void fill(std::span<std::byte> y, const axis_split& along, std::size_t at,
                   std::span<const std::byte> element) {
    for (std::size_t i = 0; i < along.outer * along.inner; ++i) {
      const std::size_t index = (i / along.inner * along.extent + at) * along.inner + i % along.inner;
      std::memcpy(&y[index * element.size()], element.data(), element.size());
    }
  }
};

using resize_family = family<resize>;

}  // namespace graft::ops
