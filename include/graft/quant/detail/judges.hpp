#pragma once

#include <graft/lower/runnable.hpp>
#include <graft/quant/detail/check.hpp>
#include <graft/quant/detail/data_set.hpp>
#include <graft/quant/detail/matmul_nbits.hpp>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

namespace graft::quant::detail {

/// The original model on each part of a data set, to compare candidates with.
class judges {
 public:
  static constexpr std::size_t most_held_out = 64;

  struct folds {
    data_set::folds parts;
    baseline judge;
  };

  /// Models with integer layers run on the executor. The evaluator holds fewer of the others' weights at
  /// once.
  judges(const model& original, const data_set& data, bool has_integer_layers)
      : original_{original}, data_{data}, has_integer_layers_{has_integer_layers} {}

  [[nodiscard]] runnable to_run(const model& m) const {
    return has_integer_layers_ ? compiled(m) : runnable{m};
  }
  [[nodiscard]] baseline on(compare_options samples) const {
    return baseline{compiled(original_), std::move(samples)};
  }

  /// As ONNX Runtime fuses it, if that differs, and as it stands.
  static std::vector<runnable> forms_of(const model& m) {
    std::vector<runnable> forms;
    if (std::optional<model> fused = with_nbits_rounding(m)) forms.push_back(compiled(*std::move(fused)));
    forms.push_back(compiled(m));
    return forms;
  }

  void note_activations(double per_sample) { activations_per_sample_ = per_sample; }

  /// How many samples a repeated measurement may use: as many as have `budget` activations.
  [[nodiscard]] std::size_t affordable(double budget, double least, double most) const {
    return static_cast<std::size_t>(
        activations_per_sample_ ? std::clamp(budget / *activations_per_sample_, least, most) : 2 * least);
  }

  /// For choosing among what was fitted.
  folds& tuning() {
    if (tuning_) return *tuning_;
    const data_set::folds parts = data_.split_calibration(affordable(400e6, 12, 192));
    return tuning_.emplace(folds{parts, on(parts.tuning.members())});
  }

  /// For the figures that the user sees. What is held out must not change from the first call on.
  baseline& examiner() {
    if (examiner_) return *examiner_;
    const bool is_capped = has_integer_layers_ && data_.has_samples();
    return examiner_.emplace(to_run(original_),
                             is_capped ? data_.held_out().at_most(most_held_out).members() : data_.judging());
  }

 private:
  const model& original_;
  const data_set& data_;
  bool has_integer_layers_;
  std::optional<double> activations_per_sample_;
  std::optional<folds> tuning_;
  std::optional<baseline> examiner_;
};

}  // namespace graft::quant::detail
