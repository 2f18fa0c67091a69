#pragma once

#include <graft/data/sample_options.hpp>
#include <graft/ir/interface.hpp>
#include <graft/measure/compare_options.hpp>

#include <cstddef>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "image_arguments.hpp"
#include "job.hpp"

namespace graft::jobs {

/// The options of every subcommand that runs a model: `--data`, `--batch`, `--carry`, `--seed` and those
/// for images.
class data_arguments {
 public:
  void declare(option_list& options);

  /// In the place of `--data`, as for `data::samples_of`.
  void use(std::size_t count, std::function<named_tensors(std::size_t)> read) {
    count_ = count;
    read_ = std::move(read);
  }

  [[nodiscard]] bool has_data() const { return path_.has_value() || read_; }
  /// Empty without `--data`.
  [[nodiscard]] std::string path() const { return path_.value_or(""); }

  /// The samples, if any, and how to run on them, for a model with this interface. For
  /// `calibration`, a batch is cut into single rows where the model allows it.
  [[nodiscard]] compare_options open(const model_interface& ports, const context& shared,
                                     bool calibration = false) const;

  /// Whether any sample has an array of this name.
  [[nodiscard]] bool gives(std::string_view input) const;

 private:
  [[nodiscard]] sample_source open_files(const model_interface& ports,
                                         const data::sample_options& options) const;

  std::optional<std::string> path_;
  std::size_t count_ = 0;
  std::function<named_tensors(std::size_t)> read_;
  std::size_t batch_ = 0;
  std::vector<std::string> carries_;
  std::size_t seed_ = 0;
  image_arguments images_;
  mutable std::optional<std::set<std::string>> array_names_;  ///< Read when they are first asked for.
};

/// The same runs at a later time, when the job's own pool may be gone.
inline compare_options on_pool(compare_options how, thread_pool& pool) {
  how.pool = &pool;
  return how;
}

}  // namespace graft::jobs
