#include <graft/lower/rule_tables.hpp>
#include <graft/pattern/check.hpp>

#include <doctest/doctest.h>

TEST_CASE("the variants of powers, reductions, pools and norms keep the answers") {
  CHECK(graft::check(graft::lower::variant_table<"elementwise">(), {.trials = 200}));
  CHECK(graft::check(graft::lower::variant_table<"reductions">(), {.trials = 200}));
}

TEST_CASE("the fusions of attention, codes and clusters keep the answers") {
  CHECK(graft::check(graft::lower::fusion_table<"attention">(), {.trials = 200}));
  CHECK(graft::check(graft::lower::fusion_table<"codes">(), {.trials = 200}));
  CHECK(graft::check(graft::lower::fusion_table<"clusters">(), {.trials = 200}));
}
