#pragma once

#include <graft/runtime/detail/cpu/attention.hpp>
#include <graft/runtime/detail/cpu/binary.hpp>
#include <graft/runtime/detail/cpu/codes.hpp>
#include <graft/runtime/detail/cpu/elementwise.hpp>
#include <graft/runtime/detail/cpu/indexing.hpp>
#include <graft/runtime/detail/cpu/integer_products.hpp>
#include <graft/runtime/detail/cpu/movement.hpp>
#include <graft/runtime/detail/cpu/normalization.hpp>
#include <graft/runtime/detail/cpu/pooling.hpp>
#include <graft/runtime/detail/cpu/products.hpp>
#include <graft/runtime/detail/cpu/recurrent.hpp>
#include <graft/runtime/detail/cpu/reduction.hpp>
#include <graft/runtime/detail/cpu/resampling.hpp>
#include <graft/runtime/detail/cpu/rotation.hpp>
#include <graft/runtime/detail/cpu/scanning.hpp>
#include <graft/runtime/detail/cpu/signal.hpp>
#include <graft/runtime/detail/cpu/views.hpp>
#include <graft/runtime/detail/cpu/weight_only.hpp>
#include <graft/runtime/device.hpp>

namespace graft {

template <class>
const device& cpu_device() {
  // The build reads this list: NAME_kernels is defined in <graft/runtime/detail/cpu/NAME.hpp>.
  static const device all{"cpu",
                          {
                              cpu::detail::binary_kernels(),
                              cpu::detail::views_kernels(),
                              cpu::detail::products_kernels(),
                              cpu::detail::integer_products_kernels(),
                              cpu::detail::weight_only_kernels(),
                              cpu::detail::movement_kernels(),
                              cpu::detail::indexing_kernels(),
                              cpu::detail::elementwise_kernels(),
                              cpu::detail::normalization_kernels(),
                              cpu::detail::reduction_kernels(),
                              cpu::detail::pooling_kernels(),
                              cpu::detail::resampling_kernels(),
                              cpu::detail::recurrent_kernels(),
                              cpu::detail::scanning_kernels(),
                              cpu::detail::signal_kernels(),
                              cpu::detail::attention_kernels(),
                              cpu::detail::rotation_kernels(),
                              cpu::detail::codes_kernels(),
                          }};
  return all;
}

}  // namespace graft
