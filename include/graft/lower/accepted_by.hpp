#pragma once

#include <graft/ir/node_filter.hpp>
#include <graft/runtime/device.hpp>

#include <vector>

namespace graft {

/// Takes the nodes that a kernel of one of these devices accepts. Empty if there is no device.
template <class = void>
node_filter accepted_by(std::vector<device> devices);

}  // namespace graft

#ifndef GRAFT_COMPILED
#include <graft/lower/detail/acceptance.hpp>
#endif
