#pragma once

#include <graft/quant/quantizer.hpp>
#include <graft/quant/settings.hpp>

#include <string_view>
#include <utility>

namespace graft::page {

/// Keeps what a quantized model is compared with. The copies share their weights.
class float_models {
 public:
  /// Adds itself to the observers of `settings`.
  float_models(const model& original, quant::settings& settings) : original_{original}, unrounded_{original} {
    settings.on_stage = [this, others = std::move(settings.on_stage)](std::string_view stage,
                                                                      const model& m) {
      if (others) others(stage, m);
      if (stage != "calibrate") return;
      unrounded_ = m;
      for (const quant::quantizer& q : quant::quantizer::all_in(unrounded_.graph())) q.remove();
    };
  }
  float_models(const float_models&) = delete;
  float_models& operator=(const float_models&) = delete;

  [[nodiscard]] const model& original() const { return original_; }
  /// It gives the original's answers, but its inner channels are rescaled as in the quantized model.
  [[nodiscard]] const model& unrounded() const { return unrounded_; }

 private:
  model original_;
  model unrounded_;
};

}  // namespace graft::page
