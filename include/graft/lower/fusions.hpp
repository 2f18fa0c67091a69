#pragma once

#include <graft/lower/rule_tables.hpp>

#include <string_view>
#include <vector>

#ifndef GRAFT_COMPILED
// One line for each set below.
#include <graft/lower/fusion/attention.hpp>
#include <graft/lower/fusion/clusters.hpp>
#include <graft/lower/fusion/codes.hpp>
#include <graft/lower/fusion/integer_products.hpp>
#include <graft/lower/fusion/products.hpp>
#include <graft/lower/fusion/weight_only.hpp>
#endif

namespace graft::lower {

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
      // Whatever elementwise work is left.
      {"fuse_clusters",
       {
           fusion_table<"clusters">(),
       }},
  };
}

}  // namespace graft::lower
