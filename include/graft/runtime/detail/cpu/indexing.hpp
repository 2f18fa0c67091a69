#pragma once

#include <graft/ops/generator.hpp>
#include <graft/ops/indexing.hpp>
#include <graft/ops/rearrangement.hpp>
#include <graft/ops/reshaping.hpp>
#include <graft/ops/scatter.hpp>
#include <graft/runtime/detail/cpu/support/operands.hpp>
#include <graft/runtime/detail/cpu/support/ranges.hpp>
#include <graft/runtime/detail/cpu/support/slice_picker.hpp>
#include <graft/runtime/device.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

// The operators that read indices, and those that make them from shapes.
namespace graft::cpu::detail {

/// Gather by indices that never change, whose runs are found beforehand.
class fixed_gather_kernel {
 public:
  using op = ops::gather;
  static constexpr std::string_view name = "fixed_gather";

  static bool accepts(request<op> node) {
    return element_size(node.input(0).type) != 0 && node.input(1).invariant && node.input(1).rank <= 1;
  }
  explicit fixed_gather_kernel(request<op> node)
      : axis_{node[attr<"axis">]}, indices_{node.input(1).value.to_vector<std::int64_t>()} {}

  [[nodiscard]] slice_picker prepare(const kernel_call& call) const {
    const tensor_view data = call.input(0);
    const axis_split along = split_at(data.shape, normalize_axis(axis_, data.rank()));
    std::vector<std::size_t> positions;
    for (const std::int64_t index : indices_)
      positions.push_back(to_size(ops::detail::checked_index(index, to_int(along.extent))));
    return {along, element_size(data.type), positions};
  }

  static void run(const slice_picker& picker, const kernel_call& call) {
    picker.run(call.input(0).data, call.output().data, *call.pool);
  }

 private:
  std::int64_t axis_;
  ints indices_;
};

class gather_kernel {
 public:
  using op = ops::gather;
  static constexpr std::string_view name = "gather";

  static bool accepts(request<op> node) { return element_size(node.input(0).type) != 0; }
  explicit gather_kernel(request<op> node) : axis_{node[attr<"axis">]} {}

  [[nodiscard]] axis_split prepare(const kernel_call& call) const {
    return split_at(call.input(0).shape, normalize_axis(axis_, call.input(0).rank()));
  }

  static void run(const axis_split& along, const kernel_call& call) {
    const tensor_view data = call.input(0);
    const tensor_view indices = call.input(1);
    const std::size_t count = indices.size();
    const std::size_t size = along.inner * element_size(data.type);
    for_each_range(*call.pool, along.outer * count, size, [&](std::size_t begin, std::size_t end) {
      const std::byte* block = data.data + begin / count * along.extent * size;
      std::byte* to = call.output().data + begin * size;
      for (std::size_t slice = begin, i = begin % count; slice < end; ++slice, to += size) {
        copy_slice(
            to,
            block + to_size(ops::detail::checked_index(index_at(indices, i), to_int(along.extent))) * size,
            size);
        if (++i < count) continue;
        i = 0;
        block += along.extent * size;
      }
    });
  }

 private:
  std::int64_t axis_;
};

/// The number, among those of its size, of the slice that some coordinates name within slice `outer`.
inline std::size_t slice_at(std::span<const std::int64_t> shape, const std::int64_t* coordinates,
                            std::size_t outer = 0) {
  std::int64_t slice = to_int(outer);
  for (const std::int64_t extent : shape)
    slice = slice * extent + ops::detail::checked_index(*coordinates++, extent);
  return to_size(slice);
}

class gather_nd_kernel {
 public:
  using op = ops::gather_nd;
  static constexpr std::string_view name = "gather_nd";

  static bool accepts(request<op> node) {
    return element_size(node.input(0).type) != 0 && node.input(1).type == element_type::int64;
  }
  explicit gather_nd_kernel(request<op> node) : batch_axes_{to_size(node[attr<"batch_dims">])} {}

  /// The batches, the slices of each, and the bytes of a slice.
  [[nodiscard]] axis_split prepare(const kernel_call& call) const {
    const std::span<const std::int64_t> shape = call.input(1).shape;
    const std::size_t count = element_count(shape.first(shape.size() - 1));
    const std::size_t batches = element_count(shape.first(batch_axes_));
    return {batches, count / batches, call.output().bytes().size() / count};
  }

  void run(const axis_split& slices, const kernel_call& call) const {
    const tensor_view data = call.input(0);
    const std::span<const std::int64_t> indexed =
        data.shape.subspan(batch_axes_, to_size(call.input(1).shape.back()));
    for_each_range(
        *call.pool, slices.outer * slices.extent, slices.inner, [&](std::size_t begin, std::size_t end) {
          for (std::size_t i = begin; i < end; ++i) {
            const std::size_t slice =
                slice_at(indexed, call.input(1).as<std::int64_t>() + i * indexed.size(), i / slices.extent);
            copy_slice(call.output().data + i * slices.inner, data.data + slice * slices.inner, slices.inner);
          }
        });
  }

 private:
  std::size_t batch_axes_;
};

/// The elements of input 0 that the indices of GatherElements or ScatterElements name.
class element_finder {
 public:
  [[gnu::noinline]] element_finder(const kernel_call& call, std::int64_t axis) {
    const std::span<const std::int64_t> shape = call.input(0).shape;
    const std::size_t indexed = normalize_axis(axis, shape.size());
    ints strides = row_major_strides(shape);
    extent_ = shape[indexed];
    stride_ = std::exchange(strides[indexed], 0);
    if (call.input(1).size() == 0) return;
    ops::detail::for_each_row(shape_of(call.input(1)), {strides}, [&](const ops::detail::row& r) {
      rows_.push_back({r.first, r.size, r.offsets[0], r.steps[0]});
    });
  }

  /// Calls `visit(which index, which element)`, in order.
  void for_each(const tensor_view& indices, auto visit) const {
    for (const row& r : rows_) {
      for (std::size_t i = 0; i < r.size; ++i) {
        const std::int64_t index = ops::detail::checked_index(index_at(indices, r.first + i), extent_);
        visit(r.first + i, to_size(r.offset + to_int(i) * r.step + index * stride_));
      }
    }
  }

 private:
  struct row {
    std::size_t first;
    std::size_t size;
    std::int64_t offset;
    std::int64_t step;
  };

  std::int64_t extent_;
  std::int64_t stride_;
  std::vector<row> rows_;
};

class gather_elements_kernel {
 public:
  using op = ops::gather_elements;
  static constexpr std::string_view name = "gather_elements";

  static bool accepts(request<op> node) { return element_size(node.input(0).type) != 0; }
  explicit gather_elements_kernel(request<op> node) : axis_{node[attr<"axis">]} {}

  [[nodiscard]] element_finder prepare(const kernel_call& call) const { return {call, axis_}; }

  static void run(const element_finder& elements, const kernel_call& call) {
    const std::size_t size = element_size(call.output().type);
    elements.for_each(call.input(1),
                      [=, from = call.input(0).data, to = call.output().data](std::size_t i, std::size_t at) {
                        copy_slice(to + i * size, from + at * size, size);
                      });
  }

 private:
  std::int64_t axis_;
};

/// Without a reduction.
class scatter_elements_kernel {
 public:
  using op = ops::scatter_elements;
  static constexpr std::string_view name = "scatter_elements";

  static bool accepts(request<op> node) {
    return element_size(node.input(0).type) != 0 && node[attr<"reduction">] == "none";
  }
  explicit scatter_elements_kernel(request<op> node) : axis_{node[attr<"axis">]} {}

  [[nodiscard]] element_finder prepare(const kernel_call& call) const { return {call, axis_}; }

  static void run(const element_finder& elements, const kernel_call& call) {
    const std::size_t size = element_size(call.output().type);
    std::memcpy(call.output().data, call.input(0).data, call.output().bytes().size());
    elements.for_each(call.input(1),
                      [=, from = call.input(2).data, to = call.output().data](std::size_t i, std::size_t at) {
                        copy_slice(to + at * size, from + i * size, size);
                      });
  }

 private:
  std::int64_t axis_;
};

/// Without a reduction. Of several updates to one place the last wins.
struct scatter_nd_kernel {
  using op = ops::scatter_nd;
  static constexpr std::string_view name = "scatter_nd";

  static bool accepts(request<op> node) {
    return element_size(node.input(0).type) != 0 && node.input(1).type == element_type::int64 &&
           node[attr<"reduction">] == "none";
  }
  explicit scatter_nd_kernel(request<op> /*node*/) {}

  /// The bytes of a slice.
  static std::size_t prepare(const kernel_call& call) {
    const tensor_view data = call.input(0);
    return element_count(data.shape.subspan(to_size(call.input(1).shape.back()))) * element_size(data.type);
  }

  static void run(std::size_t size, const kernel_call& call) {
    const tensor_view data = call.input(0);
    const std::span<const std::byte> updates = call.input(2).bytes();
    const std::size_t depth = to_size(call.input(1).shape.back());
    const std::int64_t* coordinate = call.input(1).as<std::int64_t>();
    std::memcpy(call.output().data, data.data, data.bytes().size());
    for (std::size_t done = 0; done < updates.size(); done += size, coordinate += depth)
      copy_slice(call.output().data + slice_at(data.shape.first(depth), coordinate) * size, &updates[done],
                 size);
  }
};

class trilu_kernel {
 public:
  using op = ops::trilu;
  static constexpr std::string_view name = "trilu";

  static bool accepts(request<op> node) { return element_size(node.input(0).type) != 0; }
  explicit trilu_kernel(request<op> node) : upper_{node[attr<"upper">]} {}

  static std::size_t prepare(const kernel_call& call) { return call.output().bytes().size(); }

  void run(std::size_t bytes, const kernel_call& call) const {
    const tensor_view x = call.input(0);
    const std::int64_t rows = x.shape[x.rank() - 2];
    const std::int64_t columns = x.shape.back();
    const std::int64_t k = std::clamp(call.input(1) ? index_at(call.input(1), 0) : 0, -rows, columns);
    const std::int64_t size = to_int(element_size(x.type));
    std::memcpy(call.output().data, x.data, bytes);
    for (std::int64_t r = 0; r * columns * size < to_int(bytes); ++r) {
      std::byte* row = call.output().data + r * columns * size;
      std::byte* edge = row + std::clamp<std::int64_t>(r % rows + k + (upper_ ? 0 : 1), 0, columns) * size;
      std::fill(upper_ ? row : edge, upper_ ? edge : row + columns * size, std::byte{0});
    }
  }

 private:
  bool upper_;
};

class shape_kernel {
 public:
  using op = ops::shape_of;
  static constexpr std::string_view name = "shape";

  static bool accepts(request<op> /*node*/) { return true; }
  explicit shape_kernel(request<op> node) : start_{node[attr<"start">]} {}

  [[nodiscard]] ints prepare(const kernel_call& call) const {
    const std::span<const std::int64_t> shape = call.input(0).shape;
    const std::size_t first =
        to_size(std::max<std::int64_t>(start_ < 0 ? start_ + to_int(shape.size()) : start_, 0));
    const std::span<const std::int64_t> part = shape.subspan(first, call.output().size());
    return {part.begin(), part.end()};
  }

  static void run(const ints& part, const kernel_call& call) {
    std::copy(part.begin(), part.end(), call.output().as<std::int64_t>());
  }

 private:
  std::int64_t start_;
};

struct size_kernel {
  using op = ops::size_of;
  static constexpr std::string_view name = "size";

  static bool accepts(request<op> /*node*/) { return true; }
  explicit size_kernel(request<op> /*node*/) {}

  static std::size_t prepare(const kernel_call& call) { return call.input(0).size(); }
  static void run(std::size_t size, const kernel_call& call) {
    *call.output().as<std::int64_t>() = to_int(size);
  }
};

struct index_range_kernel {
  using op = ops::range;
  static constexpr std::string_view name = "index_range";

  static bool accepts(request<op> node) { return node.input(0).type == element_type::int64; }
  explicit index_range_kernel(request<op> /*node*/) {}

  static std::size_t prepare(const kernel_call& call) { return call.output().size(); }

  static void run(std::size_t count, const kernel_call& call) {
    const std::int64_t delta = index_at(call.input(2), 0);
    std::int64_t* y = call.output().as<std::int64_t>();
    y[0] = index_at(call.input(0), 0);
    for (std::size_t i = 1; i < count; ++i) y[i] = y[i - 1] + delta;
  }
};

template <class = void>
kernel_set indexing_kernels() {
  return kernels<fixed_gather_kernel, gather_kernel, gather_nd_kernel, gather_elements_kernel,
                 scatter_elements_kernel, scatter_nd_kernel, trilu_kernel, shape_kernel, size_kernel,
                 index_range_kernel>();
}

}  // namespace graft::cpu::detail
