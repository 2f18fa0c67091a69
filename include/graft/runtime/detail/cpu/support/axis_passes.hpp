#pragma once

#include <graft/ops/detail/resampling.hpp>
#include <graft/runtime/detail/cpu/support/operands.hpp>
#include <graft/runtime/detail/cpu/support/slice_picker.hpp>
#include <graft/runtime/kernel.hpp>
#include <graft/simd/detail/dense/shares.hpp>
#include <graft/simd/detail/tables/resampling.hpp>
#include <graft/simd/isa.hpp>
#ifndef GRAFT_COMPILED
#include <graft/simd/detail/kernels/resampling.hpp>
#endif

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <span>
#include <utility>
#include <variant>
#include <vector>

namespace graft::cpu::detail {

/// The same as `slice_picker` for weighted sums of slices of floats.
class slice_blender {
 public:
  slice_blender(const axis_split& along, const ops::detail::axis_weights& weights)
      : along_{along}, starts_{weights.starts} {
    for (const auto& [index, weight] : weights.terms) terms_.push_back({index, static_cast<float>(weight)});
  }

  void run(const std::byte* from, std::byte* to, thread_pool& pool) const {
    const auto blend = simd::detail::active<simd::detail::resampling_kernels>().blend;
    const std::size_t count = starts_.size() - 1;
    const std::size_t size = along_.inner;
    for_each_range(pool, along_.outer * count, 2 * size * sizeof(float),
                   [&](std::size_t begin, std::size_t end) {
                     simd::detail::index_range{begin, end}.for_each_period(
                         count, [&](std::size_t outer, simd::detail::index_range part) {
                           blend({reinterpret_cast<const float*>(from) + outer * along_.extent * size,
                                  reinterpret_cast<float*>(to) + (outer * count + part.first) * size, size,
                                  part.size(), &starts_[part.first], terms_.data()});
                         });
                   });
  }

 private:
  axis_split along_;
  std::vector<std::size_t> starts_;
  std::vector<simd::detail::weighted_slice> terms_;
};

/// Remakes a tensor one axis at a time. The results in between take turns in two parts of the scratch.
class axis_passes {
 public:
  explicit axis_passes(const tensor_view& input)
      : element_size_{element_size(input.type)}, shape_{shape_of(input)} {}

  void pick(std::size_t axis, std::span<const std::size_t> indices) {
    add(slice_picker{split_at(shape_, axis), element_size_, indices}, axis, indices.size());
  }
  void blend(std::size_t axis, const ops::detail::axis_weights& weights) {
    add(slice_blender{split_at(shape_, axis), weights}, axis, weights.starts.size() - 1);
  }

  [[nodiscard]] std::size_t scratch_size() const { return rooms_[0] + rooms_[1]; }

  void run(const kernel_call& call) const {
    const std::byte* from = call.input(0).data;
    if (passes_.empty()) std::memcpy(call.output().data, from, call.output().bytes().size());
    for (std::size_t i = 0; i < passes_.size(); ++i) {
      std::byte* to = i + 1 == passes_.size() ? call.output().data : call.shared_scratch + i % 2 * rooms_[0];
      std::visit([&](const auto& one) { one.run(from, to, *call.pool); }, passes_[i]);
      from = to;
    }
  }

 private:
  using pass = std::variant<slice_picker, slice_blender>;

  void add(pass next, std::size_t axis, std::size_t extent) {
    if (!passes_.empty()) {
      std::size_t& room = rooms_[(passes_.size() - 1) % 2];
      room = std::max(room, simd::detail::even_piece(element_count(shape_) * element_size_, 1, 64));
    }
    passes_.push_back(std::move(next));
    shape_[axis] = to_int(extent);
  }

  std::size_t element_size_;
  extents shape_;  ///< After the passes so far.
  std::vector<pass> passes_;
  std::array<std::size_t, 2> rooms_{};
};

}  // namespace graft::cpu::detail
