#pragma once

#include <graft/ops/call.hpp>
#include <graft/ops/detail/emptiness.hpp>
#include <graft/ops/detail/shape_arithmetic.hpp>
#include <graft/ops/detail/type_history.hpp>
#include <graft/ops/dispute.hpp>
#include <graft/ops/signature.hpp>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace graft::ops {
namespace detail {
/// Base of an operator that gives the elements of its input, shared, another shape.
struct sharing_elements {
  [[gnu::noinline]] static void compute(const node_call& op) {
    op.set_output(0, op.input(0).reshaped(op.output_shape()));
  }
};
}  // namespace detail

struct shape_of {
  static constexpr auto signature = standard("Shape")
                                        .inputs(port("data", "T"))
                                        .outputs(port("shape", types::int64))
                                        .types(detail::any_type())
                                        .attributes(attribute<std::int64_t>("start", 0).since(15),
                                                    optional_attribute<std::int64_t>("end").since(15))
                                        .traits(trait::unranked);

  static void infer(inference<shape_of> op) {
    op.output().shape = symbolic_shape(1);
    if (!op.input(0).shape) return;
    op.output().contents = part(op.shape(0), op[attr<"start">], op[attr<"end">]);
    op.output().shape = symbolic_shape{op.output().contents->size()};
  }

  static void compute(call<shape_of> op) {
    op.set_output(0, tensor::list(part(op.shape(0), op[attr<"start">], op[attr<"end">])));
  }

 private:
  template <class Shape>
  static Shape part(const Shape& shape, std::int64_t start, std::optional<std::int64_t> end) {
    const std::int64_t rank = to_int(shape.size());
    const auto place = [&](std::int64_t axis) {
      return std::clamp<std::int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
    };
    return Shape(shape.begin() + place(start),
                 shape.begin() + std::max(place(start), place(end.value_or(rank))));
  }
};

struct size_of {
  static constexpr auto signature = standard("Size")
                                        .inputs(port("data", "T"))
                                        .outputs(port("size", types::int64))
                                        .types(detail::any_type())
                                        .traits(trait::unranked);

  static void infer(const node_inference& op) {
    op.output().shape.emplace();
    if (op.input(0).shape) op.output().contents = std::vector{product(op.shape(0))};
  }
  static void compute(const node_call& op) { op.write<std::int64_t>()[0] = to_int(op.input(0).size()); }
};

struct reshape : detail::sharing_elements {
  static constexpr auto signature = standard("Reshape")
                                        .inputs(port("data", "T"), port("shape", types::int64))
                                        .outputs(port("reshaped", "T"))
                                        .types(detail::any_type())
                                        .attributes(attribute<bool>("allowzero", false).since(14))
                                        .traits(trait::moves_data | trait::unranked);

  static void infer(inference<reshape> op) {
    const std::optional<std::vector<dim>> target = detail::listed(op, 1);
    if (!target) return;
    const std::optional<symbolic_shape>& from = op.input(0).shape;
    symbolic_shape shape = *target;
    std::optional<std::size_t> open;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      dim& d = shape[axis];
      if (same(d, -1)) {
        require(!open, "the shape ", *target, " has more than one -1");
        open = axis;
      } else if (same(d, 0) && !op[attr<"allowzero">]) {
        require(!from || axis < from->size(), "the shape ", *target, " copies an axis that ", op.input(0),
                " lacks");
        d = from ? (*from)[axis] : dim{};
      } else if (d.is_number()) {
        detail::checked_extent(d);
      } else if (detail::at_least(0, d) || !detail::at_least(d, 0)) {  // It may be a -1, or has to be a 0.
        d = {};
      } else if (!op[attr<"allowzero">]) {
        d = computed_extent(d, from, axis);
      }
    }
    if (open) shape[*open] = {};
    if (from) complete(shape, *from, open, *target);
    op.output().shape = std::move(shape);
    detail::keep_contents(op);
  }

 private:
  /// A run may make a computed size 0, which copies the input's. It is taken at face value only where the
  /// input would then be empty.
  static dim computed_extent(const dim& size, const std::optional<symbolic_shape>& from, std::size_t axis) {
    if (detail::at_least(size, 1)) return size;
    if (!from) return {};
    if (axis >= from->size() || detail::is_empty_without(*from, size)) return size;
    return first_nonzero(size, (*from)[axis]);
  }

  /// Works out the extent that the count of elements leaves, if there is just one.
  static void complete(symbolic_shape& shape, const symbolic_shape& from, std::optional<std::size_t> open,
                       const symbolic_shape& target) {
    const auto unknown = [](const dim& d) { return d.is_unknown(); };
    const auto gaps = std::count_if(shape.begin(), shape.end(), unknown);
    if (gaps == 0) {
      const bool overflows = to_extents(shape) && product(shape).is_unknown();
      require(!overflows && !differ(product(from), product(shape)), "cannot reshape ", from, " to ", target);
    }
    if (gaps != 1) return;

    // Extents that both sides have cancel first, since dividing polynomials is not always exact.
    symbolic_shape left = from;
    dim divisor = 1;
    for (const dim& d : shape) {
      if (d.is_unknown()) continue;
      if (!open && (!d.is_number() || same(d, 0))) return;  // Beside a 0, an unknown entry could be anything.
      require(!same(d, 0), "the -1 in ", target, " is ambiguous beside an extent of 0");
      const auto twin =
          std::find_if(left.begin(), left.end(), [&](const dim& other) { return same(d, other); });
      if (twin != left.end()) {
        *twin = 1;
      } else {
        divisor = divisor * d;
      }
    }
    const dim total = product(left);
    const dim rest = total / divisor;
    const bool overflows = to_extents(target) && to_extents(from) && rest.is_unknown();
    require(!overflows && !differ(rest * divisor, total), "cannot reshape ", from, " to ", target);
    *std::find_if(shape.begin(), shape.end(), unknown) = rest;
  }
};

struct flatten : detail::sharing_elements {
  static constexpr auto signature =
      standard("Flatten")
          .inputs(port("input", "T"))
          .outputs(port("output", "T"))
          .types(detail::any_float(13).since(9, detail::classic_types).since(21, types::nibbles))
          .attributes(axis_attribute(1))
          .traits(trait::moves_data | trait::unranked);

  static void infer(inference<flatten> op) {
    op.output().shape = symbolic_shape(2);
    if (!op.input(0).shape) return;
    const std::span<const dim> from = op.shape(0);
    const std::int64_t axis = op[attr<"axis">];
    const std::size_t cut = axis == to_int(from.size()) ? from.size() : normalize_axis(axis, from.size());
    op.output().shape = symbolic_shape{product(from.first(cut)), product(from.subspan(cut))};
    detail::keep_contents(op);
  }
};

struct squeeze : detail::sharing_elements {
  static constexpr auto signature =
      standard("Squeeze")
          .inputs(port("data", "T"), port("axes", types::int64).optional().attribute_before(13))
          .outputs(port("squeezed", "T"))
          .types(detail::any_type())
          .traits(trait::moves_data);

  static void infer(const node_inference& op) {
    op.output().shape =
        op.has_input(1) ? without_axes(op.shape(0), detail::listed(op, 1)) : without_ones(op.shape(0));
    detail::keep_contents(op);
  }

  /// To ONNX Runtime an empty list is no list, and so means every axis of size 1.
  static std::optional<dispute> disputed(const node_inference& op) {
    if (!op.has_input(1) || op.input(1).fixed_shape() != extents{0}) return std::nullopt;
    return dispute{"a Squeeze with an empty list of axes", std::nullopt};
  }

 private:
  static std::optional<symbolic_shape> without_ones(const symbolic_shape& from) {
    symbolic_shape shape;
    for (const dim& d : from) {
      if (!d.is_number() && !detail::at_least(d, 2)) return std::nullopt;
      if (!same(d, 1)) shape.push_back(d);
    }
    return shape;
  }

  static std::optional<symbolic_shape> without_axes(const symbolic_shape& from,
                                                    const std::optional<std::vector<dim>>& list) {
    if (!list) return std::nullopt;
    require(list->size() <= from.size(), "cannot squeeze ", list->size(), " axes out of ", from);
    const std::optional<ints> numbers = to_extents(*list);
    if (!numbers) return symbolic_shape(from.size() - list->size());
    const std::vector<std::size_t> axes = detail::distinct_axes(*numbers, from.size());
    symbolic_shape shape;
    for (std::size_t axis = 0; axis < from.size(); ++axis) {
      const bool dropped = std::count(axes.begin(), axes.end(), axis) != 0;
      require(!dropped || !differ(from[axis], 1), "cannot squeeze axis ", axis, " of ", from);
      if (!dropped) shape.push_back(from[axis]);
    }
    return shape;
  }
};

struct unsqueeze : detail::sharing_elements {
  static constexpr auto signature =
      standard("Unsqueeze")
          .inputs(port("data", "T"), port("axes", types::int64).attribute_before(13))
          .outputs(port("expanded", "T"))
          .types(detail::any_type())
          .traits(trait::moves_data);

  static void infer(const node_inference& op) {
    const std::optional<std::vector<dim>> list = detail::listed(op, 1);
    if (!list) return;
    symbolic_shape shape(op.shape(0).size() + list->size());
    if (const std::optional<ints> axes = to_extents(*list)) {
      for (const std::size_t axis : detail::distinct_axes(*axes, shape.size())) shape[axis] = 1;
      auto next = op.shape(0).begin();
      for (dim& d : shape) {
        if (d.is_unknown()) d = *next++;
      }
    }
    op.output().shape = std::move(shape);
    detail::keep_contents(op);
  }
};

using reshaping_family = family<shape_of, size_of, reshape, flatten, squeeze, unsqueeze>;

}  // namespace graft::ops
