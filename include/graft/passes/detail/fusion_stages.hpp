#pragma once

#include <graft/passes/detail/rule_tables.hpp>

#include <string_view>
#include <vector>

#ifndef GRAFT_COMPILED
// One line for each set below.
#include <graft/passes/fusion/attention.hpp>
#include <graft/passes/fusion/clusters.hpp>
#include <graft/passes/fusion/codes.hpp>
#include <graft/passes/fusion/decoders.hpp>
#include <graft/passes/fusion/integer_products.hpp>
#include <graft/passes/fusion/products.hpp>
#include <graft/passes/fusion/rounded_products.hpp>
#include <graft/passes/fusion/weight_only.hpp>
#endif

namespace graft::passes::detail {

/// Sets that run together until no rule fires, before the next stage starts.
struct fusion_stage {
  std::string_view name;
  std::vector<pattern::rule_table> sets;
};

template <class = void>
std::vector<fusion_stage> standard_fusions() {
  return {
      // Attention, norms and activations that are spelled out, before an anchor takes a piece of one.
      {"fuse_composites",
       {
           fusion_table<"attention">(),
           fusion_table<"decoders">(),
       }},
      // Integer and binary kernels, before a float anchor takes their operator.
      {"fuse_quantized",
       {
           fusion_table<"integer_products">(),
           fusion_table<"codes">(),
       }},
      // Convolutions and products with their prologues and epilogues.
      {"fuse_anchors",
       {
           fusion_table<"products">(),
           fusion_table<"weight_only">(),
       }},
      // Products with block weights that may round their data.
      {"fuse_rounded",
       {
           fusion_table<"rounded_products">(),
       }},
      // Whatever elementwise work is left.
      {"fuse_clusters",
       {
           fusion_table<"clusters">(),
       }},
  };
}

}  // namespace graft::passes::detail
