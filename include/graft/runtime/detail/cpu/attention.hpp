#pragma once

#include <graft/ops/internal/fused_attention.hpp>
#include <graft/runtime/detail/cpu/support/operands.hpp>
#include <graft/runtime/detail/cpu/support/ranges.hpp>
#include <graft/runtime/device.hpp>
#include <graft/simd/detail/tables/attention.hpp>
#include <graft/simd/isa.hpp>
#ifndef GRAFT_COMPILED
#include <graft/simd/detail/kernels/attention.hpp>
#endif

#include <algorithm>
#include <array>
#include <cstddef>
#include <numeric>
#include <string_view>

namespace graft::cpu::detail {

class attention_kernel {
  using head = simd::detail::attention_head;
  using table = simd::detail::attention_kernels;

 public:
  using op = ops::fused_attention;
  static constexpr std::string_view name = "attention";

  struct plan {
    op::layout where;
    head each;  ///< Without its pointers.
    table::function attend;
  };

  static bool accepts(request<op> /*node*/) { return true; }
  explicit attention_kernel(request<op> node) : how_{node.attributes} {}

  [[nodiscard]] plan prepare(const kernel_call& call) const {
    std::array<extents, 5> shapes;
    for (std::size_t i = 0; i < shapes.size(); ++i) shapes[i] = shape_of(call.input(i));
    const op::layout where{how_, shapes, shape_of(call.output())};
    const std::size_t rows = how_.perm.size() - 2;
    head each{.queries = to_size(where.result.shape[rows]),
              .keys = to_size(where.keys),
              .depth = to_size(where.depth),
              .width = to_size(where.result.shape.back()),
              .scale = how_.scale,
              .fill = how_.fill,
              .nan_to_zero = how_.nan_to_zero,
              .weights = grid_of(3),
              .result_stride = to_size(where.result.strides[rows])};
    for (std::size_t i = 0; i < matrices.size(); ++i) {
      const ints& strides = where.inputs[i].strides;
      each.*matrices[i] = {nullptr, to_size(strides[rows]), to_size(strides[rows + 1]),
                           element_size(call.input(i).type) == 1, grid_of(i)};
    }
    std::swap(each.key.row_stride, each.key.column_stride);
    return {where, each, function_for(each)};
  }

  static scratch_size scratch(const plan& p) {
    head deep = p.each;
    deep.depth = std::max<std::size_t>(deep.depth, 1);
    return {.per_thread = simd::detail::active<table>().scratch_size(deep) * sizeof(float)};
  }

  static void run(const plan& p, const kernel_call& call) {
    if (p.each.keys == 0)
      return static_cast<void>(std::fill_n(call.output().as<float>(), call.output().size(), 0.0F));
    // Each part of a head packs the keys again, so there are only as many as it takes to even out the
    // threads.
    constexpr std::size_t fewest_queries = 48;
    const std::size_t heads = p.where.heads();
    const std::size_t threads = call.pool->size();
    const std::size_t parts =
        heads >= 4 * threads
            ? 1
            : std::clamp<std::size_t>(p.each.queries / fewest_queries, 1, threads / std::gcd(heads, threads));
    const auto attend = [&](std::size_t i) {
      const std::size_t first = i % parts * p.each.queries / parts;
      head part = placed(p, call, i / parts, to_int(first));
      part.queries = (i % parts + 1) * p.each.queries / parts - first;
      p.attend(part, reinterpret_cast<float*>(call.thread_scratch()));
    };
    constexpr std::size_t worth_waking_threads = std::size_t{1} << 16U;
    if (heads * p.each.queries * p.each.keys * (p.each.depth + p.each.width) >= worth_waking_threads)
      return call.pool->for_each(heads * parts, attend);
    for (std::size_t i = 0; i < heads * parts; ++i) attend(i);
  }

 private:
  /// In the order of the inputs.
  static constexpr std::array matrices{&head::query, &head::key, &head::value, &head::bias, &head::hidden};

  [[nodiscard]] simd::detail::byte_grid grid_of(std::size_t index) const {
    if (index >= how_.grids.size()) return {};
    const op::grid& grid = how_.grids[index];
    return {grid.scale, grid.zero_point, grid.type == element_type::int8};
  }

  [[nodiscard]] table::function function_for(const head& each) const {
    constexpr std::size_t few_queries = 2;
    const table& kernels = simd::detail::active<table>();
    if (!how_.grids.empty()) return kernels.quantized;
    const bool is_contiguous =
        each.query.column_stride == 1 && each.key.column_stride == 1 && each.value.column_stride == 1;
    return each.queries <= few_queries && is_contiguous ? kernels.unpacked : kernels.tiled;
  }

  static head placed(const plan& p, const kernel_call& call, std::size_t index, std::int64_t first_query) {
    head one = p.each;
    one.result = call.output().as<float>() + p.where.at(p.where.result, index, first_query, 0);
    for (std::size_t i = one.depth == 0 ? op::value : op::query; i < matrices.size(); ++i) {
      const tensor_view x = call.input(i);
      const std::int64_t row = i == op::key || i == op::value ? 0 : first_query;
      if (x)
        (one.*matrices[i]).data =
            x.data + p.where.at(p.where.inputs[i], index, row, 0) * element_size(x.type);
    }
    if (one.depth == 0) {  // An empty sum is as good as 0·0.
      static constexpr float zero = 0;
      one.depth = 1;
      one.query = one.key = {reinterpret_cast<const std::byte*>(&zero)};
    }
    return one;
  }

  op::settings how_;
};

template <class = void>
kernel_set attention_kernels() {
  return kernels<attention_kernel>();
}

}  // namespace graft::cpu::detail
