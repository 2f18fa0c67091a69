#pragma once

#include <graft/core/os/allocation.hpp>
#include <graft/ops/entropy/weight_stream.hpp>
#include <graft/weights/compress.hpp>
#include <graft/weights/error_feedback.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

namespace graft::weights {

/// Rounds one weight of finite floats for the least cost at its layer's output for the bits that it takes.
///
/// That is so when every element adds the same cost, so an input that matters a quarter as much gets twice
/// the step. A `grain` is the step of an input whose importance is 1, and each element then costs grain²
/// / 12.
class rate_aware_coder {
 public:
  rate_aware_coder(tensor weight, input_model inputs)
      : weight_{std::move(weight)},
        inputs_{std::move(inputs)},
        top_importance_{*std::max_element(inputs_.importance.begin(), inputs_.importance.end())} {
    for (const float importance : inputs_.importance) {
      const double stretch = std::round(std::log2(top_importance_ / importance));
      stretches_.push_back(static_cast<std::uint8_t>(std::min<double>(stretch, entropy::highest_stretch)));
    }
    measure_magnitudes();
  }

  [[nodiscard]] const tensor& weight() const { return weight_; }

  /// The grain at which the mean code is 1 in magnitude, on a geometric average over the inputs.
  [[nodiscard]] double natural_grain() const { return natural_grain_; }
  /// Beyond these, the grain makes no difference.
  [[nodiscard]] double finest_grain() const { return finest_step() * std::sqrt(top_importance_); }
  [[nodiscard]] double coarsest_grain() const { return peak_ * std::sqrt(top_importance_); }

  [[nodiscard]] compressed_weight compress(double grain, thread_pool& pool) const {
    const weight_matrix& matrix = inputs_.matrix;
    const tensor_buffer buffer{element_type::int32, weight_.shape(), os::allocate_spilled};
    const std::span<std::int32_t> codes = buffer.values<std::int32_t>();
    round(grain, pool, [&](std::size_t element, std::int32_t code, float) { codes[element] = code; });
    entropy::weight_grid grid{matrix.rows, matrix.columns, {step_at(grain)}};
    if (*std::max_element(stretches_.begin(), stretches_.end()) > 0)
      (matrix.inputs_are_rows ? grid.row_stretches : grid.column_stretches) = stretches_;
    return {entropy::encode_weight(codes, grid, pool), step_at(grain)};
  }

  struct preview {
    tensor weight;  ///< As it would be decoded.
    double cost;
  };

  [[nodiscard]] preview rounded(double grain, thread_pool& pool) const {
    const tensor_buffer buffer{element_type::float32, weight_.shape(), os::allocate_spilled};
    const std::span<float> values = buffer.values<float>();
    const double cost =
        round(grain, pool, [&](std::size_t element, std::int32_t, float value) { values[element] = value; });
    return {buffer.share().converted(weight_.type()), cost};
  }

 private:
  static constexpr float widest_code = 1 << 22;

  [[nodiscard]] double finest_step() const {
    return std::max<double>(2 * peak_ / widest_code, std::numeric_limits<float>::min());
  }

  [[nodiscard]] float step_at(double grain) const {
    return static_cast<float>(std::clamp(grain / std::sqrt(top_importance_), finest_step(), peak_));
  }

  void measure_magnitudes() {
    const tensor floats = detail::as_floats(weight_);
    const simd::float_view values = floats.bytes();
    double total = 0;
    for (std::size_t i = 0; i < values.size(); ++i) {
      peak_ = std::max<double>(peak_, std::abs(values[i]));
      total += std::abs(values[i]);
    }
    double log_importance = 0;
    for (const float importance : inputs_.importance) log_importance += std::log(importance);
    natural_grain_ = std::max(total, peak_) / static_cast<double>(weight_.size()) *
                     std::exp(log_importance / static_cast<double>(2 * inputs_.matrix.inputs()));
  }

  /// Takes the nearest code, not the cheapest: leaning towards 0 shrinks each layer's output a little, and
  /// unlike noise those errors add up in step, which costs more than the bits save.
  template <class Keep>
  double round(double grain, thread_pool& pool, Keep keep) const {
    const float finest = step_at(grain);
    const auto round_run = [&](std::size_t input, std::size_t output, std::span<float> run) {
      const float step = static_cast<float>(std::min<double>(
          double{finest} * entropy::factor_of(stretches_[input]), std::numeric_limits<float>::max()));
      for (float& value : run) {
        const std::int32_t code = detail::nearest_code(value / step, -widest_code, widest_code);
        value = static_cast<float>(code) * step;
        keep(inputs_.matrix.index(input, output++), code, value);
      }
    };
    const tensor floats = detail::as_floats(weight_);
    return round_with_feedback(floats.bytes(), inputs_, round_run, pool);
  }

  tensor weight_;
  input_model inputs_;
  double top_importance_;
  std::vector<std::uint8_t> stretches_;
  double peak_ = std::numeric_limits<float>::min();
  double natural_grain_ = 0;
};

}  // namespace graft::weights
