#pragma once

#include <graft/passes/channels_last.hpp>
#include <graft/passes/fuse.hpp>
#include <graft/passes/mixed_precision.hpp>
#include <graft/passes/pipeline.hpp>
#include <graft/passes/remove_barriers.hpp>
#include <graft/passes/resolve_variants.hpp>
#include <graft/passes/selective_quantize.hpp>
#include <graft/passes/subgraph_rewrite.hpp>

namespace graft::lower {

/// What `compile` runs after `optimize`.
inline constexpr pipeline standard_pipeline{passes::channels_last{},    passes::subgraph_rewrite{},
                                            passes::mixed_precision{},  passes::selective_quantize{},
                                            passes::resolve_variants{}, passes::fuse{},
                                            passes::remove_barriers{}};

}  // namespace graft::lower
