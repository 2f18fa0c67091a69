#include <graft/core/os.hpp>
#include <graft/core/os/processors.hpp>
#include <graft/simd/isa.hpp>

#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <exception>
#include <map>
#include <new>

#include "../jobs/progress_bar.hpp"
#include "command_line.hpp"
#include "interruption.hpp"
#include "output_guard.hpp"
#include "subcommand_list.hpp"
#include "terminal.hpp"

namespace graft::cli {
namespace {

enum exit_status { done = 0, failed = 1, wrong_usage = 2 };

struct common_arguments {
  std::size_t threads = os::available_processors();
  bool quiet = false;
  bool as_json = false;

  void declare(option_list& options) {
    options.group("Threads and messages");
    options.count("--threads", 1, 1024, threads, "Threads to use (default: the processors that it may use)");
    options.flag("--quiet", quiet, "Print only what was asked for, warnings and errors");
    options.flag("--json", as_json, "Print one JSON object on standard output");
  }
};

progress_bar::style progress_style(bool quiet) {
  using enum progress_bar::style;
  const bool is_terminal = ::isatty(STDERR_FILENO) != 0 && os::environment_variable("TERM") != "dumb";
  return quiet ? hidden : is_terminal ? redrawn : logged;
}

outcome attempt(subcommand& chosen, const common_arguments& common) {
  progress_bar bar{progress_style(common.quiet),
                   [](const std::string& line) { static_cast<void>(std::fputs(line.c_str(), stderr)); }};
  const progress_scope watching{[&](const progress& now) {
    bar.show(now);
    return !was_interrupted();
  }};
  const auto relay = [&](const diagnostic& d) {
    const bool warning = d.level == severity::warning;
    if (!warning && common.quiet) return;
    bar.clear();
    tell(warning ? "warning" : "note", d.stage.empty() ? d.message : text(d.stage, ": ", d.message));
  };
  try {
    thread_pool pool{common.threads};
    return chosen.run({pool, relay, tell, check_planned_outputs});
  } catch (const usage_error&) {
    throw;
  } catch (const cancelled&) {
    return {.text = {}, .object = json::object(), .failure = "interrupted"};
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
  if (result.failure.empty() && !result.doubt.empty() && (common.as_json || common.quiet))
    tell("warning", result.doubt);
  if (result.failure.empty()) return done;
  tell("error", result.failure);
  return failed;
}

exit_status dispatch(int argc, const char* const* argv) {
  command_line line{"Makes trained neural networks smaller and faster.", first_examples,
                    text("graft " GRAFT_VERSION ", ", isa())};
  common_arguments common;
  std::map<std::string, std::unique_ptr<subcommand>> offered;
  for (const listed_subcommand& listed : subcommands) {
    option_list options;
    (offered[listed.name] = listed.make())->declare(options);
    common.declare(options);
    line.add_subcommand(listed.name, listed.summary, listed.examples, options);
  }
  if (const std::optional<std::string> answer = line.parse(argc, argv)) {
    print(*answer);
    return done;
  }
  catch_interruptions();
  const exit_status status = report(attempt(*offered.at(line.chosen()), common), common);
  end_if_interrupted();
  return status;
}

}  // namespace
}  // namespace graft::cli

int main(int argc, char** argv) {
  using namespace graft::cli;
#ifdef SIGXFSZ  // A limit on file size is then an error like a full disk.
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
#endif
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
