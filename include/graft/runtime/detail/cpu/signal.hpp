#pragma once

#include <graft/ops/signal.hpp>
#include <graft/runtime/detail/cpu/support/operands.hpp>
#include <graft/runtime/detail/cpu/support/ranges.hpp>
#include <graft/runtime/device.hpp>
#include <graft/simd/detail/fourier_batch.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <string_view>

namespace graft::cpu::detail {

/// Lines of real or complex numbers: `blocks` of them, each of `lines`. Distances are in floats.
struct line_layout {
  std::size_t length;
  std::size_t parts;  ///< Of a number.
  std::size_t step;
  std::size_t line_step;
  std::size_t block_step;
};

/// What DFT and STFT come to.
struct line_transforms {
  simd::detail::fourier_batch fft;
  std::size_t blocks;
  std::size_t lines;
  line_layout from;  ///< Zeros follow.
  line_layout to;
  bool inverse = false;
  bool mirrors = false;  ///< The input is half of a real signal's spectrum.

  /// `window` may be null.
  [[gnu::noinline]] void run(const float* window, const kernel_call& call) const {
    const std::size_t width = fft.width();
    for_each_range(*call.pool, simd::detail::piece_count(blocks * lines, width),
                   4 * fft.size() * sizeof(double), [&](std::size_t begin, std::size_t end) {
                     auto* signals = reinterpret_cast<double*>(call.thread_scratch());
                     for (std::size_t first = begin * width; first < end * width; first += width) {
                       const std::size_t count = std::min(width, blocks * lines - first);
                       load(call.input(0).as<float>(), starts(from, first), count, window, signals);
                       store(fft.run(signals), call.output().as<float>(), starts(to, first), count);
                     }
                   });
  }

 private:
  using offsets = std::array<std::size_t, 8>;

  [[nodiscard]] offsets starts(const line_layout& of, std::size_t line) const {
    offsets all{};
    for (std::size_t& start : all) {
      start = line / lines * of.block_step + line % lines * of.line_step;
      ++line;
    }
    return all;
  }

  /// The inverse is the conjugate of the transform of the conjugate.
  [[nodiscard]] double sign_of(std::size_t part) const { return inverse && part == 1 ? -1 : 1; }

  void load(const float* x, const offsets& lanes, std::size_t count, const float* window,
            double* signals) const {
    const std::size_t width = fft.width();
    std::fill_n(signals, fft.size(), 0.0);
    for (std::size_t i = 0; i < from.length; ++i) {
      for (std::size_t part = 0; part < from.parts; ++part) {
        const double factor = sign_of(part) * (window != nullptr ? window[i] : 1);
        const float* source = x + i * from.step + part;
        double* row = signals + (2 * i + part) * width;
        for (std::size_t lane = 0; lane < count; ++lane) row[lane] = factor * source[lanes[lane]];
        if (!mirrors || i == 0) continue;
        double* image = signals + (2 * (fft.length() - i) + part) * width;
        for (std::size_t lane = 0; lane < count; ++lane) image[lane] = part == 0 ? row[lane] : -row[lane];
      }
    }
  }

  void store(const double* spectra, float* y, const offsets& lanes, std::size_t count) const {
    const std::size_t width = fft.width();
    const double scale = inverse ? 1 / static_cast<double>(fft.length()) : 1;
    for (std::size_t i = 0; i < to.length; ++i) {
      for (std::size_t part = 0; part < to.parts; ++part) {
        const double factor = scale * sign_of(part);
        const double* row = spectra + (2 * i + part) * width;
        float* target = y + i * to.step + part;
        for (std::size_t lane = 0; lane < count; ++lane)
          target[lanes[lane]] = static_cast<float>(factor * row[lane]);
      }
    }
  }
};

struct fourier_kernel {
  using plan = line_transforms;
  static constexpr std::string_view name = "fft";
  static constexpr std::size_t first_parameter = 1;

  static bool accepts(const node_request& node) { return node.input(0).type == element_type::float32; }
  static scratch_size scratch(const plan& planned) {
    return {.per_thread = 2 * planned.fft.size() * sizeof(double)};
  }

 protected:
  static simd::detail::fourier_batch transform_of(std::size_t length) {
    require_room(length, 2 * sizeof(double));
    return simd::detail::fourier_batch{length};
  }
};

class dft_kernel : public fourier_kernel {
 public:
  using op = ops::dft;

  explicit dft_kernel(request<op> node)
      : inverse_{node[attr<"inverse">]}, mirrors_{inverse_ && node[attr<"onesided">]} {}

  [[nodiscard]] plan prepare(const kernel_call& call) const {
    const std::size_t axis =
        normalize_axis(call.input(2) ? index_at(call.input(2), 0) : -2, call.input(0).rank());
    const axis_split x = split_at(call.input(0).shape, axis);
    const axis_split y = split_at(call.output().shape, axis);
    const std::size_t length = call.input(1) ? to_size(index_at(call.input(1), 0))
                               : mirrors_    ? y.extent
                                             : x.extent;
    const std::size_t x_parts = to_size(call.input(0).shape.back());
    const std::size_t y_parts = to_size(call.output().shape.back());
    return {transform_of(length),
            x.outer,
            x.inner / x_parts,
            {std::min(x.extent, mirrors_ ? length / 2 + 1 : length), x_parts, x.inner, x_parts,
             x.extent * x.inner},
            {y.extent, y_parts, y.inner, y_parts, y.extent * y.inner},
            inverse_,
            mirrors_};
  }

  static void run(const plan& planned, const kernel_call& call) { planned.run(nullptr, call); }

 private:
  bool inverse_;
  bool mirrors_;
};

struct stft_kernel : fourier_kernel {
  using op = ops::stft;

  explicit stft_kernel(request<op> /*node*/) {}

  static plan prepare(const kernel_call& call) {
    const axis_split x = split_at(call.input(0).shape, 1);
    const axis_split y = split_at(call.output().shape, 1);
    const std::size_t length = call.input(3) ? to_size(index_at(call.input(3), 0)) : call.input(2).size();
    return {transform_of(length),
            y.outer,
            y.extent,
            {length, x.inner, x.inner, to_size(index_at(call.input(1), 0)) * x.inner, x.extent * x.inner},
            {y.inner / 2, 2, 2, y.inner, y.extent * y.inner}};
  }

  static void run(const plan& planned, const kernel_call& call) {
    planned.run(call.input(2).as<float>(), call);
  }
};

template <class = void>
kernel_set signal_kernels() {
  return kernels<dft_kernel, stft_kernel>();
}

}  // namespace graft::cpu::detail
