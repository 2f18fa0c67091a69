#pragma once

#include <graft/ops/call.hpp>
#include <graft/ops/detail/shape_arithmetic.hpp>
#include <graft/ops/detail/strided_walk.hpp>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <vector>

// Moving elements by their size alone, at any alignment, and following the same moves on symbols.
namespace graft::ops::detail {

/// `x` with each element in bytes of its own: 4-bit integers are widened, and all else is shared.
inline tensor unpacked(const tensor& x) {
  return types::nibbles.contains(x.type()) ? x.converted(element_type::int8) : x;
}

inline std::size_t element_size(const tensor& x) { return bit_width(x.type()) / 8; }

/// Copies `count` blocks of `size` bytes that lie `step` blocks apart.
[[gnu::noinline]] inline void copy_blocks(std::byte* to, const std::byte* from, std::size_t size,
                                          std::size_t count, std::int64_t step) {
  const auto copy = [=](auto width) {
    for (std::size_t i = 0; i < count; ++i)
      std::memcpy(to + i * width, from + to_int(i) * step * to_int(width + 0), width);
  };
  if (size == 0 || count == 0) return;
  if (step == 1) {
    std::memcpy(to, from, size * count);
  } else if (size == 1) {
    copy(std::integral_constant<std::size_t, 1>{});
  } else if (size == 4) {
    copy(std::integral_constant<std::size_t, 4>{});
  } else {
    copy(size);
  }
}

/// Some of a tensor's elements in some order: a transposition, a slice or a broadcast of it.
struct strided_view {
  extents shape;
  ints strides;
  std::int64_t first = 0;
};

/// Writes the view of input 0 to an output that has as many elements.
[[gnu::noinline]] inline void write_view(const node_call& op, const strided_view& view,
                                         std::size_t output = 0) {
  const tensor source = unpacked(op.input(0));
  const std::size_t size = element_size(source);
  std::byte* out = op.write_as(output, source.type()).data();
  for_each_row(view.shape, {view.strides}, [&](const row& r) {
    copy_blocks(out + r.first * size, source.bytes().data() + to_size(view.first + r.offsets[0]) * size, size,
                r.size, r.steps[0]);
  });
}

/// If input 0 and an output are followed, gives the output the contents of a view, made from both shapes.
[[gnu::noinline]] inline void follow_view(const node_inference& op,
                                          function_ref<strided_view(const extents&, const extents&)> view_of,
                                          std::size_t output = 0) {
  std::optional<std::vector<dim>> result = op.output(output).followed();
  if (!result || result->empty()) return;
  const std::optional<std::vector<dim>> source = op.input(0).followed();
  const std::optional<extents> from = op.input(0).fixed_shape();
  const std::optional<extents> to = op.output(output).fixed_shape();
  if (!source || source->empty() || !from || !to) return;
  const strided_view view = view_of(*from, *to);
  for_each_row(view.shape, {view.strides}, [&](const row& r) {
    for (std::size_t i = 0; i < r.size; ++i)
      (*result)[r.first + i] = (*source)[to_size(view.first) + r.at(0, i)];
  });
  op.output(output).contents = std::move(result);
}

/// The view whose axis `i` is axis `order[i]` of a tensor of `shape`.
[[gnu::noinline]] inline strided_view permuted_view(const extents& shape, const ints& order) {
  const ints strides = row_major_strides(shape);
  strided_view view;
  for (const std::int64_t axis : order) {
    view.shape.push_back(shape[to_size(axis)]);
    view.strides.push_back(strides[to_size(axis)]);
  }
  return view;
}

/// An ONNX index, which counts from the end when negative, as a position below `extent`.
inline std::int64_t checked_index(std::int64_t index, std::int64_t extent) {
  require(index >= -extent && index < extent, "index ", index, " is out of range for an axis of extent ",
          extent);
  return index < 0 ? index + extent : index;
}

/// Copies the slices at `positions` along an axis of `source`, whose elements are whole bytes, to `out`.
/// A negative position gives a slice of `filler`, which is one element.
[[gnu::noinline]] inline void take_slices(const tensor& source, axis_split around,
                                          std::span<const std::int64_t> positions, std::span<std::byte> out,
                                          const std::byte* filler = nullptr) {
  if (out.empty()) return;
  const std::size_t size = element_size(source);
  const std::size_t slice_size = around.inner * size;
  std::byte* to = out.data();
  for (std::size_t outer = 0; outer < around.outer; ++outer) {
    for (std::size_t i = 0, run = 1; i < positions.size(); i += run, to += run * slice_size, run = 1) {
      if (positions[i] < 0) {
        copy_blocks(to, filler, size, around.inner, 0);
        continue;
      }
      while (i + run < positions.size() && positions[i + run] == positions[i] + to_int(run)) ++run;
      std::memcpy(to, source.bytes().data() + (outer * around.extent + to_size(positions[i])) * slice_size,
                  run * slice_size);
    }
  }
}

/// `take_slices` into a new tensor.
[[gnu::noinline]] inline tensor slices_of(const tensor& source, std::size_t axis,
                                          std::span<const std::int64_t> positions,
                                          const std::byte* filler = nullptr) {
  extents shape = source.shape();
  shape[axis] = to_int(positions.size());
  const tensor_buffer result{source.type(), std::move(shape)};
  take_slices(source, split_at(source.shape(), axis), positions, result.bytes(), filler);
  return result.share();
}

/// Uninitialized indices whose count comes from a model, so that too many of them are an error like any
/// other.
class index_buffer : public std::span<std::int64_t> {
 public:
  explicit index_buffer(const extents& shape) : memory_{graft::element_type::int64, shape} {
    static_cast<std::span<std::int64_t>&>(*this) = memory_.values<std::int64_t>();
  }

 private:
  tensor_buffer memory_;
};

}  // namespace graft::ops::detail
