#pragma once

#include <graft/core/detail/git_lfs.hpp>
#include <graft/core/os/mapped_file.hpp>
#include <graft/data/detail/npy_format.hpp>
#include <graft/data/detail/zip.hpp>
#include <graft/data/file_names.hpp>
#include <graft/onnx/load.hpp>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

// The arrays in one file of samples, whatever its format.
namespace graft::data::detail {

struct stored_array {
  std::string name;  ///< That of its file, if it has none.
  std::function<tensor()> read;
};

enum class array_format : std::uint8_t { single, npz, pb_folder };

struct stored_arrays {
  array_format format;
  std::vector<stored_array> arrays;
};

inline stored_array in_memory(std::string name, tensor array) {
  return {std::move(name), [array = std::move(array)] { return array; }};
}

inline std::string pb_name(std::size_t position) { return text("input_", position, ".pb"); }

inline stored_arrays open_pb_folder(const std::filesystem::path& folder) {
  stored_arrays found{array_format::pb_folder, {}};
  std::error_code failure;
  for (const std::filesystem::path& file : visible_entries(folder, failure)) {
    if (!is_pb_input(file)) continue;
    auto [name, array] = onnx::read_tensor(file);
    if (name.empty()) name = file.filename().string();
    found.arrays.push_back(in_memory(std::move(name), std::move(array)));
  }
  require(!failure, "cannot list '", folder.string(), "': ", failure.message());
  return found;
}

/// Members are unpacked only when they are read.
inline stored_arrays open_npz(const shared_bytes& file, zip_codec codec) {
  const auto archive = std::make_shared<const zip_reader>(file);
  stored_arrays found{array_format::npz, {}};
  for (const zip_reader::entry& member : archive->entries()) {
    if (!member.name.ends_with(".npy")) continue;
    const std::string name = member.name.substr(0, member.name.size() - 4);
    found.arrays.push_back({name, [archive, &member, name, codec] {
                              try {
                                return read_npy(archive->contents(member, codec));
                              } catch (const error& e) {
                                fail("the array '", name, "': ", e.cause());
                              }
                            }});
  }
  require(!found.arrays.empty() || archive->entries().empty(),
          "the archive holds no NumPy arrays; unpack it, or save the samples with numpy.savez");
  return found;
}

/// `path` is a NumPy file, a .pb file, or a folder with `input_0.pb`.
inline stored_arrays open_arrays(const std::filesystem::path& path, zip_codec codec) {
  const auto single = [&](tensor array) {
    return stored_arrays{array_format::single, {in_memory(path.filename().string(), std::move(array))}};
  };
  if (is_pb_folder(path)) return open_pb_folder(path);
  if (has_extension(path, {".pb"})) return single(onnx::read_tensor(path).value);
  const shared_bytes file = os::map_file(path);
  const std::string_view start = as_text(file.bytes);
  if (start.starts_with(npy_magic)) return single(read_npy(file));
  graft::detail::refuse_lfs_pointer(start);
  require(start.empty() || start.starts_with("PK"), "not a NumPy .npy or .npz file");
  return open_npz(file, codec);
}

}  // namespace graft::data::detail
