#pragma once

#include <graft/ops/detail/copying.hpp>
#include <graft/ops/detail/disputed_values.hpp>
#include <graft/ops/detail/ordering.hpp>
#include <graft/ops/detail/type_history.hpp>
#include <graft/ops/signature.hpp>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace graft::ops {
namespace detail {

/// The shape that is left by picking an unknown number of slices along `axis`, or of elements without one.
[[gnu::noinline]] inline symbolic_shape picked_shape(symbolic_shape shape, std::optional<std::int64_t> axis) {
  if (!axis) return symbolic_shape(1);
  shape[normalize_axis(*axis, shape.size())] = {};
  return shape;
}

inline tensor flat_unless(const tensor& x, std::optional<std::int64_t> axis) {
  return axis ? x : x.reshaped({to_int(x.size())});
}

/// The first `count` of the numbers below `size` in the order of `precedes`, which must allow no ties.
[[gnu::noinline]] inline ints first_in_order(std::size_t size, std::size_t count,
                                             function_ref<bool(std::int64_t, std::int64_t)> precedes) {
  ints order = first_integers(size);
  std::partial_sort(order.begin(), order.begin() + to_int(count), order.end(), precedes);
  order.resize(count);
  return order;
}

}  // namespace detail

struct compress {
  static constexpr auto signature = standard("Compress")
                                        .since(9)
                                        .inputs(port("input", "T"), port("condition", types::boolean))
                                        .outputs(port("output", "T"))
                                        .types(detail::any_unpacked(28))
                                        .attributes(optional_attribute<std::int64_t>("axis"));

  static void infer(inference<compress> op) {
    require(op.shape(1).size() == 1, "the condition must be a list, but has shape ", op.shape(1));
    op.output().shape = detail::picked_shape(op.shape(0), op[attr<"axis">]);
  }

  static void compute(call<compress> op) {
    const tensor x = detail::flat_unless(op.input(0), op[attr<"axis">]);
    const std::size_t axis = normalize_axis(op[attr<"axis">].value_or(0), x.rank());
    const std::span<const std::uint8_t> condition = op.read<std::uint8_t>(1);
    ints positions;
    for (std::size_t i = 0; i < condition.size(); ++i) {
      if (condition[i] != 0) positions.push_back(detail::checked_index(to_int(i), x.shape()[axis]));
    }
    op.set_output(0, detail::slices_of(x, axis, positions));
  }
};

struct non_zero {
  static constexpr auto signature = standard("NonZero")
                                        .since(9)
                                        .inputs(port("X", "T"))
                                        .outputs(port("Y", types::int64))
                                        .types(detail::any_unpacked());

  static void infer(const node_inference& op) {
    op.output().shape = symbolic_shape{op.shape(0).size(), dim{}};
  }

  /// ONNX gives no row of coordinates, and ONNX Runtime gives one.
  static std::optional<dispute> disputed(const node_inference& op) {
    return op.input(0).rank() == 0 ? std::optional{dispute{"NonZero of a scalar", 0}} : std::nullopt;
  }

  static void compute(const node_call& op) {
    const tensor truth = op.input(0).converted(element_type::boolean);
    const std::span<const std::byte> flags = truth.bytes();
    const std::size_t count = flags.size() - to_size(std::count(flags.begin(), flags.end(), std::byte{0}));
    const extents shape{to_int(truth.rank()), to_int(count)};
    const std::span<std::int64_t> out = op.write<std::int64_t>(0, &shape);
    for (std::size_t i = 0, found = 0; i < flags.size(); ++i) {
      if (flags[i] == std::byte{0}) continue;
      std::int64_t rest = to_int(i);
      for (std::size_t axis = truth.rank(); axis-- > 0; rest /= truth.shape()[axis])
        out[axis * count + found] = rest % truth.shape()[axis];
      ++found;
    }
  }
};

struct one_hot {
  static constexpr auto signature = standard("OneHot")
                                        .since(9)
                                        .inputs(port("indices", detail::classic_numbers),
                                                port("depth", detail::classic_numbers), port("values", "T"))
                                        .outputs(port("output", "T"))
                                        .types(detail::any_unpacked(28))
                                        .attributes(attribute<std::int64_t>("axis", -1));

  static void infer(inference<one_hot> op) {
    require(!differ(product(op.shape(2)), 2), "expected an off and an on value, found shape ", op.shape(2));
    dim depth = detail::lone_value(op, 1);
    if (const tensor& given = op.input(1).constant) depth = given.item<std::int64_t>();
    symbolic_shape shape = op.shape(0);
    shape.insert(shape.begin() + to_int(normalize_axis(op[attr<"axis">], shape.size() + 1)),
                 detail::checked_extent(depth));
    op.output().shape = std::move(shape);
  }

  /// An index out of range leaves its line all off.
  static void compute(call<one_hot> op) {
    const extents shape = op.output_shape();
    const axis_split around = split_at(shape, normalize_axis(op[attr<"axis">], shape.size()));
    const std::int64_t depth = to_int(around.extent);
    const std::span<const std::int64_t> indices = op.read<std::int64_t>(0);
    const tensor& values = op.input(2);
    const std::size_t size = detail::element_size(values);
    const std::span<std::byte> out = op.write_as(0, values.type());
    detail::copy_blocks(out.data(), values.bytes().data(), size, out.size() / size, 0);
    for (std::size_t i = 0; i < indices.size(); ++i) {
      if (indices[i] < -depth || indices[i] >= depth) continue;
      const std::size_t hot =
          (i / around.inner * around.extent + to_size(detail::checked_index(indices[i], depth))) *
              around.inner +
          i % around.inner;
      std::copy_n(values.bytes().data() + size, size, out.data() + hot * size);
    }
  }
};

/// Of equal elements the earlier comes first. The result is sorted even where `sorted` leaves the order open.
struct top_k {
  static constexpr auto signature =
      standard("TopK")
          .inputs(port("X", "T"), port("K", types::int64).attribute_before(10, "k"))
          .outputs(port("Values", "T"), port("Indices", types::int64))
          .types(detail::any_float(24).since(11, types::integers))
          .attributes(axis_attribute(-1), attribute<bool>("largest", true).since(11),
                      attribute<bool>("sorted", true).since(11));

  static void infer(inference<top_k> op) {
    symbolic_shape shape = op.shape(0);
    dim& extent = shape[normalize_axis(op[attr<"axis">], shape.size())];
    const dim k = detail::lone_value(op, 1);
    require(!detail::below(k, 0) && !detail::below(extent, k), "cannot take the top ", k, " of ", extent,
            " elements");
    extent = k;
    op.output(0).shape = op.output(1).shape = std::move(shape);
  }

  static std::optional<dispute> disputed(inference<top_k> op) {
    if (op.input(0).constant && !op[attr<"sorted">]) return dispute{"the order of an unsorted TopK"};
    return detail::disputed_order(op);
  }

  static void compute(call<top_k> op) {
    const tensor& x = op.input(0);
    const axis_split around = split_at(x.shape(), normalize_axis(op[attr<"axis">], x.rank()));
    const std::size_t k = to_size(op.read<std::int64_t>(1)[0]);
    const bool largest = op[attr<"largest">];
    const std::vector<std::uint64_t> keys = detail::ordering_keys(x);
    const std::span<std::int64_t> indices = op.write<std::int64_t>(1);
    ints offsets(indices.size());
    for (std::size_t line = 0; line < around.outer * around.inner; ++line) {
      const auto place = [&](std::size_t i, std::size_t extent) {
        return (line / around.inner * extent + i) * around.inner + line % around.inner;
      };
      const std::uint64_t* first = &keys[place(0, around.extent)];
      const ints best = detail::first_in_order(around.extent, k, [&](std::int64_t a, std::int64_t b) {
        const std::uint64_t left = first[to_size(a) * around.inner];
        const std::uint64_t right = first[to_size(b) * around.inner];
        return left == right ? a < b : (left > right) == largest;
      });
      for (std::size_t i = 0; i < k; ++i) {
        indices[place(i, k)] = best[i];
        offsets[place(i, k)] = to_int(place(to_size(best[i]), around.extent));
      }
    }
    detail::take_slices(x, {1, x.size(), 1}, offsets, op.write_as(0, x.type()));
  }
};

struct unique {
  static constexpr auto signature =
      standard("Unique")
          .since(11)
          .inputs(port("X", "T"))
          .outputs(port("Y", "T"), port("indices", types::int64).optional(),
                   port("inverse_indices", types::int64).optional(), port("counts", types::int64).optional())
          .types(detail::any_unpacked(28))
          .attributes(optional_attribute<std::int64_t>("axis"), attribute<bool>("sorted", true));

  static void infer(inference<unique> op) {
    const symbolic_shape& x = op.shape(0);
    const std::optional<std::int64_t> axis = op[attr<"axis">];
    op.output(0).shape = detail::picked_shape(x, axis);
    op.output(1).shape = op.output(3).shape = symbolic_shape(1);
    op.output(2).shape = symbolic_shape{axis ? x[normalize_axis(*axis, x.size())] : product(x)};
  }

  static std::optional<dispute> disputed(const node_inference& op) { return detail::disputed_order(op); }

  static void compute(call<unique> op) {
    const tensor x = detail::flat_unless(op.input(0), op[attr<"axis">]);
    const std::size_t axis = normalize_axis(op[attr<"axis">].value_or(0), x.rank());
    const std::span<std::int64_t> inverse = op.write<std::int64_t>(2);
    ints firsts = find_first_equals(x, axis, inverse);
    if (!op[attr<"sorted">]) {
      firsts.clear();
      for (std::size_t i = 0; i < inverse.size(); ++i) {
        if (inverse[i] == to_int(i)) firsts.push_back(inverse[i]);
      }
    }
    ints places(inverse.size());
    for (std::size_t i = 0; i < firsts.size(); ++i) places[to_size(firsts[i])] = to_int(i);
    ints counts(firsts.size());
    for (std::int64_t& entry : inverse) {
      entry = places[to_size(entry)];
      ++counts[to_size(entry)];
    }
    op.set_output(0, detail::slices_of(x, axis, firsts));
    op.set_output(1, tensor::list(firsts));
    op.set_output(3, tensor::list(counts));
  }

 private:
  /// Notes for each slice the first that equals it, and returns those first ones, sorted by value.
  static ints find_first_equals(const tensor& x, std::size_t axis, std::span<std::int64_t> first_equal) {
    const axis_split around = split_at(x.shape(), axis);
    const std::vector<std::uint64_t> keys = detail::ordering_keys(x);
    const auto compare = [&](std::int64_t a, std::int64_t b) {
      for (std::size_t block = 0; block < keys.size(); block += around.extent * around.inner) {
        for (std::size_t i = block; i < block + around.inner; ++i) {
          const std::uint64_t left = keys[i + to_size(a) * around.inner];
          const std::uint64_t right = keys[i + to_size(b) * around.inner];
          if (left != right) return left < right ? -1 : 1;
        }
      }
      return 0;
    };
    const ints order =
        detail::first_in_order(around.extent, around.extent, [&](std::int64_t a, std::int64_t b) {
          const int sign = compare(a, b);
          return sign != 0 ? sign < 0 : a < b;
        });
    ints firsts;
    for (const std::int64_t i : order) {
      if (firsts.empty() || compare(firsts.back(), i) != 0) firsts.push_back(i);
      first_equal[to_size(i)] = firsts.back();
    }
    return firsts;
  }
};

using selection_family = family<compress, non_zero, one_hot, top_k, unique>;

}  // namespace graft::ops
