#pragma once

#include <graft/core/os.hpp>
#include <graft/core/tensor.hpp>
#include <graft/onnx/detail/fields.hpp>
#include <graft/onnx/detail/wire_reader.hpp>

#include <charconv>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

namespace graft::onnx::detail {

inline shared_bytes copy_of(std::span<const std::byte> bytes) {
  return tensor::of<std::uint8_t>({to_int(bytes.size())},
                                  {reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()})
      .storage();
}

/// An ONNX file and the external data beside it.
class source_files {
 public:
  static constexpr std::size_t largest_expansion = std::size_t{2} << 30U;

  /// `path` is empty if the bytes do not come from a file.
  source_files(shared_bytes main, std::filesystem::path path, bool copy)
      : main_{copy ? copy_of(main.bytes) : std::move(main)},
        path_{std::move(path)},
        copy_{copy},
        total_size_{main_.bytes.size()} {
    require(!contents().empty(), "the file is empty");
    require(!contents().starts_with("version https://git-lfs"),
            "the file is a Git LFS pointer; fetch its contents with 'git lfs pull'");
  }

  [[nodiscard]] std::string_view contents() const { return as_chars(main_.bytes); }
  [[nodiscard]] std::size_t total_size() const { return total_size_; }

  /// A share in a part of `contents()`.
  [[nodiscard]] shared_bytes share(std::string_view part) const { return {main_.owner, as_bytes(part)}; }

  /// A few bytes of sparse tensors or function calls can ask for any amount of memory, so they share a
  /// budget.
  bool allow_expansion(std::size_t size) {
    if (size > expansion_left_) return false;
    expansion_left_ -= size;
    return true;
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
    const shared_bytes& file = open(location);
    require(offset <= file.bytes.size() && length <= file.bytes.size() - offset, "the external data '",
            location, "' is truncated: it has ", file.bytes.size(), " bytes, and the tensor takes ", length,
            " from offset ", offset);
    return file.slice(offset, length);
  }

 private:
  static std::size_t parse_size(std::string_view key, std::string_view digits) {
    std::size_t size = 0;
    const auto [end, problem] = std::from_chars(digits.data(), digits.data() + digits.size(), size);
    require(problem == std::errc{} && end == digits.data() + digits.size(), "the external data has the ", key,
            " '", digits, "', which is not a size");
    return size;
  }

  /// With links followed, as far as the path exists.
  static std::filesystem::path resolved(const std::filesystem::path& path) {
    std::error_code problem;
    std::filesystem::path real = std::filesystem::weakly_canonical(std::filesystem::absolute(path), problem);
    require(!problem, "cannot open '", path.string(), "': ", problem.message());
    return real;
  }

  static bool lies_in(const std::filesystem::path& file, const std::filesystem::path& folder) {
    return file.native().starts_with((folder / "").native());
  }

  [[nodiscard]] std::filesystem::path locate(std::string_view location) const {
    require(!location.empty() && location.find('\0') == std::string_view::npos,
            "the external data has no valid location");
    require(!path_.empty(), "the external data '", location, "' cannot be found for a model read from bytes");
    const std::filesystem::path relative{location};
    const std::filesystem::path folder = std::filesystem::absolute(path_).parent_path();
    std::filesystem::path file = resolved(folder / relative);
    // In a download cache, both the model and its data are links into one other folder.
    const bool beside_model = lies_in(file, resolved(folder)) || lies_in(file, resolved(path_).parent_path());
    require(relative.is_relative() && *relative.lexically_normal().begin() != ".." && beside_model,
            "the external data '", location, "' lies outside the model's folder");
    std::error_code ignored;
    require(std::filesystem::exists(file, ignored), "the external data '", file.string(), "' is missing");
    return file;
  }

  const shared_bytes& open(std::string_view location) {
    if (const auto known = external_.find(location); known != external_.end()) return known->second;
    const shared_bytes file = os::map_releasable_file(locate(location));
    require(!as_chars(file.bytes).starts_with("version https://git-lfs"), "the external data '", location,
            "' is a Git LFS pointer; fetch its contents with 'git lfs pull'");
    total_size_ += file.bytes.size();
    return external_[location] = copy_ ? copy_of(file.bytes) : file;
  }

  shared_bytes main_;
  std::filesystem::path path_;
  bool copy_;
  std::size_t total_size_;
  std::size_t expansion_left_ = largest_expansion;
  std::unordered_map<std::string_view, shared_bytes> external_;
};

}  // namespace graft::onnx::detail
