#pragma once

#include <graft/codec/weight_stream.hpp>
#include <graft/core/os/allocation.hpp>
#include <graft/weights/detail/gptq.hpp>
#include <graft/weights/detail/low_rank.hpp>
#include <graft/weights/detail/stretched_lines.hpp>
#include <graft/weights/detail/trellis_search.hpp>
#include <graft/weights/detail/uniform_step.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <utility>

namespace graft::weights::detail {

/// Rounds one weight of finite floats, on the trellis, for the least cost for the bits that it takes.
///
/// That is so when every element adds the same cost, so an input or an output that matters a quarter as much
/// gets twice the step. At a given `grain`, each element costs about grain² / 12.
class rate_aware_coder {
 public:
  rate_aware_coder(tensor weight, hessian inputs, thread_pool& pool)
      : weight_{std::move(weight)},
        inputs_{std::move(inputs)},
        down_{inputs_.importance, inputs_.matrix.inputs()},
        across_{inputs_.output_importance, inputs_.matrix.outputs()},
        grain_per_step_{
            std::sqrt(12 * trellis_search::squared_error * down_.top_importance * across_.top_importance)},
        low_rank_{low_rank_part::of(as_floats(weight_).bytes(), inputs_.matrix.rows, pool)} {
    measure_magnitudes();
  }

  [[nodiscard]] const tensor& weight() const { return weight_; }

  /// The grain at which the mean code is 1 in magnitude, on a geometric average over the inputs.
  [[nodiscard]] double natural_grain() const { return natural_grain_; }
  /// Beyond these, the grain makes no difference.
  [[nodiscard]] double finest_grain() const { return finest_step() * grain_per_step_; }
  [[nodiscard]] double coarsest_grain() const { return peak_ * grain_per_step_; }

  [[nodiscard]] compressed_weight compress(double grain, thread_pool& pool) const {
    const weight_matrix& matrix = inputs_.matrix;
    const tensor_buffer buffer{element_type::int32, weight_.shape(), os::allocate_spilled};
    const std::span<std::int32_t> codes = buffer.values<std::int32_t>();
    constexpr double noise_at_natural_grain = 0.05;  // Over signal, for normal values.
    const double noise = noise_at_natural_grain * std::pow(grain / natural_grain_, 2);
    const entropy::thin_product added = low_rank_ ? low_rank_->encode(noise, pool) : entropy::thin_product{};
    round(without(added, pool), grain, pool,
          [&](std::size_t input, std::size_t output, std::int32_t code, float /*value*/) {
            codes[input * matrix.outputs() + output] = code;
          });
    const entropy::weight_grid layout{.rows = matrix.inputs(),
                                      .columns = matrix.outputs(),
                                      .meaning = {step_at(grain)},
                                      .row_stretches = down_.stretches,
                                      .column_stretches = across_.stretches,
                                      .on_trellis = true,
                                      .transposed = !matrix.inputs_are_rows,
                                      .added = added};
    return {entropy::encode_weight(codes, layout, pool), step_at(grain)};
  }

  struct preview {
    tensor weight;  ///< With errors like those that it would have once decoded.
    double cost;
  };

  [[nodiscard]] preview rounded(double grain, thread_pool& pool) const {
    const tensor_buffer buffer{element_type::float32, weight_.shape(), os::allocate_spilled};
    const std::span<float> values = buffer.values<float>();
    const double cost = round(as_floats(weight_), grain, pool,
                              [&](std::size_t input, std::size_t output, std::int32_t /*code*/, float value) {
                                values[inputs_.matrix.index(input, output)] = value;
                              });
    return {buffer.share().converted(weight_.type()), cost};
  }

 private:
  [[nodiscard]] double finest_step() const {
    return std::max<double>(2 * peak_ / trellis_search::widest, std::numeric_limits<float>::min());
  }

  [[nodiscard]] float step_at(double grain) const {
    return static_cast<float>(std::clamp(grain / grain_per_step_, finest_step(), peak_));
  }

  void measure_magnitudes() {
    const tensor floats = as_floats(weight_);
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

  [[nodiscard]] tensor without(const entropy::thin_product& part, thread_pool& pool) const {
    tensor floats = as_floats(weight_);
    if (part.rank == 0) return floats;
    const tensor_buffer rest{element_type::float32, weight_.shape(), os::allocate_spilled};
    std::copy(floats.bytes().begin(), floats.bytes().end(), rest.bytes().begin());
    entropy::add_product(part, -1, inputs_.matrix.rows, rest.values<float>(), pool);
    return rest.share();
  }

  template <class Keep>
  double round(const tensor& floats, double grain, thread_pool& pool, Keep keep) const {
    const float finest = step_at(grain);
    const auto round_run = [&](std::size_t input, std::size_t first_output, std::span<float> run) {
      std::array<float, entropy::trellis_run> steps;
      std::array<std::int32_t, entropy::trellis_run> codes;
      for (std::size_t i = 0; i < run.size(); ++i) {
        steps[i] = std::min(finest * (down_.factors[input] * across_.factors[first_output + i]),
                            std::numeric_limits<float>::max());
        run[i] /= steps[i];
      }
      trellis_search search;
      search.round(run, std::span{codes}.first(run.size()));
      for (std::size_t i = 0; i < run.size(); ++i) {
        run[i] *= steps[i];
        keep(input, first_output + i, codes[i], run[i]);
      }
    };
    return round_with_feedback(floats.bytes(), inputs_, round_run, pool);
  }

  tensor weight_;
  hessian inputs_;
  stretched_lines down_;
  stretched_lines across_;
  double grain_per_step_;
  std::optional<low_rank_part> low_rank_;
  double peak_ = std::numeric_limits<float>::min();
  double natural_grain_ = 0;
};

}  // namespace graft::weights::detail
