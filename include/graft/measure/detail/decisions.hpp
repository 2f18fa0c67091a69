#pragma once

#include <graft/core/detail/seeds.hpp>
#include <graft/ir/infer.hpp>
#include <graft/ir/model.hpp>
#include <graft/ir/traverse.hpp>
#include <graft/measure/detail/steps.hpp>
#include <graft/measure/sqnr.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

// The slightest error can flip a decision, such as a Ceil or a TopK, and shift all that follows. So the
// changed model's decision is handed the very operand that the original's was given, provided that its own is
// nearly that. Its own is then judged like an output. The decision itself, and all that follows, must still
// agree.
namespace graft::detail {

inline bool picks_the_largest(const ir::node& n) {
  return is_one_of(n, {"ArgMax", "ArgMin", "TopK", "Hardmax", "NonMaxSuppression"});
}

/// Whether a computed float in this operand decides something. Types must have been inferred.
inline bool decides_by(const ir::node& n, std::size_t operand) {
  if (n.op().is(trait::foreign)) return false;  // A call decides in its body.
  const ir::value* v = n.input(operand);
  return v != nullptr && !v->constant() && is_float(v->info.type) &&
         (picks_the_largest(n) || is_step(n, operand));
}

/// The decisions of one model that a check follows.
class decision_set {
 public:
  decision_set() = default;

  static decision_set all(const ir::graph& main) {
    return {main, [](const ir::node& /*n*/) { return true; }};
  }

  /// Those that settle a size, a branch or the order of what is selected. The others, such as a classifier's
  /// ArgMax, shift nothing, and what a lossy step does to them has to show.
  static decision_set shifting(const ir::graph& main) {
    std::vector<bool> shifts(main.value_id_limit());
    trace_sizes(main, shifts);
    return {main, [&](const ir::node& n) {
              return shifts[n.output().id()] ||
                     is_one_of(n, {"NonMaxSuppression", "NonZero", "Range", "Unique"}) ||
                     (is_one_of(n, {"TopK"}) && is_looked_up(n.output(1)));
            }};
  }

  /// Null if there is none.
  [[nodiscard]] const ir::node* first() const { return first_; }
  [[nodiscard]] bool contains(const ir::node& n) const {
    return n.id() < members_.size() && members_[n.id()];
  }

 private:
  decision_set(const ir::graph& main, function_ref<bool(const ir::node&)> is_wanted)
      : members_(main.node_id_limit()) {
    ir::for_each_node(main, [&](const ir::node& n) {
      for (std::size_t i = 0; i < n.inputs().size() && !members_[n.id()]; ++i)
        members_[n.id()] = decides_by(n, i) && is_wanted(n);
      if (first_ == nullptr && members_[n.id()]) first_ = &n;
    });
  }

  /// Whether indices go on to select something, rather than being the model's answer.
  static bool is_looked_up(const ir::value& indices) {
    return std::ranges::any_of(indices.uses(), [](const ir::use& use) { return !use.user->is_sink(); });
  }

  static bool gives_a_size(const ir::node& n, std::size_t operand) {
    if (is_one_of(n, {"ConstantOfShape", "NonZero", "Range"})) return true;
    if (is_one_of(n, {"If", "Loop"})) return operand < 2;
    if (is_one_of(n, {"Resize", "Slice"})) return operand > 0;
    return operand == 1 && is_one_of(n, {"Compress", "Expand", "Pad", "Reshape", "Split", "Tile", "TopK"});
  }

  static void trace_sizes(const ir::graph& g, std::vector<bool>& shifts) {
    for (auto n = g.nodes().rbegin(); n != g.nodes().rend(); ++n) {
      for (const auto& inner : n->bodies()) trace_sizes(*inner, shifts);
      bool passes_on = false;
      for (std::size_t i = 0; i < n->output_count(); ++i) passes_on = passes_on || shifts[n->output(i).id()];
      passes_on = passes_on && !is_one_of(*n, {"Shape", "Size"}) && !is_inexact(*n);
      for (std::size_t i = 0; i < n->inputs().size(); ++i) {
        if (n->input(i) != nullptr && (passes_on || gives_a_size(*n, i))) shifts[n->input(i)->id()] = true;
      }
    }
  }

  std::vector<bool> members_;  ///< By node id.
  const ir::node* first_ = nullptr;
};

inline bool takes_shifting_decisions(model m) {
  ir::infer_shapes(m.graph());
  return decision_set::shifting(m.graph()).first() != nullptr;
}

struct decision_operand {
  const ir::node* node;
  std::size_t index;
  tensor value;
};

inline void record_decision(const ir::node& n, std::span<const tensor> operands,
                            std::vector<decision_operand>& record) {
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (decides_by(n, i) && operands[i].size() > 0) record.push_back({&n, i, operands[i]});
  }
}

/// Gives one model the decisions that another took.
class decision_follower {
 public:
  explicit decision_follower(bool lossless) : lossless_{lossless} {}

  /// `original` must outlive the run.
  void start_run(std::span<const decision_operand> original) {
    queues_.clear();
    for (const decision_operand& each : original)
      queues_[kind_of(*each.node, each.index, each.value)].members.push_back(&each);
  }

  void follow(const ir::node& n, std::span<tensor> operands) {
    for (std::size_t i = 0; i < operands.size(); ++i) {
      const decision_operand* twin = decides_by(n, i) ? twin_of(n, i, operands[i]) : nullptr;
      if (twin == nullptr) continue;
      meter_for(*twin).add(twin->value, operands[i]);
      if (!lossless_ || picks_the_largest(n) || !moves_exact_numbers(twin->value, operands[i]))
        operands[i] = twin->value;
    }
  }

  /// The operands that differed, in the original's order.
  [[nodiscard]] std::vector<output_error> results() const {
    std::vector<output_error> moved;
    for (const auto& [place, meter] : meters_) {
      if (output_error found = meter.result(); found.equal != found.elements)
        moved.push_back(std::move(found));
    }
    return moved;
  }

 private:
  struct queue {
    std::vector<const decision_operand*> members;
    std::size_t next = 0;
  };

  static std::uint64_t kind_of(const ir::node& n, std::size_t index, const tensor& operand) {
    return mix_seeds(mix_seeds(n.op().id, index), hash_name(to_string(operand)));
  }

  /// Chance puts hardly any float on a whole number or a half. If many that were there have left, that is no
  /// noise, and its effect has to show.
  static bool moves_exact_numbers(const tensor& original, const tensor& changed) {
    constexpr double coarse = 4096;
    const elements<double> a = original.values<double>();
    const elements<double> b = changed.values<double>();
    std::size_t moved = 0;
    for (std::size_t i = 0; i < a.size(); ++i)
      moved +=
          a[i] != b[i] && a[i] != 0 && std::abs(a[i]) < coarse && a[i] * 2 == std::floor(a[i] * 2) ? 1U : 0U;
    return bit_width(original.type()) >= 32 && moved * 100 > a.size();
  }

  /// Rewrites move, merge and rename nodes, so the twin is the closest in value. It is usually next in line.
  const decision_operand* twin_of(const ir::node& n, std::size_t index, const tensor& operand) {
    constexpr double surely_the_same = 120;
    constexpr std::size_t most_tried = 32;
    const auto alike = queues_.find(kind_of(n, index, operand));
    if (alike == queues_.end()) return nullptr;
    auto& [members, next] = alike->second;
    const decision_operand* closest = nullptr;
    double best = lossless_ ? recognizable_sqnr : 0;
    const std::size_t start = next;
    for (std::size_t step = 0; step < std::min(members.size(), most_tried) && best < surely_the_same;
         ++step) {
      const std::size_t place = (start + step) % members.size();
      const std::optional<double> figure = error_between(members[place]->value, operand).sqnr;
      if (!figure || *figure <= best) continue;
      best = *figure;
      closest = members[place];
      next = place + 1;
    }
    return closest;
  }

  error_meter& meter_for(const decision_operand& operand) {
    const ir::node& n = *operand.node;
    const std::pair place{n.id(), operand.index};
    if (const auto known = meters_.find(place); known != meters_.end()) return known->second;
    return meters_.try_emplace(place, text("the input '", n.op().input_port(operand.index)->name, "' of ", n))
        .first->second;
  }

  bool lossless_;
  std::unordered_map<std::uint64_t, queue> queues_;
  std::map<std::pair<std::size_t, std::size_t>, error_meter> meters_;  ///< By node id and operand.
};

}  // namespace graft::detail
