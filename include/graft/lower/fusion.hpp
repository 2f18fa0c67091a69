#pragma once

#include <graft/passes/fusion_options.hpp>
#include <graft/pattern/rule_set.hpp>

namespace graft::lower {

/// <graft/lower/fusion/NAME.hpp> specializes this, and <graft/lower/fusions.hpp> lists it.
template <fixed_string Name>
inline constexpr auto fusion_set = nullptr;

}  // namespace graft::lower
