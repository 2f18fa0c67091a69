#pragma once

#include <graft/quant/statistics.hpp>

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>

namespace graft::quant {

/// In the format of docs/internals/statistics-format.md. Equal statistics give equal bytes.
template <class = void>
std::string to_bytes(const statistics& all);

/// Reads what `to_bytes` made.
template <class = void>
statistics statistics_from(std::span<const std::byte> bytes);

/// Returns the size of the file.
template <class = void>
std::size_t save(const statistics& all, const std::filesystem::path& path);

/// Reads the files and merges them. The same shard twice is an error.
template <class = void>
statistics load_statistics(std::span<const std::filesystem::path> paths);

#ifdef GRAFT_COMPILED
extern template std::string to_bytes<>(const statistics&);
extern template statistics statistics_from<>(std::span<const std::byte>);
extern template std::size_t save<>(const statistics&, const std::filesystem::path&);
extern template statistics load_statistics<>(std::span<const std::filesystem::path>);
#endif

}  // namespace graft::quant

#ifndef GRAFT_COMPILED
#include <graft/quant/detail/statistics_format.hpp>
#endif
