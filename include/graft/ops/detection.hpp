#pragma once

#include <graft/ops/call.hpp>
#include <graft/ops/detail/point_sampler.hpp>
#include <graft/ops/detail/shape_checks.hpp>
#include <graft/ops/detail/type_history.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace graft::ops {
namespace detail {

inline void infer_regions(const node_inference& op, std::int64_t columns,
                          std::span<const std::int64_t> pooled) {
  require(pooled.size() == 2 && pooled[0] > 0 && pooled[1] > 0, "cannot pool a region to the shape ", pooled);
  expect_shape(op, 1, {dim{}, columns});
  set_shape(op.output(), {op.shape(1)[0], op.shape(0, 4)[1], pooled[0], pooled[1]});
}

/// The channels of the image that a region names.
inline const double* region_image(const node_call& op, std::span<const double> x, double index) {
  require(is_finite(index) && index >= 0 && index < static_cast<double>(op.shape(0)[0]), "the batch index ",
          index, " is out of range for shape ", op.shape(0));
  return x.data() + static_cast<std::size_t>(index) * (x.size() / to_size(op.shape(0)[0]));
}

}  // namespace detail

struct non_max_suppression {
  static constexpr auto signature = standard("NonMaxSuppression")
                                        .since(10)
                                        .inputs(port("boxes", types::float32), port("scores", types::float32),
                                                port("max_output_boxes_per_class", types::int64).optional(),
                                                port("iou_threshold", types::float32).optional(),
                                                port("score_threshold", types::float32).optional())
                                        .outputs(port("selected_indices", types::int64))
                                        .attributes(attribute<bool>("center_point_box", false))
                                        .traits(trait::unranked);

  static void infer(const node_inference& op) {
    detail::expect_shape(op, 0, {dim{}, dim{}, 4});
    if (op.input(0).shape) detail::expect_shape(op, 1, {op.shape(0)[0], dim{}, op.shape(0)[1]});
    for (std::size_t i = 2; i < op.input_count(); ++i) detail::expect_one_element(op, i);
    detail::set_shape(op.output(), {dim{}, 3});
  }

  static void compute(call<non_max_suppression> op) {
    const std::span<const float> boxes = op.read<float>(0);
    const std::span<const float> scores = op.read<float>(1);
    const std::int64_t most = op.has_input(2) ? op.input(2).item<std::int64_t>() : 0;
    const float tolerated = op.has_input(3) ? op.input(3).item<float>() : 0;
    const std::span<const float> least_score = op.read<float>(4);
    const axis_split classes = split_at(op.shape(1), 1);
    const bool centred = op[attr<"center_point_box">];

    ints selected;
    std::vector<std::pair<float, std::int64_t>> candidates;  // A heap; on equal scores the earlier box wins.
    std::vector<box> kept;
    for (std::size_t line = 0; line * classes.inner < scores.size(); ++line) {
      const std::size_t batch = line / classes.extent;
      candidates.clear();
      kept.clear();
      for (std::size_t i = 0; i < classes.inner; ++i) {
        const float score = scores[line * classes.inner + i];
        if (is_nan(score) || (!least_score.empty() && score <= least_score[0])) continue;
        candidates.emplace_back(score, -to_int(i));
        std::push_heap(candidates.begin(), candidates.end());
      }
      for (; !candidates.empty() && to_int(kept.size()) < most; candidates.pop_back()) {
        std::pop_heap(candidates.begin(), candidates.end());
        const std::int64_t index = -candidates.back().second;
        const box next{&boxes[(batch * classes.inner + to_size(index)) * 4], centred};
        bool suppressed = false;
        for (std::size_t i = 0; !suppressed && i < kept.size(); ++i)
          suppressed = next.overlap(kept[i]) > tolerated;
        if (suppressed) continue;
        kept.push_back(next);
        for (const std::int64_t entry : {to_int(batch), to_int(line % classes.extent), index})
          selected.push_back(entry);
      }
    }
    op.set_output(0, tensor::of({to_int(selected.size() / 3), 3}, selected));
  }

 private:
  struct box {
    std::array<float, 2> low{};
    std::array<float, 2> high{};

    box(const float* given, bool centred) {
      for (std::size_t i = 0; i < 2; ++i) {
        low[i] = centred ? given[i] - given[i + 2] / 2 : std::min(given[i], given[i + 2]);
        high[i] = centred ? given[i] + given[i + 2] / 2 : std::max(given[i], given[i + 2]);
      }
    }

    [[nodiscard]] float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }

    /// Intersection over union.
    [[nodiscard]] float overlap(const box& other) const {
      float shared = 1;
      for (std::size_t i = 0; i < 2; ++i)
        shared *= std::max(std::min(high[i], other.high[i]) - std::max(low[i], other.low[i]), 0.0F);
      return shared > 0 ? shared / (area() + other.area() - shared) : 0;
    }
  };
};

struct roi_align {
  static constexpr auto signature =
      standard("RoiAlign")
          .since(10)
          .inputs(port("X", "T1"), port("rois", "T1"), port("batch_indices", types::int64))
          .outputs(port("Y", "T1"))
          .types(detail::any_float(22, "T1"))
          .attributes(attribute<std::string>("coordinate_transformation_mode", "half_pixel")
                          .among("half_pixel|output_half_pixel")
                          .since(16),
                      attribute<std::string>("mode", "avg").among("avg|max"),
                      attribute<std::int64_t>("output_height", 1), attribute<std::int64_t>("output_width", 1),
                      attribute<std::int64_t>("sampling_ratio", 0), attribute<float>("spatial_scale", 1));

  static void infer(inference<roi_align> op) {
    detail::infer_regions(op, 4, std::array{op[attr<"output_height">], op[attr<"output_width">]});
    detail::expect_shape(op, 2, {op.shape(1)[0]});
  }

  static void compute(call<roi_align> op) {
    const std::span<const double> x = op.read<double>(0);
    const std::span<const float> corners = op.read<float>(1);
    const std::span<const double> batches = op.read<double>(2);
    const std::span<double> y = op.write<double>();
    const std::span<const std::int64_t> image = std::span{op.shape(0)}.subspan(2);
    const std::size_t image_size = element_count(image);
    const axis_split out = split_at(op.output_shape(), 1);
    const std::size_t width = to_size(op[attr<"output_width">]);
    const bool averages = op[attr<"mode">] == "avg";
    detail::point_sampler point{image, detail::interpolation::linear, detail::outside_mode::zeros};
    std::fill(y.begin(), y.end(), 0.0);
    for (std::size_t cell = 0; cell < out.outer * out.inner; ++cell) {
      const std::size_t region = cell / out.inner;
      const std::size_t bin = cell % out.inner;
      const double* channels = detail::region_image(op, x, batches[region]);
      const bin_axis down{op, corners[region * 4 + 1], corners[region * 4 + 3], out.inner / width,
                          bin / width};
      const bin_axis across{op, corners[region * 4], corners[region * 4 + 2], width, bin % width};
      const std::size_t count = down.samples * across.samples;
      for (std::size_t s = 0; s < count; ++s) {
        point.move_to([&](std::size_t axis) {
          return axis == 0 ? down.at(s / across.samples, image[0]) : across.at(s % across.samples, image[1]);
        });
        for (std::size_t c = 0; c < out.extent; ++c) {
          double& result = y[(region * out.extent + c) * out.inner + bin];
          if (averages) {
            result += point.sample(channels + c * image_size) / static_cast<double>(count);
          } else {
            const double largest = largest_term(point, channels + c * image_size);
            result = s == 0 ? largest : std::max(result, largest);
          }
        }
      }
    }
  }

 private:
  /// The sampling points of one bin along one axis.
  struct bin_axis {
    static constexpr float most_samples = 4096;

    float start;
    float size;
    std::size_t samples;

    [[gnu::noinline]] bin_axis(call<roi_align> op, float low, float high, std::size_t bins, std::size_t bin) {
      const bool shifted = op[attr<"coordinate_transformation_mode">] == "half_pixel";
      const float shift = shifted ? 0.5F : 0;
      low = low * op[attr<"spatial_scale">] - shift;
      const float length = high * op[attr<"spatial_scale">] - shift - low;
      size = (shifted ? length : std::max(length, 1.0F)) / static_cast<float>(bins);
      start = low + static_cast<float>(bin) * size;
      const float wanted =
          op[attr<"sampling_ratio">] > 0 ? static_cast<float>(op[attr<"sampling_ratio">]) : std::ceil(size);
      require(is_finite(wanted) && wanted <= most_samples, "a bin would take ", wanted,
              " samples along one axis");
      samples = static_cast<std::size_t>(std::max(wanted, 0.0F));
    }

    /// Points within one element of the image move onto its edge.
    [[nodiscard]] double at(std::size_t sample, std::int64_t extent) const {
      const double x = start + (static_cast<float>(sample) + 0.5F) * size / static_cast<float>(samples);
      const auto end = static_cast<double>(extent);
      return x < -1 || x > end ? x : std::max(0.0, std::min(x, end - 1));
    }
  };

  /// ONNX's maximum is over the four weighted corners, not over their sum.
  static double largest_term(const detail::point_sampler& point, const double* image) {
    double largest = point.weights().size() < 4 ? 0 : -std::numeric_limits<double>::infinity();
    for (const detail::weighted_index& corner : point.weights())
      largest = std::max(largest, corner.weight * image[corner.index]);
    return largest;
  }
};

struct max_roi_pool {
  static constexpr auto signature =
      standard("MaxRoiPool")
          .inputs(port("X", "T"), port("rois", "T"))
          .outputs(port("Y", "T"))
          .types(detail::any_float(22))
          .attributes(required_attribute<ints>("pooled_shape"), attribute<float>("spatial_scale", 1));

  static void infer(inference<max_roi_pool> op) { detail::infer_regions(op, 5, op[attr<"pooled_shape">]); }

  static void compute(call<max_roi_pool> op) {
    const std::span<const double> x = op.read<double>(0);
    const std::span<const float> regions = op.read<float>(1);
    const std::span<double> y = op.write<double>();
    const extents& image = op.shape(0);
    const axis_split out = split_at(op.output_shape(), 1);
    const std::size_t width = to_size(op.output_shape()[3]);
    const float scale = op[attr<"spatial_scale">];
    for (std::size_t i = 0; i < y.size(); ++i) {
      const float* region = &regions[i / out.inner / out.extent * 5];
      const std::size_t bin = i % out.inner;
      const double* plane =
          detail::region_image(op, x, region[0]) + i / out.inner % out.extent * to_size(image[2] * image[3]);
      const auto [top, bottom] =
          bounds(region[2] * scale, region[4] * scale, out.inner / width, bin / width, image[2]);
      const auto [left, right] = bounds(region[1] * scale, region[3] * scale, width, bin % width, image[3]);
      y[i] = top < bottom && left < right ? -std::numeric_limits<double>::infinity() : 0;
      for (std::size_t row = top; row < bottom; ++row) {
        for (std::size_t column = left; column < right; ++column)
          y[i] = std::max(y[i], plane[row * to_size(image[3]) + column]);
      }
    }
  }

 private:
  static std::pair<std::size_t, std::size_t> bounds(float low, float high, std::size_t bins, std::size_t bin,
                                                    std::int64_t extent) {
    require(is_finite(high - low), "a region from ", low, " to ", high, " is not finite");
    const float start = std::round(low);
    const float size = std::max(std::round(high) - start + 1, 1.0F) / static_cast<float>(bins);
    const auto inside = [&](double offset) {
      return static_cast<std::size_t>(std::clamp(start + offset, 0.0, static_cast<double>(extent)));
    };
    return {inside(std::floor(static_cast<float>(bin) * size)),
            inside(std::ceil(static_cast<float>(bin + 1) * size))};
  }
};

using detection_family = family<non_max_suppression, roi_align, max_roi_pool>;

}  // namespace graft::ops
