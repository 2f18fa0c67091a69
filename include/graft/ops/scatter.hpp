#pragma once

#include <graft/ops/detail/disputed_values.hpp>
#include <graft/ops/detail/elementwise.hpp>
#include <graft/ops/detail/index_offsets.hpp>
#include <graft/ops/signature.hpp>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace graft::ops {
namespace detail {

constexpr auto scattering(std::string_view name, type_variable index_types) {
  return standard(name)
      .since(11)
      .inputs(port("data", "T"), port("indices", "Tind"), port("updates", "T"))
      .outputs(port("output", "T"))
      .types(any_unpacked(), index_types)
      .attributes(attribute<std::string>("reduction", "none").among("none|add|mul|min|max|mean").since(16));
}

[[gnu::noinline]] inline void infer_scatter(const node_inference& op,
                                            const std::optional<symbolic_shape>& updates,
                                            std::string_view reduction) {
  require(reduction != "mean" || op.input(0).type != element_type::boolean, "booleans have no mean");
  bool fits = !updates || updates->size() == op.shape(2).size();
  for (std::size_t axis = 0; fits && updates && axis < updates->size(); ++axis)
    fits = !differ((*updates)[axis], op.shape(2)[axis]);
  if (!fits) fail("expected updates of shape ", *updates, ", found ", op.shape(2));
  op.output().shape = op.shape(0);
}

/// Writes input 0, with the slices that `numbers` name replaced by those of `updates`, in order.
[[gnu::noinline]] inline void replace_slices(const node_call& op, const tensor& updates,
                                             std::span<const std::int64_t> numbers) {
  const tensor data = unpacked(op.input(0));
  const tensor source = unpacked(updates);
  const std::size_t size = source.bytes().size() / numbers.size();
  std::byte* out = op.write_as(0, data.type()).data();
  std::copy(data.bytes().begin(), data.bytes().end(), out);
  for (std::size_t i = 0; i < numbers.size(); ++i)
    std::copy_n(source.bytes().data() + i * size, size, out + to_size(numbers[i]) * size);
}

template <class T>
void combine_slices(const node_call& op, std::span<const std::int64_t> numbers, std::string_view reduction) {
  const std::span<const T> data = op.read<T>(0);
  const std::span<const T> updates = op.read<T>(2);
  const std::span<T> out = op.write<T>();
  std::copy(data.begin(), data.end(), out.begin());
  const bool adds = reduction == "add";
  const bool multiplies = reduction == "mul";
  const bool keeps_least = reduction == "min";
  const std::size_t size = updates.size() / numbers.size();
  for (std::size_t i = 0; i < updates.size(); ++i) {
    T& a = out[to_size(numbers[i / size]) * size + i % size];
    const T b = updates[i];
    if (adds || multiplies) {
      a = static_cast<T>(adds ? wrapping(a) + wrapping(b) : wrapping(a) * wrapping(b));
    } else if (is_nan(b) || (keeps_least ? b < a : b > a)) {
      a = b;
    }
  }
}

/// Each term is divided before it is added, so that no sum overflows. A mean of integers is rounded down.
template <class T>
void average_slices(const node_call& op, std::span<const std::int64_t> numbers) {
  const std::span<const T> data = op.read<T>(0);
  const std::span<const T> updates = op.read<T>(2);
  const std::span<T> out = op.write<T>();
  const std::size_t size = updates.size() / numbers.size();
  std::vector<T> counts(out.size() / size, 1);
  for (const std::int64_t number : numbers) ++counts[to_size(number)];
  std::vector<T> rests(std::is_integral_v<T> ? out.size() : 0);
  const auto add = [&](std::size_t at, T term) {
    const T count = counts[at / size];
    if constexpr (std::is_integral_v<T>) {
      const bool is_negative = std::cmp_less(term % count, 0);
      rests[at] += term % count + (is_negative ? count : 0);
      out[at] = static_cast<T>(wrapping(out[at]) + wrapping(term / count) - (is_negative ? 1U : 0U) +
                               wrapping(rests[at] / count));
      rests[at] %= count;
    } else {
      out[at] += term / count;
    }
  };
  std::fill(out.begin(), out.end(), -T{0});  // Which keeps the sign of any zero.
  for (std::size_t i = 0; i < data.size(); ++i) add(i, data[i]);
  for (std::size_t i = 0; i < updates.size(); ++i)
    add(to_size(numbers[i / size]) * size + i % size, updates[i]);
}

template <class T>
void reduce_slices(const node_call& op, std::span<const std::int64_t> numbers, std::string_view reduction) {
  reduction == "mean" ? average_slices<T>(op, numbers) : combine_slices<T>(op, numbers, reduction);
}

inline std::optional<dispute> disputed_scatter(const node_inference& op, std::string_view reduction) {
  if (reduction != "min" && reduction != "max") return std::nullopt;
  const std::optional<dispute> in_data = disputed_order(op);
  return in_data ? in_data : disputed_order(op, 2);
}

[[gnu::noinline]] inline void scatter_slices(const node_call& op, std::span<const std::int64_t> numbers,
                                             std::string_view reduction) {
  if (reduction == "none") return replace_slices(op, op.input(2), numbers);
  if (is_float(op.output_type())) return reduce_slices<double>(op, numbers, reduction);
  if (op.output_type() == element_type::uint64) return reduce_slices<std::uint64_t>(op, numbers, reduction);
  reduce_slices<std::int64_t>(op, numbers, reduction);
}

}  // namespace detail

struct scatter_elements {
  static constexpr auto signature =
      detail::scattering("ScatterElements", {"Tind", types::indices}).attributes(axis_attribute(0));

  static void infer(inference<scatter_elements> op) {
    detail::check_element_indices(op, op[attr<"axis">]);
    detail::infer_scatter(op, op.shape(1), op[attr<"reduction">]);
  }

  static std::optional<dispute> disputed(inference<scatter_elements> op) {
    return detail::disputed_scatter(op, op[attr<"reduction">]);
  }

  static void compute(call<scatter_elements> op) {
    if (op.input(2).size() == 0) return op.set_output(0, op.input(0));
    detail::scatter_slices(op, detail::element_offsets(op, op[attr<"axis">]), op[attr<"reduction">]);
  }
};

struct scatter_nd {
  static constexpr auto signature = detail::scattering("ScatterND", detail::coordinate_types);

  static void infer(inference<scatter_nd> op) {
    detail::infer_scatter(op, detail::indexed_slices_shape(op, 0), op[attr<"reduction">]);
  }

  static std::optional<dispute> disputed(inference<scatter_nd> op) {
    return detail::disputed_scatter(op, op[attr<"reduction">]);
  }

  static void compute(call<scatter_nd> op) {
    if (op.input(2).size() == 0) return op.set_output(0, op.input(0));
    detail::scatter_slices(op, detail::slice_numbers(op, 0), op[attr<"reduction">]);
  }
};

/// Writes new steps into a key or value cache, at a position of its own for each batch entry.
struct tensor_scatter {
  static constexpr auto signature =
      standard("TensorScatter")
          .since(24)
          .inputs(port("past_cache", "T"), port("update", "T"),
                  port("write_indices", types::int64).optional())
          .outputs(port("present_cache", "T"))
          .types(type_variable("T", types::all))
          .attributes(axis_attribute(-2), attribute<std::string>("mode", "linear").among("linear|circular"));

  static void infer(inference<tensor_scatter> op) {
    const symbolic_shape& cache = op.shape(0);
    const symbolic_shape& update = op.shape(1, cache.size());
    const std::size_t axis = normalize_axis(op[attr<"axis">], cache.size());
    require(axis != 0, "the sequence axis cannot be the batch axis");
    for (std::size_t a = 0; a < cache.size(); ++a) {
      require(a == axis ? !detail::below(cache[a], update[a]) : !differ(cache[a], update[a]),
              "an update of shape ", update, " does not fit ", cache);
    }
    if (op.has_input(2)) unify(op.shape(2, 1)[0], cache[0]);
    op.output().shape = cache;
  }

  static void compute(call<tensor_scatter> op) {
    if (op.input(1).size() == 0) return op.set_output(0, op.input(0));
    const std::size_t axis = normalize_axis(op[attr<"axis">], op.input(0).rank());
    const std::int64_t room = op.shape(0)[axis];
    const std::int64_t steps = op.shape(1)[axis];
    const std::size_t rows = split_at(op.shape(0), axis).outer;
    const std::span<const std::int64_t> starts = op.read<std::int64_t>(2);
    ints numbers;
    for (std::size_t r = 0; r < rows; ++r) {
      const std::int64_t start = starts.empty() ? 0 : starts[r / (rows / starts.size())];
      require(op[attr<"mode">] == "circular" || (start >= 0 && start <= room - steps), steps,
              " steps at index ", start, " are out of range for a cache of ", room);
      for (std::int64_t step = 0; step < steps; ++step)
        numbers.push_back(to_int(r) * room + (start % room + room + step) % room);
    }
    detail::replace_slices(op, op.input(1), numbers);
  }
};

using scatter_family = family<scatter_elements, scatter_nd, tensor_scatter>;

}  // namespace graft::ops
