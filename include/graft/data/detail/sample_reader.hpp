#pragma once

#include <graft/data/detail/array_matcher.hpp>

#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace graft::data::detail {

/// Files of samples, or what stands in for them.
struct array_files {
  std::size_t count;
  std::function<std::string(std::size_t)> name;
  std::function<stored_arrays(std::size_t)> open;
  bool is_one_stream = false;
};

/// What the readers of one source share.
class matched_files {
 public:
  matched_files(array_files files, const model_interface& ports, const sample_options& options)
      : files_{std::move(files)}, matcher_{ports, options}, diagnostics_{options.diagnostics} {}

  [[nodiscard]] const array_files& files() const { return files_; }
  [[nodiscard]] const array_matcher& matcher() const { return matcher_; }

  [[nodiscard]] std::vector<array_set> open(std::size_t index) const {
    matched_arrays found = matcher_.match(files_.open(index));
    warn_once(index, found.unused);
    return std::move(found.sets);
  }

 private:
  /// Each name is mentioned once, however many files have it and however often they are read.
  void warn_once(std::size_t index, const strings& unused) const {
    const std::lock_guard lock{mutex_};
    std::string names;
    for (const std::string& name : unused) {
      if (mentioned_.insert(name).second) names += text(names.empty() ? "'" : ", '", name, '\'');
    }
    if (!names.empty())
      emit(diagnostics_, {severity::warning, "reading " + files_.name(index),
                          "not used, since no input takes it: " + names});
  }

  array_files files_;
  array_matcher matcher_;
  diagnostic_sink diagnostics_;
  mutable std::mutex mutex_;
  mutable std::set<std::string> mentioned_;
};

/// Holds one set of arrays at a time.
class sample_reader {
 public:
  explicit sample_reader(std::shared_ptr<const matched_files> source) : source_{std::move(source)} {}

  std::optional<sample> operator()() {
    const bool next_file = run_ == count_ && sets_opened_ == sets_.size();
    const array_files& files = source_->files();
    if (next_file && files_opened_ == files.count) return std::nullopt;
    const std::size_t index = next_file ? files_opened_++ : files_opened_ - 1;
    std::string origin = files.name(index);
    try {
      if (next_file) open_file(index);
      if (run_ == count_) ++sets_opened_;
      if (sets_.size() > 1) origin += text(", arr_", sets_opened_ - 1);
      if (run_ == count_) open_set();
      sample next = runs_.at(run_);
      next.continues = !next_file || (files.is_one_stream && index > 0);
      next.origin = count_ == 1 ? origin : text(origin, ", run ", run_);
      next.position =
          part(files_opened_, part(sets_opened_, part(run_ + 1, 0, count_), sets_.size()), files.count);
      ++run_;
      return next;
    } catch (const error& e) {
      throw e.in_stage("reading " + origin).of_kind(fault::samples);
    }
  }

 private:
  /// The part of `total` items that is done, when the last of `started` ones is this far along.
  static double part(std::size_t started, double along, std::size_t total) {
    return (static_cast<double>(started - 1) + along) / static_cast<double>(total);
  }

  void open_file(std::size_t index) {
    runs_ = {};
    sets_.clear();
    sets_opened_ = 0;
    sets_ = source_->open(index);
  }

  void open_set() {
    runs_ = {};
    runs_ = source_->matcher().runs_of(sets_[sets_opened_ - 1]);
    run_ = 0;
    count_ = runs_.count();
    require(count_ > 0, "it holds no samples");
  }

  std::shared_ptr<const matched_files> source_;
  std::size_t files_opened_ = 0;
  std::vector<array_set> sets_;
  std::size_t sets_opened_ = 0;
  file_runs runs_;
  std::size_t run_ = 0;
  std::size_t count_ = 0;
};

inline sample_source source_of(array_files files, const model_interface& ports,
                               const sample_options& options) {
  const auto shared = std::make_shared<const matched_files>(std::move(files), ports, options);
  return sample_source{[shared]() -> sample_source::reader { return sample_reader{shared}; }};
}

}  // namespace graft::data::detail
