#include <graft/detail/partitioner.hpp>

namespace graft {
template partition_report partition<>(model&, const node_filter&, const partition_options&);
}  // namespace graft
