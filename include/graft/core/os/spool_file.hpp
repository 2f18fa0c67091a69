#pragma once

#include <graft/core/os.hpp>

#include <cstddef>
#include <span>

namespace graft::os {

/// A temporary file, to append to and read back without holding it in memory.
class spool_file {
 public:
  void append(std::span<const std::byte> bytes) { file_.append(bytes); }
  void read(std::size_t offset, std::span<std::byte> into) const { file_.read(offset, into); }

 private:
  detail::file file_ = detail::file::create_temporary();
};

}  // namespace graft::os
