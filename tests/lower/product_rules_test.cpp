#include <graft/lower/rule_tables.hpp>
#include <graft/pattern/check.hpp>

#include <doctest/doctest.h>

TEST_CASE("the variants and fusions of convolutions and products keep the answers") {
  using namespace graft::lower;
  for (const auto& table : {variant_table<"products">(), fusion_table<"products">(),
                            fusion_table<"integer_products">(), fusion_table<"weight_only">()}) {
    const auto report = graft::check(table, {.trials = 300});
    CHECK_MESSAGE(static_cast<bool>(report), to_string(report));
  }
}
