#pragma once

#include <graft/core/samples.hpp>
#include <graft/data/sample_options.hpp>

#include "arguments.hpp"
#include "folder.hpp"

namespace graft::cli {

/// The images as samples for a model with these inputs. Each is decoded when its run is reached, and those of
/// one folder are one stream, like the frames of a video. Says how they are prepared, and what is left out.
sample_source open_images(const image_folder& found, const image_arguments& arguments,
                          const model_interface& ports, const data::sample_options& options);

}  // namespace graft::cli
