#pragma once

#include <graft/ops/internal/binary.hpp>
#include <graft/runtime/device.hpp>
#include <graft/simd/detail/tables/binary.hpp>
#include <graft/simd/isa.hpp>

#ifndef GRAFT_COMPILED
#include <graft/simd/detail/kernels/binary.hpp>
#endif

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdint>
#include <cstring>
#include <limits>
#include <map>
#include <string_view>
#include <vector>

namespace graft::cpu::detail {

/// Packs the image into bits, with a border of the low level, and counts where each window differs from each
/// filter. If D of its n signs differ, and the levels are middle ± half, the sum is
/// half · (n - 2D) + middle · Σw, less low · Σw over the taps in the padding, which stands for 0.
class binary_conv_kernel {
  using sign_pair = simd::detail::sign_pair;

 public:
  using op = ops::binary_conv;
  static constexpr std::string_view name = "binary_conv";

  static bool accepts(request<op> node) {
    const auto is_fixed = [](const operand& input) { return !input || input.invariant; };
    return (node.input(0).rank == 3U || node.input(0).rank == 4U) &&
           std::all_of(node.inputs.begin() + 1, node.inputs.end(), is_fixed);
  }

  explicit binary_conv_kernel(request<op> node)
      : window_{ops::detail::window_of<op>(node.attributes)},
        low_{node[attr<"low">]},
        high_{node[attr<"high">]},
        thresholds_{node.input(op::thresholds).value.to_vector<float>()},
        scales_{node.input(op::scales).value.to_vector<float>()},
        channels_{thresholds_.size()},
        filters_{scales_.size()},
        pairs_{(channels_ + 63) / 64},
        inverted_(pairs_) {
    const tensor signs = node.input(op::signs).value;
    const elements<bool> inverted = node.input(op::inverted).value.values<bool>();
    require(signs.rank() >= 3 && to_size(signs.shape()[0]) == filters_ && inverted.size() == channels_ &&
                to_size(signs.shape().back()) == (channels_ + 7) / 8,
            "the signs, scales and thresholds do not suit each other");
    kernel_.assign(signs.shape().begin() + 1, signs.shape().end() - 1);
    for (std::size_t c = 0; c < channels_; ++c) inverted_[c / 64] |= std::uint64_t{inverted[c]} << (c % 64);
    thresholds_.resize(pairs_ * 64, std::numeric_limits<float>::infinity());
    if (node.input(op::bias)) biases_ = node.input(op::bias).value.to_vector<float>();
    scales_.resize(panels() * code_->panel_width);
    biases_.resize(scales_.size());
    pack_filters(signs);
  }

  [[nodiscard]] static bool absorbs(std::size_t input) { return input != op::image; }

  struct plan {
    ops::detail::window_axis down;  ///< With one spatial axis, there is a single row.
    ops::detail::window_axis across;
    std::size_t images = 0;
    std::size_t row_size = 0;  ///< Of the packed image, in pairs.
    std::size_t image_size = 0;
    std::vector<std::size_t> taps = {};
    std::vector<simd::detail::binary_position> positions = {};
    std::vector<float> offsets = {};
  };

  [[nodiscard]] plan prepare(const kernel_call& call) const {
    const auto planar = [](std::span<const std::int64_t> shape) {
      return extents{shape.begin(), shape.end() - 1};
    };
    const auto axes = window_.place(kernel_, planar(call.input(0).shape), planar(call.output().shape)).axes;
    plan p{axes.size() == 2 ? axes[0] : ops::detail::window_axis{.extent = 1, .positions = 1}, axes.back(),
           to_size(call.input(0).shape[0])};
    const auto padded = [](const ops::detail::window_axis& a) { return a.before + a.extent + a.after; };
    p.row_size = element_count(extents{padded(p.across), to_int(pairs_)});
    p.image_size = element_count(extents{padded(p.down), to_int(p.row_size)});
    const auto place = [&](std::int64_t row, std::int64_t column) {
      return to_size(row) * p.row_size + to_size(column) * pairs_;
    };
    for (std::int64_t tap = 0; tap < p.down.taps * p.across.taps; ++tap) {
      for (std::size_t pair = 0; pair < pairs_; ++pair)
        p.taps.push_back(
            place(tap / p.across.taps * p.down.dilation, tap % p.across.taps * p.across.dilation) + pair);
    }

    // Few positions differ in which of their taps are inside.
    std::map<std::vector<bool>, std::size_t> known;
    for (std::int64_t row = 0; row < p.down.positions; ++row) {
      for (std::int64_t column = 0; column < p.across.positions; ++column) {
        std::vector<bool> inside;
        for_each_tap(p, row, column, [&](std::int64_t pixel) { inside.push_back(pixel >= 0); });
        const auto [found, is_new] = known.try_emplace(inside, p.offsets.size());
        if (is_new) append_offsets(inside, p.offsets);
        p.positions.push_back({place(row * p.down.stride, column * p.across.stride), found->second});
      }
    }
    return p;
  }

  [[nodiscard]] static scratch_size scratch(const plan& p) {
    return {.shared = element_count(extents{to_int(p.images), to_int(p.image_size), sizeof(sign_pair)})};
  }

  void run(const plan& p, const kernel_call& call) const {
    auto* packed = reinterpret_cast<sign_pair*>(call.shared_scratch);
    const bool has_nan = pack_images(p, call, packed);
    constexpr std::size_t task_size = 64;
    const std::size_t tasks = (p.positions.size() + task_size - 1) / task_size;
    call.pool->for_each(p.images * tasks * panels(), [&](std::size_t task) {
      const std::size_t image = task / tasks / panels();
      const std::size_t filter = task / tasks % panels() * code_->panel_width;
      const std::size_t first = task % tasks * task_size;
      code_->multiply(
          {.image = packed + image * p.image_size,
           .positions = &p.positions[first],
           .count = std::min(task_size, p.positions.size() - first),
           .taps = p.taps.data(),
           .depth = p.taps.size(),
           .panel = panels_.values<std::uint32_t>().data() + filter * 2 * p.taps.size(),
           .step = low_ - high_,
           .offsets = &p.offsets[filter],
           .scales = &scales_[filter],
           .biases = &biases_[filter],
           .out = call.output().as<float>() + (image * p.positions.size() + first) * filters_ + filter,
           .out_stride = filters_,
           .filters = std::min(code_->panel_width, filters_ - filter)});
    });
    if (has_nan) spread_nans(p, call);
  }

 private:
  [[nodiscard]] std::size_t panels() const {
    return (filters_ + code_->panel_width - 1) / code_->panel_width;
  }

  void pack_filters(const tensor& signs) {
    const std::size_t width = code_->panel_width;
    const std::size_t taps = element_count(kernel_);
    const std::size_t row = to_size(signs.shape().back());
    panels_ =
        tensor_buffer{element_type::uint32, {to_int(panels()), to_int(taps * pairs_), 2, to_int(width)}};
    const std::span<std::uint32_t> out = panels_.values<std::uint32_t>();
    std::fill(out.begin(), out.end(), 0);
    sums_.resize(filters_ * taps, -to_int(channels_));
    for (std::size_t i = 0; i < filters_ * taps * pairs_; ++i) {
      const std::size_t filter = i / pairs_ / taps;
      const std::size_t count = std::min<std::size_t>(64, channels_ - i % pairs_ * 64);
      std::uint64_t bits = 0;
      std::memcpy(&bits, &signs.bytes()[i / pairs_ * row + i % pairs_ * 8], (count + 7) / 8);
      bits &= ~std::uint64_t{0} >> (64 - count);
      sums_[i / pairs_] += std::int64_t{2} * std::popcount(bits);
      const std::size_t at =
          (filter / width * taps * pairs_ + i % (taps * pairs_)) * 2 * width + filter % width;
      out[at] = static_cast<std::uint32_t>(bits);
      out[at + width] = static_cast<std::uint32_t>(bits ^ (bits >> 32U));
    }
  }

  void append_offsets(const std::vector<bool>& inside, std::vector<float>& offsets) const {
    const double half = (double{high_} - low_) / 2;
    const std::size_t first = offsets.size();
    offsets.resize(first + scales_.size());
    for (std::size_t filter = 0; filter < filters_; ++filter) {
      double offset = half * static_cast<double>(inside.size() * channels_);
      for (std::size_t tap = 0; tap < inside.size(); ++tap)
        offset +=
            (inside[tap] ? low_ + half : half) * static_cast<double>(sums_[filter * inside.size() + tap]);
      offsets[first + filter] = static_cast<float>(offset);
    }
  }

  /// Gives the pixel under each tap of a window, or -1 in the padding.
  static void for_each_tap(const plan& p, std::int64_t row, std::int64_t column,
                           function_ref<void(std::int64_t)> visit) {
    for (std::int64_t tap = 0; tap < p.down.taps * p.across.taps; ++tap) {
      const std::int64_t y = row * p.down.stride + tap / p.across.taps * p.down.dilation - p.down.before;
      const std::int64_t x =
          column * p.across.stride + tap % p.across.taps * p.across.dilation - p.across.before;
      visit(y >= 0 && y < p.down.extent && x >= 0 && x < p.across.extent ? y * p.across.extent + x : -1);
    }
  }

  bool pack_images(const plan& p, const kernel_call& call, sign_pair* packed) const {
    const std::size_t height = to_size(p.down.extent);
    const std::size_t width = to_size(p.across.extent);
    std::fill_n(packed, p.images * p.image_size, sign_pair{});
    std::atomic<bool> has_nan = false;
    call.pool->for_each(p.images * height, [&](std::size_t row) {
      sign_pair* out =
          packed + row / height * p.image_size + (row % height + to_size(p.down.before)) * p.row_size;
      if (code_->pack({call.input(0).as<float>() + row * width * channels_, width, channels_,
                       thresholds_.data(), inverted_.data(), out + to_size(p.across.before) * pairs_}))
        has_nan = true;
    });
    return has_nan;
  }

  /// A bit cannot be NaN, so the windows that hold one are mended afterwards.
  void spread_nans(const plan& p, const kernel_call& call) const {
    const std::size_t pixels = to_size(p.down.extent * p.across.extent);
    for (std::size_t i = 0; i < p.images * p.positions.size(); ++i) {
      const std::int64_t position = to_int(i % p.positions.size());
      for_each_tap(p, position / p.across.positions, position % p.across.positions, [&](std::int64_t pixel) {
        if (pixel < 0) return;
        const float* x =
            call.input(0).as<float>() + (i / p.positions.size() * pixels + to_size(pixel)) * channels_;
        if (std::any_of(x, x + channels_, [](float e) { return is_nan(e); }))
          std::fill_n(call.output().as<float>() + i * filters_, filters_,
                      std::numeric_limits<float>::quiet_NaN());
      });
    }
  }

  const simd::detail::binary_kernels* code_ = &simd::detail::active<simd::detail::binary_kernels>();
  ops::detail::sliding_window window_;
  float low_;
  float high_;
  std::vector<float> thresholds_;
  std::vector<float> scales_;
  std::size_t channels_;
  std::size_t filters_;
  std::size_t pairs_;  ///< For each pixel.
  std::vector<std::uint64_t> inverted_;
  extents kernel_;
  std::vector<float> biases_;
  std::vector<std::int64_t> sums_;  ///< Σw, for each tap of each filter.
  tensor_buffer panels_{element_type::uint32, {0}};
};

template <class = void>
kernel_set binary_kernels() {
  return kernels<binary_conv_kernel>();
}

}  // namespace graft::cpu::detail
