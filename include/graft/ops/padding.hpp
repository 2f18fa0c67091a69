#pragma once

#include <graft/ops/detail/copying.hpp>
#include <graft/ops/detail/type_history.hpp>
#include <graft/ops/signature.hpp>

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace graft::ops {
namespace detail {

/// Where the padding at `position`, which lies outside an axis of `extent` elements, comes from.
inline std::int64_t padding_source(std::string_view mode, std::int64_t position, std::int64_t extent) {
  if (mode == "edge" || extent == 1) return std::clamp<std::int64_t>(position, 0, extent - 1);
  const std::int64_t period = mode == "wrap" ? extent : 2 * (extent - 1);
  const std::int64_t phase = position - floor_divide(position, period) * period;
  return phase < extent ? phase : period - phase;
}

/// Where each element of a padded axis comes from, or -1 for the constant. A negative amount crops, and does
/// so first: only what is left is mirrored or repeated.
[[gnu::noinline]] inline index_buffer padded_positions(std::int64_t extent, std::int64_t before,
                                                       std::int64_t after, std::string_view mode) {
  index_buffer positions{{checked_add(checked_add(extent, before), after)}};
  const std::int64_t first = before < 0 ? -std::max(before, -extent) : 0;
  const std::int64_t kept = extent - first + std::min<std::int64_t>(after, 0);
  const bool fills = mode == "constant";
  require(fills || kept > 0, "mode '", mode, "' has no elements to pad with");
  for (std::size_t i = 0; i < positions.size(); ++i) {
    const std::int64_t position = to_int(i) - std::max<std::int64_t>(before, 0);
    const bool inside = position >= 0 && position < kept;
    positions[i] = inside ? first + position : fills ? -1 : first + padding_source(mode, position, kept);
  }
  return positions;
}

[[gnu::noinline]] inline tensor pad_axis(const tensor& x, std::size_t axis, std::int64_t before,
                                         std::int64_t after, std::string_view mode,
                                         const tensor& filler = {}) {
  if (before == 0 && after == 0) return x;
  constexpr std::array<std::byte, 8> zero{};
  return slices_of(x, axis, padded_positions(x.shape()[axis], before, after, mode),
                   filler ? filler.bytes().data() : zero.data());
}

}  // namespace detail

struct pad {
  static constexpr auto signature =
      standard("Pad")
          .inputs(port("data", "T"), port("pads", types::int64).attribute_before(11),
                  port("constant_value", "T").optional().attribute_before(11, "value"),
                  port("axes", types::indices).optional().since(18))
          .outputs(port("output", "T"))
          .types(detail::any_float(13)
                     .since(11, types::integers)
                     .since(13, types::boolean)
                     .since(21, types::nibbles))
          .attributes(attribute<std::string>("mode", "constant").among("constant|reflect|edge|wrap"))
          .traits(trait::injective);

  static void infer(inference<pad> op) {
    if (op.has_input(2)) detail::lone_value(op, 2);
    symbolic_shape shape = op.shape(0);
    op.output().shape = symbolic_shape(shape.size());
    const std::optional<ints> axes =
        op.has_input(3) ? op.input(3).integers() : detail::first_integers(shape.size());
    if (!axes) return;
    const std::vector<dim> pads = detail::listed(op, 1).value_or(std::vector<dim>(2 * axes->size()));
    require(pads.size() == 2 * axes->size(), "expected ", 2 * axes->size(), " pads, found ", pads);
    std::size_t i = 0;
    for (const std::size_t axis : detail::distinct_axes(*axes, shape.size())) {
      shape[axis] = detail::checked_extent(
          detail::extent_sum(detail::extent_sum(shape[axis], pads[i]), pads[i + axes->size()]));
      ++i;
    }
    op.output().shape = std::move(shape);
  }

  static void compute(call<pad> op) {
    tensor x = detail::unpacked(op.input(0));
    const std::span<const std::int64_t> pads = op.read<std::int64_t>(1);
    const tensor filler = op.has_input(2) ? detail::unpacked(op.input(2)) : tensor{};
    const ints axes =
        op.has_input(3) ? op.input(3).to_vector<std::int64_t>() : detail::first_integers(x.rank());
    for (std::size_t i = axes.size(); i-- > 0;) {
      x = detail::pad_axis(x, normalize_axis(axes[i], x.rank()), pads[i], pads[i + axes.size()],
                           op[attr<"mode">], filler);
    }
    op.set_output(0, std::move(x));
  }
};

struct center_crop_pad {
  static constexpr auto signature = standard("CenterCropPad")
                                        .since(18)
                                        .inputs(port("input_data", "T"), port("shape", types::indices))
                                        .outputs(port("output_data", "T"))
                                        .types(detail::any_unpacked())
                                        .attributes(optional_attribute<ints>("axes"))
                                        .traits(trait::injective);

  static void infer(inference<center_crop_pad> op) {
    symbolic_shape shape = op.shape(0);
    const ints axes = op[attr<"axes">].value_or(detail::first_integers(shape.size()));
    const std::vector<dim> target = detail::listed(op, 1).value_or(std::vector<dim>(axes.size()));
    require(target.size() == axes.size(), "expected ", axes.size(), " extents, found ", target);
    auto next = target.begin();
    for (const std::size_t axis : detail::distinct_axes(axes, shape.size()))
      shape[axis] = detail::checked_extent(*next++);
    op.output().shape = std::move(shape);
  }

  static void compute(const node_call& op) {
    const extents shape = op.output_shape();
    tensor x = op.input(0);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const std::int64_t growth = shape[axis] - x.shape()[axis];
      x = detail::pad_axis(x, axis, growth / 2, growth - growth / 2, "constant");
    }
    op.set_output(0, std::move(x));
  }
};

using padding_family = family<pad, center_crop_pad>;

}  // namespace graft::ops
