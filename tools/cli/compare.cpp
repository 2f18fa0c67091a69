#include <array>

#include "../jobs/compare_job.hpp"
#include "../jobs/extended.hpp"
#include "model_arguments.hpp"
#include "report_arguments.hpp"
#include "subcommand.hpp"

namespace graft::cli {
namespace {

class compare_command final : public subcommand {
 public:
  void declare(option_list& options) override {
    options.required("MODEL_A", "", reference_path_, "The reference");
    options.required("MODEL_B", "", candidate_path_, "The model to measure against it");
    job_.declare(options);
    report_.declare(options);
    loading_.declare(options);
  }

  outcome run(const context& shared) override {
    job_.check_usage();
    report_.check_path({reference_path_, candidate_path_, job_.data.path()});
    const auto [reference, candidate] = open_both(shared);
    outcome result = job_.run(reference, candidate, shared);
    report_.write(result, {}, 0, shared);
    return result;
  }

 private:
  [[nodiscard]] std::array<page::subject, 2> open_both(const context& shared) const {
    if (!is_program(reference_path_) && !is_program(candidate_path_)) {
      auto [a, b] = loading_.load_both(reference_path_, candidate_path_, shared);
      return {{{reference_path_, std::move(a)}, {candidate_path_, std::move(b)}}};
    }
    if (is_program(reference_path_) && is_program(candidate_path_)) loading_.require_unused(reference_path_);
    const auto open = [&](const std::string& path) -> page::subject {
      if (is_program(path)) return {path, open_extended(path, shared.pool)};
      return {path, loading_.load(path, shared)};
    };
    return {open(reference_path_), open(candidate_path_)};
  }

  std::string reference_path_;
  std::string candidate_path_;
  compare_job job_;
  report_arguments report_;
  model_arguments loading_{job_.data};
};

}  // namespace

std::unique_ptr<subcommand> make_compare() { return std::make_unique<compare_command>(); }

}  // namespace graft::cli
