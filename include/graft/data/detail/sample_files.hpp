#pragma once

#include <graft/core/git_lfs.hpp>
#include <graft/core/os/mapped_file.hpp>
#include <graft/core/spelling.hpp>
#include <graft/data/detail/file_runs.hpp>
#include <graft/data/detail/zip.hpp>
#include <graft/data/file_names.hpp>
#include <graft/data/npy.hpp>
#include <graft/onnx/load.hpp>

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

// Which files hold samples, and which array in one is for which input.
namespace graft::data::detail {

/// Each is a NumPy file, a .pb file, or a folder with `input_0.pb`.
inline std::vector<std::filesystem::path> list_sample_files(const std::filesystem::path& path) {
  std::error_code failure;
  const bool is_folder = std::filesystem::is_directory(path, failure);
  require(!failure, "cannot open '", path.string(), "': ", failure.message());
  if (!is_folder || is_pb_folder(path)) return {path};
  std::vector<std::filesystem::path> files = visible_entries(path, failure);
  require(!failure, "cannot list '", path.string(), "': ", failure.message());
  std::erase_if(files, [](const std::filesystem::path& file) { return !is_sample_file(file); });
  require(!files.empty(), "the folder holds no .npy, .npz or input_0.pb");
  return files;
}

/// Reads the arrays of a file that a model's inputs need, under the names of those inputs.
class array_finder {
 public:
  array_finder(std::vector<interface_port> ports, const sample_options& options, inflater inflate)
      : ports_{std::move(ports)}, inflate_{inflate} {
    for (const interface_port& port : ports_) {
      if (!port.has_default && !is_carried(port, options)) required_.push_back(port);
    }
  }

  [[nodiscard]] const std::vector<interface_port>& ports() const { return ports_; }

  [[nodiscard]] named_tensors read(const std::filesystem::path& path) const {
    if (is_pb_folder(path)) return from_pb_folder(path);
    if (has_extension(path, {".pb"})) return for_only_input(onnx::read_tensor(path).value);
    const shared_bytes file = os::map_file(path);
    const std::string_view start = as_text(file.bytes);
    if (start.starts_with(npy_magic)) return for_only_input(read_npy(file));
    graft::detail::refuse_lfs_pointer(start);
    require(start.empty() || start.starts_with("PK"), "not a NumPy .npy or .npz file");
    return from_npz(zip_reader{file});
  }

 private:
  [[nodiscard]] named_tensors for_only_input(tensor array) const {
    require(required_.size() == 1, "the file holds one array, but the model's inputs are ",
            quoted_names(required_), "; use a .npz with an array for each");
    return {{required_[0].name, std::move(array)}};
  }

  [[nodiscard]] named_tensors from_npz(const zip_reader& archive) const {
    std::vector<zip_reader::entry> members = archive.entries();
    std::erase_if(members, [](const zip_reader::entry& member) { return !member.name.ends_with(".npy"); });
    require(!members.empty() || archive.entries().empty(),
            "the archive holds no NumPy arrays; unpack it, or save the samples with numpy.savez");
    for (zip_reader::entry& member : members) member.name.resize(member.name.size() - 4);
    named_tensors arrays;
    for (const interface_port& port : ports_) {
      const zip_reader::entry* member = find_named(members, port.name);
      // numpy.savez calls its positional arguments arr_0, arr_1 and so on.
      if (const interface_port* needed = find_named(required_, port.name);
          needed != nullptr && member == nullptr) {
        member = find_named(members, text("arr_", needed - required_.data()));
        if (member == nullptr)
          fail("no array is named after the input '", port.name, "' (", port, "); found ",
               quoted_names(members), did_you_mean(port.name, members, &zip_reader::entry::name));
      }
      if (member == nullptr) continue;
      try {
        arrays.push_back({port.name, read_npy(archive.contents(*member, inflate_))});
      } catch (const error& e) {
        fail("the array '", member->name, "': ", e.cause());
      }
    }
    return arrays;
  }

  /// A tensor goes to the input that it is named after, or else to the one in its place.
  [[nodiscard]] named_tensors from_pb_folder(const std::filesystem::path& folder) const {
    named_tensors stored;
    std::error_code ignored;
    for (std::size_t i = 0; std::filesystem::exists(folder / text("input_", i, ".pb"), ignored); ++i)
      stored.push_back(onnx::read_tensor(folder / text("input_", i, ".pb")));
    named_tensors arrays;
    for (std::size_t i = 0; i < ports_.size(); ++i) {
      const interface_port& port = ports_[i];
      const named_tensor* found = find_named(stored, port.name);
      if (found == nullptr && i < stored.size() && find_named(ports_, stored[i].name) == nullptr) {
        if (stored[i].name.empty() || stored.size() == ports_.size()) found = &stored[i];
      }
      if (found != nullptr) {
        arrays.push_back({port.name, found->value});
      } else if (find_named(required_, port.name) != nullptr) {
        fail("no tensor is for the input '", port.name, "' (", port, "); found ", quoted_names(stored));
      }
    }
    return arrays;
  }

  std::vector<interface_port> ports_;
  std::vector<interface_port> required_;
  inflater inflate_;
};

/// What the readers of one source share.
struct sample_files {
  std::vector<std::filesystem::path> paths;
  array_finder finder;
  sample_options options;
};

/// Holds one file at a time.
class sample_reader {
 public:
  explicit sample_reader(std::shared_ptr<const sample_files> files) : files_{std::move(files)} {}

  std::optional<sample> operator()() {
    const bool next_file = run_ == count_;
    if (next_file && opened_ == files_->paths.size()) return std::nullopt;
    const std::filesystem::path& path = files_->paths[next_file ? opened_++ : opened_ - 1];
    try {
      if (next_file) open(path);
      sample next = runs_.at(run_);
      next.origin = count_ == 1 ? path.string() : text(path.string(), ", run ", run_);
      const double files_read =
          static_cast<double>(opened_ - 1) + static_cast<double>(run_) / static_cast<double>(count_);
      next.position = files_read / static_cast<double>(files_->paths.size());
      ++run_;
      return next;
    } catch (const error& e) {
      throw e.in_stage("reading " + path.string());
    }
  }

 private:
  void open(const std::filesystem::path& path) {
    runs_ = {};
    runs_ = {files_->finder.read(path), files_->finder.ports(), files_->options};
    run_ = 0;
    count_ = runs_.count();
    require(count_ > 0, "it holds no samples");
  }

  std::shared_ptr<const sample_files> files_;
  std::size_t opened_ = 0;
  file_runs runs_;
  std::size_t run_ = 0;
  std::size_t count_ = 0;
};

}  // namespace graft::data::detail
