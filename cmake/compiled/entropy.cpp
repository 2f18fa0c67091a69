#include <graft/codec/weight_stream.hpp>

template graft::tensor graft::entropy::encode_weight<>(std::span<const std::int32_t>, const weight_grid&,
                                                       thread_pool&);
template void graft::entropy::decode_weight<>(std::span<const std::byte>, std::span<float>, thread_pool&);
