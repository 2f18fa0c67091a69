#pragma once

#include <graft/pattern/rule_set.hpp>

#include <boost/hana/unpack.hpp>

namespace graft::pattern {

/// Joins rules that each replace an operator by one that names an algorithm for it. The rules that start at
/// one operator are its chain: the first that applies wins.
template <class... Parts>
constexpr auto variants(Parts... parts) {
  constexpr auto chains = rules(Parts{}...);
  static_assert(boost::hana::unpack(
                    chains.members,
                    []<class... Rules>(Rules...) { return (!detail::info_of<Rules>.whole_graph && ...); }),
                "a variant starts at its operator: write it with rule<...>, not graph_rule");
  return rules(parts...);
}

}  // namespace graft::pattern
