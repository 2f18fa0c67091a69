#pragma once

#include <graft/ops/detail/elementwise.hpp>
#include <graft/ops/detail/index_offsets.hpp>
#include <graft/ops/signature.hpp>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace graft::ops {
namespace detail {

constexpr auto scattering(std::string_view name, type_set index_types) {
  return standard(name)
      .since(11)
      .inputs(port("data", "T"), port("indices", index_types), port("updates", "T"))
      .outputs(port("output", "T"))
      .types(any_unpacked())
      .attributes(attribute<std::string>("reduction", "none").since(16));
}

[[gnu::noinline]] inline void infer_scatter(const node_inference& op,
                                            const std::optional<symbolic_shape>& updates,
                                            std::string_view reduction) {
  require(reduction == "none" || reduction == "add" || reduction == "mul" || reduction == "min" ||
              reduction == "max",
          "the reduction '", reduction, "' is unknown");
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

[[gnu::noinline]] inline void scatter_slices(const node_call& op, std::span<const std::int64_t> numbers,
                                             std::string_view reduction) {
  if (reduction == "none") return replace_slices(op, op.input(2), numbers);
  if (is_float(op.output_type())) return combine_slices<double>(op, numbers, reduction);
  if (op.output_type() == element_type::uint64) return combine_slices<std::uint64_t>(op, numbers, reduction);
  combine_slices<std::int64_t>(op, numbers, reduction);
}

}  // namespace detail

struct scatter_elements {
  static constexpr auto signature =
      detail::scattering("ScatterElements", types::indices).attributes(attribute<std::int64_t>("axis", 0));

  static void infer(inference<scatter_elements> op) {
    detail::check_element_indices(op, op[attr<"axis">]);
    detail::infer_scatter(op, op.shape(1), op[attr<"reduction">]);
  }

  static void compute(call<scatter_elements> op) {
    if (op.input(2).size() == 0) return op.set_output(0, op.input(0));
    detail::scatter_slices(op, detail::element_offsets(op, op[attr<"axis">]), op[attr<"reduction">]);
  }
};

struct scatter_nd {
  static constexpr auto signature = detail::scattering("ScatterND", types::int64);

  static void infer(inference<scatter_nd> op) {
    detail::infer_scatter(op, detail::indexed_slices_shape(op, 0), op[attr<"reduction">]);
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
          .attributes(attribute<std::int64_t>("axis", -2), attribute<std::string>("mode", "linear"));

  static void infer(inference<tensor_scatter> op) {
    const std::string_view mode = op[attr<"mode">];
    require(mode == "linear" || mode == "circular", "mode must be 'linear' or 'circular', but is '", mode,
            "'");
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
