#pragma once

#include <graft/ops/arithmetic.hpp>
#include <graft/ops/conversion.hpp>
#include <graft/ops/movement.hpp>
#include <graft/ops/reshaping.hpp>
#include <graft/runtime/device.hpp>

#include <string_view>
#include <type_traits>

namespace graft::cpu::detail {

/// An operator that leaves every element where it is.
template <class Op>
struct view_kernel {
  using op = Op;
  static constexpr std::string_view name = "view";
  static constexpr aliasing aliases = aliasing::view;
  static bool accepts(request<op> node) { return bit_width(node.input(0).type) != 0; }
};

/// A conversion that changes no bits.
template <class Op>
struct idle_cast_kernel : view_kernel<Op> {
  static bool accepts(request<Op> node) {
    const element_type from = node.input(0).type;
    const element_type to = node.outputs[0].type;
    // Integers wrap around, and BitCast has only to make valid booleans.
    const bool keeps_bits = std::is_same_v<Op, ops::bit_cast>
                                ? to != element_type::boolean
                                : from == to || (is_integer(from) && is_integer(to));
    return keeps_bits && bit_width(from) != 0 && bit_width(from) == bit_width(to);
  }
};

/// An operator of any number of inputs that has just one.
template <class Op>
struct lone_input_kernel : view_kernel<Op> {
  static bool accepts(request<Op> node) { return node.inputs.size() == 1 && view_kernel<Op>::accepts(node); }
};

template <class = void>
kernel_set views_kernels() {
  return kernels<view_kernel<ops::identity>, view_kernel<ops::reshape>, view_kernel<ops::flatten>,
                 view_kernel<ops::squeeze>, view_kernel<ops::unsqueeze>, idle_cast_kernel<ops::cast>,
                 idle_cast_kernel<ops::cast_like>, idle_cast_kernel<ops::bit_cast>,
                 lone_input_kernel<ops::concat>, lone_input_kernel<ops::sum>, lone_input_kernel<ops::min>,
                 lone_input_kernel<ops::max>>();
}

}  // namespace graft::cpu::detail
