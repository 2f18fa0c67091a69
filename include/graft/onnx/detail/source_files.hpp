#pragma once

#include <graft/core/detail/git_lfs.hpp>
#include <graft/core/os/allocation.hpp>
#include <graft/core/os/file_claim.hpp>
#include <graft/core/os/mapped_file.hpp>
#include <graft/core/tensor.hpp>
#include <graft/onnx/detail/data_location.hpp>
#include <graft/onnx/detail/fields.hpp>
#include <graft/onnx/detail/wire_reader.hpp>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <map>
#include <span>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

namespace graft::onnx::detail {

inline shared_bytes copy_of(std::span<const std::byte> bytes) {
  return graft::detail::copy_tensor(element_type::uint8, {to_int(bytes.size())}, bytes,
                                    os::allocate_huge_pages)
      .storage();
}

/// An ONNX file and the external data beside it.
class source_files {
 public:
  /// `path` is empty if the bytes do not come from a file.
  source_files(shared_bytes main, std::filesystem::path path, bool copy)
      : main_{copy ? copy_of(main.bytes) : std::move(main)},
        path_{std::move(path)},
        copy_{copy},
        total_size_{main_.bytes.size()} {
    require(!contents().empty(), "the file is empty");
    graft::detail::refuse_lfs_pointer(contents());
  }

  [[nodiscard]] std::string_view contents() const { return as_chars(main_.bytes); }
  [[nodiscard]] std::size_t total_size() const { return total_size_; }

  /// Keeps outputs from replacing the files that have been opened.
  [[nodiscard]] os::file_claim claim() const {
    if (path_.empty()) return {};
    std::vector<std::filesystem::path> paths{path_};
    for (const auto& [path, file] : by_path_) paths.push_back(path);
    return os::claim_files(std::move(paths), os::file_kind::model);
  }

  /// A share in a part of `contents()`.
  [[nodiscard]] shared_bytes share(std::string_view part) const { return {main_.owner, as_bytes(part)}; }

  /// A few bytes of sparse tensors, function calls or references to external data can ask for any amount of
  /// memory, so they share a budget. `what` is a plural.
  void count_expansion(std::size_t size, std::string_view what) {
    check_expansion(size, what);
    expansion_left_ -= size;
  }

  void check_expansion(std::size_t size, std::string_view what) const {
    require_within_limit(size <= expansion_left_, what, " expand the model by more than the limit of ",
                         limits::expansion >> 30U, " GiB");
  }

  /// The bytes that the `external_data` entries of a TensorProto point to.
  shared_bytes external_data(std::string_view tensor_message, std::size_t expected_size) {
    std::string_view location;
    std::size_t offset = 0;
    std::size_t length = expected_size;
    for (const field& f : fields{tensor_message}) {
      if (f.number != tensor_proto::external_data) continue;
      const std::string_view key = bytes_field(f.bytes(), entry_proto::key);
      const std::string_view value = bytes_field(f.bytes(), entry_proto::value);
      if (key == "location") location = value;
      if (key == "offset") offset = parse_size(key, value);
      if (key == "length") length = parse_size(key, value);
    }
    auto& [file, free_bytes] = open(location);
    require(offset <= file.bytes.size() && length <= file.bytes.size() - offset, "the external data '",
            location, "' is truncated: it has ", file.bytes.size(), " bytes, and the tensor takes ", length,
            " from offset ", offset);
    const std::size_t free = std::min(length, free_bytes);
    free_bytes -= free;
    count_expansion(length - free, "tensors that share external data");
    return file.slice(offset, length);
  }

 private:
  struct external_file {
    shared_bytes contents;
    std::size_t free_bytes = 0;  ///< How many more its tensors may take before they count as expansion.
  };

  static std::size_t parse_size(std::string_view key, std::string_view digits) {
    std::size_t size = 0;
    const auto [end, problem] = std::from_chars(digits.data(), digits.data() + digits.size(), size);
    require(problem == std::errc{} && end == digits.data() + digits.size(), "the external data has the ", key,
            " '", digits, "', which is not a size");
    return size;
  }

  /// Opens each file once, by however many names.
  external_file& open(std::string_view location) {
    external_file*& known = by_location_[location];
    if (known != nullptr) return *known;
    const std::filesystem::path path = locate_data(path_, location);
    const auto [entry, is_new] = by_path_.try_emplace(path);
    if (is_new) {
      const shared_bytes file = os::map_releasable_file(path);
      graft::detail::refuse_lfs_pointer(as_chars(file.bytes), text("the external data '", location, "'"));
      total_size_ += file.bytes.size();
      entry->second = {copy_ ? copy_of(file.bytes) : file, limits::external_reuse * file.bytes.size()};
    }
    return *(known = &entry->second);
  }

  shared_bytes main_;
  std::filesystem::path path_;
  bool copy_;
  std::size_t total_size_;
  std::size_t expansion_left_ = limits::expansion;
  std::map<std::filesystem::path, external_file> by_path_;
  std::unordered_map<std::string_view, external_file*> by_location_;
};

}  // namespace graft::onnx::detail
