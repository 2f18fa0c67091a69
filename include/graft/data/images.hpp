#pragma once

#include <graft/core/samples.hpp>
#include <graft/data/image_options.hpp>
#include <graft/data/sample_options.hpp>
#include <graft/ops/interface.hpp>

#include <cstdint>
#include <filesystem>
#include <string_view>
#include <vector>

// Samples from JPEG, PNG, WebP, GIF and BMP files. Link graft::images, which brings the decoders.
namespace graft::data {

/// What a file, or a folder with all its subfolders, holds. Each list is in natural order.
struct image_folder {
  std::filesystem::path path;
  std::vector<std::filesystem::path> images = {};
  std::vector<std::filesystem::path> undecodable = {};  ///< Images by their extension, in other formats.
  std::vector<std::filesystem::path> arrays = {};
  std::vector<std::filesystem::path> others = {};    ///< Other files, but not hidden ones.
  std::vector<std::filesystem::path> unlisted = {};  ///< Folders that cannot be read.
};

/// Follows links, and enters each folder once.
template <class = void>
image_folder find_images(const std::filesystem::path& path);

namespace detail {

struct stored_image;
enum class image_format : std::uint8_t;

/// The first picture in a file.
template <class = void>
stored_image decode_stored(std::string_view file, image_format format);

/// Passed down as a pointer, so that graft::compiled needs no image library.
using image_decoder = stored_image (*)(std::string_view, image_format);

template <class = void>
sample_source open_image_files(const image_folder& found, const model_interface& ports,
                               const image_options& images, const sample_options& options,
                               image_decoder decode);

}  // namespace detail

/// The images as samples for a model that needs only one input. Each is decoded when its run is reached, and
/// those of one folder are one stream, like the frames of a video. `options.diagnostics` is told how they are
/// prepared, and what is left out.
inline sample_source open_images(const image_folder& found, const model_interface& ports,
                                 const image_options& images = {}, const sample_options& options = {}) {
  return detail::open_image_files(found, ports, images, options, detail::decode_stored<>);
}

}  // namespace graft::data

#ifndef GRAFT_COMPILED
#include <graft/data/detail/images/folder.hpp>
#include <graft/data/detail/images/samples.hpp>
#endif

#ifndef GRAFT_COMPILED_IMAGES
#include <graft/data/detail/decoders/dispatch.hpp>
#endif
