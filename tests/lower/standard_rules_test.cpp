#include <graft/passes/detail/fusion_stages.hpp>
#include <graft/passes/detail/variant_order.hpp>
#include <graft/pattern/check.hpp>

#include <doctest/doctest.h>

// The sets come from the lists that the compiler runs, so a new one is tested as soon as it is used.

TEST_CASE("every variant keeps the answers") {
  for (const graft::pattern::rule_table& table : graft::passes::detail::standard_variants()) {
    const auto report = graft::check(table, {.trials = 500});
    CHECK_MESSAGE(static_cast<bool>(report), to_string(report));
  }
}

TEST_CASE("every fusion keeps the answers") {
  for (const graft::passes::detail::fusion_stage& stage : graft::passes::detail::standard_fusions()) {
    for (const graft::pattern::rule_table& table : stage.sets) {
      const auto report = graft::check(table, {.trials = 300});
      CHECK_MESSAGE(static_cast<bool>(report), to_string(report));
    }
  }
}
