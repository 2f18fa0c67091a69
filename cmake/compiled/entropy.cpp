#include <graft/codec/detail/weight_coder.hpp>

namespace graft::entropy {
template tensor encode_weight<>(std::span<const std::int32_t>, const weight_grid&, thread_pool&);
template void add_product<>(const thin_product&, float, std::size_t, std::span<float>, thread_pool&);
template void decode_weight<>(std::span<const std::byte>, std::span<float>, thread_pool&);
}  // namespace graft::entropy
