#pragma once

#include <graft/ops/convolution.hpp>
#include <graft/ops/indexing.hpp>
#include <graft/ops/movement.hpp>
#include <graft/ops/padding.hpp>
#include <graft/ops/reshaping.hpp>
#include <graft/ops/signal.hpp>
#include <graft/passes/detail/rule_sets.hpp>
#include <graft/rules/detail/common.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numbers>
#include <optional>
#include <span>
#include <vector>

/// Exporters write a short-time Fourier transform as a convolution with windowed waves.
namespace graft::passes {
namespace detail::spectrogram_variants {

using namespace catalogue::detail;

/// Filters as a window times a wave for each bin: the cosines, the negated sines, or one lot after the other.
class fourier_basis {
 public:
  struct lot {
    std::int64_t part;  ///< 0 for the real part of the spectrum, and 1 for the imaginary one.
    float sign;
  };

  explicit fourier_basis(const tensor& filters)
      : weights_{filters.to_vector<float>()}, length_{to_size(filters.shape()[2])} {
    for (std::size_t k = 0; k < length_; ++k) {
      const double angle = -2 * std::numbers::pi * static_cast<double>(k) / static_cast<double>(length_);
      roots_.insert(roots_.end(), {std::cos(angle), std::sin(angle)});
    }
  }

  /// The least-squares window, if with it the filters are these lots but for rounding.
  [[nodiscard]] std::optional<floats> window_for(std::span<const lot> lots) const {
    constexpr double rounding = 3e-7;
    const std::size_t bins = length_ / 2 + 1;
    if (weights_.size() != lots.size() * bins * length_) return std::nullopt;
    floats window(length_);
    for (std::size_t tap = 0; tap < length_; ++tap) {
      const auto for_each_filter = [&](auto visit) {
        for (std::size_t f = 0; f < lots.size() * bins; ++f) {
          const lot& own = lots[f / bins];
          visit(double{weights_[f * length_ + tap]},
                own.sign * roots_[2 * (f % bins * tap % length_) + to_size(own.part)]);
        }
      };
      double products = 0;
      double squares = 0;
      for_each_filter([&](double weight, double wave) {
        products += weight * wave;
        squares += wave * wave;
      });
      const double height = squares > 0.1 ? products / squares : 0;  // All the sines of a tap can be 0.
      bool fits = is_finite(height);
      for_each_filter([&](double weight, double wave) {
        fits = fits && std::abs(weight - height * wave) <=
                           rounding * (squares > 0.1 ? std::abs(height) : 1e-3 * peak());
      });
      if (!fits) return std::nullopt;
      window[tap] = static_cast<float>(height);
    }
    return window;
  }

 private:
  /// Of the filter for the first bin above 0.
  [[nodiscard]] double peak() const {
    return std::abs(*std::ranges::max_element(std::span{weights_}.subspan(length_, length_), {},
                                              [](float e) { return std::abs(e); }));
  }

  floats weights_;
  std::size_t length_;
  std::vector<double> roots_;
};

/// An FFT fills the lanes of its vectors with frames, and needs a length with small factors.
inline bool pays_to_use_fft(const tensor& filters, const value_info& frames) {
  constexpr std::int64_t least_length = 256;
  constexpr std::int64_t least_frames = 8;
  if (filters.rank() != 3 || filters.shape()[1] != 1 || filters.shape()[2] < least_length ||
      frames.rank() != 3)
    return false;
  std::int64_t rough = filters.shape()[2];
  for (const std::int64_t factor : {2, 3, 5, 7}) {
    while (rough % factor == 0) rough /= factor;
  }
  const dim& count = (*frames.shape)[1];
  return rough == 1 && (!count.is_number() || count.number() >= least_frames);
}

inline ir::value * spectrogram(rewriter& builder, ir::value * signal, const tensor& filters, ir::value * bias,
                               const ints& strides, const ints& pads) {
  using lots = std::vector<fourier_basis::lot>;
  const fourier_basis basis{filters};
  const auto list = [&](const ints& numbers) { return builder.constant(tensor::list(numbers)); };
  // A lone lot of the other sign has the negated window.
  for (const lots& form : {lots{{0, 1}, {1, 1}}, lots{{0, 1}, {1, -1}}, lots{{0, 1}}, lots{{1, 1}}}) {
    const std::optional<floats> window = basis.window_for(form);
    if (!window) continue;
    if (pads != ints{0, 0})
      signal = builder.add<ops::pad>({signal, list({0, pads.at(0), 0, 0, pads.at(1), 0})});
    ir::value * bins = builder.add<ops::stft>(
        {signal, builder.constant(tensor::scalar(strides.at(0))), builder.constant(tensor::list(*window))});
    std::vector<ir::value *> parts;
    for (const auto [part, sign] : form) {
      ir::value * one =
          builder.add<ops::gather>({bins, builder.constant(tensor::scalar(part))}, attr<"axis"> = 3);
      parts.push_back(sign > 0 ? one : builder.add<ops::neg>({one}));
    }
    ir::value * all = parts.size() == 1 ? parts[0] : builder.add<ops::concat>(parts, attr<"axis"> = 2);
    return bias != nullptr ? builder.add<ops::add>({all, bias}) : all;
  }
  return nullptr;
}

inline constexpr auto strides = attr_value<"strides">;
inline constexpr auto pads = attr_value<"pads">;

/// The waves of a transform of 256 points, under a triangle.
inline tensor some_basis() {
  constexpr std::int64_t length = 256;
  floats all;
  for (std::int64_t i = 0; i < (length + 2) * length; ++i) {
    const std::int64_t bin = i / length % (length / 2 + 1);
    const double angle = 2 * std::numbers::pi * static_cast<double>(bin * (i % length)) / length;
    all.push_back(static_cast<float>((i / length > length / 2 ? std::sin(angle) : std::cos(angle)) *
                                     static_cast<double>(i % length) / length));
  }
  return tensor::of({length + 2, 1, length}, all);
}

inline constexpr auto conv_as_stft =
    rule<"conv_as_stft">(y = conv(x32, w, optional(z), attr<"strides"> = strides, attr<"pads"> = pads,
                                  attr<"channels_last"> = lit<true>),
                         apply<spectrogram>(x, w, z, strides, pads))
        .when<pays_to_use_fft>(w, y)
        .for_finite_inputs()
        .within<1e-5>()
        .example(x = shaped<2, 300, 1>, w = apply<some_basis>());

}  // namespace detail::spectrogram_variants

template <>
inline constexpr auto detail::variant_set<"spectrogram"> =
    pattern::variants(detail::spectrogram_variants::conv_as_stft);

}  // namespace graft::passes
