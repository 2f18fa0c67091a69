#pragma once

#include <graft/ops/detail/products.hpp>
#include <graft/ops/detail/window.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

// The reference convolution: im2col and a matrix product, and for ConvTranspose a product and col2im. The
// `cpu` device's is in simd/detail/dense/implicit_gemm.hpp.
namespace graft::ops::detail {

template <class Signature>
constexpr auto with_convolution_attributes(Signature signature) {
  return signature.attributes(auto_pad_attribute.also_spelled("VALID"), dilations_attribute,
                              attribute<std::int64_t>("group", 1),
                              optional_attribute<ints>("kernel_shape").implied(implied_by::kernel),
                              pads_attribute, strides_attribute);
}

/// The kernel's spatial extents, if the weights' shape or the attribute tells them.
[[gnu::noinline]] inline std::optional<ints> kernel_extents(const symbolic_shape& weights,
                                                            const std::optional<ints>& declared) {
  const std::span<const dim> spatial = std::span{weights}.subspan(2);
  if (!declared || declared->empty()) return to_extents(spatial);
  bool fits = declared->size() == spatial.size();
  for (std::size_t i = 0; fits && i < spatial.size(); ++i) fits = !differ(spatial[i], (*declared)[i]);
  require(fits, "kernel_shape is ", *declared, ", but the weights have shape ", weights);
  return declared;
}

/// Shapes the output of any convolution of input 0 with the input `weights`.
[[gnu::noinline]] inline void infer_convolution(const node_inference& op, std::size_t weights,
                                                std::size_t bias, const sliding_window& window,
                                                std::int64_t groups,
                                                const std::optional<ints>& kernel_shape) {
  const symbolic_shape& x = shape_of_least_rank(op, 0, 3);
  const symbolic_shape& w = op.shape(weights, x.size());
  static_cast<void>(equal_part(w[0], groups, "output channels", "groups"));
  require(!differ(equal_part(x[1], groups, "input channels", "groups"), w[1]), "the input has ", x[1],
          " channels, but weights of shape ", w, " in ", groups, " groups take ", w[1] * groups);
  expect_shape(op, bias, {w[0]});
  if (const std::optional<ints> kernel = kernel_extents(w, kernel_shape)) {
    op.output().shape = window.output_shape(x, w[0], *kernel);
  } else {
    set_shape(op.output(), {x[0], w[0]}).resize(x.size());
  }
}

template <class Op>
std::optional<dispute> disputed_convolution(inference<Op> op, std::size_t weights) {
  const sliding_window window = window_of<Op>(op.attributes());
  if (!window.pads_to_same()) return std::nullopt;
  const std::optional<ints> kernel =
      kernel_extents(shape_of_least_rank(op, weights, 3), op[attr<"kernel_shape">]);
  return kernel ? window.disputed_padding(op.input(0), *kernel) : std::nullopt;
}

/// The sizes of a convolution from an image to its output. A transposed one runs from the output back.
struct convolution_layout {
  placed_window window;
  std::size_t batch;
  std::size_t groups;
  std::size_t image_channels;  ///< In each group.
  std::size_t output_channels;

  [[gnu::noinline]] convolution_layout(const sliding_window& sliding, std::int64_t group_count,
                                       const extents& image, const extents& weights, const extents& output)
      : window{sliding.place(std::span{weights}.subspan(2), image, output)},
        batch{to_size(image[0])},
        groups{to_size(group_count)},
        image_channels{to_size(weights[1])},
        output_channels{to_size(weights[0] / group_count)} {}
};

/// Adds a [taps, width] matrix of columns onto the image elements that they stand for.
template <class T>
[[gnu::noinline]] void col2im(std::span<const window_run> runs, std::size_t step, const T* columns,
                              std::size_t width, T* image) {
  for (const window_run& run : runs) {
    const T* from = columns + run.tap * width + run.position;
    for (std::size_t i = 0; i < run.length; ++i) image[run.element + i * step] += from[i];
  }
}

/// Fills a [taps, width] matrix from an image, and leaves the padding's entries as they are.
template <class T>
[[gnu::noinline]] void im2col(std::span<const window_run> runs, std::size_t step, const T* image, T* columns,
                              std::size_t width) {
  for (const window_run& run : runs) {
    T* to = columns + run.tap * width + run.position;
    if (step == 1) {
      std::copy_n(image + run.element, run.length, to);
    } else {
      for (std::size_t i = 0; i < run.length; ++i) to[i] = image[run.element + i * step];
    }
  }
}

/// Adds one number, if there is any, to each channel of `y`, whose channels have `plane` elements.
template <class T>
[[gnu::noinline]] void add_channel_bias(std::span<T> y, std::size_t plane, std::span<const T> bias) {
  for (std::size_t p = 0; !bias.empty() && p * plane < y.size(); ++p) {
    const T addend = bias[p % bias.size()];
    for (T& element : y.subspan(p * plane, plane)) element += addend;
  }
}

template <class T>
void convolve_depthwise(const convolution_layout& of, const T* x, const T* w, T* y) {
  const std::size_t taps = of.window.taps();
  const std::size_t positions = of.window.positions();
  const std::size_t image_size = of.window.image_size();
  const std::size_t step = of.window.step();
  const std::size_t block = of.window.block_size(taps);
  for (std::size_t first = 0; first < positions; first += block) {
    const std::size_t width = std::min(block, positions - first);
    const std::vector<window_run> runs = of.window.runs(first, width);
    for (std::size_t plane = 0; plane < of.batch * of.groups; ++plane) {
      T* sums = y + plane * positions + first;
      std::fill_n(sums, width, T{0});
      for (const window_run& run : runs) {
        const T weight = w[plane % of.groups * taps + run.tap];
        const T* from = x + plane * image_size + run.element;
        for (std::size_t i = 0; i < run.length; ++i) sums[run.position + i] += weight * from[i * step];
      }
    }
  }
}

template <class T>
[[gnu::noinline]] void convolve(const convolution_layout& of, const T* x, const T* w, T* y,
                                thread_pool& pool) {
  if (of.image_channels == 1 && of.output_channels == 1) return convolve_depthwise(of, x, w, y);
  const std::size_t taps = of.window.taps();
  const std::size_t positions = of.window.positions();
  const std::size_t image_size = of.window.image_size();
  const std::size_t depth = of.image_channels * taps;
  const bool pointwise = of.window.is_pointwise();
  const std::size_t block = pointwise ? positions : of.window.block_size(depth);
  std::vector<T> columns;
  std::vector<window_run> runs;
  for (std::size_t first = 0; first < positions; first += block) {
    const std::size_t width = std::min(block, positions - first);
    if (!pointwise && depth > 0) {  // The padding is in the same entries for every image and group.
      runs = of.window.runs(first, width);
      columns.assign(depth * width, T{0});
    }
    for (std::size_t part = 0; part < of.batch * of.groups; ++part) {
      const T* image = x + part * of.image_channels * image_size;
      for (std::size_t c = 0; !pointwise && c < of.image_channels; ++c)
        im2col<T>(runs, of.window.step(), image + c * image_size, &columns[c * taps * width], width);
      multiply_matrices<T>(of.output_channels, width, depth,
                           {w + part % of.groups * of.output_channels * depth, depth},
                           {pointwise ? image : columns.data(), width},
                           y + part * of.output_channels * positions + first, positions, pool);
    }
  }
}

/// Adds to `image` the transpose of `convolve`, applied to `y`.
template <class T>
[[gnu::noinline]] void convolve_back(const convolution_layout& of, const T* y, const T* w, T* image,
                                     thread_pool& pool) {
  const std::size_t taps = of.window.taps();
  const std::size_t positions = of.window.positions();
  const std::size_t image_size = of.window.image_size();
  const std::size_t height = of.image_channels * taps;
  const std::size_t block = of.window.block_size(height);
  std::vector<T> columns(height * block);
  for (std::size_t first = 0; first < positions; first += block) {
    const std::size_t width = std::min(block, positions - first);
    const std::vector<window_run> runs = of.window.runs(first, width);
    for (std::size_t part = 0; part < of.batch * of.groups; ++part) {
      multiply_matrices<T>(
          height, width, of.output_channels, {w + part % of.groups * of.output_channels * height, 1, height},
          {y + part * of.output_channels * positions + first, positions}, columns.data(), width, pool);
      for (std::size_t c = 0; c < of.image_channels; ++c) {
        col2im<T>(runs, of.window.step(), &columns[c * taps * width], width,
                  image + (part * of.image_channels + c) * image_size);
      }
    }
  }
}

}  // namespace graft::ops::detail
