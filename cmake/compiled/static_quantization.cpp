#include <graft/quant/detail/job.hpp>

namespace graft::quant {
template detail::result detail::quantize_activations<>(model, const request&);
template statistics detail::gather<>(model, const request&, shard);
}  // namespace graft::quant
