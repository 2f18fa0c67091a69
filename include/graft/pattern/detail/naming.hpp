#pragma once

#include <graft/ir/graph.hpp>
#include <graft/pattern/detail/match.hpp>

#include <algorithm>
#include <span>
#include <vector>

namespace graft::pattern::detail {

/// Users know a model by its names and its nodes' metadata, so new nodes and constants inherit those.
///
/// A node takes over from an old one of the same operator, or else, if it makes a root, from the old maker of
/// that. The others are named after the first root, as "norm/Sqrt". `added` has the last node first.
inline void pass_names_on(const match& found, std::span<ir::node* const> added,
                          std::span<ir::value* const> results, std::size_t first_new_value) {
  if (added.empty()) return;
  std::vector<const ir::node*> donors;
  for (auto matched = found.nodes.rbegin(); matched != found.nodes.rend(); ++matched) {
    if (!matched->shared && std::ranges::count(donors, matched->node) == 0) donors.push_back(matched->node);
  }
  const auto named = std::ranges::find_if(donors, [](const ir::node* n) { return !n->name.empty(); });
  const ir::node& whole = named != donors.end() ? **named : *found.roots[0]->producer();

  // Nodes that came out of a subgraph have names of their own.
  std::vector<ir::node*> heirs;
  std::ranges::copy_if(added, std::back_inserter(heirs),
                       [](const ir::node* n) { return n->name.empty() && n->annex.empty(); });
  const auto hand_over = [&](const auto& suits) {
    std::erase_if(heirs, [&](ir::node* heir) {
      const auto donor =
          std::ranges::find_if(donors, [&](const ir::node* old) { return suits(*old, *heir); });
      if (donor == donors.end()) return false;
      heir->name = (*donor)->name;
      heir->annex = (*donor)->annex;
      for (std::size_t i = 0; i < heir->inputs().size(); ++i) {
        ir::value* made = heir->input(i);
        const ir::value* old = (*donor)->input(i);
        if (made != nullptr && old != nullptr && old->constant() && made->id() >= first_new_value &&
            made->name.empty())
          made->name = old->name;
      }
      donors.erase(donor);
      return true;
    });
  };
  hand_over([](const ir::node& old, const ir::node& heir) { return &old.op() == &heir.op(); });
  hand_over([&](const ir::node& old, const ir::node& heir) {
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (results[i]->producer() == &heir && found.roots[i]->producer() == &old) return true;
    }
    return false;
  });
  for (ir::node* heir : heirs) {
    // Cut off at what an earlier rewrite has appended, so that names do not grow without end.
    const std::size_t suffix = whole.name.rfind(text('/', whole.op().name));
    const bool is_derived =
        suffix != std::string::npos && suffix > 0 && suffix + 1 + whole.op().name.size() == whole.name.size();
    if (!whole.name.empty())
      heir->name = text(is_derived ? whole.name.substr(0, suffix) : whole.name, '/', heir->op().name);
    heir->annex = whole.annex;
  }
}

}  // namespace graft::pattern::detail
