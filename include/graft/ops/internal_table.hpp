#pragma once

#include <graft/ops/binary.hpp>
#include <graft/ops/cluster.hpp>
#include <graft/ops/compressed.hpp>
#include <graft/ops/descriptor.hpp>
#include <graft/ops/fused_attention.hpp>
#include <graft/ops/fused_norm.hpp>
#include <graft/ops/fused_products.hpp>
#include <graft/ops/fused_reductions.hpp>
#include <graft/ops/markers.hpp>
#include <graft/ops/quantized_add.hpp>
#include <graft/ops/weight_only.hpp>

namespace graft {

template <class>
const operator_set& internal_operators() {
  // The build reads this list: NAME_family is defined in <graft/ops/NAME.hpp>.
  static const operator_set all = detail::join_families<  //
      ops::binary_family,                                 //
      ops::weight_only_family,                            //
      ops::compressed_family,                             //
      ops::fused_products_family,                         //
      ops::cluster_family,                                //
      ops::fused_attention_family,                        //
      ops::fused_norm_family,                             //
      ops::fused_reductions_family,                       //
      ops::quantized_add_family,                          //
      ops::markers_family                                 //
      >();
  return all;
}

}  // namespace graft
