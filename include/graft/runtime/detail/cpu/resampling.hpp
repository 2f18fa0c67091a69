#pragma once

#include <graft/ops/padding.hpp>
#include <graft/ops/resize.hpp>
#include <graft/runtime/detail/cpu/support/axis_passes.hpp>
#include <graft/runtime/device.hpp>

#include <cstddef>
#include <cstdint>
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

template <class = void>
kernel_set resampling_kernels() {
  return kernels<resize_kernel, repeating_pad_kernel>();
}

}  // namespace graft::cpu::detail
