#pragma once

#include <graft/pattern/detail/match_state.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace graft::pattern::detail {

/// What a capture stands for: a value, or something of a node.
struct binding {
  const outline* capture = nullptr;
  ir::value* value = nullptr;
  ir::node* node = nullptr;
  std::uint64_t first = 0;  ///< An attribute's slot, the first of some operands, or a mask of slots left out.
  std::size_t count = 0;

  [[nodiscard]] std::span<ir::value* const> operands() const { return node->inputs().subspan(first, count); }
  [[nodiscard]] bool covers(std::size_t slot) const { return ((first >> slot) & 1U) == 0; }
};

struct matched_node {
  ir::node* node;
  bool shared;
};

/// A complete match, valid while its continuation runs.
struct match {
  std::vector<binding> bindings;
  std::vector<matched_node> nodes;
  std::vector<ir::value*> roots;
  std::vector<std::uint64_t> omitted;  ///< The captures that stand for an omitted input.
  bool whole_node = false;

  /// Null for a capture inside an omitted input or a missing node.
  [[nodiscard]] const binding* find(const outline& capture) const {
    for (const binding& b : bindings) {
      if (b.capture->id == capture.id) return &b;
    }
    return nullptr;
  }

  /// Whether the node is matched and has to go.
  [[nodiscard]] bool consumes(const ir::node* n) const {
    for (const matched_node& m : nodes) {
      if (m.node == n && !m.shared) return true;
    }
    return false;
  }
};

inline bool same_attribute(const ir::node& a, std::size_t a_slot, const ir::node& b, std::size_t b_slot) {
  const attribute_spec& a_spec = a.op().attributes[a_slot];
  const attribute_spec& b_spec = b.op().attributes[b_slot];
  if (&a_spec == &b_spec) return a_spec.means_the_same(a.attributes[a_slot], b.attributes[b_slot]);
  return a_spec.or_default(a.attributes[a_slot]) == b_spec.or_default(b.attributes[b_slot]);
}

/// Carries out the steps of a match. A template only so that files which link graft::compiled skip it.
template <class>
class backtracker final : public match_state {
 public:
  [[nodiscard]] const match& current() const { return match_; }

  /// Starts on a new rule and node. Reasons cost time, so they are kept only on request.
  void restart(bool explain) {
    explain_ = explain;
    reason_.clear();
    progress_ = 0;
  }

  /// Why the attempt that got furthest failed.
  [[nodiscard]] const std::string& reason() const { return reason_; }

  /// Notes why a complete match was turned down, which outranks any mismatch.
  bool refuse(std::string reason) {
    if (explain_ && progress_ != SIZE_MAX) reason_ = std::move(reason);
    progress_ = SIZE_MAX;
    return false;
  }

  bool operation(const outline& form, std::span<const operand_matcher> parts, ir::value* v, std::size_t index,
                 continuation next) override {
    ir::node* n = v != nullptr ? v->producer() : nullptr;
    if (n == nullptr || n->op().id != form.op_id || v->index() != index)
      return miss(v, " does not come from ", form.op->name);
    if (shared_depth_ == 0 && &n->owner() != graph_) return miss(v, " is made outside this subgraph");

    const checkpoint undo{match_};
    match_.nodes.push_back({n, shared_depth_ != 0});
    if (!match_attributes(form, *n)) return false;
    if (match_operands(parts, *n, 0, false, next)) return true;
    return n->op().is(trait::commutative) && n->inputs().size() == 2 && n->input(0) != n->input(1) &&
           match_operands(parts, *n, 0, true, next);
  }

  bool capture(const outline& form, ir::value* v, continuation next) override {
    if (v == nullptr) return miss(v, " cannot be ", form.name, " unless that is optional");
    if (form.kind == term_kind::constant && !v->constant())
      return miss(v, " is not constant, as ", form.name, " has to be");
    if (std::find(match_.omitted.begin(), match_.omitted.end(), form.id) != match_.omitted.end())
      return miss(v, " cannot be ", form.name, ", which is omitted elsewhere in the pattern");
    if (const binding* earlier = match_.find(form)) {
      const bool same = earlier->value == v || (v->constant() && v->constant() == earlier->value->constant());
      return same ? next() : miss(v, " is not the ", form.name, " found elsewhere in the pattern");
    }
    const checkpoint undo{match_};
    match_.bindings.push_back({&form, v});
    return next();
  }

  bool omission(const outline& capture, continuation next) override {
    if (match_.find(capture) != nullptr)
      return miss(nullptr, " is not the ", capture.name, " found elsewhere in the pattern");
    const checkpoint undo{match_};
    match_.omitted.push_back(capture.id);
    return next();
  }

  bool whole_node(const outline& form, ir::node& n, continuation next) override {
    const checkpoint undo{match_};
    match_.whole_node = true;
    match_.bindings.push_back({&form, nullptr, &n});
    match_.nodes.push_back({&n, false});
    for (std::size_t i = 0; i < n.output_count(); ++i) match_.roots.push_back(&n.output(i));
    return next();
  }

  bool literal(const outline& form, const ir::value* v) override {
    if (v == nullptr || !v->constant() || !types::all.contains(v->constant().type()))
      return miss(v, " is not a constant");
    const tensor& t = v->constant();
    if (form.kind != term_kind::list) return is_filled_with(form, t) || miss(v, " is not ", form.number);
    const bool fits = t.rank() == 1 && t.size() == form.list.size() && is_integer(t.type());
    return (fits && same_list(form, t.values<std::int64_t>())) || miss(v, " is not ", form.list);
  }

  bool shared(const operand_matcher& inner, ir::value* v, continuation next) override {
    const scoped_count inside{shared_depth_, shared_depth_ + 1};
    return inner.match(*this, v, [&] {
      const scoped_count outside{shared_depth_, shared_depth_ - 1};
      return next();
    });
  }

  bool roots(std::span<const operand_matcher> patterns, ir::node& n, continuation next) override {
    graph_ = &n.owner();
    match_.whole_node = false;
    return root_at(patterns, n, next);
  }

 private:
  /// Siblings are not sought among more readers of a value than this, which keeps a huge fan-out linear.
  static constexpr std::size_t most_siblings = 64;

  class checkpoint {
   public:
    explicit checkpoint(match& m)
        : match_{&m},
          bindings_{m.bindings.size()},
          nodes_{m.nodes.size()},
          roots_{m.roots.size()},
          omitted_{m.omitted.size()} {}
    checkpoint(const checkpoint&) = delete;
    checkpoint& operator=(const checkpoint&) = delete;
    [[gnu::noinline]] ~checkpoint() {
      while (match_->bindings.size() > bindings_) match_->bindings.pop_back();
      while (match_->nodes.size() > nodes_) match_->nodes.pop_back();
      while (match_->roots.size() > roots_) match_->roots.pop_back();
      while (match_->omitted.size() > omitted_) match_->omitted.pop_back();
    }

   private:
    match* match_;
    std::size_t bindings_;
    std::size_t nodes_;
    std::size_t roots_;
    std::size_t omitted_;
  };

  class scoped_count {
   public:
    scoped_count(int& count, int inside) : count_{&count}, outside_{std::exchange(count, inside)} {}
    scoped_count(const scoped_count&) = delete;
    scoped_count& operator=(const scoped_count&) = delete;
    ~scoped_count() { *count_ = outside_; }

   private:
    int* count_;
    int outside_;
  };

  template <class... Parts>
  bool miss(const ir::value* v, const Parts&... rest) {
    if (explain_) note(v, {graft::detail::text_part{rest}...});
    return false;
  }

  [[gnu::cold]] void note(const ir::value* v, std::initializer_list<graft::detail::text_part> rest) {
    const std::size_t progress = 1 + match_.nodes.size() + match_.bindings.size();
    if (progress <= progress_) return;
    progress_ = progress;
    reason_ =
        text(v != nullptr ? text('\'', v->name, '\'') : "an omitted input", graft::detail::join_parts(rest));
  }

  static bool same_list(const outline& form, std::span<const std::int64_t> list) {
    return std::equal(list.begin(), list.end(), form.list.begin(), form.list.end());
  }

  static bool is_number(const outline& form, double x, element_type type) {
    if (is_nan(x)) return false;  // Under fast math it would equal anything.
    if (x == form.number) return true;
    if (form.kind == term_kind::rough_number && std::abs(x - form.number) <= 1e-6 * std::abs(form.number))
      return true;
    // A literal that underflows in a narrow type must not pass for zero.
    return is_float(type) && x != 0 && x == tensor::scalar(form.number).converted(type).item<double>();
  }

  static bool is_filled_with(const outline& form, const tensor& t) {
    if (t.size() == 0) return false;
    const tensor first{t.type(), {}, t.storage().slice(0, byte_size(t.type(), 1))};
    const auto x = first.item<double>();
    if (!is_number(form, x, t.type())) return false;
    const elements<double> all = t.values<double>();
    return std::all_of(all.begin(), all.end(), [&](double y) { return y == x; });
  }

  bool match_attributes(const outline& form, ir::node& n) {
    binding others{nullptr, nullptr, &n, form.mentioned_slots()};
    for (const outline* part : form.children) {
      if (part->kind == term_kind::other_attributes) others.capture = part;
      if (part->kind == term_kind::setting && !match_setting(part->child(), n, form.slot_of(*part))) {
        return miss(&n.output(), " is made with another '", part->name, "' than the pattern has");
      }
    }
    const binding* earlier = others.capture != nullptr ? match_.find(*others.capture) : nullptr;
    for (std::size_t slot = 0; slot < n.attributes.size(); ++slot) {
      const attribute_spec& spec = n.op().attributes[slot];
      if (!others.covers(slot)) continue;
      // A rule that was written for ONNX's operator cannot have meant to pass on an attribute of Graft's own.
      const bool is_captured = others.capture != nullptr && spec.since != internal_opset;
      if (!is_captured && !spec.is_default(n.attributes[slot])) {
        return miss(&n.output(), " is made with the attribute '", spec.name,
                    "', which the pattern does not mention");
      }
      if (earlier != nullptr && !same_attribute(*earlier->node, slot, n, slot)) {
        return miss(&n.output(), " is made with another '", spec.name, "' than its counterpart");
      }
    }
    if (others.capture != nullptr && earlier == nullptr) match_.bindings.push_back(others);
    return true;
  }

  bool match_setting(const outline& wanted, ir::node& n, std::size_t slot) {
    if (wanted.kind == term_kind::attribute) {
      if (const binding* earlier = match_.find(wanted))
        return same_attribute(*earlier->node, earlier->first, n, slot);
      match_.bindings.push_back({&wanted, nullptr, &n, slot});
      return true;
    }
    const attribute_value found = n.op().attributes[slot].or_default(n.attributes[slot]);
    if (const auto* integer = std::get_if<std::int64_t>(&found))
      return static_cast<double>(*integer) == wanted.number;
    if (const auto* real = std::get_if<float>(&found)) return is_number(wanted, *real, element_type::float32);
    if (const auto* string = std::get_if<std::string>(&found)) return *string == wanted.name;
    if (const auto* list = std::get_if<ints>(&found)) return same_list(wanted, *list);
    return n.op().attributes[slot].when_absent == presence::per_axis &&
           n.op().attributes[slot].is_default(ints{wanted.list.begin(), wanted.list.end()});
  }

  bool match_operands(std::span<const operand_matcher> parts, ir::node& n, std::size_t index, bool swapped,
                      continuation next) {
    while (!parts.empty() && !parts[0].form->is_operand()) parts = parts.subspan(1);
    if (parts.empty())
      return index >= n.inputs().size() ? next() : miss(n.inputs().back(), " is an operand too many");
    if (parts[0].form->kind == term_kind::values) return !swapped && match_run(parts, n, index, next);
    return parts[0].match(*this, n.input(swapped && index < 2 ? 1 - index : index),
                          [&] { return match_operands(parts.subspan(1), n, index + 1, swapped, next); });
  }

  bool match_run(std::span<const operand_matcher> parts, ir::node& n, std::size_t index, continuation next) {
    index = std::min(index, n.inputs().size());
    const std::size_t left = n.inputs().size() - index;
    const bool is_last = std::none_of(parts.begin() + 1, parts.end(),
                                      [](const operand_matcher& p) { return p.form->is_operand(); });
    for (std::size_t count = is_last ? left : 0; count <= left; ++count) {
      const binding run{parts[0].form, nullptr, &n, index, count};
      const binding* earlier = match_.find(*run.capture);
      if (earlier != nullptr && !std::ranges::equal(earlier->operands(), run.operands())) continue;
      const checkpoint undo{match_};
      match_.bindings.push_back(run);
      if (match_operands(parts.subspan(1), n, index + count, false, next)) return true;
    }
    return false;
  }

  bool root_at(std::span<const operand_matcher> patterns, ir::node& n, continuation next) {
    for (std::size_t i = 0; i < n.output_count(); ++i) {
      ir::value* v = &n.output(i);
      if (std::find(match_.roots.begin(), match_.roots.end(), v) != match_.roots.end()) continue;
      const checkpoint undo{match_};
      match_.roots.push_back(v);
      if (patterns[0].match(*this, v, [&] {
            return patterns.size() == 1 ? next() : find_sibling(patterns.subspan(1), next);
          }))
        return true;
    }
    return false;
  }

  static std::size_t depth_of(const outline& form) {
    std::size_t deepest = 0;
    for (const outline* child : form.children) deepest = std::max(deepest, depth_of(*child));
    return deepest + (form.kind == term_kind::operation ? 1 : 0);
  }

  void collect_readers(const ir::value& v, std::size_t depth, std::vector<ir::node*>& readers) const {
    if (v.uses().size() > most_siblings) return;
    for (const ir::use& use : v.uses()) {
      if (use.user->is_sink() || &use.user->owner() != graph_) continue;
      readers.push_back(use.user);
      for (std::size_t i = 0; depth > 1 && i < use.user->output_count(); ++i)
        collect_readers(use.user->output(i), depth - 1, readers);
    }
  }

  bool find_sibling(std::span<const operand_matcher> patterns, continuation next) {
    std::vector<ir::node*> readers;
    for (const binding& b : match_.bindings) {
      if (b.value != nullptr && b.capture->kind == term_kind::value)
        collect_readers(*b.value, depth_of(*patterns[0].form), readers);
    }
    std::sort(readers.begin(), readers.end(),
              [](const ir::node* a, const ir::node* b) { return a->id() < b->id(); });
    readers.erase(std::unique(readers.begin(), readers.end()), readers.end());
    for (ir::node* reader : readers) {
      if (root_at(patterns, *reader, next)) return true;
    }
    return miss(match_.roots[0], " has no sibling that fits");
  }

  match match_;
  const ir::graph* graph_ = nullptr;
  int shared_depth_ = 0;
  bool explain_ = false;
  std::size_t progress_ = 0;
  std::string reason_;
};

}  // namespace graft::pattern::detail
