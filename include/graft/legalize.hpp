#pragma once

#include <graft/ir/model.hpp>
#include <graft/ir/node_filter.hpp>
#include <graft/pattern/matching.hpp>
#include <graft/pattern/rewrite.hpp>

namespace graft {

/// Lowers each node that `supported` does not take, in subgraphs and local functions too, until none is left.
/// It passes over constants, and the regions that `partition` has made.
///
/// Only the lowerings apply, and only to matches that have such a node; of the catalogue, just inlining and
/// folding. A lowering is required, so it applies however it rounds and however much the constants grow, and
/// raises the model's opset if it has to. Otherwise this fails, naming each node that is left and why, and
/// the model is as it was. No later rule of Graft's undoes a lowering.
template <class = void>
rewrite_report legalize(model& m, const node_filter& supported, const pattern::rule_table& lowerings,
                        const rewrite_options& options = {});

}  // namespace graft

#ifndef GRAFT_COMPILED
#include <graft/detail/legalizer.hpp>
#endif
