#pragma once

#include <graft/lower/detail/lifetimes.hpp>
#include <graft/lower/summary.hpp>

#include <algorithm>
#include <set>
#include <vector>

namespace graft {

template <class>
plan_summary summarize(const code::listing& listing) {
  const code::function& main = listing.main;
  const lower::nominal_sizes sizes{listing.ports};
  const std::vector<lower::block> blocks =
      lower::lifetimes{listing, main, lower::step_order{listing, main}, sizes}.take();
  std::set<std::uint32_t> streams;
  for (const code::step& s : main.steps) streams.insert(s.stream);
  plan_summary summary{main.steps.size(), listing.load.steps.size(), streams.size(), 0,
                       lower::live_peak(blocks)};

  std::vector<std::size_t> grown(main.buffers.size());
  for (const lower::block& b : blocks) {
    const code::value& v = listing.values[b.values[0]];
    summary.is_exact = summary.is_exact && b.is_fixed;
    if (v.home == code::storage::planned) {
      grown[v.buffer] = std::max(grown[v.buffer], b.size);
    } else {
      summary.planned_bytes += b.size;
    }
  }
  for (std::size_t i = 0; i < grown.size(); ++i)
    summary.planned_bytes += main.buffers[i].size.value_or(grown[i]);
  return summary;
}

}  // namespace graft
