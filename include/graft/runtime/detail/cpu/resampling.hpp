#pragma once

#include <graft/ops/grid.hpp>
#include <graft/ops/padding.hpp>
#include <graft/ops/resize.hpp>
#include <graft/runtime/detail/cpu/support/axis_passes.hpp>
#include <graft/runtime/device.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <new>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// The operators that make each slice along an axis from a few slices of their input.
namespace graft::cpu::detail {

struct resampling_kernel {
  using plan = axis_passes;
  static constexpr std::size_t first_parameter = 1;

  static scratch_size scratch(const plan& passes) { return {.shared = passes.scratch_size()}; }
  static void run(const plan& passes, const kernel_call& call) { passes.run(call); }
};

class resize_kernel : public resampling_kernel {
 public:
  using op = ops::resize;
  static constexpr std::string_view name = "resize";

  static bool accepts(request<op> node) {
    const ops::detail::resampler how = op::resampler_of(node.attributes);
    return how.coordinates != ops::detail::coordinate_mode::tf_crop_and_resize &&
           (how.mode == ops::detail::interpolation::nearest ? element_size(node.input(0).type) != 0
                                                            : node.input(0).type == element_type::float32);
  }
  explicit resize_kernel(request<op> node) : attributes_{node.attributes.begin(), node.attributes.end()} {}

  [[nodiscard]] plan prepare(const kernel_call& call) const {
    const ops::detail::resampler how = op::resampler_of(attributes_);
    const tensor_view scales = call.input(2);
    const std::vector<ops::detail::resized_axis> axes = op::plan(
        attributes_, shape_of(call.input(0)), shape_of(call.output()),
        {.factors = {scales.as<float>(), scales ? scales.size() : 0}, .sizes = indices_of(call.input(3))});
    plan passes{call.input(0)};
    for (const std::size_t axis : ops::detail::resizing_order(axes)) {
      require_room(to_size(axes[axis].to), 64);
      if (how.mode == ops::detail::interpolation::nearest) {
        passes.pick(axis, how.nearest_indices(axes[axis]));
      } else {
        passes.blend(axis, how.weights_of(axes[axis]));
      }
    }
    return passes;
  }

 private:
  std::vector<attribute_value> attributes_;
};

/// Pad by mirroring, repeating the edge or wrapping around.
class repeating_pad_kernel : public resampling_kernel {
 public:
  using op = ops::pad;
  static constexpr std::string_view name = "repeating_pad";

  static bool accepts(request<op> node) {
    return element_size(node.input(0).type) != 0 && node[attr<"mode">] != "constant";
  }
  explicit repeating_pad_kernel(request<op> node) : mode_{node[attr<"mode">]} {}

  [[nodiscard]] plan prepare(const kernel_call& call) const {
    const tensor_view x = call.input(0);
    const ints pads = indices_of(call.input(1));
    const ints axes = call.input(3) ? indices_of(call.input(3)) : ops::detail::first_integers(x.rank());
    plan passes{x};
    for (std::size_t i = axes.size(); i-- > 0;) {
      if (pads[i] == 0 && pads[i + axes.size()] == 0) continue;
      const std::size_t axis = normalize_axis(axes[i], x.rank());
      const ops::detail::index_buffer from =
          ops::detail::padded_positions(x.shape[axis], pads[i], pads[i + axes.size()], mode_);
      std::vector<std::size_t> picked(from.size());
      for (std::size_t k = 0; k < picked.size(); ++k) picked[k] = to_size(from[k]);
      passes.pick(axis, picked);
    }
    return passes;
  }

 private:
  std::string mode_;
};

/// Of images. It finds the pixels around a block of points once, and blends them in each channel.
class grid_sample_kernel {
 public:
  using op = ops::grid_sample;
  static constexpr std::string_view name = "grid_sample";

  static bool accepts(request<op> node) {
    return node.input(0).type == element_type::float32 && node.input(1).type == element_type::float32 &&
           node.input(0).rank == 4;
  }
  explicit grid_sample_kernel(request<op> node)
      : sampler_{op::sampler(node.attributes, {})}, aligned_{node[attr<"align_corners">]} {}

  /// The images, their channels, and the points of each.
  static axis_split prepare(const kernel_call& call) { return split_at(call.output().shape, 1); }
  static scratch_size scratch(const axis_split& /*y*/) { return {.per_thread = sizeof(block)}; }

  void run(const axis_split& y, const kernel_call& call) const {
    const auto blend = simd::detail::active<simd::detail::resampling_kernels>().blend;
    const std::span<const std::int64_t> image = call.input(0).shape.subspan(2);
    const std::size_t pixels = element_count(image);
    for_each_range(*call.pool, y.outer * y.inner, 16 * y.extent, [&](std::size_t begin, std::size_t end) {
      auto* near = new (call.thread_scratch()) block;
      simd::detail::index_range{begin, end}.for_each_period(
          y.inner, [&](std::size_t n, simd::detail::index_range all) {
            all.for_each_part(block::points, [&](simd::detail::index_range points) {
              find(image, call.input(1).as<float>() + 2 * (n * y.inner + points.first), points.size(), *near);
              for (std::size_t plane = n * y.extent; plane < (n + 1) * y.extent; ++plane) {
                blend({call.input(0).as<float>() + plane * pixels,
                       call.output().as<float>() + plane * y.inner + points.first, 1, points.size(),
                       near->starts.data(), near->terms.data()});
              }
            });
          });
    });
  }

 private:
  static constexpr std::size_t most_taps = ops::detail::point_sampler::most_taps;

  struct block {
    static constexpr std::size_t points = 256;
    std::array<std::size_t, points + 1> starts;
    std::array<simd::detail::weighted_slice, points * most_taps * most_taps> terms;
  };

  void find(std::span<const std::int64_t> image, const float* grid, std::size_t count, block& near) const {
    std::array<std::array<ops::detail::weighted_index, most_taps>, 2> taps{};
    std::size_t next = 0;
    for (std::size_t i = 0; i < count; ++i) {
      const auto along = [&](std::size_t axis) {
        const double x = op::coordinate(grid[2 * i + 1 - axis], image[axis], aligned_);
        return std::span{taps[axis]}.first(sampler_.taps_at(image[axis], x, taps[axis]));
      };
      near.starts[i] = next;
      const auto pixels = along(1);
      for (const auto& line : along(0)) {
        for (const auto& pixel : pixels)
          near.terms[next++] = {line.index * to_size(image[1]) + pixel.index,
                                static_cast<float>(line.weight * pixel.weight)};
      }
    }
    near.starts[count] = next;
  }

  ops::detail::point_sampler sampler_;
  bool aligned_;
};

template <class = void>
kernel_set resampling_kernels() {
  return kernels<resize_kernel, repeating_pad_kernel, grid_sample_kernel>();
}

}  // namespace graft::cpu::detail
