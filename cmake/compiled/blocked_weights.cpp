#include <graft/quant/blocked_weights.hpp>

template std::vector<graft::weights::tensor_report> graft::quant::detail::quantize_blocks<>(
    model&, const block_request&, weights::detail::exclusions&);
