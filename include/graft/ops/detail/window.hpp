#pragma once

#include <graft/ops/detail/shape_arithmetic.hpp>
#include <graft/ops/detail/shape_checks.hpp>
#include <graft/ops/dispute.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// The geometry of a sliding window, which convolution and pooling share. A tap is one element of the window,
// and a position is one place where the window stops.
namespace graft::ops::detail {

/// Some exporters write an empty string for the default.
inline constexpr auto auto_pad_attribute =
    attribute<std::string>("auto_pad", "NOTSET").among("NOTSET|VALID|SAME_UPPER|SAME_LOWER|");
inline constexpr auto dilations_attribute =
    per_axis_attribute("dilations", 1).implied(implied_by::spatial_axes);
inline constexpr auto pads_attribute = per_axis_attribute("pads", 0).implied(implied_by::spatial_ends);
inline constexpr auto strides_attribute = per_axis_attribute("strides", 1).implied(implied_by::spatial_axes);

enum class auto_pad : std::uint8_t { not_set, valid, same_upper, same_lower };

struct window_axis {
  std::int64_t taps = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  std::int64_t before = 0;  ///< Padding.
  std::int64_t after = 0;
  std::int64_t extent = 0;  ///< Of the image. This and `positions` are set once the window is placed.
  std::int64_t positions = 0;

  [[nodiscard]] std::int64_t span() const { return (taps - 1) * dilation + 1; }

  /// An odd element goes to the end with SAME_UPPER, and otherwise to the start.
  void share_padding(std::int64_t total, auto_pad mode) {
    total = std::max<std::int64_t>(total, 0);
    before = mode == auto_pad::same_upper ? total / 2 : total - total / 2;
    after = total - before;
  }
};

/// Consecutive positions at which one tap lies inside the image.
struct window_run {
  std::size_t tap;
  std::size_t position;  ///< Counted from the start of the block.
  std::size_t element;   ///< In the image. The following ones are `step()` apart.
  std::size_t length;
};

/// A window placed on an actual image.
struct placed_window {
  std::vector<window_axis> axes;

  [[nodiscard]] std::size_t taps() const { return total(&window_axis::taps); }
  [[nodiscard]] std::size_t image_size() const { return total(&window_axis::extent); }
  [[nodiscard]] std::size_t positions() const { return total(&window_axis::positions); }
  [[nodiscard]] std::size_t step() const { return to_size(axes.back().stride); }

  /// Whether each position sees just the element of its own index.
  [[nodiscard]] bool is_pointwise() const {
    for (const window_axis& a : axes) {
      if (a.taps != 1 || a.stride != 1 || a.before != 0 || a.positions != a.extent) return false;
    }
    return true;
  }

  /// How many positions to take at a time, so that scratch memory of `each` per position stays in the cache.
  [[nodiscard]] std::size_t block_size(std::size_t each) const {
    constexpr std::size_t cached = std::size_t{1} << 19U;
    constexpr std::size_t unit = 192;  // A whole number of the matrix product's tiles.
    const std::size_t fitting = cached / std::max<std::size_t>(each, 1) / unit * unit;
    return std::min(positions(), each > cached ? 1 : std::max(fitting, unit));
  }

  /// The runs of `count` positions from `first` on. For each position they come in the order of the taps.
  [[nodiscard, gnu::noinline]] std::vector<window_run> runs(std::size_t first, std::size_t count) const {
    std::vector<window_run> found;
    const window_axis& last = axes.back();
    const std::int64_t tap_rows = to_int(taps()) / last.taps;
    for (std::size_t done = 0; done < count;) {
      const std::int64_t begin = to_int(first + done) % last.positions;
      const std::int64_t end = std::min(last.positions, begin + to_int(count - done));
      for (std::int64_t tap_row = 0; tap_row < tap_rows; ++tap_row) {
        const std::int64_t start = row_start(to_int(first + done) / last.positions, tap_row);
        for (std::int64_t tap = 0; start >= 0 && tap < last.taps; ++tap) {
          const std::int64_t shift = tap * last.dilation - last.before;
          const std::int64_t from = std::max(begin, ceil_divide(-shift, last.stride));
          const std::int64_t to = std::min(end, ceil_divide(last.extent - shift, last.stride));
          if (from >= to) continue;
          found.push_back({to_size(tap_row * last.taps + tap), done + to_size(from - begin),
                           to_size(start + from * last.stride + shift), to_size(to - from)});
        }
      }
      done += to_size(end - begin);
    }
    return found;
  }

 private:
  [[nodiscard, gnu::noinline]] std::size_t total(std::int64_t window_axis::*member) const {
    std::int64_t all = 1;
    for (const window_axis& a : axes) all = checked_multiply(all, a.*member);
    return to_size(all);
  }

  /// Where the image row starts that a row of taps reads for a row of positions; -1 in the padding.
  [[nodiscard]] std::int64_t row_start(std::int64_t position_row, std::int64_t tap_row) const {
    std::int64_t start = 0;
    std::int64_t stride = axes.back().extent;
    for (std::size_t axis = axes.size() - 1; axis-- > 0;) {
      const window_axis& a = axes[axis];
      const std::int64_t at =
          position_row % a.positions * a.stride + tap_row % a.taps * a.dilation - a.before;
      if (at < 0 || at >= a.extent) return -1;
      start += at * stride;
      stride *= a.extent;
      position_row /= a.positions;
      tap_row /= a.taps;
    }
    return start;
  }
};

/// A window as a node's attributes describe it.
struct sliding_window {
  /// No length in a window exceeds this, so that sums and products of two cannot overflow.
  static constexpr std::int64_t longest = std::int64_t{1} << 30U;
  static constexpr std::int64_t most_taps = std::int64_t{1} << 24U;

  auto_pad padding = auto_pad::not_set;
  bool ceil_mode = false;
  ints strides = {};
  ints dilations = {};
  ints pads = {};
  /// A pool's window may be larger than the padded image. It stops once if the excess is less than a stride.
  bool pools = false;

  /// Checks a list attribute, and returns one entry of it.
  [[gnu::noinline]] static std::int64_t entry(const char* name, std::span<const std::int64_t> list,
                                              std::size_t index, std::size_t count, std::int64_t least) {
    if (list.empty()) return least;
    require(list.size() == count, name, " must have ", count, " entries, but is ", list);
    require(list[index] >= least && list[index] <= longest, name, " must lie between ", least, " and ",
            longest, ", but is ", list);
    return list[index];
  }

  [[nodiscard, gnu::noinline]] std::vector<window_axis> axes(std::span<const std::int64_t> kernel) const {
    const std::size_t rank = kernel.size();
    std::vector<window_axis> all(rank);
    for (std::size_t i = 0; i < rank; ++i) {
      all[i] = {entry("kernel_shape", kernel, i, rank, 1), entry("strides", strides, i, rank, 1),
                entry("dilations", dilations, i, rank, 1), entry("pads", pads, i, 2 * rank, 0),
                entry("pads", pads, rank + i, 2 * rank, 0)};
      require(padding == auto_pad::not_set || all[i].before + all[i].after == 0,
              "auto_pad and pads cannot both be set");
    }
    require(to_int(element_count(kernel)) <= most_taps, "a kernel of shape ", kernel, " is too large");
    return all;
  }

  [[nodiscard]] bool pads_to_same() const {
    return padding == auto_pad::same_upper || padding == auto_pad::same_lower;
  }

  [[nodiscard, gnu::noinline]] dim positions(const window_axis& a, const dim& extent) const {
    require(!extent.is_number() || extent.number() / longest < longest, "the extent ", extent,
            " is too large");
    if (pads_to_same()) return (extent + (a.stride - 1)) / a.stride;
    // The last window may overhang in ceil mode, but never starts in the padding after the image.
    const std::int64_t slack =
        ceil_mode ? std::min<std::int64_t>(a.after - a.span() + a.stride - 1, -1) : a.after - a.span();
    dim count = (extent + (a.before + slack + a.stride)) / a.stride;
    const std::int64_t unpadded = a.span() - a.before - a.after;
    const bool may_exceed = unpadded > 1 && !at_least(extent, unpadded);
    if (pools && !ceil_mode && may_exceed && !same((count - 1) * a.stride, extent - unpadded)) {
      const dim reached = unpadded <= a.stride ? extent : (extent + (2 * a.stride - 1 - unpadded)) / a.stride;
      count = larger(count, smaller(reached, 1));
    }
    require(!count.is_number() || count.number() >= (pools || same(extent, 0) ? 0 : 1),
            "a window that spans ", a.span(), " does not fit an extent of ", extent, " with ",
            a.before + a.after, " of padding");
    return count;
  }

  /// The shape [N, `channels`, positions...] for an image of shape [N, C, extents...].
  [[nodiscard, gnu::noinline]] symbolic_shape output_shape(symbolic_shape image, const dim& channels,
                                                           std::span<const std::int64_t> kernel) const {
    require(!kernel.empty() && kernel.size() + 2 == image.size(), "a kernel of shape ", kernel,
            " does not suit an input of shape ", image);
    const std::vector<window_axis> all = axes(kernel);
    image[1] = channels;
    for (std::size_t i = 0; i < all.size(); ++i) image[i + 2] = positions(all[i], image[i + 2]);
    return image;
  }

  /// Takes the spatial extents from the ends of `image` and of `output`.
  [[nodiscard, gnu::noinline]] placed_window place(std::span<const std::int64_t> kernel, const extents& image,
                                                   const extents& output) const {
    placed_window placed{axes(kernel)};
    for (std::size_t i = 0; i < kernel.size(); ++i) {
      window_axis& a = placed.axes[i];
      a.extent = image[image.size() - kernel.size() + i];
      a.positions = output[output.size() - kernel.size() + i];
      if (pads_to_same()) a.share_padding((a.positions - 1) * a.stride + a.span() - a.extent, padding);
      if (pools && !ceil_mode) a.after = std::max(a.after, a.span() - a.before - a.extent);
    }
    return placed;
  }

  /// ONNX Runtime pads to the same size as if there were no dilation, and crops where the windows leave gaps.
  [[nodiscard, gnu::noinline]] std::optional<dispute> disputed_padding(
      const value_info& image, std::span<const std::int64_t> kernel) const {
    if (!pads_to_same()) return std::nullopt;
    std::optional<dispute> found;
    std::size_t axis = 2;
    for (const window_axis& a : axes(kernel)) {
      if (pools && a.span() != a.taps) return dispute{"a dilated window with auto_pad", 2};
      const dim extent = image.rank() == kernel.size() + 2 ? (*image.shape)[axis++] : dim{};
      const std::int64_t left_over = extent.is_number() ? (extent.number() - 1) % a.stride + 1 : a.stride;
      if (left_over - a.span() >= 2) found = dispute{"auto_pad where the windows leave gaps"};
    }
    return found;
  }
};

template <class Op>
[[gnu::noinline]] sliding_window window_of(std::span<const attribute_value> slots) {
  sliding_window window{.strides = read_attribute<Op, "strides">(slots),
                        .pads = read_attribute<Op, "pads">(slots)};
  if constexpr (has_attribute<Op, "dilations">) window.dilations = read_attribute<Op, "dilations">(slots);
  if constexpr (has_attribute<Op, "ceil_mode">) {
    window.ceil_mode = read_attribute<Op, "ceil_mode">(slots);
    window.pools = true;
  }
  if constexpr (has_attribute<Op, "auto_pad">) {
    if (!read_attribute<Op, "auto_pad">(slots).empty())
      window.padding = read_word<auto_pad, Op, "auto_pad">(slots);
  }
  return window;
}

}  // namespace graft::ops::detail
