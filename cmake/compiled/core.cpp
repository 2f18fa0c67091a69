#include <graft/core/detail/conversion_loops.hpp>
#include <graft/core/detail/dim_algebra.hpp>

namespace graft::detail {
template void convert_elements<>(element_type, const std::byte*, element_type, std::byte*, std::size_t);
template dim combine_dims<>(dim_operation, const dim&, const dim&);
template dim dim_of_factor<>(dim_factor);
}  // namespace graft::detail
