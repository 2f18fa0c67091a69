#pragma once

#include <graft/ir/graph.hpp>

namespace graft::ir {

/// Gives the readers, the name and the declaration of a value to a new one of the same type and shape.
inline void supersede(value& old, value& result) {
  result.name = old.name;
  if (old.declared) result.declared = old.declared;
  old.replace_uses_with(result);
}

}  // namespace graft::ir
