#pragma once

#include <graft/ops/indexing.hpp>
#include <graft/ops/internal/fused_attention.hpp>
#include <graft/ops/movement.hpp>
#include <graft/ops/reshaping.hpp>
#include <graft/runtime/detail/linked_program.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

namespace graft::detail {

/// A part of the cache that one step appends to, and that only attention reads.
struct appended_part {
  std::size_t append;  ///< A step of `main`, as are the readers.
  /// The Gather that then puts each sequence's new tokens after its own last one, as in GroupQueryAttention.
  std::optional<std::size_t> placing = std::nullopt;
  bool holds_keys = false;
  std::vector<std::size_t> readers = {};
};

/// What a decoder's session needs to know of the steps of its program.
class decoder_flow {
  using attention = ops::fused_attention;

 public:
  explicit decoder_flow(const linked_program& linked) : linked_{&linked}, readings_(linked.origins.size()) {
    for (std::size_t f = 0; f < linked.functions.size(); ++f) {
      const code::function& function = *linked.functions[f].code;
      for (std::size_t step = 0; step < function.steps.size(); ++step) {
        for (std::size_t i = 0; i < function.steps[step].inputs.size(); ++i) {
          const code::value_id id = function.steps[step].inputs[i];
          if (id != code::no_value && !linked.functions[f].steps[step].follows_shapes)
            readings_[id].push_back(f == 0 ? reading{step, i} : reading{});
        }
      }
      for (const code::value_id id : function.results) readings_[id].emplace_back();
    }
  }

  /// Nothing unless `present` is `past` and some more, along the last axis but one.
  [[nodiscard]] std::optional<appended_part> appending(code::value_id past, code::value_id present) const {
    const code::value_id joined = gathered_from(present).value_or(present);
    const linked_step* maker = maker_of(joined);
    if (maker == nullptr || readings_[past].size() != 1 ||
        readings_[past][0].step != linked_->origins[joined].step || !appends(*maker->code, past) ||
        maker->code->inputs.size() != (joined == present ? 2U : 3U))
      return std::nullopt;
    appended_part found{linked_->origins[joined].step};
    if (joined != present) found.placing = linked_->origins[present].step;
    std::size_t others = 0;
    return add_readers(present, found, others) && others == 1 && !found.readers.empty() ? std::optional{found}
                                                                                        : std::nullopt;
  }

  /// The first of a chain of steps that leads to `logits` alone, and treats each token by itself.
  [[nodiscard]] std::optional<std::size_t> start_of_head(code::value_id logits) const {
    std::optional<std::size_t> start;
    for (code::value_id id = logits; readings_[id].size() == 1;) {
      const linked_step* maker = maker_of(id);
      if (maker == nullptr || !is_by_token(*maker->code)) break;
      if (maker->overwritten == code::no_value) start = linked_->origins[id].step;
      id = maker->code->inputs[0];
    }
    return start;
  }

 private:
  /// Of the elements. By default, not by a step of `main`.
  struct reading {
    std::optional<std::size_t> step = std::nullopt;
    std::size_t input = 0;
  };

  [[nodiscard]] const linked_step& step_at(std::size_t index) const {
    return linked_->functions[0].steps[index];
  }
  [[nodiscard]] const code::value& declared(code::value_id id) const { return linked_->listing->values[id]; }

  /// Null unless it is a step of `main` on one of Graft's kernels.
  [[nodiscard]] const linked_step* maker_of(code::value_id id) const {
    if (!linked_->origins[id].is_computed_in(0)) return nullptr;
    const linked_step& maker = step_at(linked_->origins[id].step);
    return maker.kernel != nullptr && maker.target->name == "cpu" && !maker.follows_shapes ? &maker : nullptr;
  }

  /// The x of Gather(Flatten(x), rows), if nothing else reads it and the rows are those of its last axis.
  [[nodiscard]] std::optional<code::value_id> gathered_from(code::value_id id) const {
    const linked_step* gather = maker_of(id);
    if (gather == nullptr || gather->code->op->id != id_of<ops::gather> ||
        read_attribute<ops::gather, "axis">(gather->code->attributes) != 0)
      return std::nullopt;
    const code::value_id flat = gather->code->inputs[0];
    const linked_step* view = maker_of(flat);
    if (view == nullptr || view->code->op->id != id_of<ops::flatten> ||
        declared(flat).home != code::storage::view)
      return std::nullopt;
    const code::value_id whole = view->code->inputs[0];
    const std::optional<symbolic_shape>& shape = declared(whole).shape;
    const bool suits =
        shape && read_attribute<ops::flatten, "axis">(view->code->attributes) + 1 == std::ssize(*shape) &&
        declared(gather->code->inputs[1]).type == element_type::int64 && readings_[flat].size() == 1 &&
        readings_[whole].size() == 1;
    return suits ? std::optional{whole} : std::nullopt;
  }

  [[nodiscard]] bool appends(const code::step& s, code::value_id past) const {
    const code::value& v = declared(past);
    if (s.inputs[0] != past || v.type != element_type::float32 || !v.shape || v.shape->size() < 3)
      return false;
    const std::int64_t rank = std::ssize(*v.shape);
    if (s.op->id != id_of<ops::concat>) return false;
    const std::int64_t axis = read_attribute<ops::concat, "axis">(s.attributes);
    return axis == -2 || axis == rank - 2;
  }

  /// Counts in `others` whatever else reads it. Returns false if it is read both as keys and as values.
  bool add_readers(code::value_id id, appended_part& found, std::size_t& others) const {
    return std::ranges::all_of(readings_[id], [&](const reading& r) {
      const linked_step* reader = r.step ? maker_of(step_at(*r.step).code->outputs[0]) : nullptr;
      if (reader != nullptr && r.input == 0 && keeps_lines(*reader))
        return add_readers(reader->code->outputs[0], found, others);
      if (reader == nullptr || !reads_lines(*reader->code, r.input)) return ++others > 0;
      const bool agrees = found.readers.empty() || found.holds_keys == (r.input == attention::key);
      found.holds_keys = r.input == attention::key;
      found.readers.push_back(r.step.value());
      return agrees;
    });
  }

  /// A view that leaves the last two axes alone.
  [[nodiscard]] bool keeps_lines(const linked_step& view) const {
    const code::step& s = *view.code;
    const code::value& from = declared(s.inputs[0]);
    const code::value& to = declared(s.outputs[0]);
    if (!view.has(aliasing::view) || to.home != code::storage::view || !from.shape || !to.shape) return false;
    if (s.op->id != id_of<ops::unsqueeze> && s.op->id != id_of<ops::squeeze>) return false;
    if (s.inputs.size() < 2 || s.inputs[1] == code::no_value || !linked_->origins[s.inputs[1]].is_invariant())
      return false;
    const std::size_t rank = std::max(from.shape->size(), to.shape->size());
    return std::ranges::all_of(linked_->invariants[s.inputs[1]].elements.to_vector<std::int64_t>(),
                               [&](std::int64_t axis) { return normalize_axis(axis, rank) + 2 < rank; });
  }

  /// Whether this input is keys or values as [..., tokens, size], and the queries have no gaps.
  static bool reads_lines(const code::step& s, std::size_t input) {
    if (s.op->id != id_of<attention> || (input != attention::key && input != attention::value)) return false;
    const attention::settings how{s.attributes};
    const ops::detail::head_view& view = how.views[input];
    const std::int64_t last = std::ssize(view.order) - 1;
    return how.grids.empty() && view.heads == 0 && how.views[attention::query].order.back() == last &&
           view.order.back() == (input == attention::key ? last - 1 : last) &&
           view.order[to_size(last - 1)] == (input == attention::key ? last : last - 1);
  }

  [[nodiscard]] bool is_by_token(const code::step& s) const {
    const auto is_for_all = [&](code::value_id id) {
      return id == code::no_value || linked_->origins[id].is_invariant() ||
             (declared(id).shape && declared(id).shape->size() <= 1);
    };
    const std::optional<symbolic_shape>& rows = declared(s.inputs[0]).shape;
    return (s.op->is(trait::row_wise) || s.op->is(trait::elementwise)) && s.outputs.size() == 1 && rows &&
           rows->size() == 3 && !(*rows)[1].is_number() &&
           std::all_of(s.inputs.begin() + 1, s.inputs.end(), is_for_all);
  }

  const linked_program* linked_;
  std::vector<std::vector<reading>> readings_;  ///< By value.
};

}  // namespace graft::detail
