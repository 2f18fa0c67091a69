#pragma once

#include <graft/core/symbolic_shape.hpp>
#include <graft/pattern/detail/mismatch.hpp>
#include <graft/pattern/detail/node_attribute.hpp>
#include <graft/pattern/detail/search.hpp>

#include <algorithm>
#include <bit>
#include <utility>

namespace graft::pattern::detail {

/// Siblings are not sought among more readers of a value than this, which keeps a huge fan-out linear.
inline constexpr std::size_t most_siblings = 64;

/// Two constants with equal contents count as one.
inline bool is_same_value(const ir::value* a, const ir::value* b) {
  return a == b || (a != nullptr && b != nullptr && a->constant() && a->constant() == b->constant());
}

/// Whether two steps of a chain do the same to the operand that it follows.
inline bool is_same_step(const ir::value* a, const ir::value* b) {
  const ir::node& p = *a->producer();
  const ir::node& q = *b->producer();
  bool same = a->index() == b->index() && p.inputs().size() == q.inputs().size() && are_alike(p, q) &&
              chained_operand(p) == chained_operand(q);
  for (std::size_t i = 0; same && i < p.inputs().size(); ++i)
    same = i == chained_operand(p) || is_same_value(p.input(i), q.input(i));
  return same;
}

template <class Lazy>
basic_search<Lazy>::basic_search() {
  constexpr std::size_t ample = 64;
  found_.nodes.reserve(4 * ample);
  found_.roots.reserve(ample);
  found_.bindings.reserve(ample);
}

template <class Lazy>
void basic_search<Lazy>::explain(bool wanted) {
  explains_ = wanted;
  missed_term_ = nullptr;
  progress_ = 0;
  reason_.clear();
}

template <class Lazy>
bool basic_search<Lazy>::refuse(std::string reason) {
  if (explains_ && progress_ != SIZE_MAX) reason_ = std::move(reason);
  progress_ = SIZE_MAX;
  return false;
}

/// An attempt got further if more nodes passed, or else if the term that failed lies deeper.
template <class Lazy>
void basic_search<Lazy>::weigh_miss() {
  const outline* term = std::exchange(missed_term_, nullptr);
  if (term == nullptr) return;
  constexpr std::size_t deepest = 1000;
  const std::size_t progress = (found_.nodes.size() + 1) * deepest - depth_of(*term);
  if (progress <= progress_) return;
  progress_ = progress;
  reason_ = describe_mismatch(*term, missed_value_);
}

/// To explain why no option is viable, all are tried.
template <class Lazy>
std::size_t basic_search<Lazy>::choose(std::uint64_t viable, std::size_t count) {
  if (viable == 0) return explains_ ? choose_below(count) : no_option;
  if (std::has_single_bit(viable)) return to_size(std::countr_zero(viable));
  const std::size_t least = choices_->first_untried();
  const std::size_t option = least + to_size(std::countr_zero(viable >> least));
  choices_->take(option, (viable >> option) == 1);
  return option;
}

template <class Lazy>
std::size_t basic_search<Lazy>::choose_order(const ir::node& n, quick_test first, quick_test second) {
  if (!n.op().is(trait::commutative) || n.inputs().size() != 2 || n.input(0) == n.input(1)) return 0;
  const auto fits = [&](std::size_t i) { return first(n.input(i)) && second(n.input(1 - i)) ? 1U << i : 0U; };
  return choose(fits(0) | fits(1), 2);
}

template <class Lazy>
std::size_t basic_search<Lazy>::choose_below(std::size_t count) {
  const std::size_t option = choices_->first_untried();
  choices_->take(option, option + 1 >= count);
  return option;
}

template <class Lazy>
bool basic_search<Lazy>::enter(const outline& term, ir::node& n, bool shared, bool is_swapped) {
  if (!shared && &n.owner() != graph_) return miss(term, &n.output());
  found_.nodes.push_back({&n, &term, shared, is_swapped});
  return true;
}

template <class Lazy>
bool basic_search<Lazy>::fits_literal(const outline& literal, const ir::value* v) {
  return (v != nullptr && is_literal(literal, v->constant())) || miss(literal, v);
}

template <class Lazy>
bool basic_search<Lazy>::fits_setting(const outline& setting, ir::node& n, std::size_t slot) {
  return node_attribute{n, slot}.is(setting.child()) || miss(setting, &n.output());
}

template <class Lazy>
bool basic_search<Lazy>::fits_shape(const outline& shape, const ir::value& v,
                                    std::span<extent_slot* const> extents) {
  const std::size_t listed = shape.children.size();
  const bool is_open = shape.has_part(term_kind::any_axes);
  if (!v.info.shape || (is_open ? v.info.shape->size() + 1 < listed : v.info.shape->size() != listed))
    return miss(shape, &v);
  const dim* axis = v.info.shape->data();
  for (std::size_t i = 0; i < listed; ++i) {
    const outline& wanted = shape.child(i);
    if (wanted.kind == term_kind::extent && extents[i]->extent == nullptr) extents[i]->extent = axis;
    if (wanted.kind == term_kind::extent && extents[i]->extent != axis && !same(*extents[i]->extent, *axis))
      return miss(shape, &v);
    if (wanted.kind == term_kind::number && !same(*axis, static_cast<std::int64_t>(wanted.number)))
      return miss(shape, &v);
    axis += wanted.kind == term_kind::any_axes ? v.info.shape->size() + 1 - listed : 1;
  }
  return true;
}

template <class Lazy>
bool basic_search<Lazy>::bind(value_slot& slot, const outline& capture, ir::value* v) {
  if (v == nullptr || slot.is_omitted || (capture.is_constant() && !v->constant())) return miss(capture, v);
  if (slot.value == nullptr) slot.value = v;
  return is_same_value(slot.value, v) || miss(capture, v);
}

template <class Lazy>
bool basic_search<Lazy>::bind(node_slot& slot, const outline& capture, ir::node& n, bool has_to_be_same) {
  if (slot.node == nullptr) slot.node = &n;
  return slot.node == &n || (!has_to_be_same && are_alike(*slot.node, n)) || miss(capture, &n.output());
}

template <class Lazy>
bool basic_search<Lazy>::bind_attribute(attribute_slot& slot, const outline& setting, ir::node& n,
                                        std::size_t index) {
  if (slot.node == nullptr) slot = {&n, index};
  return (slot.node == &n && slot.slots == index) ||
         node_attribute{*slot.node, slot.slots}.means_the_same({n, index}) || miss(setting, &n.output());
}

template <class Lazy>
bool basic_search<Lazy>::bind_others(attribute_slot& slot, const outline& capture, ir::node& n,
                                     std::uint64_t mentioned) {
  if (slot.node == nullptr) slot = {&n, mentioned};
  if (slot.node->op().id != n.op().id) return miss(capture, &n.output());
  for (std::size_t i = 0; slot.node != &n && i < n.attributes.size(); ++i) {
    if (((mentioned >> i) & 1U) != 0 || node_attribute{n, i}.follows_from_operands()) continue;
    if (!n.op().attributes[i].means_the_same(slot.node->attributes[i], n.attributes[i]))
      return miss(capture, &n.output());
  }
  return true;
}

template <class Lazy>
bool basic_search<Lazy>::bind_run(list_slot& slot, const outline& capture, std::span<ir::value* const> run) {
  for (std::size_t i = 0; capture.is_constant() && i < run.size(); ++i) {
    if (run[i] != nullptr && !run[i]->constant()) return miss(capture, run[i]);
  }
  if (!std::exchange(slot.is_complete, true)) slot.values = run;
  return slot.values.data() == run.data() && slot.values.size() == run.size()
             ? true
             : std::ranges::equal(slot.values, run) || miss(capture, run.empty() ? nullptr : run[0]);
}

template <class Lazy>
std::vector<ir::value*>& basic_search<Lazy>::buffer_for(std::size_t capture) {
  if (buffers_.size() <= capture) buffers_.resize(capture + 1);
  return buffers_[capture];
}

template <class Lazy>
bool basic_search<Lazy>::bind_chain(node_slot& slot, std::size_t buffer, const outline& chain, ir::value*& v,
                                    bool shared, quick_test may_end) {
  const auto step_back = [](const ir::value* result) {
    return result->producer()->input(chained_operand(*result->producer()));
  };
  const auto is_step = [&](const ir::value* result) {
    const ir::node* n = result != nullptr ? result->producer() : nullptr;
    return n != nullptr && chain.child(0).takes(n->op()) && step_back(result) != nullptr &&
           (shared || &n->owner() == graph_);
  };
  if (!slot.steps.is_complete) {
    std::vector<ir::value*>& steps = buffer_for(buffer);
    steps.clear();
    for (ir::value* next = v; is_step(next); next = step_back(next)) {
      steps.push_back(next);
      if (chain.admits == nullptr || chain.admits(steps)) continue;
      steps.pop_back();
      break;
    }
    // The option is the number of steps to drop.
    const std::size_t longest = steps.size();
    const std::size_t least = choices_->first_untried();
    steps.resize(longest - least);
    while (!steps.empty() && !may_end(step_back(steps.back()))) steps.pop_back();
    choices_->take(longest - steps.size(), steps.empty());
    slot.steps = {steps, true};
  }
  const auto first = to_int(found_.nodes.size());
  for (const ir::value* step : slot.steps.values) {
    if (step != v && !(is_step(v) && is_same_step(step, v))) return miss(chain, v);
    found_.nodes.push_back({v->producer(), &chain.child(0), shared});
    v = step_back(v);
  }
  std::reverse(found_.nodes.begin() + first, found_.nodes.end());
  return true;
}

template <class Lazy>
bool basic_search<Lazy>::bind_entry(list_slot& slot, std::size_t buffer, const outline& capture,
                                    ir::value* v) {
  if (v != nullptr && capture.is_constant() && !v->constant()) return miss(capture, v);
  if (slot.is_complete)
    return (repetition_ < slot.values.size() && is_same_value(slot.values[repetition_], v)) ||
           miss(capture, v);
  std::vector<ir::value*>& entries = buffer_for(buffer);
  entries.resize(slot.values.size());  // Drops what a failed way has added.
  if (entries.size() <= repetition_) {
    entries.resize(repetition_);
    entries.push_back(v);
  }
  slot.values = entries;
  return is_same_value(entries[repetition_], v) || miss(capture, v);
}

template <class Lazy>
bool basic_search<Lazy>::complete(list_slot& slot, std::size_t buffer, std::size_t count) {
  if (slot.is_complete) return slot.values.size() == count;
  std::vector<ir::value*>& entries = buffer_for(buffer);
  entries.resize(slot.values.size());
  entries.resize(count);
  slot = {entries, true};
  return true;
}

template <class Lazy>
bool basic_search<Lazy>::repeat(std::size_t repetition, function_ref<bool()> attempt,
                                function_ref<void()> restore) {
  repetition_ = repetition;
  if (repetition == 0) return attempt();
  choices own;
  choices* outer = std::exchange(choices_, &own);
  const std::size_t node_count = found_.nodes.size();
  bool fits = false;
  while (!(fits = attempt())) {
    restore();
    found_.nodes.resize(node_count);
    if (!own.advance()) break;
  }
  choices_ = outer;
  return fits;
}

template <class Lazy>
ir::value* basic_search<Lazy>::first_root(ir::node& n, bool may_be_any_output) {
  return found_.roots.emplace_back(&n.output(may_be_any_output ? choose_below(n.output_count()) : 0));
}

/// Ids put the candidates in an order without a list of them.
template <class Lazy>
ir::value* basic_search<Lazy>::sibling_from(std::size_t least_id, std::span<ir::value* const> known,
                                            std::size_t depth, quick_test may_fit) const {
  ir::value* best = nullptr;
  const auto consider = [&](ir::value* v) {
    if (v != nullptr && (best == nullptr || v->id() < best->id())) best = v;
  };
  for (const ir::value* v : known) {
    if (v == nullptr || v->uses().size() > most_siblings) continue;
    for (const ir::use& use : v->uses()) {
      for (std::size_t i = 0; &use.user->owner() == graph_ && i < use.user->output_count(); ++i) {
        ir::value* result = &use.user->output(i);
        if (result->id() >= least_id && may_fit(result) && std::ranges::count(found_.roots, result) == 0)
          consider(result);
        if (depth > 1) consider(sibling_from(least_id, {&result, 1}, depth - 1, may_fit));
      }
    }
  }
  return best;
}

template <class Lazy>
ir::value* basic_search<Lazy>::next_root(std::span<ir::value* const> known, std::size_t depth,
                                         quick_test may_fit) {
  ir::value* sibling = sibling_from(choices_->first_untried(), known, depth, may_fit);
  if (sibling == nullptr) return nullptr;
  choices_->take(sibling->id(), false);
  return found_.roots.emplace_back(sibling);
}

/// Whether only the nodes from `first_node` on read what they make, but for the last one's results.
template <class Lazy>
bool basic_search<Lazy>::keeps_inner_values(std::size_t first_node) const {
  for (std::size_t k = first_node; k + 1 < found_.nodes.size(); ++k) {
    for (std::size_t i = 0; !found_.nodes[k].shared && i < found_.nodes[k].node->output_count(); ++i) {
      for (const ir::use& use : found_.nodes[k].node->output(i).uses()) {
        if (!found_.consumes(use.user)) return false;
      }
    }
  }
  return true;
}

/// If the rule is then turned down, the next way has one root fewer.
template <class Lazy>
std::size_t basic_search<Lazy>::more_roots(std::span<ir::value* const> known, std::size_t depth,
                                           quick_test may_fit, function_ref<bool(ir::value*)> attempt,
                                           function_ref<void()> restore) {
  const std::size_t most = most_siblings - choices_->first_untried();
  const ir::node& first = *found_.roots[0]->producer();
  for (std::size_t least_id = 0; found_.roots.size() < most;) {
    ir::value* sibling = sibling_from(least_id, known, depth, may_fit);
    if (sibling == nullptr) break;
    least_id = sibling->id() + 1;
    const std::size_t first_node = found_.nodes.size();
    const auto fits = [&] { return attempt(sibling) && keeps_inner_values(first_node); };
    if (first.precedes(*sibling->producer()) && repeat(found_.roots.size(), fits, restore))
      found_.roots.push_back(sibling);
  }
  choices_->take(most_siblings - found_.roots.size(), found_.roots.size() <= 2);
  return found_.roots.size();
}

template <class Lazy>
void basic_search<Lazy>::finish(const outline& pattern) {
  found_.bindings.clear();
  found_.whole_node = pattern.kind == term_kind::node;
  if (!found_.whole_node && !(pattern.kind == term_kind::named && pattern.child(0).kind == term_kind::node))
    return;
  const ir::node& n = *found_.roots[0]->producer();
  found_.roots.clear();
  for (std::size_t i = 0; i < n.output_count(); ++i) found_.roots.push_back(&n.output(i));
}

template <class Lazy>
void basic_search<Lazy>::publish(std::uint64_t capture, const value_slot& slot) {
  found_.bindings.push_back({.capture = capture, .value = slot.value});
}

template <class Lazy>
void basic_search<Lazy>::publish(std::uint64_t capture, const list_slot& slot) {
  found_.bindings.push_back({.capture = capture, .values = slot.values});
}

template <class Lazy>
void basic_search<Lazy>::publish(std::uint64_t capture, const attribute_slot& slot) {
  found_.bindings.push_back({.capture = capture, .node = slot.node, .slots = slot.slots});
}

template <class Lazy>
void basic_search<Lazy>::publish(std::uint64_t capture, const node_slot& slot) {
  found_.bindings.push_back(
      {capture, slot.node != nullptr ? &slot.node->output() : nullptr, slot.node, slot.steps.values});
}

template <class Lazy>
void basic_search<Lazy>::publish(std::uint64_t capture, const extent_slot& slot) {
  found_.bindings.push_back({.capture = capture, .extent = slot.extent});
}

template <class Lazy>
bool basic_search<Lazy>::is_carried(const matched_node& matched, const rule_info& rule) const {
  if (matched.term->kind == term_kind::node) return true;
  return rule.replacement != nullptr && std::ranges::any_of(found_.bindings, [&](const binding& b) {
           const auto is_result = [&](const ir::value* v) {
             return v != nullptr && v->producer() == matched.node;
           };
           const bool names = is_result(b.value) || std::ranges::any_of(b.values, is_result) ||
                              (b.value != nullptr && b.node != nullptr && are_alike(*b.node, *matched.node));
           return names && carries(*rule.replacement, b.capture);
         });
}

/// Whatever a node has, the rule has to mention it or carry it over, unless it makes no difference.
template <class Lazy>
bool basic_search<Lazy>::overlooks_nothing(const rule_info& rule) {
  const auto overlooked = [&](const ir::node& n, std::string_view kind, std::string_view name) {
    return explains_ && refuse(text(subject_of(&n.output()), " is made with the ", kind, " '", name,
                                    "', which the pattern does not mention"));
  };
  for (std::size_t k = 0; !found_.whole_node && k < found_.nodes.size(); ++k) {
    const ir::node& n = *found_.nodes[k].node;
    const outline& term = *found_.nodes[k].term;
    for (std::size_t slot = 0; slot < n.attributes.size(); ++slot) {
      const node_attribute attribute{n, slot};
      if (attribute.is_absent() || term.has_part(term_kind::setting, attribute.spec().name) ||
          attribute.is_redundant())
        continue;
      // A rule that was written for ONNX's operator cannot have meant to pass on an attribute of Graft's own.
      if (attribute.spec().since == internal_opset ||
          !(term.has_part(term_kind::other_attributes) || is_carried(found_.nodes[k], rule)))
        return overlooked(n, "attribute", attribute.spec().name);
    }
    if (!term.has_part(term_kind::port) || term.has_run()) continue;
    for (std::size_t i = term.operand_count(); i < n.inputs().size(); ++i) {
      const port& input = *n.op().input_port(i);
      if (n.input(i) != nullptr && !input.is_required() && !term.has_part(term_kind::port, input.name) &&
          !is_carried(found_.nodes[k], rule))
        return overlooked(n, "input", input.name);
    }
  }
  return true;
}

}  // namespace graft::pattern::detail
