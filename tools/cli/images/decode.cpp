#include "decode.hpp"

#include <graft/core/detail/git_lfs.hpp>
#include <graft/core/error.hpp>

#include "codec.hpp"
#include "orientation.hpp"

namespace graft::cli {

image decode_image(std::string_view file) {
  require(!file.empty(), "the file is empty");
  detail::refuse_lfs_pointer(file);
  const std::optional<image_format> format = format_of(file);
  require(format.has_value(), "its contents are not ", image_formats, "; convert it to one of those");
  return upright(decode_stored(file, *format));
}

}  // namespace graft::cli
