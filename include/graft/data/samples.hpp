#pragma once

#include <graft/core/samples.hpp>
#include <graft/data/detail/zip_codec.hpp>
#include <graft/data/sample_options.hpp>
#include <graft/ir/interface.hpp>

#include <cstddef>
#include <filesystem>
#include <functional>
#include <set>
#include <string>

namespace graft::data {
namespace detail {

template <class = void>
sample_source open_sample_files(const std::filesystem::path& path, const model_interface& ports,
                                const sample_options& options, zip_codec codec);

template <class = void>
std::set<std::string> list_array_names(const std::filesystem::path& path);

}  // namespace detail

// Two names, so that one program may have sources with the macro and without.
#ifdef GRAFT_WITH_ZLIB
inline namespace with_zlib {
#else
inline namespace without_zlib {
#endif

/// The samples at `path` for a model with these inputs: a .npz or .npy file, a folder in ONNX's `input_0.pb`
/// layout, or a folder with any of those at any depth. Files are mapped one at a time, as they are reached,
/// and no output may replace one while the source lives. For compressed .npz files, define GRAFT_WITH_ZLIB
/// and link zlib.
inline sample_source open_samples(const std::filesystem::path& path, const model_interface& ports,
                                  const sample_options& options = {}) {
  return detail::open_sample_files(path, ports, options, detail::available_codec);
}

}  // namespace with_zlib or without_zlib

/// Samples from `count` sets of arrays, each of which is treated like a .npz file: converted to the inputs'
/// types, and cut into runs. With carried state they are one stream. `read` may be called on any thread.
template <class = void>
sample_source samples_of(std::size_t count, std::function<named_tensors(std::size_t index)> read,
                         const model_interface& ports, const sample_options& options = {});

/// The array in the type of an input, as for samples. Fails if that would lose more than a float's precision.
template <class = void>
tensor converted_for(const interface_port& port, const tensor& array);

/// The names that the samples at `path` give their arrays, for `load_options::keep_overridable`.
inline std::set<std::string> array_names(const std::filesystem::path& path) {
  return detail::list_array_names(path);
}

}  // namespace graft::data

#ifndef GRAFT_COMPILED
#include <graft/data/detail/sample_opening.hpp>
#endif
