#include <graft/quant/detail/annotation.hpp>
#include <graft/quant/detail/calibration.hpp>
#include <graft/quant/detail/collection.hpp>
#include <graft/quant/detail/realization.hpp>
#include <graft/quant/detail/statistics_format.hpp>

namespace graft::quant {

template void realize<>(model&, thread_pool&);
template void realize_dynamic<>(model&, thread_pool&);
template void drop_markers<>(model&, thread_pool&);
template void annotate<>(model&, const config&);
template void calibrate<>(model&, const statistics&, const calibrator&, const config&, thread_pool&);
template statistics collect<>(const model&, const sample_set&);
template std::string to_bytes<>(const statistics&);
template statistics statistics_from<>(std::span<const std::byte>);
template std::size_t save<>(const statistics&, const std::filesystem::path&);
template statistics load_statistics<>(std::span<const std::filesystem::path>);

}  // namespace graft::quant
