#pragma once

#include <graft/core/samples.hpp>
#include <graft/data/detail/sample_files.hpp>
#include <graft/data/sample_options.hpp>
#include <graft/ir/interface.hpp>

#ifdef GRAFT_WITH_ZLIB
#include <graft/data/detail/zlib.hpp>
#endif

#include <filesystem>
#include <memory>

namespace graft::data {
namespace detail {

template <class = void>
sample_source open_sample_files(const std::filesystem::path& path, const model_interface& ports,
                                const sample_options& options, inflater inflate) {
  std::shared_ptr<const sample_files> files;
  try {
    files = std::make_shared<const sample_files>(
        sample_files{list_sample_files(path), {ports.inputs, options, inflate}, options});
  } catch (const error& e) {
    throw e.in_stage("reading " + path.string());
  }
  return sample_source{[files]() -> sample_source::reader { return sample_reader{files}; }};
}

#ifdef GRAFT_COMPILED
extern template sample_source open_sample_files<>(const std::filesystem::path&, const model_interface&,
                                                  const sample_options&, inflater);
#endif

}  // namespace detail

// Two names, so that one program may have sources with the macro and without.
#ifdef GRAFT_WITH_ZLIB
inline namespace with_zlib {
inline constexpr detail::inflater npz_inflater = detail::inflate_with_zlib;
#else
inline namespace without_zlib {
inline constexpr detail::inflater npz_inflater = nullptr;
#endif

/// The samples at `path` for a model with these inputs: a .npz or .npy file, a folder of those, a folder in
/// ONNX's `input_0.pb` layout, or a folder of such folders. Files are mapped one at a time, as they are
/// reached. For compressed .npz files, define GRAFT_WITH_ZLIB and link zlib.
inline sample_source open_samples(const std::filesystem::path& path, const model_interface& ports,
                                  const sample_options& options = {}) {
  return detail::open_sample_files(path, ports, options, npz_inflater);
}

}  // namespace with_zlib or without_zlib
}  // namespace graft::data
