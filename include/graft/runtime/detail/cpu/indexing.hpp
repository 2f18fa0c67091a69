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
#include <string_view>

// The operators that read indices, and those that make them from shapes.
namespace graft::cpu::detail {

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
      for (std::size_t slice = begin; slice < end; ++slice) {
        const std::int64_t position =
            ops::detail::checked_index(index_at(indices, slice % count), to_int(along.extent));
        copy_slice(call.output().data + slice * size,
                   data.data + (slice / count * along.extent + to_size(position)) * size, size);
      }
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
    for (std::size_t done = 0; done < updates.size(); done += size) {
      std::int64_t slice = 0;
      for (const std::int64_t extent : data.shape.first(depth))
        slice = slice * extent + ops::detail::checked_index(*coordinate++, extent);
      copy_slice(call.output().data + to_size(slice) * size, &updates[done], size);
    }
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
  return kernels<gather_kernel, scatter_nd_kernel, trilu_kernel, shape_kernel, size_kernel,
                 index_range_kernel>();
}

}  // namespace graft::cpu::detail
