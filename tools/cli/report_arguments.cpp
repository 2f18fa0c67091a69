#include "report_arguments.hpp"

#include <graft/core/os/output_file.hpp>
#include <graft/report/page.hpp>

#include <filesystem>
#include <utility>

#include "../jobs/extended.hpp"
#include "output_guard.hpp"

namespace graft::cli {
namespace {

/// With links followed, as far as the path exists. Empty if it cannot be looked up.
std::filesystem::path real_path(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::weakly_canonical(std::filesystem::absolute(path, ignored), ignored);
}

}  // namespace

void report_arguments::declare(option_list& options) {
  options.group(option_list::common);
  options.option("--report", "FILE.html", path_,
                 "Write a page with the size, the speed and each layer's error");
}

void report_arguments::check_path(std::vector<std::string> inputs_and_outputs) {
  if (!path_) return;
  if (path_->empty()) throw usage_error{"--report needs the name of a file"};
  others_ = std::move(inputs_and_outputs);
  require_harmless();
  plan_output(*path_);
}

void report_arguments::write(outcome& result, const std::string& output, std::size_t bytes,
                             const context& shared) const {
  if (!path_) return;
  const std::string html = page::to_html(result.page(output, bytes, shared.pool),
                                         {.own = own(),
                                          .transcript = result.text,
                                          .private_paths = others_,
                                          .why_no_check = "--no-check keeps the model from being run",
                                          .maker = "Graft " GRAFT_VERSION});
  require_harmless();  // A link may lead to an output that was not there before.
  os::output_file file{*path_};
  file.write(html);
  file.commit();
  if (!result.is_the_product) result.text += text("Wrote the report ", *path_, '\n');
  result.object.set("report", *path_);
}

void report_arguments::require_harmless() const {
  const std::filesystem::path target = real_path(*path_);
  std::error_code absent;
  for (const std::string& other : others_) {
    if ((!target.empty() && target == real_path(other)) || std::filesystem::equivalent(*path_, other, absent))
      throw usage_error{text("writing the report ", *path_, " would destroy ", other)};
  }
  const bool is_page = target.extension() == ".html" || target.extension() == ".htm";
  if (!is_page && std::filesystem::is_regular_file(target, absent) &&
      !std::filesystem::is_empty(target, absent))
    throw usage_error{text("writing the report ", *path_, " would destroy a file that is not named .html")};
}

}  // namespace graft::cli
