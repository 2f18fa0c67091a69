#pragma once

#include <graft/core/os/allocation.hpp>
#include <graft/core/progress.hpp>
#include <graft/measure/compare.hpp>
#include <graft/quant/sensitivity.hpp>
#include <graft/quant/weight_samples.hpp>
#include <graft/weights/blocked.hpp>
#include <graft/weights/detail/quantizer.hpp>

#include <algorithm>
#include <cstddef>
#include <limits>
#include <numeric>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace graft::quant::detail {

struct block_request {
  weights::encoding encoding;
  std::span<const weights::weight_rule> rules;
  compare_options checking;  ///< With a pool.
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
    if (request_.checking.samples && !stored_.empty())
      samples_ = sample_weights(model_, stored_, request_.checking, gradients::skipped);
    for (const progress_stage stage{"rounding weights"}; narrow_.size() < stored_.size();) {
      stage.reach(narrow_.size(), stored_.size());
      narrow_.push_back(encode(narrow_.size(), request_.encoding.bits));
    }
    wide_.resize(stored_.size());

    const bool mixes = request_.min_sqnr && request_.encoding.bits < wide_bits && !stored_.empty();
    const std::optional<model> original = mixes ? std::optional{model_} : std::nullopt;
    std::vector<std::size_t> widened = mixes ? by_need() : std::vector<std::size_t>{};
    weights::detail::quantize_channels<Lazy>(model_.graph(), others, excluded, {}, pool());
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

  [[nodiscard]] thread_pool& pool() const { return *request_.checking.pool; }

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

  tensor decoded(std::size_t i, bool is_wide) {
    const weights::encoded_weight& encoded = form(i, is_wide);
    const weights::blocking blocks = blocks_of(i);
    return evaluate<ops::dequantize_linear>({encoded.codes, encoded.scales},
                                            attr<"axis"> = to_int(blocks.axis),
                                            attr<"block_size"> = to_int(blocks.size));
  }

  /// By the noise that each makes for its size, the loudest first. Those without a measure go before all.
  std::vector<std::size_t> by_need() {
    const std::vector<std::optional<double>> noise = output_noise(
        model_, stored_, [&](std::size_t i) { return decoded(i, false); }, samples_.probes,
        request_.checking);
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

  /// The model as it would compute with the first `count` weights of `order` widened.
  model trial(std::span<const std::size_t> order, std::size_t count) {
    std::vector<value_info> floats(stored_.size());
    for (std::size_t place = 0; place < order.size(); ++place) {
      const std::size_t i = order[place];
      const tensor rounded = decoded(i, place < count);
      const tensor_buffer kept{rounded.type(), rounded.shape(), os::allocate_spilled};
      std::copy(rounded.bytes().begin(), rounded.bytes().end(), kept.bytes().begin());
      floats[i] = std::exchange(stored_[i].value->info, value_info::of(kept.share()));
    }
    model copy = model_;
    for (std::size_t i = 0; i < stored_.size(); ++i) stored_[i].value->info = std::move(floats[i]);
    return copy;
  }

  /// Enough for the held-out samples, and then for all of them. If nothing is enough, the check will say so.
  std::size_t fewest_to_widen(const model& original, std::span<const std::size_t> order) {
    std::size_t fewest = 0;
    for (const std::optional<compare_options>& samples :
         {samples_.held_out, std::optional{request_.checking}}) {
      if (!samples) continue;
      baseline before{original, *samples};
      std::size_t enough = order.size();
      for (std::size_t count = fewest; fewest < enough; count = (fewest + enough) / 2) {
        if (judge_lossy(before.compare(trial(order, count)), request_.min_sqnr).failed()) {
          fewest = count + 1;
        } else {
          enough = count;
        }
      }
    }
    return fewest;
  }

  model& model_;
  const block_request& request_;
  std::vector<weights::stored_tensor> stored_;
  weight_samples samples_;
  std::vector<weights::encoded_weight> narrow_;
  std::vector<weights::encoded_weight> wide_;  ///< Each is made when it is first needed.
};

/// Stores weights in blocks, with error feedback if there are samples. Those that blocks do not suit get 8
/// bits and a scale for each channel. The model may then need a later opset.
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
