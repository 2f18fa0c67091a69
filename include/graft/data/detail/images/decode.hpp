#pragma once

#include <graft/core/detail/git_lfs.hpp>
#include <graft/core/error.hpp>
#include <graft/data/detail/images/image.hpp>
#include <graft/data/detail/images/orientation.hpp>
#include <graft/data/detail/images/stored_image.hpp>
#include <graft/data/images.hpp>

#include <optional>
#include <string_view>

namespace graft::data::detail {

/// The upright picture in a file of one of the `image_formats`, as 8-bit red, green and blue. Alpha is
/// dropped.
inline image decode_image(std::string_view file, image_decoder decode) {
  require(!file.empty(), "the file is empty");
  graft::detail::refuse_lfs_pointer(file);
  const std::optional<image_format> format = format_of(file);
  require(format.has_value(), "its contents are not ", image_formats, "; convert it to one of those");
  return upright(decode(file, *format));
}

}  // namespace graft::data::detail
