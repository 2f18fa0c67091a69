#pragma once

#include <graft/core/function_ref.hpp>
#include <graft/onnx/detail/body_writer.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>

// A sequence of tensors, held in plain tensors, and ONNX's operators on it.
namespace graft::onnx::detail::sequences {

/// Tensors that are joined along one axis. A position is a list of one, and may count from the end.
struct ragged {
  ir::value* joined;
  ir::value* lengths;
  std::int64_t axis = 0;

  [[nodiscard]] ir::value* at(const body_writer& add, ir::value* position) const {
    ir::value* start = start_of(add, position);
    return add.slice(joined, start, add("Add", {start, add("Gather", {lengths, position})}), axis);
  }

  /// At the end if `position` is null.
  [[nodiscard]] ragged inserted(const body_writer& add, ir::value* position, ir::value* piece) const {
    const auto insert = [&](ir::value* list, ir::value* place, ir::value* part) {
      if (place == nullptr) return add.along(0, "Concat", {list, part});
      return add.along(0, "Concat", {head(add, list, place), part, tail(add, list, place)});
    };
    return {insert(joined, position != nullptr ? start_of(add, position) : nullptr, piece),
            insert(lengths, position, add("Shape", {piece}))};
  }

  [[nodiscard]] ragged erased(const body_writer& add, ir::value* position) const {
    const auto erase = [&](ir::value* list, ir::value* place, ir::value* count) {
      return add.along(0, "Concat", {head(add, list, place), tail(add, tail(add, list, place), count)});
    };
    ir::value* length = add("Gather", {lengths, position});
    return {erase(joined, start_of(add, position), length), erase(lengths, position, add.list({1}))};
  }

 private:
  static ir::value* head(const body_writer& add, ir::value* list, ir::value* place) {
    return add.slice(list, add.list({0}), place);
  }
  static ir::value* tail(const body_writer& add, ir::value* list, ir::value* place) {
    return add.slice(list, place, add.list({body_writer::to_end}));
  }
  [[nodiscard]] ir::value* start_of(const body_writer& add, ir::value* position) const {
    return add("ReduceSum", {head(add, lengths, position)});
  }
};

/// Where `position` is in a list of `count`, if it is known and in range.
inline std::optional<std::size_t> known_place(const ir::value& position, std::size_t count, bool may_be_end) {
  const std::optional<ints> known = position.info.integers();
  if (!known || known->size() != 1) return std::nullopt;
  const std::int64_t place = known->front() + (known->front() < 0 ? to_int(count) : 0);
  if (place < 0 || to_size(place) >= count + (may_be_end ? 1 : 0)) return std::nullopt;
  return to_size(place);
}

/// It has at least one of three forms. The earlier ones keep more of what is known of shapes.
struct sequence {
  /// Longer ones do not get a value for each element.
  static constexpr std::size_t most_items = 256;

  element_type type = element_type::unknown;
  std::optional<value_list> items = std::nullopt;
  std::optional<ragged> parts = std::nullopt;  ///< Of one tensor.
  bool drops_axis = false;                     ///< Each part has length 1, and loses that axis.
  /// The flat elements and their shapes. It holds any sequence, and so passes through If and Loop.
  std::optional<std::array<ragged, 2>> packed = std::nullopt;

  static sequence of_tensors(element_type type, std::span<ir::value* const> four) {
    return {.type = type, .packed = std::array{ragged{four[0], four[1]}, ragged{four[2], four[3]}}};
  }

  /// The slices of `x` along an axis.
  static sequence of_slices(const body_writer& add, ir::value* x, std::int64_t axis, bool drops_axis) {
    ir::value* ones = add("Expand", {add.scalar(1), add.size(x, axis)});
    return {.type = x->info.type, .parts = ragged{x, ones, axis}, .drops_axis = drops_axis};
  }

  /// SplitToSequence. `split` may be null.
  static sequence of_parts(const body_writer& add, ir::value* x, ir::value* split, std::int64_t axis,
                           bool keeps_axis) {
    // PyTorch's unbind. ONNX ignores `keepdims` where there is a `split`, but ONNX Runtime does not.
    if (split != nullptr && !keeps_axis && split->info.rank() == 0) {
      require(split->info.integers() == ints{1}, "parts of another size than 1 cannot lose their axis");
      split = nullptr;
    }
    sequence made = of_slices(add, x, axis, split == nullptr && !keeps_axis);
    if (split != nullptr) {
      require(split->info.shape.has_value(), "the rank of 'split' is unknown");
      ir::value* sizes = add.cast(split, element_type::int64);
      if (split->info.rank() == 0) {
        ir::value* whole = add.reshape(add.size(x, axis), {});
        ir::value* left = add("Sub", {whole, add("Range", {add.scalar(0), whole, sizes})});
        sizes = add("Where", {add("Less", {left, sizes}), left, sizes});
      }
      made.parts = ragged{x, sizes, axis};
    }
    const ints sizes = known_sizes(x->info, split, axis);
    if (sizes.empty()) return made;
    const std::array operands{x, add.constant(tensor::list(sizes))};
    made.items =
        outputs_of(add.node("Split", operands, std::array{named_attribute{"axis", axis}}, sizes.size()));
    for (ir::value*& item : *made.items)
      item = made.drops_axis ? add("Squeeze", {item, add.list({axis})}) : item;
    return made;
  }

  [[nodiscard]] ir::value* length(const body_writer& add) const {
    if (items) return add.scalar(static_cast<double>(items->size()));
    return add("Size", {parts ? parts->lengths : packed.value()[0].lengths});
  }

  [[nodiscard]] ir::value* at(const body_writer& add, ir::value* position) const {
    if (const auto place = items ? known_place(*position, items->size(), false) : std::nullopt)
      return items.value()[*place];
    if (parts && drops_axis)
      return add.along(parts->axis, "Gather", {parts->joined, add.reshape(position, {})});
    position = as_list(add, position);
    if (parts) return parts->at(add, position);
    // Before opset 14 a Reshape cannot ask for a size of 0, so an empty element is expanded from a single 0.
    const auto [elements, shapes] = pack(add);
    ir::value* shape = shapes.at(add, position);
    ir::value* flat = elements.at(add, position);
    ir::value* is_empty = add.cast(add("Equal", {add("Size", {flat}), add.scalar(0)}), element_type::int64);
    ir::value* padded =
        add.along(0, "Concat", {flat, add("Expand", {add.scalar(0, type), add.reshape(is_empty, {1})})});
    ir::value* target = add("Add", {add("Mul", {shape, add("Sub", {add.scalar(1), is_empty})}), is_empty});
    return add("Expand", {add("Reshape", {padded, target}), shape});
  }

  /// At the end if `position` is null.
  [[nodiscard]] sequence inserted(const body_writer& add, ir::value* x, ir::value* position) const {
    if (items && items->size() < most_items) {
      const auto place = position != nullptr ? known_place(*position, items->size(), true) : items->size();
      value_list more = *items;
      more.insert(more.begin() + to_int(place.value_or(0)), x);
      if (place) return {type, std::move(more)};
    }
    if (position != nullptr) position = as_list(add, position);
    const auto [elements, shapes] = pack(add);
    return {.type = type,
            .packed = std::array{elements.inserted(add, position, add.reshape(x, {-1})),
                                 shapes.inserted(add, position, add("Shape", {x}))}};
  }

  [[nodiscard]] sequence erased(const body_writer& add, ir::value* position) const {
    if (const auto place = items ? known_place(*position, items->size(), false) : std::nullopt) {
      value_list fewer = items.value();
      fewer.erase(fewer.begin() + to_int(*place));
      return {type, std::move(fewer)};
    }
    position = as_list(add, position);
    const auto [elements, shapes] = pack(add);
    return {.type = type, .packed = std::array{elements.erased(add, position), shapes.erased(add, position)}};
  }

  /// ConcatFromSequence.
  [[nodiscard]] ir::value* joined(const body_writer& add, std::int64_t axis, bool is_new_axis) const {
    const auto piece = [&](const body_writer& in, ir::value* x) {
      return is_new_axis ? in.unsqueeze(x, {axis}) : x;
    };
    if (items && !items->empty()) {
      value_list pieces;
      for (ir::value* item : *items) pieces.push_back(piece(add, item));
      return &add.node("Concat", pieces, std::array{named_attribute{"axis", axis}}).output();
    }
    if (const auto rank = parts && drops_axis && is_new_axis ? parts->joined->info.rank() : std::nullopt) {
      ints order = ops::detail::first_integers(*rank);
      const std::int64_t moved = to_int(normalize_axis(parts.value().axis, *rank));
      std::erase(order, moved);
      order.insert(order.begin() + to_int(normalize_axis(axis, *rank)), moved);
      return add.transpose(parts.value().joined, order);
    }
    const auto append = [&](const body_writer& in, const value_list& so_far, ir::value* next) {
      return value_list{in.along(axis, "Concat", {so_far[0], piece(in, next)})};
    };
    return fold(add, 1, {piece(add, at(add, add.scalar(0)))}, std::array{type}, append)[0];
  }

  /// The packed form, for `of_tensors`.
  [[nodiscard]] value_list tensors(const body_writer& add) const {
    const auto [elements, shapes] = pack(add);
    return {elements.joined, elements.lengths, shapes.joined, shapes.lengths};
  }
  [[nodiscard]] std::array<element_type, 4> tensor_types() const {
    return {type, element_type::int64, element_type::int64, element_type::int64};
  }

 private:
  static ir::value* as_list(const body_writer& add, ir::value* position) {
    return add.reshape(add.cast(position, element_type::int64), {1});
  }

  /// Empty unless they are known and few.
  static ints known_sizes(const value_info& x, const ir::value* split, std::int64_t axis) {
    ints sizes = split != nullptr ? split->info.integers().value_or(ints{}) : ints{1};
    if (split != nullptr && split->info.rank() != 0) return sizes.size() <= most_items ? sizes : ints{};
    const dim whole = x.shape ? (*x.shape)[normalize_axis(axis, x.shape->size())] : dim{};
    if (sizes.empty() || sizes[0] <= 0 || !whole.is_number()) return {};
    const std::int64_t each = sizes[0];
    if (whole.number() / each >= to_int(most_items)) return {};
    sizes.assign(to_size(whole.number() / each), each);
    if (whole.number() % each != 0) sizes.push_back(whole.number() % each);
    return sizes;
  }

  [[nodiscard]] std::array<ragged, 2> pack(const body_writer& add) const {
    if (packed) return *packed;
    require(types::all.contains(type), "a sequence has elements of the type ", type);
    const value_list none{add.constant(tensor::list(ints{}).converted(type)), add.list({}), add.list({}),
                          add.list({})};
    if (items) {
      sequence filled = of_tensors(type, none);
      for (ir::value* item : *items) filled = filled.inserted(add, item, nullptr);
      return filled.packed.value();
    }
    const auto append = [&](const body_writer& in, const value_list& so_far, ir::value* next) {
      return of_tensors(type, so_far).inserted(in, next, nullptr).tensors(in);
    };
    return of_tensors(type, fold(add, 0, none, tensor_types(), append)).packed.value();
  }

  /// A Loop over the elements from `first` on.
  value_list fold(const body_writer& add, int first, const value_list& start,
                  std::span<const element_type> carried_types,
                  function_ref<value_list(const body_writer&, const value_list&, ir::value*)> step) const {
    value_list operands{add("Sub", {length(add), add.scalar(first)}), nullptr};
    operands.insert(operands.end(), start.begin(), start.end());
    ir::node& loop = add.node("Loop", operands, std::array{named_attribute{"body", body{0}}}, start.size());
    ir::graph& inner = loop.add_body();
    const body_writer in{inner};
    ir::value* trip = &inner.add_input({}, {element_type::int64, symbolic_shape{}});
    inner.add_output(inner.add_input({}, {element_type::boolean, symbolic_shape{}}),
                     {{}, {element_type::boolean}});
    value_list carried;
    for (const element_type each : carried_types) carried.push_back(&inner.add_input({}, {each}));
    carried = step(in, carried, at(in, in("Add", {trip, in.scalar(first)})));
    for (std::size_t i = 0; i < carried.size(); ++i) inner.add_output(*carried[i], {{}, {carried_types[i]}});
    return outputs_of(loop);
  }
};

}  // namespace graft::onnx::detail::sequences
