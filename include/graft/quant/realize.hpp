#pragma once

#include <graft/core/thread_pool.hpp>
#include <graft/ir/model.hpp>

namespace graft::quant {

/// Turns a calibrated model into standard ONNX: QuantizeLinear and DequantizeLinear around activations, int8
/// weights whose pairs are bounded, and int32 biases. It raises the opset to 13, or to 21 for 16-bit
/// activations.
template <class = void>
void realize(model& m, thread_pool& pool = thread_pool::serial());

/// The same for a model that was partitioned with `config::dynamic`. Only its weights need limits.
template <class = void>
void realize_dynamic(model& m, thread_pool& pool = thread_pool::serial());

/// Instead of `realize`: keeps the FakeQuantize nodes, and drops the markers, which no file can hold.
template <class = void>
void drop_markers(model& m, thread_pool& pool = thread_pool::serial());

#ifdef GRAFT_COMPILED
extern template void realize<>(model&, thread_pool&);
extern template void realize_dynamic<>(model&, thread_pool&);
extern template void drop_markers<>(model&, thread_pool&);
#endif

}  // namespace graft::quant

#ifndef GRAFT_COMPILED
#include <graft/quant/detail/realization.hpp>
#endif
