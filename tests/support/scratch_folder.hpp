#pragma once

#include <graft/core/os/mapped_file.hpp>
#include <graft/core/os/output_file.hpp>

#include <filesystem>
#include <string>
#include <string_view>

namespace graft::test {

/// An empty folder that is removed with this object.
class scratch_folder {
 public:
  scratch_folder() {
    std::string name = (std::filesystem::temp_directory_path() / "graft-test-XXXXXX").string();
    require(::mkdtemp(name.data()) != nullptr, "cannot create ", name);
    path_ = name;
  }
  scratch_folder(const scratch_folder&) = delete;
  scratch_folder& operator=(const scratch_folder&) = delete;
  ~scratch_folder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(std::string_view name) const { return path_ / name; }
  [[nodiscard]] std::ptrdiff_t file_count() const {
    return std::distance(std::filesystem::directory_iterator{path_}, {});
  }

 private:
  std::filesystem::path path_;
};

inline void write_file(const std::filesystem::path& path, std::string_view contents) {
  os::output_file file{path};
  file.write(contents);
  file.commit();
}

inline std::string read_file(const std::filesystem::path& path) {
  const shared_bytes file = os::map_file(path);
  return {reinterpret_cast<const char*>(file.bytes.data()), file.bytes.size()};
}

}  // namespace graft::test
