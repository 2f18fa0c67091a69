#pragma once

#include <graft/passes/detail/rule_tables.hpp>

#include <vector>

#ifndef GRAFT_COMPILED
// One line for each set below.
#include <graft/passes/variants/binary.hpp>
#include <graft/passes/variants/elementwise.hpp>
#include <graft/passes/variants/products.hpp>
#include <graft/passes/variants/reductions.hpp>
#include <graft/passes/variants/spectrogram.hpp>
#endif

namespace graft::passes::detail {

/// Graft's variants. Where two sets have one for the same operator, the earlier is tried first.
template <class = void>
std::vector<pattern::rule_table> standard_variants() {
  return {
      variant_table<"binary">(),      variant_table<"spectrogram">(), variant_table<"products">(),
      variant_table<"elementwise">(), variant_table<"reductions">(),
  };
}

}  // namespace graft::passes::detail
