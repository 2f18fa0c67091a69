#pragma once

#include <graft/ir/graph.hpp>
#include <graft/pattern/detail/outline.hpp>

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <vector>

/// What a pattern needs of the operators around a node, as tests that a decision tree can share between
/// rules.
namespace graft::pattern::detail {

/// A place in a pattern. The root is 1, and each step to one of the first four operands appends two bits.
using position = std::uint64_t;

/// What makes a value: an operator's id, or one of these.
inline constexpr std::uint64_t no_maker = 0;
inline constexpr std::uint64_t a_constant = 1;

struct maker_test {
  position at;
  std::uint64_t maker;
};

/// One way through a pattern's alternatives and commutative operands. A test comes after that of its reader.
using route = std::vector<maker_test>;

/// Lists a pattern's routes down to a depth. A node that fits the pattern passes all the tests of one of
/// them.
class route_finder {
 public:
  /// As deep as is possible with few routes.
  static std::vector<route> routes_of(const outline& pattern) {
    constexpr std::size_t deepest = 6;
    constexpr std::size_t few = 16;
    const outline& first =
        root(pattern, 0).kind == term_kind::each ? root(pattern, 0).child() : root(pattern, 0);
    std::size_t depth = 1;
    while (depth < deepest && count(first, depth + 1) <= few) ++depth;
    return list(first, 1, depth);
  }

 private:
  /// Calls `visit` with each operation, capture or literal that a term can come down to.
  template <class Visit>
  static void for_each_alternative(const outline& form, const Visit& visit) {
    switch (form.kind) {
      case term_kind::named: return for_each_alternative(form.child(1), visit);
      case term_kind::maybe: for_each_alternative(form.child().first_operand(), visit); [[fallthrough]];
      case term_kind::output:
      case term_kind::shared: return for_each_alternative(form.child(), visit);
      case term_kind::node:
      case term_kind::either:
        for (const outline* alternative : form.children) for_each_alternative(*alternative, visit);
        return;
      default: return visit(form);
    }
  }

  /// The leading operands whose places are fixed.
  static std::size_t tested_operands(const outline& form, std::size_t depth) {
    std::size_t n = 0;
    while (form.op_id != 0 && depth > 1 && n < std::min<std::size_t>(form.children.size(), 4) &&
           form.child(n).is_operand() && !form.child(n).is_run())
      ++n;
    return n;
  }

  static std::size_t orders(const outline& form, std::size_t depth) {
    return tested_operands(form, depth) > 0 && form.operand_count() == 2 && form.op->is(trait::commutative)
               ? 2
               : 1;
  }

  static std::size_t count(const outline& term, std::size_t depth) {
    std::size_t total = 0;
    for_each_alternative(term, [&](const outline& form) {
      std::size_t ways = orders(form, depth);
      for (std::size_t i = 0; i < tested_operands(form, depth); ++i) ways *= count(form.child(i), depth - 1);
      total += ways;
    });
    return total;
  }

  static std::vector<route> list(const outline& term, position at, std::size_t depth) {
    std::vector<route> all;
    for_each_alternative(term, [&](const outline& form) {
      route own;
      if (form.kind == term_kind::constant || form.is_number() || form.kind == term_kind::list)
        own = {{at, a_constant}};
      // An operator without inputs may be Constant, whose result counts as one.
      if (form.op_id != 0 && (at == 1 || !form.op->inputs.empty())) own = {{at, form.op_id}};
      for (std::size_t swap = 0; swap < orders(form, depth); ++swap) {
        std::vector<route> ways{own};
        for (std::size_t i = 0; i < tested_operands(form, depth); ++i)
          ways = joined(ways, list(form.child(i), at * 4 + (i ^ swap), depth - 1));
        all.insert(all.end(), ways.begin(), ways.end());
      }
    });
    return all;
  }

  static std::vector<route> joined(const std::vector<route>& fronts, const std::vector<route>& backs) {
    std::vector<route> all;
    for (const route& front : fronts) {
      for (const route& back : backs) std::ranges::copy(back, std::back_inserter(all.emplace_back(front)));
    }
    return all;
  }
};

}  // namespace graft::pattern::detail
