#pragma once

#include <graft/ops/descriptor.hpp>
#include <graft/ops/internal/binary.hpp>
#include <graft/ops/internal/channel_moments.hpp>
#include <graft/ops/internal/cluster.hpp>
#include <graft/ops/internal/compressed.hpp>
#include <graft/ops/internal/fused_attention.hpp>
#include <graft/ops/internal/fused_norm.hpp>
#include <graft/ops/internal/fused_products.hpp>
#include <graft/ops/internal/fused_reductions.hpp>
#include <graft/ops/internal/fused_rotation.hpp>
#include <graft/ops/internal/quantized_add.hpp>
#include <graft/ops/internal/rounded_products.hpp>
#include <graft/ops/internal/weight_only.hpp>
#include <graft/ops/markers.hpp>

namespace graft {

template <class>
const operator_set& internal_operators() {
  // The build reads this list: NAME_family is defined in <graft/ops/NAME.hpp>.
  static const operator_set all = detail::join_families<  //
      ops::binary_family,                                 //
      ops::weight_only_family,                            //
      ops::rounded_products_family,                       //
      ops::compressed_family,                             //
      ops::fused_products_family,                         //
      ops::cluster_family,                                //
      ops::fused_attention_family,                        //
      ops::fused_norm_family,                             //
      ops::channel_moments_family,                        //
      ops::fused_reductions_family,                       //
      ops::fused_rotation_family,                         //
      ops::quantized_add_family,                          //
      ops::markers_family                                 //
      >();
  return all;
}

}  // namespace graft
