#pragma once

#include <graft/pattern/detail/match.hpp>
#include <graft/pattern/detail/node_attribute.hpp>

#include <span>
#include <utility>
#include <vector>

namespace graft::pattern::detail {

/// The attributes that a new node takes over from matched ones. It gets what they meant, since what only
/// repeated the old operands may contradict the new ones.
class carried_attributes {
 public:
  carried_attributes(const op_schema& op, std::span<ir::value* const> operands)
      : op_{&op}, operands_{operands}, slots_(op.attributes.size()) {}

  /// By name. One that the new operator lacks may go only if it says nothing, or if the pattern has named it.
  void take_all(const matched_node& matched) {
    for (std::size_t i = 0; i < matched.node->attributes.size(); ++i) {
      const attribute_spec& spec = matched.node->op().attributes[i];
      const std::size_t slot = op_->attribute_index(spec.name);
      const outline* given = setting_in(*matched.term, spec.name);
      if (slot == slots_.size() || op_->attributes[slot].kind != spec.kind) {
        require(given != nullptr || node_attribute{*matched.node, i}.is_redundant(), op_->name,
                " has no place for the attribute '", spec.name, '\'');
      } else if (given != nullptr && given->is_number() && spec.implied == implied_by::rank) {
        slots_[slot] = static_cast<std::int64_t>(given->number);  // The node may count from the other end.
      } else {
        take(*matched.node, i, slot);
      }
    }
  }

  void take_others(const binding& others) {
    for (std::size_t slot = 0;
         others.node != nullptr && others.node->op().id == op_->id && slot < slots_.size(); ++slot) {
      if (others.covers(slot)) take(*others.node, slot, slot);
    }
  }

  [[nodiscard]] std::vector<attribute_value> slots() && { return std::move(slots_); }

 private:
  static const outline* setting_in(const outline& term, std::string_view name) {
    for (const outline* part : term.children) {
      if (part->kind == term_kind::setting && part->name == name) return &part->child();
    }
    return nullptr;
  }

  [[nodiscard]] std::optional<extents> shape_of(std::size_t operand) const {
    return operand < operands_.size() && operands_[operand] != nullptr
               ? operands_[operand]->info.fixed_shape()
               : std::nullopt;
  }

  void take(const ir::node& old, std::size_t from, std::size_t to) {
    const node_attribute attribute{old, from};
    const attribute_spec& spec = attribute.spec();
    attribute_value& slot = slots_[to] = old.attributes[from];
    if (attribute.is_absent()) {
      if (const attribute_value meant = spec.or_default(slot); !op_->attributes[to].is_default(meant))
        slot = meant;
    } else if (spec.implied == implied_by::kernel && shape_of(1) && shape_of(1)->size() > 2) {
      const extents weights = *shape_of(1);
      slot = ints{weights.begin() + 2, weights.end()};
    } else if (spec.implied == implied_by::hidden_size && shape_of(2) && !shape_of(2)->empty()) {
      slot = shape_of(2)->back();
    } else if (attribute.is_redundant() &&
               (spec.kind == attribute_kind::string
                    ? !spec.is_default(slot)
                    : spec.when_absent == presence::per_axis && changes_rank(old))) {
      slot = {};
    }
  }

  [[nodiscard]] bool changes_rank(const ir::node& old) const {
    return !operands_.empty() && operands_[0] != nullptr &&
           operands_[0]->info.rank() != old.input(0)->info.rank();
  }

  const op_schema* op_;
  std::span<ir::value* const> operands_;
  std::vector<attribute_value> slots_;
};

}  // namespace graft::pattern::detail
