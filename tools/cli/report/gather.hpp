#pragma once

#include <string>

#include "findings.hpp"
#include "measurements.hpp"

namespace graft {
struct quantize_report;
struct compress_report;
}  // namespace graft

// From what each subcommand did to the findings of its page.
namespace graft::cli::page {

struct subject {
  std::string path;
  model_or_program contents;
};

/// `unrounded` is the float model that the static mode rounded, whose channels may have been rescaled.
findings of_quantizing(const subject& before, const subject& after, std::size_t bytes_written,
                       const quantize_report& report, const model& unrounded, const compare_options& how);

findings of_compressing(const subject& before, const subject& after, const compress_report& report,
                        const compare_options& how);

findings of_comparing(const subject& first, const subject& second, const comparison& moved,
                      const verdict& check, const compare_options& how);

}  // namespace graft::cli::page
