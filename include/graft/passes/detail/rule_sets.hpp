#pragma once

#include <graft/passes/fusion_options.hpp>
#include <graft/pattern/rule_set.hpp>
#include <graft/pattern/variants.hpp>

namespace graft::passes::detail {

/// passes/variants/NAME.hpp specializes this, and variant_order.hpp lists it.
template <fixed_string Name>
inline constexpr auto variant_set = nullptr;

/// passes/fusion/NAME.hpp specializes this, and fusion_stages.hpp lists it.
template <fixed_string Name>
inline constexpr auto fusion_set = nullptr;

}  // namespace graft::passes::detail
