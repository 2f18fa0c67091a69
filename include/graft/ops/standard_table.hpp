#pragma once

#include <graft/ops/arithmetic.hpp>
#include <graft/ops/convolution.hpp>
#include <graft/ops/descriptor.hpp>
#include <graft/ops/matrix.hpp>
#include <graft/ops/normalization.hpp>
#include <graft/ops/pooling.hpp>
#include <graft/ops/quantization.hpp>
#include <graft/ops/softmax.hpp>

namespace graft {
namespace detail {
template <class... Families>
operator_set join_families() {
  operator_set all;
  (all.add(family_operators<Families>().members()), ...);
  return all;
}
}  // namespace detail

template <class>
const operator_set& standard_operators() {
  // The build reads this list: NAME_family is defined in <graft/ops/NAME.hpp>.
  static const operator_set all = detail::join_families<  //
      ops::arithmetic_family,                             //
      ops::convolution_family,                            //
      ops::matrix_family,                                 //
      ops::normalization_family,                          //
      ops::pooling_family,                                //
      ops::quantization_family,                           //
      ops::softmax_family                                 //
      >();
  return all;
}

}  // namespace graft
