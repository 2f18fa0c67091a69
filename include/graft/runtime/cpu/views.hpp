#pragma once

#include <graft/ops/conversion.hpp>
#include <graft/ops/reshaping.hpp>
#include <graft/runtime/device.hpp>

#include <string_view>

namespace graft::cpu::detail {

/// An operator that leaves every element where it is.
template <class Op>
struct view_kernel {
  using op = Op;
  static constexpr std::string_view name = "view";
  static constexpr aliasing aliases = aliasing::view;
  static bool accepts(request<op> node) { return bit_width(node.input(0).type) != 0; }
};

template <class = void>
kernel_set views_kernels() {
  return kernels<view_kernel<ops::identity>, view_kernel<ops::reshape>, view_kernel<ops::flatten>,
                 view_kernel<ops::squeeze>, view_kernel<ops::unsqueeze>>();
}

}  // namespace graft::cpu::detail
