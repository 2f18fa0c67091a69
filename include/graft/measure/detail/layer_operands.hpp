#pragma once

#include <graft/measure/detail/layer_pairs.hpp>
#include <graft/measure/detail/operator_names.hpp>
#include <graft/measure/layer_comparison.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <deque>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

// The weights and the rounded activations that a model's layers read.
namespace graft::detail {

inline std::optional<double> scalar_operand(const ir::node& n, std::size_t index) {
  const ir::value* v = n.input(index);
  if (v == nullptr || v->constant().size() != 1 || !types::all.contains(v->constant().type()))
    return std::nullopt;
  return v->constant().item<double>();
}

inline bool is_quantizer(const ir::node& n) {
  return n.op().name == "FakeQuantize" || is_one_of(n, {"QuantizeLinear", "DynamicQuantizeLinear"});
}

/// Nothing unless the quantizer has a single one, which is constant.
inline std::optional<clipping> range_of(const ir::node& quantizer) {
  const std::optional<double> first = scalar_operand(quantizer, 1);
  const std::optional<double> second = scalar_operand(quantizer, 2);
  if (!first || (!second && quantizer.input(2) != nullptr)) return std::nullopt;
  if (quantizer.op().name == "FakeQuantize") return clipping{*first, second.value_or(0)};

  const element_type type = quantizer.output().info.type;
  if (!is_integer(type)) return std::nullopt;
  const double levels = std::ldexp(1.0, static_cast<int>(bit_width(type)));
  const bool is_signed = (types::signed_integers | element_type::int4).contains(type);
  const double lowest = (is_signed ? -levels / 2 : 0) - second.value_or(0);
  return clipping{lowest * *first, (lowest + levels - 1) * *first};
}

/// Finds the operands of a model's layers, and then takes note of their values. Layers may share one.
class operand_watch {
 public:
  operand_watch(const ir::graph& main, std::span<const layer_pair> pairs)
      : fixed_{fixed_values(main)}, paired_(main.value_id_limit()) {
    for (const layer_pair& pair : pairs) paired_[pair.candidate->id()] = true;
    for (const layer_pair& pair : pairs) layers_.push_back(find_operands(*pair.candidate));
  }

  void see(const ir::value& v, const tensor& contents) {
    const auto [first, last] = by_source_.equal_range(&v);
    for (auto each = first; each != last; ++each) note(*each->second, contents);
  }

  [[nodiscard]] std::vector<layer_operand> of(std::size_t pair) const {
    std::vector<layer_operand> seen;
    for (const layer_operand* operand : layers_[pair]) {
      if (operand->values.total() > 0) seen.push_back(*operand);
    }
    return seen;
  }

 private:
  static constexpr std::size_t most_operands = 3;
  static constexpr std::size_t longest_search = 64;

  /// Walks back from a layer's result, as far as the layers before it.
  std::vector<const layer_operand*> find_operands(const ir::value& result) {
    std::vector<const layer_operand*> found;
    std::vector<const ir::value*> pending{&result};
    for (std::size_t step = 0; !pending.empty() && step < longest_search && found.size() < most_operands;
         ++step) {
      const ir::value* v = pending.back();
      pending.pop_back();
      if (v == nullptr || v->is_input() || (v != &result && paired_[v->id()])) continue;
      const layer_operand* operand = nullptr;
      if (fixed_[v->id()]) {
        if (has_two_long_axes(*v)) operand = &weight(*v);
      } else if (const ir::node& maker = *v->producer(); is_quantizer(maker)) {
        operand = &activation(maker);
      } else {
        pending.insert(pending.end(), maker.inputs().rbegin(), maker.inputs().rend());
      }
      if (operand != nullptr && std::find(found.begin(), found.end(), operand) == found.end())
        found.push_back(operand);
    }
    return found;
  }

  layer_operand& weight(const ir::value& v) {
    layer_operand*& known = known_[&v];
    if (known == nullptr) known = &watch(v, {.name = v.name, .is_weight = true});
    return *known;
  }

  /// A Clip in front of a quantizer narrows its range to fewer bits than its type has.
  layer_operand& activation(const ir::node& quantizer) {
    layer_operand*& known = known_[&quantizer.output()];
    if (known != nullptr) return *known;
    const ir::value* source = quantizer.input(0);
    std::optional<clipping> range = range_of(quantizer);
    if (const ir::node* clip = source->producer();
        range && clip != nullptr && is_one_of(*clip, {"Clip"}) && !paired_[source->id()]) {
      range = clipping{std::max(range->low, scalar_operand(*clip, 1).value_or(range->low)),
                       std::min(range->high, scalar_operand(*clip, 2).value_or(range->high))};
      source = clip->input(0);
    }
    known = &watch(*source, {.name = source->name, .range = range});
    return *known;
  }

  layer_operand& watch(const ir::value& source, const layer_operand& operand) {
    layer_operand& kept = all_.emplace_back(operand);
    by_source_.emplace(&source, &kept);
    if (source.is_initializer()) note(kept, source.constant());
    return kept;
  }

  static void note(layer_operand& operand, const tensor& contents) {
    const bool is_new = operand.type == element_type::unknown;
    if ((operand.is_weight && !is_new) || !types::all.contains(contents.type())) return;
    if (is_new) {
      operand.type = contents.type();
      operand.shape = contents.shape();
    }
    const elements<float> values = contents.values<float>();
    operand.values.add(values);
    if (!operand.range) return;
    for (const float x : values) {
      if (!is_finite(x)) continue;
      operand.range->below += x < operand.range->low ? 1U : 0U;
      operand.range->above += x > operand.range->high ? 1U : 0U;
    }
  }

  std::vector<bool> fixed_;   ///< By value id,
  std::vector<bool> paired_;  ///< and so is this.
  std::deque<layer_operand> all_;
  std::unordered_map<const ir::value*, layer_operand*> known_;  ///< By the weight, or the quantizer's result.
  std::unordered_multimap<const ir::value*, layer_operand*> by_source_;
  std::vector<std::vector<const layer_operand*>> layers_;
};

}  // namespace graft::detail
