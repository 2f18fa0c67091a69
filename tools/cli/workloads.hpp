#pragma once

#include <graft/measure/compare_options.hpp>
#include <graft/runtime/decoder.hpp>
#include <graft/runtime/session.hpp>

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "../jobs/json.hpp"
#include "kernel_times.hpp"

namespace graft::cli {

/// What `bench` times. Making one loads the program's weights.
class workload {
 public:
  virtual ~workload() = default;
  /// Makes a session, and returns what makes one run of it. Only those runs are observed.
  virtual std::function<void()> start(kernel_times::observer on_step) = 0;
  /// Says what so many runs were, in words and in the report.
  virtual std::string describe(std::size_t runs, json& object) const = 0;
};

class whole_runs final : public workload {
 public:
  whole_runs(const program& p, const compare_options& how);
  std::function<void()> start(kernel_times::observer on_step) override;
  std::string describe(std::size_t runs, json& object) const override;

 private:
  const program& program_;
  const compare_options& how_;
  std::shared_ptr<session> unobserved_;
  std::optional<named_tensors> inputs_;
};

/// Some tokens after a cache of others.
class decoding final : public workload {
 public:
  struct settings {
    std::size_t past;
    std::size_t tokens;
    bool half_cache;
  };

  decoding(const program& p, const compare_options& how, settings wanted);
  std::function<void()> start(kernel_times::observer on_step) override;
  std::string describe(std::size_t runs, json& object) const override;

 private:
  const program& program_;
  const compare_options& how_;
  settings wanted_;
};

}  // namespace graft::cli
