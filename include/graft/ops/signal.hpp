#pragma once

#include <graft/ops/call.hpp>
#include <graft/ops/detail/fourier.hpp>
#include <graft/ops/detail/shape_checks.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numbers>
#include <optional>
#include <span>
#include <string_view>

namespace graft::ops {
namespace detail {

/// What is known of an input that holds one length.
[[gnu::noinline]] inline dim length_input(const node_inference& op, std::size_t index, std::int64_t least) {
  expect_one_element(op, index);
  const std::optional<symbolic_shape> followed = op.input(index).followed();
  dim length = followed ? followed->front() : dim{};
  require(!length.is_number() || length.number() >= least, "input ", index, " must be at least ", least,
          ", but is ", length);
  return length;
}

inline void set_generated_type(const node_inference& op, element_type type) {
  require(types::numbers.contains(type), "the output_datatype ", type, " is not supported");
  op.output().type = type;
}

/// The last axis of a signal holds a real number, or a real and an imaginary part.
inline void expect_signal(const dim& parts, bool real, bool complex) {
  require((real && !differ(parts, 1)) || (complex && !differ(parts, 2)), "the signal's last extent must be ",
          real && complex ? "1 or 2"
          : real          ? "1"
                          : "2",
          ", but is ", parts);
}

constexpr auto cosine_window_signature(std::string_view name) {
  return standard(name)
      .since(17)
      .inputs(port("size", "T1"))
      .outputs(port("output", "T2"))
      .types(type_variable("T1", types::indices), type_variable("T2", types::numbers))
      .attributes(attribute<element_type>("output_datatype", element_type::float32),
                  attribute<bool>("periodic", true))
      .traits(trait::unranked);
}

[[gnu::noinline]] inline void write_cosine_window(std::span<double> y, bool periodic,
                                                  const std::array<double, 3>& a) {
  const double turn = 2 * std::numbers::pi / static_cast<double>(y.size() - (periodic ? 0 : 1));
  for (std::size_t i = 0; i < y.size(); ++i)
    y[i] = a[0] - a[1] * std::cos(turn * static_cast<double>(i)) +
           a[2] * std::cos(2 * turn * static_cast<double>(i));
}

template <class Op>
struct cosine_window {
  static void infer(inference<Op> op) {
    set_generated_type(op, op[attr<"output_datatype">]);
    op.output().shape.emplace(1, length_input(op, 0, 0));
  }

  static void compute(call<Op> op) {
    write_cosine_window(op.template write<double>(), op[attr<"periodic">], Op::coefficients(op));
  }
};

}  // namespace detail

struct hann_window : detail::cosine_window<hann_window> {
  static constexpr auto signature = detail::cosine_window_signature("HannWindow");
  static std::array<double, 3> coefficients(const node_call& /*op*/) { return {0.5, 0.5, 0}; }
};

/// Without `alpha` and `beta` it is the window of opsets 17 to 28. Opset 29 has other defaults, which a node
/// gets as it is read.
struct hamming_window : detail::cosine_window<hamming_window> {
  static constexpr auto signature = detail::cosine_window_signature("HammingWindow")
                                        .attributes(optional_attribute<float>("alpha").since(29),
                                                    optional_attribute<float>("beta").since(29));

  static std::array<double, 3> coefficients(call<hamming_window> op) {
    return {op[attr<"alpha">].value_or(25.0F / 46), op[attr<"beta">].value_or(21.0F / 46), 0};
  }
};

struct blackman_window : detail::cosine_window<blackman_window> {
  static constexpr auto signature = detail::cosine_window_signature("BlackmanWindow");
  static std::array<double, 3> coefficients(const node_call& /*op*/) { return {0.42, 0.5, 0.08}; }
};

struct dft {
  static constexpr auto signature =
      standard("DFT")
          .since(17)
          .inputs(port("input", "T1"), port("dft_length", "T2").optional(),
                  port("axis", types::int64).optional().attribute_before(20))
          .outputs(port("output", "T1"))
          .types(type_variable("T1", types::floats), type_variable("T2", types::indices))
          .attributes(attribute<bool>("inverse", false), attribute<bool>("onesided", false));

  static void infer(inference<dft> op) {
    symbolic_shape& y = op.output().shape.emplace(detail::shape_of_least_rank(op, 0, 2));
    const bool halves = op[attr<"onesided">] && !op[attr<"inverse">];
    const bool restores = op[attr<"onesided">] && op[attr<"inverse">];
    detail::expect_signal(y.back(), !restores, !halves);
    y.back() = restores ? 1 : 2;
    detail::expect_one_element(op, 2);
    const std::optional<ints> axis = op.has_input(2) ? op.input(2).integers() : ints{-2};
    if (!axis) {
      if (op.has_input(1) || op[attr<"onesided">]) std::fill(y.begin(), y.end() - 1, dim{});
      return;
    }
    dim& extent = y[signal_axis(axis->front(), y.size())];
    const dim length = op.has_input(1) ? detail::length_input(op, 1, 1)
                       : restores      ? (extent - 1) * 2
                                       : extent;
    require(!length.is_number() || length.number() > 0, "a signal of shape ", op.shape(0), " is too short");
    extent = halves ? length / 2 + 1 : length;
  }

  static void compute(call<dft> op) {
    const std::size_t axis =
        signal_axis(op.has_input(2) ? op.input(2).item<std::int64_t>() : -2, op.shape(0).size());
    const std::span<const double> x = op.read<double>(0);
    const std::span<double> y = op.write<double>();
    const axis_split from = split_at(op.shape(0), axis);
    const axis_split to = split_at(op.output_shape(), axis);
    const bool inverse = op[attr<"inverse">];
    const bool restores = inverse && op[attr<"onesided">];
    const std::size_t length = op.has_input(1) ? op.input(1).item<std::uint64_t>()
                               : restores      ? to.extent
                                               : from.extent;
    const std::size_t parts = to_size(op.shape(0).back());
    const std::size_t inner = from.inner / parts;
    const double scale = inverse ? 1 / static_cast<double>(length) : 1;
    detail::fourier_transform transform{length, inverse};
    for (std::size_t line = 0; line < from.outer * inner; ++line) {
      const std::span<detail::complex_number> signal = transform.fresh_signal();
      for (std::size_t i = 0; i < std::min(from.extent, restores ? length / 2 + 1 : length); ++i) {
        const double* element = &x[(line / inner * from.extent + i) * from.inner + line % inner * parts];
        signal[i] = {element[0], parts == 2 ? element[1] : 0};
        if (restores && i > 0) signal[length - i] = {element[0], -element[1]};
      }
      const std::span<const detail::complex_number> spectrum = transform.run();
      for (std::size_t i = 0; i < to.extent; ++i) {
        double* element = &y[(line / inner * to.extent + i) * to.inner + line % inner * (restores ? 1 : 2)];
        element[0] = spectrum[i].real * scale;
        if (!restores) element[1] = spectrum[i].imaginary * scale;
      }
    }
  }

 private:
  static std::size_t signal_axis(std::int64_t axis, std::size_t rank) {
    require(normalize_axis(axis, rank) + 1 < rank,
            "the last axis holds the parts of a number and cannot be transformed");
    return normalize_axis(axis, rank);
  }
};

struct stft {
  static constexpr auto signature =
      standard("STFT")
          .since(17)
          .inputs(port("signal", "T1"), port("frame_step", "T2"), port("window", "T1").optional(),
                  port("frame_length", "T2").optional())
          .outputs(port("output", "T1"))
          .types(type_variable("T1", types::floats), type_variable("T2", types::indices))
          .attributes(attribute<bool>("onesided", true));

  static void infer(inference<stft> op) {
    // PyTorch exports a real signal without its last axis.
    const symbolic_shape& x = op.shape(0).size() == 2 ? op.shape(0) : op.shape(0, 3);
    if (x.size() == 3) detail::expect_signal(x[2], true, !op[attr<"onesided">]);
    require(op.has_input(2) || op.has_input(3), "one of window and frame_length is needed");
    const dim length = op.has_input(3) ? detail::length_input(op, 3, 1) : op.shape(2, 1)[0];
    detail::expect_shape(op, 2, {length});
    const dim spare = x[1] - length;
    require(!same(length, 0) && (!spare.is_number() || spare.number() >= 0), "a frame of ", length,
            " does not fit a signal of ", x[1]);
    detail::set_shape(op.output(), {x[0], spare / detail::length_input(op, 1, 1) + 1,
                                    op[attr<"onesided">] ? length / 2 + 1 : length, 2});
  }

  static void compute(const node_call& op) {
    const std::span<const double> x = op.read<double>(0);
    const std::span<const double> window = op.read<double>(2);
    const std::span<double> y = op.write<double>();
    const axis_split samples = split_at(op.shape(0), 1);
    const axis_split frames = split_at(op.output_shape(), 1);
    const std::size_t step = op.input(1).item<std::uint64_t>();
    detail::fourier_transform transform{op.has_input(3) ? op.input(3).item<std::uint64_t>() : window.size(),
                                        false};
    for (std::size_t frame = 0; frame < frames.outer * frames.extent; ++frame) {
      const std::size_t start = frame / frames.extent * samples.extent + frame % frames.extent * step;
      const std::span<detail::complex_number> signal = transform.fresh_signal();
      for (std::size_t i = 0; i < signal.size(); ++i) {
        const double* element = &x[(start + i) * samples.inner];
        const double weight = window.empty() ? 1 : window[i];
        signal[i] = {weight * element[0], samples.inner == 2 ? weight * element[1] : 0};
      }
      const std::span<const detail::complex_number> spectrum = transform.run();
      for (std::size_t i = 0; i < frames.inner; ++i)
        y[frame * frames.inner + i] = i % 2 == 0 ? spectrum[i / 2].real : spectrum[i / 2].imaginary;
    }
  }
};

struct mel_weight_matrix {
  static constexpr auto signature =
      standard("MelWeightMatrix")
          .since(17)
          .inputs(port("num_mel_bins", "T1"), port("dft_length", "T1"), port("sample_rate", "T1"),
                  port("lower_edge_hertz", "T2"), port("upper_edge_hertz", "T2"))
          .outputs(port("output", "T3"))
          .types(type_variable("T1", types::indices), type_variable("T2", types::floats),
                 type_variable("T3", types::numbers))
          .attributes(attribute<element_type>("output_datatype", element_type::float32))
          .traits(trait::unranked);

  static void infer(inference<mel_weight_matrix> op) {
    detail::set_generated_type(op, op[attr<"output_datatype">]);
    static_cast<void>(detail::length_input(op, 2, 1));
    detail::expect_one_element(op, 3);
    detail::expect_one_element(op, 4);
    detail::set_shape(op.output(), {detail::length_input(op, 1, 0) / 2 + 1, detail::length_input(op, 0, 0)});
  }

  static void compute(const node_call& op) {
    const std::span<double> y = op.write<double>();
    const std::size_t bands = op.input(0).item<std::uint64_t>();
    const std::size_t bins = y.size() / bands;
    const double bins_per_hertz = (op.input(1).item<double>() + 1) / op.input(2).item<double>();
    // Even steps in mel are even steps in log(1 + f/700). ONNX stops one step short of the upper edge.
    constexpr double knee = 700;
    const double low = std::log1p(op.input(3).item<double>() / knee);
    const double step =
        (std::log1p(op.input(4).item<double>() / knee) - low) / static_cast<double>(bands + 2);
    const auto edge = [&](std::size_t i) {
      const double bin = std::floor(bins_per_hertz * knee * std::expm1(low + step * static_cast<double>(i)));
      require(is_finite(bin) && step >= 0 && bin >= 0 && bin <= static_cast<double>(bins),
              "the edges must ascend between 0 and half the sample rate");
      return static_cast<std::size_t>(bin);
    };
    std::fill(y.begin(), y.end(), 0.0);
    for (std::size_t band = 0; band < bands; ++band) {
      const std::size_t left = edge(band);
      const std::size_t peak = edge(band + 1);
      const std::size_t right = edge(band + 2);
      for (std::size_t bin = left; bin <= right && bin < bins; ++bin) {
        const auto rise = static_cast<double>(bin < peak ? bin - left : right - bin);
        y[bin * bands + band] =
            bin == peak ? 1 : rise / static_cast<double>(bin < peak ? peak - left : right - peak);
      }
    }
  }
};

using signal_family = family<hann_window, hamming_window, blackman_window, dft, stft, mel_weight_matrix>;

}  // namespace graft::ops
