#pragma once

#include <graft/core/text.hpp>

#include <any>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace graft {

class thread_pool;
namespace ir {
class node;
}

/// Why a rule did not fire at a node of its root operator.
struct rule_miss {
  std::string_view rule;
  std::string node;
  std::string reason;
  const ir::node* at = nullptr;  ///< That node, until the graph next changes.
  int needed_opset = 0;          ///< If the replacement exists only at a later opset, that one.
};

/// Which rules apply, and how far.
struct rewrite_options {
  /// Rules to switch on, if they are opt-in, and off. A name that no rule has is an error.
  std::vector<std::string> enable = {};
  std::vector<std::string> disable = {};
  /// Leaves out the rules that may round differently.
  bool exact_only = false;
  /// The most bytes of constants that one rewrite may add, beyond those that it frees.
  std::size_t growth_limit = std::size_t{16} << 10U;
  /// Stops after this many rewrites. Rewriting is deterministic, so this bisects a bad result.
  std::size_t rewrite_limit = SIZE_MAX;
  /// Verifies the graph after each rewrite, which is slow.
  bool verify = false;
  /// If set, hears of every miss in the final graph.
  std::function<void(const rule_miss&)> on_miss = {};
  /// For folding constants; null for the calling thread alone.
  thread_pool* pool = nullptr;
  /// For each `graph_rule` that takes settings of this type. The others get their type's defaults.
  std::any settings = {};
};

/// How often a rule fired.
struct rule_count {
  std::string_view rule;
  std::size_t fired = 0;
};

/// Why rewriting ended.
enum class stop_reason : std::uint8_t {
  finished,       ///< No rule fires any more.
  rewrite_limit,  ///< The caller's own limit.

};

/// What a run of rules did.
struct rewrite_report {
  std::vector<rule_count> rules;  ///< Those that fired, in their sets' order.
  std::size_t rewrites = 0;
  std::string_view last_rule;
  std::size_t nodes_before = 0;
  std::size_t nodes_after = 0;
  bool changed_subgraphs = false;
  double tolerance = 0;  ///< The largest that a rule which fired has stated.
  stop_reason stopped = stop_reason::finished;

  [[nodiscard]] std::size_t fired(std::string_view rule) const {
    for (const rule_count& count : rules) {
      if (count.rule == rule) return count.fired;
    }
    return 0;
  }
};

/// The nodes before and after, and a line for each rule that fired.
inline std::string to_string(const rewrite_report& report) {
  std::string out = text("Nodes: ", report.nodes_before, " -> ", report.nodes_after, '\n');
  for (const rule_count& count : report.rules) out += text("  ", count.rule, ": ", count.fired, '\n');
  return out;
}

}  // namespace graft
