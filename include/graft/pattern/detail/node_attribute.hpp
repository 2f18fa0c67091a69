#pragma once

#include <graft/ir/graph.hpp>
#include <graft/pattern/detail/literals.hpp>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

namespace graft::pattern::detail {

/// One attribute of a node, by what it means rather than by how an exporter spelled it. Only `value`
/// allocates.
class node_attribute {
 public:
  node_attribute(const ir::node& n, std::size_t slot)
      : node_{&n}, spec_{&n.op().attributes[slot]}, stored_{&n.attributes[slot]} {}

  [[nodiscard]] const attribute_spec& spec() const { return *spec_; }
  [[nodiscard]] bool is_absent() const { return kind_of(*stored_) == attribute_kind::absent; }
  /// Whether a valid node has no choice in it.
  [[nodiscard]] bool follows_from_operands() const {
    return spec_->implied == implied_by::kernel || spec_->implied == implied_by::hidden_size;
  }

  /// Whether it only repeats the default or the operands.
  [[nodiscard]] bool is_redundant() const {
    if (spec_->is_default(*stored_) || follows_from_operands()) return true;
    if (const auto* word = std::get_if<std::string>(stored_))
      return !word->empty() && *word == spec_->synonym;
    if (spec_->implied == implied_by::rank) return is_axis(spec_->default_integer);
    const std::optional<std::size_t> count = implied_size();
    return count && has_entries(*count, [&](std::size_t i) { return implied_entry(i); });
  }

  [[nodiscard]] bool is(const outline& literal) const {
    if (literal.kind == term_kind::none) return is_redundant();
    if (spec_->kind == attribute_kind::string) {
      const auto* word = std::get_if<std::string>(stored_);
      return word != nullptr ? *word == literal.name
                             : is_defaulted() && spec_->default_string == literal.name;
    }
    if (spec_->kind == attribute_kind::real) {
      const auto* real = std::get_if<float>(stored_);
      return (real != nullptr || is_defaulted()) &&
             is_number(literal, real != nullptr ? *real : spec_->default_real, element_type::float32);
    }
    if (spec_->kind == attribute_kind::integer) {
      const auto wanted = static_cast<std::int64_t>(literal.number);
      return spec_->implied == implied_by::rank ? is_axis(wanted) : entry(0) == wanted;
    }
    if (is_absent() && is_padded_automatically()) return false;
    if (!size() && spec_->when_absent == presence::per_axis)
      return to_size(std::ranges::count(literal.list, spec_->default_integer)) == literal.list.size();
    return has_entries(literal.list.size(), [&](std::size_t i) { return std::optional{literal.list[i]}; });
  }

  [[nodiscard]] bool means_the_same(const node_attribute& other) const {
    if (spec_->kind != other.spec_->kind) return false;
    if (const std::optional<std::size_t> count = other.size(); count && size())
      return has_entries(*count, [&](std::size_t i) { return other.entry(i); });
    if (spec_->when_absent == presence::per_axis && spec_->name == other.spec_->name)
      return spec_->means_the_same(*stored_, *other.stored_);
    if (!is_absent() && !other.is_absent()) return *stored_ == *other.stored_;
    return spec_->or_default(*stored_) == other.spec_->or_default(*other.stored_);
  }

  /// With the default filled in, or what the operands imply. A list for each axis is empty if their number is
  /// unknown.
  [[nodiscard]] attribute_value value() const {
    if (!is_absent() || is_defaulted()) return spec_->or_default(*stored_);
    ints entries;
    for (std::size_t i = 0; i < implied_size().value_or(0); ++i) {
      if (!implied_entry(i)) return {};
      entries.push_back(*implied_entry(i));
    }
    if (!implied_size() && spec_->when_absent != presence::per_axis) return {};
    return spec_->kind == attribute_kind::integer ? attribute_value{entries.at(0)} : attribute_value{entries};
  }

 private:
  [[nodiscard]] bool is_defaulted() const { return spec_->when_absent == presence::defaulted; }

  /// Then absent `pads` are not zeros.
  [[nodiscard]] bool is_padded_automatically() const {
    const std::size_t slot = node_->op().attribute_index("auto_pad");
    const auto* mode =
        slot < node_->attributes.size() ? std::get_if<std::string>(&node_->attributes[slot]) : nullptr;
    return spec_->implied == implied_by::spatial_ends && mode != nullptr && mode->starts_with("SAME");
  }

  /// Empty if the rank is unknown.
  [[nodiscard]] std::span<const dim> shape_of(std::size_t operand) const {
    const ir::value* v = node_->input(operand);
    return v != nullptr && v->info.shape ? std::span<const dim>{*v->info.shape} : std::span<const dim>{};
  }

  [[nodiscard]] bool is_axis(std::int64_t axis) const {
    const std::int64_t own = entry(0).value_or(0);
    const auto rank = to_int(shape_of(0).size());
    return own == axis || (own < 0 && axis >= 0 && own + rank == axis) ||
           (axis < 0 && own >= 0 && axis + rank == own);
  }

  // An integer counts as a list of one.

  [[nodiscard]] std::optional<std::size_t> implied_size() const {
    const std::size_t rank = shape_of(spec_->implied == implied_by::kernel ? 1 : 0).size();
    switch (spec_->implied) {
      case implied_by::kernel:
      case implied_by::spatial_axes: return rank > 2 ? std::optional{rank - 2} : std::nullopt;
      case implied_by::spatial_ends:
        return rank > 2 && !is_padded_automatically() ? std::optional{2 * (rank - 2)} : std::nullopt;
      case implied_by::reversed_axes: return rank > 0 ? std::optional{rank} : std::nullopt;
      case implied_by::hidden_size:
      case implied_by::output_count: return 1;
      default: return std::nullopt;
    }
  }

  [[nodiscard]] std::optional<std::int64_t> implied_entry(std::size_t i) const {
    const auto number = [](const dim& d) { return d.is_number() ? std::optional{d.number()} : std::nullopt; };
    switch (spec_->implied) {
      case implied_by::kernel: return number(shape_of(1)[i + 2]);
      case implied_by::hidden_size: return shape_of(2).empty() ? std::nullopt : number(shape_of(2).back());
      case implied_by::reversed_axes: return to_int(shape_of(0).size() - 1 - i);
      case implied_by::output_count:
        return node_->inputs().size() == 1 ? std::optional{to_int(node_->output_count())} : std::nullopt;
      default:
        return spec_->when_absent != presence::optional ? std::optional{spec_->default_integer}
                                                        : std::nullopt;
    }
  }

  [[nodiscard]] std::optional<std::size_t> size() const {
    if (const auto* list = std::get_if<ints>(stored_)) return list->size();
    return spec_->kind == attribute_kind::integer && entry(0) ? 1
           : spec_->kind == attribute_kind::integers          ? implied_size()
                                                              : std::nullopt;
  }

  [[nodiscard]] std::optional<std::int64_t> entry(std::size_t i) const {
    if (const auto* list = std::get_if<ints>(stored_)) return (*list)[i];
    if (const auto* integer = std::get_if<std::int64_t>(stored_)) return *integer;
    return implied_entry(i);
  }

  template <class Entry>
  [[nodiscard]] bool has_entries(std::size_t count, const Entry& wanted) const {
    if (size() != count) return false;
    for (std::size_t i = 0; i < count; ++i) {
      if (!entry(i) || entry(i) != wanted(i)) return false;
    }
    return true;
  }

  const ir::node* node_;
  const attribute_spec* spec_;
  const attribute_value* stored_;
};

/// Whether two nodes have one operator, and attributes that are spelled to the same effect.
inline bool are_alike(const ir::node& a, const ir::node& b) {
  if (&a.op() != &b.op() || !a.bodies().empty()) return &a == &b;
  for (std::size_t slot = 0; slot < a.attributes.size(); ++slot) {
    if (!a.op().attributes[slot].means_the_same(a.attributes[slot], b.attributes[slot])) return false;
  }
  return true;
}

}  // namespace graft::pattern::detail
