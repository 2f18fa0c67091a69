#pragma once

#include <graft/runtime/cpu/integer_products.hpp>
#include <graft/runtime/cpu/products.hpp>
#include <graft/runtime/cpu/views.hpp>
#include <graft/runtime/device.hpp>

namespace graft {

template <class>
const device& cpu_device() {
  // The build reads this list: NAME_kernels is defined in <graft/runtime/cpu/NAME.hpp>.
  static const device all{"cpu",
                          {
                              cpu::detail::views_kernels(),
                              cpu::detail::products_kernels(),
                              cpu::detail::integer_products_kernels(),
                          }};
  return all;
}

}  // namespace graft
