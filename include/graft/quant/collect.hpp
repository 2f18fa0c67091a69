#pragma once

#include <graft/ir/model.hpp>
#include <graft/quant/sample_set.hpp>
#include <graft/quant/statistics.hpp>

namespace graft::quant {

/// Runs a partitioned or annotated model in float, and records each activation that it would round. Only one
/// run's activations exist at a time. The caller fills in `statistics::model`.
template <class = void>
statistics collect(const model& partitioned, const sample_set& samples);

#ifdef GRAFT_COMPILED
extern template statistics collect<>(const model&, const sample_set&);
#endif

}  // namespace graft::quant

#ifndef GRAFT_COMPILED
#include <graft/quant/detail/collection.hpp>
#endif
