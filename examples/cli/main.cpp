#include <graft/simd/isa.hpp>

#include <algorithm>
#include <array>
#include <csignal>
#include <exception>
#include <new>
#include <thread>
#include <vector>

#include "subcommand.hpp"
#include "terminal.hpp"

namespace graft::cli {
namespace {

enum exit_status { done = 0, failed = 1, wrong_usage = 2 };

struct listed_subcommand {
  const char* name;
  const char* summary;
  std::unique_ptr<subcommand> (*make)();
};

constexpr std::array subcommands{
    listed_subcommand{"inspect", "Describe a model", make_inspect},
    listed_subcommand{"optimize", "Simplify a model, and check that its answers stay", make_optimize},
    listed_subcommand{"rules", "List the rules that optimize applies", make_rules},
    listed_subcommand{"quantize", "Turn a model's weights, or its arithmetic too, into integers",
                      make_quantize},
    listed_subcommand{"calibrate", "Gather statistics from samples, for quantize", make_calibrate},
    listed_subcommand{"compress", "Make a program whose weights are rounded and entropy coded",
                      make_compress},
    listed_subcommand{"compile", "Make a program that Graft's runtime executes", make_compile},
    listed_subcommand{"export", "Write a program's model as ONNX", make_export},
    listed_subcommand{"run", "Run a model on samples, and save its outputs", make_run},
    listed_subcommand{"compare", "Measure how far the outputs of two models are apart", make_compare},
    listed_subcommand{"bench", "Time a model, and each of its kernels", make_bench},
};

struct common_arguments {
  std::size_t threads = std::max(1U, std::thread::hardware_concurrency());
  bool quiet = false;
  bool as_json = false;

  void declare(const option_list& options) {
    options.count("--threads", 1, 1024, threads, "Threads to use (default: all cores)");
    options.flag("--quiet", quiet, "Print only what was asked for, warnings and errors");
    options.flag("--json", as_json, "Print one JSON object on standard output");
  }
};

outcome attempt(subcommand& chosen, const common_arguments& common) {
  const auto relay = [&](const diagnostic& d) {
    const bool warning = d.level == severity::warning;
    if (warning || !common.quiet)
      tell(warning ? "warning" : "note", d.stage.empty() ? d.message : text(d.stage, ": ", d.message));
  };
  try {
    thread_pool pool{common.threads};
    return chosen.run({pool, relay});
  } catch (const usage_error&) {
    throw;
  } catch (const std::bad_alloc&) {
    return {.text = {}, .object = json::object(), .failure = "not enough memory"};
  } catch (const std::exception& e) {
    return {.text = {}, .object = json::object(), .failure = e.what()};
  }
}

exit_status report(outcome result, const common_arguments& common) {
  if (!result.failure.empty()) result.object.set("error", result.failure);
  if (common.as_json) {
    print(result.object.dump() + '\n');
  } else if (result.is_the_product || !common.quiet) {
    print(result.text);
  }
  if (result.failure.empty()) return done;
  tell("error", result.failure);
  return failed;
}

exit_status dispatch(int argc, const char* const* argv) {
  command_line line{"Makes trained neural networks smaller and faster.",
                    text("graft " GRAFT_VERSION ", ", isa())};
  common_arguments common;
  std::vector<std::pair<option_list, std::unique_ptr<subcommand>>> offered;
  for (const listed_subcommand& listed : subcommands) {
    const auto& [options, command] =
        offered.emplace_back(line.add_subcommand(listed.name, listed.summary), listed.make());
    command->declare(options);
    common.declare(options);
  }
  if (const std::optional<std::string> answer = line.parse(argc, argv)) {
    print(*answer);
    return done;
  }
  const auto chosen =
      std::find_if(offered.begin(), offered.end(), [](const auto& each) { return each.first.was_chosen(); });
  return report(attempt(*chosen->second, common), common);
}

}  // namespace
}  // namespace graft::cli

int main(int argc, char** argv) {
  using namespace graft::cli;
  static_cast<void>(
      std::signal(SIGXFSZ, SIG_IGN));  // A limit on file size is then an error like a full disk.
  try {
    return dispatch(argc, argv);
  } catch (const usage_error& e) {
    tell("error", graft::text(e.what(), " (see --help)"));
    return wrong_usage;
  } catch (const std::exception& e) {
    tell("error", e.what());
    return failed;
  }
}
