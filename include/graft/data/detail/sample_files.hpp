#pragma once

#include <graft/core/os/file_claim.hpp>
#include <graft/data/detail/array_matcher.hpp>
#include <graft/data/file_names.hpp>

#include <cstddef>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

// Which files hold samples, and reading them in turn.
namespace graft::data::detail {

struct sample_listing {
  std::vector<std::filesystem::path> sources;  ///< What `open_arrays` takes.
  std::vector<std::filesystem::path> files;    ///< What it then reads.
  std::vector<std::filesystem::path> others;
  std::vector<std::filesystem::path> unlisted;
};

inline sample_listing list_samples(const std::filesystem::path& path) {
  std::error_code failure;
  const bool is_folder = std::filesystem::is_directory(path, failure);
  require(!failure, "cannot open '", path.string(), "': ", failure.message());
  if (!is_folder) return {{path}, {path}, {}, {}};

  folder_contents below = files_below(path);
  sample_listing found{{}, {}, {}, std::move(below.unlisted)};
  for (std::filesystem::path& file : below.files) {
    const bool is_numpy = has_extension(file, {".npy", ".npz"});
    if (is_numpy) found.sources.push_back(file);
    if (file.filename() == pb_name(0)) found.sources.push_back(file.parent_path());
    const bool is_read = is_numpy || (is_pb_input(file) && is_pb_folder(file.parent_path()));
    (is_read ? found.files : found.others).push_back(std::move(file));
  }
  return found;
}

/// What the readers of one source share.
class sample_files {
 public:
  sample_files(const std::filesystem::path& path, const model_interface& ports, const sample_options& options,
               zip_codec codec)
      : matcher_{ports, options}, codec_{codec}, diagnostics_{options.diagnostics} {
    sample_listing found = list_samples(path);
    require(!found.sources.empty() || found.unlisted.empty(), "cannot list ",
            some_of(found.unlisted, "folder"));
    require(!found.sources.empty(), "the folder holds no .npy, .npz or input_0.pb");
    const std::string stage = "reading " + path.string();
    if (!found.unlisted.empty())
      emit(diagnostics_, {severity::warning, stage, "cannot list " + some_of(found.unlisted, "folder")});
    if (!found.others.empty())
      emit(diagnostics_, {severity::note, stage, "ignored " + some_of(found.others, "other file")});
    paths_ = std::move(found.sources);
    claim_ = os::claim_files(std::move(found.files));
  }

  [[nodiscard]] const std::vector<std::filesystem::path>& paths() const { return paths_; }
  [[nodiscard]] const array_matcher& matcher() const { return matcher_; }

  [[nodiscard]] std::vector<array_set> open(const std::filesystem::path& path) const {
    matched_arrays found = matcher_.match(open_arrays(path, codec_));
    warn_once(path, found.unused);
    return std::move(found.sets);
  }

 private:
  /// Each name is mentioned once, however many files have it and however often they are read.
  void warn_once(const std::filesystem::path& path, const strings& unused) const {
    const std::lock_guard lock{mutex_};
    std::string names;
    for (const std::string& name : unused) {
      if (mentioned_.insert(name).second) names += text(names.empty() ? "'" : ", '", name, '\'');
    }
    if (!names.empty())
      emit(diagnostics_,
           {severity::warning, "reading " + path.string(), "not used, since no input takes it: " + names});
  }

  std::vector<std::filesystem::path> paths_;
  os::file_claim claim_;
  array_matcher matcher_;
  zip_codec codec_;
  diagnostic_sink diagnostics_;
  mutable std::mutex mutex_;
  mutable std::set<std::string> mentioned_;
};

/// Holds one set of arrays at a time.
class sample_reader {
 public:
  explicit sample_reader(std::shared_ptr<const sample_files> files) : files_{std::move(files)} {}

  std::optional<sample> operator()() {
    const bool next_file = run_ == count_ && sets_opened_ == sets_.size();
    if (next_file && files_opened_ == files_->paths().size()) return std::nullopt;
    const std::filesystem::path& path = files_->paths()[next_file ? files_opened_++ : files_opened_ - 1];
    std::string origin = path.string();
    try {
      if (next_file) open_file(path);
      if (run_ == count_) ++sets_opened_;
      if (sets_.size() > 1) origin += text(", arr_", sets_opened_ - 1);
      if (run_ == count_) open_set();
      sample next = runs_.at(run_);
      next.continues = !next_file;
      next.origin = count_ == 1 ? origin : text(origin, ", run ", run_);
      next.position = part(files_opened_, part(sets_opened_, part(run_ + 1, 0, count_), sets_.size()),
                           files_->paths().size());
      ++run_;
      return next;
    } catch (const error& e) {
      throw e.in_stage("reading " + origin);
    }
  }

 private:
  /// The part of `total` items that is done, when the last of `started` ones is this far along.
  static double part(std::size_t started, double along, std::size_t total) {
    return (static_cast<double>(started - 1) + along) / static_cast<double>(total);
  }

  void open_file(const std::filesystem::path& path) {
    runs_ = {};
    sets_.clear();
    sets_opened_ = 0;
    sets_ = files_->open(path);
  }

  void open_set() {
    runs_ = {};
    runs_ = files_->matcher().runs_of(sets_[sets_opened_ - 1]);
    run_ = 0;
    count_ = runs_.count();
    require(count_ > 0, "it holds no samples");
  }

  std::shared_ptr<const sample_files> files_;
  std::size_t files_opened_ = 0;
  std::vector<array_set> sets_;
  std::size_t sets_opened_ = 0;
  file_runs runs_;
  std::size_t run_ = 0;
  std::size_t count_ = 0;
};

}  // namespace graft::data::detail
