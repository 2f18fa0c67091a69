#pragma once

#include <graft/ir/detail/copy.hpp>
#include <graft/ir/model.hpp>

#include <memory>

namespace graft::detail {

template <class>
std::unique_ptr<ir::graph> copy_of(const ir::graph& original) {
  auto copy = std::make_unique<ir::graph>();
  ir::copier{}.copy_graph(original, *copy);
  return copy;
}

}  // namespace graft::detail
