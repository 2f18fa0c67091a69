#pragma once

#include <graft/core/spelling.hpp>
#include <graft/ir/model.hpp>
#include <graft/ir/traverse.hpp>
#include <graft/pattern/rewrite_options.hpp>
#include <graft/quant/detail/eligibility.hpp>
#include <graft/weights/detail/exclusions.hpp>

#include <algorithm>
#include <list>
#include <string>
#include <string_view>
#include <vector>

// How the rewrite rules run before anything is rounded.
namespace graft::quant::detail {

inline std::size_t stored_bytes(ir::graph& main) {
  std::size_t bytes = 0;
  for (const weights::stored_tensor& stored : weights::survey(main, {}))
    bytes += stored.contents().bytes().size();
  ir::for_each_written_graph(main, [&](ir::graph& g) {
    for (const ir::node& n : g.nodes())
      bytes += n.is<ops::constant>() ? n.output().constant().bytes().size() : 0;
  });
  return bytes;
}

/// Leaves so little room to grow that no rule copies a tied weight. One that is stored twice is left for the
/// quantizer, which knows whether both readers can share one set of codes.
inline void keep_weights_tied(rewrite_options& rules) {
  rules.growth_limit =
      std::min(rules.growth_limit, byte_size(element_type::float16, weights::least_elements) - 1);
  rules.disable.emplace_back("tie_transposed_embedding");
}

/// Merged layers would have to share one range for their results, or one number of bits.
inline void keep_siblings_apart(rewrite_options& rules) {
  for (const char* name : {"merge_three_linears", "merge_three_matmuls", "merge_three_convs"}) {
    if (std::find(rules.enable.begin(), rules.enable.end(), name) == rules.enable.end())
      rules.disable.emplace_back(name);
  }
}

inline std::vector<std::string> weights_covered(ir::graph& main, weights::detail::exclusions& excluded) {
  std::vector<std::string> names;
  for (ir::value* v : weights::detail::large_floats(main)) {
    if (!excluded.cover(*v)) continue;
    if (v->name.empty()) v->name = text("excluded_", names.size());
    names.push_back(v->name);
  }
  return names;
}

inline std::vector<std::string_view> names_in(const ir::graph& g) {
  std::vector<std::string_view> names;
  for (const ir::node& n : g.nodes()) names.emplace_back(n.name);
  for (const ir::value& source : g.sources()) names.emplace_back(source.name);
  return names;
}

inline void require_matched(ir::graph& main, std::span<const bits_override> overrides) {
  for (const bits_override& each : overrides) {
    weights::detail::exclusions alone{{each.glob}};
    if (std::ranges::none_of(weights::detail::large_floats(main),
                             [&](const ir::value* v) { return alone.cover(*v); }))
      fail("'", each.glob, "' is to get ", each.bits,
           " bits, but matches no weight that the rewrite rules left",
           did_you_mean(each.glob, names_in(main)));
  }
}

/// Calls `rewrite` with the excluded weights out of its reach. Returns the globs, and the names of those
/// weights, since their readers may have lost theirs.
inline std::vector<std::string> rewrite_around(model& m, const std::vector<std::string>& globs,
                                               function_ref<void()> rewrite) {
  std::vector<std::string> unmatched = globs;
  const auto note_weights = [&] {
    std::erase_if(unmatched, [&](const std::string& glob) {
      weights::detail::exclusions alone{{glob}};
      return !weights_covered(m.graph(), alone).empty();
    });
  };
  note_weights();
  weights::detail::exclusions excluded{globs};
  excluded.shield_during(m.graph(), rewrite);
  note_weights();
  for (const std::string& glob : unmatched) {
    const config alone{.skip = {glob}};
    const std::list<ir::node>& nodes = m.graph().nodes();
    if (std::none_of(nodes.begin(), nodes.end(),
                     [&](const ir::node& n) { return n.output_count() > 0 && is_skipped(n, alone); })) {
      fail("the exclusion '", glob, "' matches no weight, and no node that the rewrite rules left",
           did_you_mean(glob, names_in(m.graph())));
    }
  }
  std::vector<std::string> skip = weights_covered(m.graph(), excluded);
  skip.insert(skip.end(), globs.begin(), globs.end());
  return skip;
}

}  // namespace graft::quant::detail
