#pragma once

#include <graft/ir/graph.hpp>

#include <algorithm>
#include <initializer_list>
#include <string_view>

namespace graft::detail {

/// By name, so that this layer compiles no operator.
inline bool is_one_of(const ir::node& n, std::initializer_list<std::string_view> names) {
  return n.op().domain.empty() && std::find(names.begin(), names.end(), n.op().name) != names.end();
}

}  // namespace graft::detail
