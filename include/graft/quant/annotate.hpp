#pragma once

#include <graft/ir/model.hpp>
#include <graft/quant/config.hpp>
#include <graft/quant/quantizer.hpp>

namespace graft::quant {

/// Puts a FakeQuantize, with its limits still free, at each marker of a partitioned model, and on the weight
/// of each product that reads one.
template <class = void>
void annotate(model& m, const config& how = {});

#ifdef GRAFT_COMPILED
extern template void annotate<>(model&, const config&);
#endif

}  // namespace graft::quant

#ifndef GRAFT_COMPILED
#include <graft/quant/detail/annotation.hpp>
#endif
