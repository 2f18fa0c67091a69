#pragma once

#include <graft/ops/detail/copying.hpp>
#include <graft/ops/detail/slice_bounds.hpp>
#include <graft/ops/detail/type_history.hpp>
#include <graft/ops/dispute.hpp>
#include <graft/ops/signature.hpp>

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

namespace graft::ops {

struct transpose {
  static constexpr auto signature =
      standard("Transpose")
          .inputs(port("data", "T"))
          .outputs(port("transposed", "T"))
          .types(detail::any_type())
          .attributes(optional_attribute<ints>("perm").implied(implied_by::reversed_axes))
          .traits(trait::moves_data | trait::unranked);

  /// For each axis of the output, the axis of the input that it is.
  static ints order(const std::optional<ints>& perm, std::size_t rank) {
    ints axes = detail::first_integers(rank);
    if (!perm) return {axes.rbegin(), axes.rend()};
    require(perm->size() == rank && std::is_permutation(axes.begin(), axes.end(), perm->begin()), "perm ",
            *perm, " is not a permutation of ", rank, " axes");
    return *perm;
  }

  static void infer(inference<transpose> op) {
    const std::optional<ints> perm = op[attr<"perm">];
    if (!op.input(0).shape && !perm) return;
    const symbolic_shape from = op.input(0).shape ? op.shape(0) : symbolic_shape(perm->size());
    const ints axes = order(perm, from.size());
    symbolic_shape& shape = op.output().shape.emplace();
    for (const std::int64_t axis : axes) shape.push_back(from[to_size(axis)]);
    detail::follow_view(
        op, [&](const extents& input, const extents&) { return detail::permuted_view(input, axes); });
  }

  static void compute(call<transpose> op) {
    detail::write_view(op, detail::permuted_view(op.shape(0), order(op[attr<"perm">], op.input(0).rank())));
  }
};

struct concat {
  static constexpr auto signature = standard("Concat")
                                        .inputs(port("inputs", "T").variadic())
                                        .outputs(port("concat_result", "T"))
                                        .types(detail::any_unpacked())
                                        .attributes(required_attribute<std::int64_t>("axis"))
                                        .traits(trait::injective | trait::unranked);

  static void infer(inference<concat> op) {
    std::optional<symbolic_shape> shape;
    std::size_t axis = 0;
    dim total = 0;
    for (std::size_t i = 0; i < op.input_count(); ++i) {
      if (!op.input(i).shape) {
        total = {};
        continue;
      }
      const symbolic_shape& part = op.shape(i);
      axis = normalize_axis(op[attr<"axis">], part.size());
      // As in ONNX Runtime, a part that adds nothing need not fit: a decoder's first cache often does not.
      const bool is_first =
          !shape || (part.size() == shape->size() && same(total, 0) && !same(part[axis], 0));
      if (is_first) shape = part;
      bool fits = part.size() == shape->size();
      for (std::size_t a = 0; fits && !same(part[axis], 0) && a < part.size(); ++a) {
        fits = a == axis || !differ((*shape)[a], part[a]);
        if (fits && a != axis) (*shape)[a] = unify((*shape)[a], part[a]);
      }
      require(fits, "cannot join ", part, " to ", *shape, " along axis ", axis);
      total = detail::extent_sum(total, part[axis]);
    }
    if (!shape) return;
    (*shape)[axis] = total;
    op.output().shape = std::move(shape);
    if (detail::is_followed(op.output())) follow(op, axis);
  }

  static void compute(call<concat> op) {
    const extents shape = op.output_shape();
    const std::size_t rows = split_at(shape, normalize_axis(op[attr<"axis">], shape.size())).outer;
    std::byte* out = op.write_as(0, op.output_type()).data();
    for (std::size_t r = 0; r < rows; ++r) {
      for (std::size_t i = 0; i < op.input_count(); ++i) {
        const std::span<const std::byte> part = op.input(i).bytes();
        const std::size_t size = part.size() / rows;
        out = std::copy_n(part.data() + r * size, size, out);
      }
    }
  }

 private:
  static void follow(const node_inference& op, std::size_t axis) {
    const std::optional<extents> shape = op.output().fixed_shape();
    if (!shape || element_count(*shape) == 0) return;
    const std::size_t rows = split_at(*shape, axis).outer;
    std::vector<dim> all;
    for (std::size_t r = 0; r < rows; ++r) {
      for (std::size_t i = 0; i < op.input_count(); ++i) {
        const std::optional<std::vector<dim>> part = op.input(i).followed();
        if (!part) return;
        const std::size_t size = part->size() / rows;
        for (std::size_t e = 0; e < size; ++e) all.push_back((*part)[r * size + e]);
      }
    }
    op.output().contents = std::move(all);
  }
};

struct split {
  static constexpr auto signature =
      standard("Split")
          .inputs(port("input", "T"), port("split", types::int64).optional().attribute_before(13))
          .outputs(port("outputs", "T").variadic())
          .types(detail::any_unpacked())
          .attributes(
              axis_attribute(0),
              optional_attribute<std::int64_t>("num_outputs").since(18).implied(implied_by::output_count))
          .traits(trait::moves_data);

  static void infer(inference<split> op) {
    const std::size_t count = op.output_count();
    const std::int64_t announced = op[attr<"num_outputs">].value_or(to_int(count));
    require(count > 0 && announced == to_int(count), "cannot split into ", announced, " parts with ", count,
            " outputs");
    symbolic_shape shape = op.shape(0);
    const std::size_t axis = normalize_axis(op[attr<"axis">], shape.size());
    const dim extent = shape[axis];
    const std::vector<dim> sizes =
        op.has_input(1) ? detail::listed(op, 1).value_or(std::vector<dim>(count)) : even_parts(extent, count);
    dim total = 0;
    for (const dim& size : sizes) total = detail::extent_sum(total, detail::checked_extent(size));
    require(sizes.size() == count && !differ(total, extent), "cannot split an extent of ", extent, " into ",
            count, " parts of sizes ", sizes);

    dim start = 0;
    for (std::size_t i = 0; i < count; start = start + sizes[i++]) {
      shape[axis] = sizes[i];
      op.output(i).shape = shape;
      if (!start.is_number() || !total.is_number()) continue;
      detail::follow_view(
          op, [&](const extents& from, const extents& to) { return part(from, to, axis, start.number()); },
          i);
    }
  }

  static void compute(call<split> op) {
    const std::size_t axis = normalize_axis(op[attr<"axis">], op.input(0).rank());
    std::int64_t start = 0;
    for (std::size_t i = 0; i < op.output_count(); ++i) {
      const extents shape = op.output_shape(i);
      detail::write_view(op, part(op.shape(0), shape, axis, start), i);
      start += shape[axis];
    }
  }

  static detail::strided_view part(const extents& from, const extents& to, std::size_t axis,
                                   std::int64_t start) {
    const ints strides = row_major_strides(from);
    return {to, strides, start * strides[axis]};
  }

 private:
  /// The last part takes what the others leave.
  static std::vector<dim> even_parts(const dim& extent, std::size_t count) {
    std::vector<dim> sizes(count, detail::divide_up(extent, to_int(count)));
    sizes.back() = extent - sizes.front() * (count - 1);
    return sizes;
  }
};

struct slice {
  static constexpr auto signature =
      standard("Slice")
          .inputs(port("data", "T"), port("starts", "Tind").attribute_before(10),
                  port("ends", "Tind").attribute_before(10),
                  port("axes", "Tind").optional().attribute_before(10),
                  port("steps", "Tind").optional().since(10))
          .outputs(port("output", "T"))
          .types(detail::any_unpacked(), type_variable("Tind", types::indices))
          .traits(trait::moves_data);

  static void infer(const node_inference& op) {
    symbolic_shape shape = op.shape(0);
    op.output().shape = symbolic_shape(shape.size());
    const std::optional<std::vector<dim>> starts = detail::listed(op, 1);
    std::optional<ints> axes;
    if (op.has_input(3)) {
      axes = op.input(3).integers();
    } else if (starts) {
      axes = detail::first_integers(starts->size());
    }
    if (!axes) return;

    const auto list = [&](std::size_t input) {
      std::vector<dim> entries = op.has_input(input)
                                     ? detail::listed(op, input).value_or(std::vector<dim>(axes->size()))
                                     : std::vector<dim>(axes->size(), 1);
      require(entries.size() == axes->size(), "starts, ends, axes and steps differ in length");
      return entries;
    };
    const std::vector<dim> first = list(1);
    const std::vector<dim> ends = list(2);
    const std::vector<dim> steps = list(4);
    std::size_t i = 0;
    for (const std::size_t axis : detail::distinct_axes(*axes, shape.size())) {
      shape[axis] = detail::slice_extent(shape[axis], first[i], ends[i], steps[i]);
      ++i;
    }
    op.output().shape = std::move(shape);

    const std::optional<ints> fixed_starts = to_extents(first);
    const std::optional<ints> fixed_steps = to_extents(steps);
    if (!fixed_starts || !fixed_steps || !to_extents(ends)) return;
    detail::follow_view(op, [&](const extents& from, const extents& to) {
      return view(from, to, *fixed_starts, *axes, *fixed_steps);
    });
  }

  /// ONNX clamps such an end to the last element, which leaves nothing. ONNX Runtime goes on to the first.
  static std::optional<dispute> disputed(const node_inference& op) {
    const std::optional<std::vector<dim>> steps = op.has_input(4) ? detail::listed(op, 4) : std::nullopt;
    const std::optional<std::vector<dim>> ends = detail::listed(op, 2);
    for (std::size_t i = 0; steps && ends && i < std::min(steps->size(), ends->size()); ++i) {
      const bool is_endless =
          same((*ends)[i], detail::endless) || same((*ends)[i], std::numeric_limits<std::int64_t>::max());
      if (is_endless && detail::below((*steps)[i], 0))
        return dispute{"a backward Slice to the largest integer", 0};
    }
    return std::nullopt;
  }

  static void compute(const node_call& op) {
    const ints starts = op.input(1).to_vector<std::int64_t>();
    const ints axes =
        op.has_input(3) ? op.input(3).to_vector<std::int64_t>() : detail::first_integers(starts.size());
    const ints steps = op.has_input(4) ? op.input(4).to_vector<std::int64_t>() : ints(starts.size(), 1);
    detail::write_view(op, view(op.shape(0), op.output_shape(), starts, axes, steps));
  }

  static detail::strided_view view(const extents& from, const extents& to, const ints& starts,
                                   const ints& axes, const ints& steps) {
    detail::strided_view result{to, row_major_strides(from)};
    for (std::size_t i = 0; i < axes.size(); ++i) {
      const std::size_t axis = normalize_axis(axes[i], from.size());
      result.first += detail::clamp_slice(from[axis], starts[i], 0, steps[i]).first * result.strides[axis];
      if (to[axis] > 1) result.strides[axis] *= steps[i];  // A step that is never taken may be huge.
    }
    return result;
  }
};

struct expand {
  static constexpr auto signature = standard("Expand")
                                        .since(8)
                                        .inputs(port("input", "T"), port("shape", types::int64))
                                        .outputs(port("output", "T"))
                                        .types(detail::any_unpacked())
                                        .traits(trait::moves_data);

  static void infer(const node_inference& op) {
    const std::optional<std::vector<dim>> target = detail::listed(op, 1);
    if (!target) return;
    for (const dim& d : *target) detail::checked_extent(d);
    op.output().shape = broadcast(op.shape(0), *target);
    detail::follow_view(op, [](const extents& from, const extents& to) { return view(from, to); });
  }

  static void compute(const node_call& op) { detail::write_view(op, view(op.shape(0), op.output_shape())); }

  static detail::strided_view view(const extents& from, const extents& to) {
    return {to, detail::broadcast_strides(from, to.size())};
  }
};

struct tile {
  static constexpr auto signature = standard("Tile")
                                        .inputs(port("input", "T"), port("repeats", types::int64))
                                        .outputs(port("output", "T"))
                                        .types(detail::any_unpacked())
                                        .traits(trait::moves_data);

  static void infer(const node_inference& op) {
    symbolic_shape shape = op.shape(0);
    const std::vector<dim> repeats = detail::listed(op, 1).value_or(std::vector<dim>(shape.size()));
    require(repeats.size() == shape.size(), "the repeats ", repeats, " do not match the axes of ", shape);
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
      shape[axis] = detail::extent_product(shape[axis], detail::checked_extent(repeats[axis]));
    op.output().shape = std::move(shape);
    detail::follow_view(op, [](const extents& from, const extents& to) { return view(from, to); });
  }

  static void compute(const node_call& op) { detail::write_view(op, view(op.shape(0), op.output_shape())); }

  /// Each axis becomes two, of which the outer one repeats.
  static detail::strided_view view(const extents& from, const extents& to) {
    const ints strides = row_major_strides(from);
    detail::strided_view result;
    for (std::size_t axis = 0; axis < from.size(); ++axis) {
      result.shape.insert(result.shape.end(), {to[axis] / from[axis], from[axis]});
      result.strides.insert(result.strides.end(), {0, strides[axis]});
    }
    return result;
  }
};

using movement_family = family<transpose, concat, split, slice, expand, tile>;

}  // namespace graft::ops
