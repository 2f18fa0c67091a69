#pragma once

#include <graft/core/error.hpp>

#include <string_view>

namespace graft::detail {

/// A clone made without Git LFS has a few lines of text in place of each large file.
inline void refuse_lfs_pointer(std::string_view contents, std::string_view subject = "the file") {
  require(!contents.starts_with("version https://git-lfs"), subject,
          " is a Git LFS pointer; fetch its contents with 'git lfs pull'");
}

}  // namespace graft::detail
