#pragma once

#include <graft/ops/arithmetic.hpp>
#include <graft/ops/internal/channel_moments.hpp>
#include <graft/pattern/rewriter.hpp>

#include <cstdint>
#include <vector>

namespace graft::passes::detail {

/// A group norm of images whose channels come last, as one pass for the moments and then plain arithmetic,
/// which joins the cluster that follows. `scale` may be null.
inline ir::value* standardized(pattern::rewriter& builder, ir::value* images, ir::value* scale,
                               std::int64_t group_size, float epsilon) {
  using moments = ops::channel_moments;
  const std::vector<ir::value*> found = builder.add_node(
      descriptor_of<moments>(), {&images, 1},
      make_attributes<moments>(attr<"epsilon"> = epsilon, attr<"group_size"> = group_size), 2);
  return builder.add<ops::mul>({builder.add<ops::sub>({images, found[0]}),
                                scale != nullptr ? builder.add<ops::mul>({found[1], scale}) : found[1]});
}

}  // namespace graft::passes::detail
