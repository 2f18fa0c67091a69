#pragma once

#include <graft/core/thread_pool.hpp>
#include <graft/ir/model.hpp>
#include <graft/quant/calibrators.hpp>
#include <graft/quant/config.hpp>
#include <graft/quant/statistics.hpp>

namespace graft::quant {

/// Sets the limits of an annotated model's FakeQuantize nodes: those of activations by `method`, and those of
/// weights symmetrically for each output channel. The model is then a simulation: it runs in float, and
/// rounds as the integer one will, but for the few pairs of weights that `realize` clips.
template <class = void>
void calibrate(model& m, const statistics& seen, const calibrator& method = least_error{},
               const config& how = {}, thread_pool& pool = thread_pool::serial());

#ifdef GRAFT_COMPILED
extern template void calibrate<>(model&, const statistics&, const calibrator&, const config&, thread_pool&);
#endif

}  // namespace graft::quant

#ifndef GRAFT_COMPILED
#include <graft/quant/detail/calibration.hpp>
#endif
