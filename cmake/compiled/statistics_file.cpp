#include <graft/quant/statistics_file.hpp>

template std::size_t graft::quant::save<>(const statistics&, const std::filesystem::path&);
template graft::quant::statistics graft::quant::load_statistics<>(std::span<const std::filesystem::path>);
