#pragma once

#include <graft/core/os/output_file.hpp>
#include <graft/ir/print.hpp>
#include <graft/passes/instrument.hpp>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

namespace graft {

/// Writes the graph as text into a folder, which it makes: 00_original.txt, and then a file after each pass.
class graph_saver final : public instrument {
 public:
  explicit graph_saver(std::filesystem::path folder) : folder_{std::move(folder)} {}

  void before_all(const model& m) override {
    std::error_code failure;
    std::filesystem::create_directories(folder_, failure);
    require(!failure, "cannot make the folder ", folder_.string(), ": ", failure.message());
    save("original", m);
  }

  void after_pass(std::string_view name, const model& m) override { save(std::string{name}, m); }

 private:
  void save(std::string name, const model& m) {
    std::replace(name.begin(), name.end(), '/', '_');
    os::output_file file{folder_ / text(saved_ < 10 ? "0" : "", saved_, '_', name, ".txt")};
    file.write(to_string(m.graph()));
    file.commit();
    ++saved_;
  }

  std::filesystem::path folder_;
  std::size_t saved_ = 0;
};

/// Times each pass. List it last, so that it does not time the other instruments.
class pass_timer final : public instrument {
 public:
  /// One run of a pass or a stage.
  struct timing {
    std::string name;
    std::size_t depth = 0;  ///< How many passes it ran inside of. Their times include its own.
    std::chrono::duration<double> time = {};
  };

  /// In the order in which the passes began.
  [[nodiscard]] std::span<const timing> timings() const { return timings_; }

  void before_all(const model& /*m*/) override { running_.clear(); }  // An error may have left some.

  void before_pass(std::string_view name, const model& /*m*/) override {
    timings_.push_back({std::string{name}, running_.size()});
    running_.emplace_back(timings_.size() - 1, clock::now());
  }

  void after_pass(std::string_view /*name*/, const model& /*m*/) override {
    timings_[running_.back().first].time = clock::now() - running_.back().second;
    running_.pop_back();
  }

  /// A line for each pass.
  friend std::string to_string(const pass_timer& timer) {
    std::string out;
    for (const timing& t : timer.timings_) {
      const auto tenths = static_cast<std::size_t>(t.time.count() * 1e4);
      out += text(std::string(2 * t.depth, ' '), t.name, ": ", tenths / 10, '.', tenths % 10, " ms\n");
    }
    return out;
  }

 private:
  using clock = std::chrono::steady_clock;

  std::vector<timing> timings_;
  std::vector<std::pair<std::size_t, clock::time_point>> running_;
};

}  // namespace graft
