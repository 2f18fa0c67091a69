#pragma once

#include <graft/ops/activation.hpp>
#include <graft/ops/arithmetic.hpp>
#include <graft/ops/attention.hpp>
#include <graft/ops/contrib/qonnx.hpp>
#include <graft/ops/control_flow.hpp>
#include <graft/ops/conversion.hpp>
#include <graft/ops/convolution.hpp>
#include <graft/ops/convolution_variants.hpp>
#include <graft/ops/descriptor.hpp>
#include <graft/ops/detection.hpp>
#include <graft/ops/gating.hpp>
#include <graft/ops/generator.hpp>
#include <graft/ops/grid.hpp>
#include <graft/ops/grouped_matmul.hpp>
#include <graft/ops/indexing.hpp>
#include <graft/ops/integer_products.hpp>
#include <graft/ops/linear_algebra.hpp>
#include <graft/ops/linear_attention.hpp>
#include <graft/ops/logic.hpp>
#include <graft/ops/loss.hpp>
#include <graft/ops/math.hpp>
#include <graft/ops/matrix.hpp>
#include <graft/ops/movement.hpp>
#include <graft/ops/ngrams.hpp>
#include <graft/ops/normalization.hpp>
#include <graft/ops/packing.hpp>
#include <graft/ops/padding.hpp>
#include <graft/ops/pooling.hpp>
#include <graft/ops/quantization.hpp>
#include <graft/ops/random.hpp>
#include <graft/ops/rearrangement.hpp>
#include <graft/ops/recurrent.hpp>
#include <graft/ops/reduction.hpp>
#include <graft/ops/reshaping.hpp>
#include <graft/ops/resize.hpp>
#include <graft/ops/scatter.hpp>
#include <graft/ops/selection.hpp>
#include <graft/ops/signal.hpp>
#include <graft/ops/softmax.hpp>

namespace graft {

template <class>
const operator_set& standard_operators() {
  // The build reads this list: NAME_family is defined in <graft/ops/NAME.hpp>.
  static const operator_set all = detail::join_families<  //
      ops::activation_family,                             //
      ops::arithmetic_family,                             //
      ops::attention_family,                              //
      ops::control_flow_family,                           //
      ops::conversion_family,                             //
      ops::convolution_family,                            //
      ops::convolution_variants_family,                   //
      ops::detection_family,                              //
      ops::gating_family,                                 //
      ops::generator_family,                              //
      ops::grid_family,                                   //
      ops::grouped_matmul_family,                         //
      ops::indexing_family,                               //
      ops::integer_products_family,                       //
      ops::linear_algebra_family,                         //
      ops::linear_attention_family,                       //
      ops::logic_family,                                  //
      ops::loss_family,                                   //
      ops::math_family,                                   //
      ops::matrix_family,                                 //
      ops::movement_family,                               //
      ops::ngrams_family,                                 //
      ops::normalization_family,                          //
      ops::packing_family,                                //
      ops::padding_family,                                //
      ops::pooling_family,                                //
      ops::qonnx_family,                                  //
      ops::quantization_family,                           //
      ops::random_family,                                 //
      ops::rearrangement_family,                          //
      ops::recurrent_family,                              //
      ops::reduction_family,                              //
      ops::reshaping_family,                              //
      ops::resize_family,                                 //
      ops::scatter_family,                                //
      ops::selection_family,                              //
      ops::signal_family,                                 //
      ops::softmax_family                                 //
      >();
  return all;
}

}  // namespace graft
