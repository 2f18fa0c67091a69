#pragma once

#include <graft/core/progress.hpp>
#include <graft/lower/runnable.hpp>
#include <graft/measure/compare.hpp>
#include <graft/quant/detail/acceptance.hpp>
#include <graft/quant/matmul_nbits.hpp>
#include <graft/quant/sensitivity.hpp>
#include <graft/quant/weight_samples.hpp>
#include <graft/weights/blocked.hpp>
#include <graft/weights/detail/quantizer.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <numeric>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

namespace graft::quant::detail {

struct block_request {
  weights::encoding encoding;
  std::span<const weights::weight_rule> rules;
  const fitting_split& samples;  ///< With a pool.
  /// Weights get 8 bits, those that most need it first, until the outputs meet this.
  std::optional<double> min_sqnr;
};

/// Blocks run along the longest axis but that of the channels. Nothing if they would be so short that their
/// scales took more than the codes save.
inline std::optional<weights::blocking> blocking_of(const weights::stored_tensor& stored, std::size_t size) {
  constexpr std::int64_t shortest_axis = 16;
  const std::optional<std::size_t> channels = stored.leading().axis;
  if (!channels) return std::nullopt;
  extents others = stored.contents().shape();
  others[*channels] = 0;
  const auto longest = std::max_element(others.begin(), others.end());
  if (*longest < shortest_axis) return std::nullopt;
  return weights::blocking{to_size(longest - others.begin()), size};
}

template <class Lazy>
class block_quantizer {
 public:
  block_quantizer(model& m, const block_request& request) : model_{m}, request_{request} {}

  std::vector<weights::tensor_report> run(weights::detail::exclusions& excluded) {
    weights::detail::weight_plan plan{model_.graph(), request_.rules, excluded};
    std::vector<weights::detail::planned_tensor*> blocked;
    std::vector<weights::detail::planned_tensor*> others;
    for (weights::detail::planned_tensor* next : plan.due())
      (blocking_of(next->stored, request_.encoding.block) ? blocked : others).push_back(next);
    stored_ = weights::detail::finite_weights(blocked, pool());
    if (request_.samples.calibration && !stored_.empty())
      samples_ = sample_weights(model_, stored_, *request_.samples.calibration, gradients::skipped);
    for (const progress_stage stage{"rounding weights"}; narrow_.size() < stored_.size();) {
      stage.reach(narrow_.size(), stored_.size());
      narrow_.push_back(encode(narrow_.size(), request_.encoding.bits));
    }
    wide_.resize(stored_.size());

    const bool mixes = request_.min_sqnr && request_.encoding.bits < wide_bits && !stored_.empty();
    const std::optional<model> original = mixes ? std::optional{model_} : std::nullopt;
    std::vector<std::size_t> widened = mixes ? by_need() : std::vector<std::size_t>{};
    weights::detail::quantize_channels<Lazy>(model_.graph(), others, excluded, {}, pool());
    for (const weights::stored_tensor& weight : stored_) {
      for (const weights::reading& use : weight.readings) weights::detail::keep_in_float(*use.reader);
    }
    if (original) widened.resize(fewest_to_widen(*original, widened));

    weights::detail::installer<Lazy> graph_editor;
    for (std::size_t i = 0; i < stored_.size(); ++i) {
      const bool is_wide = std::count(widened.begin(), widened.end(), i) > 0;
      const weights::encoded_weight& encoded = form(i, is_wide);
      const weights::blocking blocks = blocks_of(i);
      weights::tensor_report& report = blocked[i]->report;
      report.axis = blocks.axis;
      report.block = blocks.size;
      report.bits = is_wide ? wide_bits : request_.encoding.bits;
      report.sqnr = encoded.sqnr;
      report.bytes_after = graph_editor.install(stored_[i], encoded, blocks);
    }
    return plan.reports();
  }

 private:
  static constexpr int wide_bits = 8;

  [[nodiscard]] thread_pool& pool() const { return *request_.samples.all.pool; }

  [[nodiscard]] weights::blocking blocks_of(std::size_t i) const {
    return blocking_of(stored_[i], request_.encoding.block).value();
  }

  [[nodiscard]] weights::encoded_weight encode(std::size_t i, int bits) const {
    const tensor& weight = stored_[i].contents();
    return weights::encode_blocks(
        weight, blocks_of(i), bits,
        samples_.inputs.empty() ? weights::input_model::uniform(weight) : samples_.inputs[i], pool());
  }

  const weights::encoded_weight& form(std::size_t i, bool is_wide) {
    if (is_wide && !wide_[i].codes) wide_[i] = encode(i, wide_bits);
    return is_wide ? wide_[i] : narrow_[i];
  }

  [[nodiscard]] tensor decoded(std::size_t i) const {
    const weights::encoded_weight& encoded = narrow_[i];
    const weights::blocking blocks = blocks_of(i);
    return evaluate<ops::dequantize_linear>({encoded.codes, encoded.scales},
                                            attr<"axis"> = to_int(blocks.axis),
                                            attr<"block_size"> = to_int(blocks.size));
  }

  /// Each weight's noise at the outputs. Without a calibration, its own relative error stands in for that.
  std::vector<std::optional<double>> noise_of_each() {
    if (request_.samples.calibration) {
      return output_noise(
          model_, stored_, [&](std::size_t i) { return decoded(i); }, samples_.probes, request_.samples.all);
    }
    std::vector<std::optional<double>> noise;
    noise.reserve(narrow_.size());
    for (const weights::encoded_weight& encoded : narrow_)
      noise.emplace_back(std::pow(10, -encoded.sqnr / 10));
    return noise;
  }

  /// By the noise that each makes for its size, the loudest first. Those without a measure go before all.
  std::vector<std::size_t> by_need() {
    const std::vector<std::optional<double>> noise = noise_of_each();
    const auto need = [&](std::size_t i) {
      return noise[i].value_or(std::numeric_limits<double>::max()) /
             static_cast<double>(narrow_[i].codes.size());
    };
    std::vector<std::size_t> order(stored_.size());
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(),
                     [&](std::size_t i, std::size_t j) { return need(i) > need(j); });
    return order;
  }

  /// The model that would be written with the first `count` weights of `order` widened.
  model trial(std::span<const std::size_t> order, std::size_t count) {
    model copy = model_;
    ir::infer_shapes(copy.graph());
    // A copy stores its tensors in the same order.
    const std::vector<weights::stored_tensor> originals = weights::survey(model_.graph(), {});
    const std::vector<weights::stored_tensor> copies = weights::survey(copy.graph(), {});
    std::unordered_map<const ir::value*, const weights::stored_tensor*> copy_of;
    for (std::size_t i = 0; i < originals.size(); ++i) copy_of[originals[i].value] = &copies.at(i);
    weights::detail::installer<Lazy> graph_editor;
    for (std::size_t place = 0; place < order.size(); ++place) {
      const std::size_t i = order[place];
      graph_editor.install(*copy_of.at(stored_[i].value), form(i, place < count), blocks_of(i));
    }
    return copy;
  }

  /// Why a model misses the bound, as it stands or as ONNX Runtime fuses it. Nothing if it does not.
  [[nodiscard]] std::optional<std::string> shortfall(const model& candidate, std::span<baseline> judges,
                                                     bool with_margin) const {
    for (const std::optional<model>& form : {with_nbits_rounding(candidate), std::optional{candidate}}) {
      if (!form) continue;
      for (baseline& before : judges) {
        const comparison moved = before.compare(compiled(*form));
        const verdict found =
            judge_lossy(moved, *request_.min_sqnr + (with_margin ? sampling_margin(moved) : 0));
        if (found.failed()) return found.failures[0];
      }
    }
    return std::nullopt;
  }

  /// Enough for the held-out samples, and then for all of them too.
  std::size_t fewest_to_widen(const model& original, std::span<const std::size_t> order) {
    std::vector<baseline> judges;
    std::size_t fewest = 0;
    const auto widen_for = [&](const compare_options& samples) {
      judges.emplace_back(original, samples);
      for (std::size_t count = fewest, enough = order.size() + 1; fewest < enough;
           count = (fewest + enough) / 2) {
        if (const std::optional<std::string> missed =
                shortfall(trial(order, count), judges, count < order.size())) {
          if (count == order.size()) fail(*missed);
          fewest = count + 1;
        } else {
          enough = count;
        }
      }
    };
    widen_for(request_.samples.judging);
    if (request_.samples.calibration) widen_for(request_.samples.all);
    return fewest;
  }

  model& model_;
  const block_request& request_;
  std::vector<weights::stored_tensor> stored_;
  weight_samples samples_;
  std::vector<weights::encoded_weight> narrow_;
  std::vector<weights::encoded_weight> wide_;  ///< Each is made when it is first needed.
};

/// Stores weights in blocks, with error feedback if there is a calibration. Those that blocks do not suit get
/// 8 bits and a scale for each channel. The model may then need a later opset.
template <class Lazy = void>
std::vector<weights::tensor_report> quantize_blocks(model& m, const block_request& request,
                                                    weights::detail::exclusions& excluded) {
  return block_quantizer<Lazy>{m, request}.run(excluded);
}

#ifdef GRAFT_COMPILED
extern template std::vector<weights::tensor_report> quantize_blocks<>(model&, const block_request&,
                                                                      weights::detail::exclusions&);
#endif

}  // namespace graft::quant::detail
