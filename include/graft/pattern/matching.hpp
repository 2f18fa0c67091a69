#pragma once

#include <graft/ir/node_filter.hpp>
#include <graft/pattern/detail/matchers.hpp>
#include <graft/pattern/detail/rule_checks.hpp>

#include <array>

namespace graft::pattern {

/// Takes each node at which one of the patterns matches. As in a rule, an attribute that a pattern does not
/// mention has to be at its default, and `one_of<"n", ...>` alone takes its operators with any. Shapes must
/// have been inferred.
template <term... Patterns>
node_filter matching(Patterns... /*patterns*/) {
  constexpr detail::finding found = detail::first_of({detail::fault_in_pattern(
      "matching", Patterns::form, detail::compound<detail::term_kind::none>::form)...});
  if constexpr (static_cast<bool>(found)) {
    detail::report<detail::spelled<found.where()>, found.what>();
    return {};
  } else {
    return [search = detail::search{}](const ir::node& n) mutable {
      static constexpr std::array<rule_info, sizeof...(Patterns)> tests{
          rule_info{.name = {}, .match = detail::matcher_of<Patterns>()}...};
      for (std::size_t i = 0; i < tests.size() && n.output_count() > 0; ++i) {
        if (search.find(tests[i], *n.output().producer(), [] { return true; })) return true;
      }
      return false;
    };
  }
}

}  // namespace graft::pattern
