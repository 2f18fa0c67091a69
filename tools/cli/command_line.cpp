#include "command_line.hpp"

#include <graft/core/spelling.hpp>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include <algorithm>

namespace graft::cli {
namespace {

CLI::Option* add_option(CLI::App& app, const option& wanted) {
  using enum option::form;
  if (wanted.kind == flag)
    return app.add_flag_callback(
        wanted.name, [take = wanted.take] { take({}); }, wanted.help);
  const auto take_each = [take = wanted.take](const CLI::results_t& given) {
    std::for_each(given.begin(), given.end(), take);
    return true;
  };
  CLI::Option* added =
      app.add_option(wanted.name, CLI::callback_t{take_each}, wanted.help)->type_name(wanted.value_name);
  if (wanted.kind == repeated || wanted.kind == several) added->take_all();
  if (wanted.kind == several) added->expected(1, -1)->allow_extra_args();
  return added->required(wanted.kind == required);
}

std::string as_footer(std::string_view examples) {
  std::string footer = "Examples:\n  ";
  for (const char c : examples) footer += c == '\n' ? "\n  " : std::string{c};
  return footer;
}

/// A misspelt word also leaves something required missing, which CLI11 would complain of first.
void require_known_words(const CLI::App& app) {
  const std::vector<CLI::App*> chosen = app.get_subcommands();
  std::vector<std::string> known;
  if (const std::vector<std::string> left = app.remaining(); !left.empty()) {
    if (left[0].starts_with('-') && !chosen.empty()) throw usage_error{"options go after the subcommand"};
    for (const CLI::App* each : app.get_subcommands({})) known.push_back(each->get_name());
    throw usage_error{text("there is no subcommand '", left[0], '\'', did_you_mean(left[0], known))};
  }
  if (chosen.empty()) return;
  for (const CLI::Option* option : chosen[0]->get_options()) {
    for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
  }
  for (const std::string& word : chosen[0]->remaining()) {
    if (word == "--" || !word.starts_with('-')) continue;
    const std::string name = word.substr(0, word.find('='));
    throw usage_error{text(chosen[0]->get_name(), " has no option '", name, '\'', did_you_mean(name, known))};
  }
}

}  // namespace

command_line::command_line(const char* description, const char* examples, const std::string& version)
    : app_{std::make_unique<CLI::App>(description, "graft")} {
  app_->set_version_flag("--version", version, "Print the version and the instruction set in use");
  app_->require_subcommand(0, 1);
  app_->footer(as_footer(examples));
}

command_line::~command_line() = default;

void command_line::add_subcommand(const char* name, const char* summary, const char* examples,
                                  const option_list& options) {
  CLI::App* added = app_->add_subcommand(name, summary)->footer(as_footer(examples));
  for (const option& each : options.all()) add_option(*added, each)->group(each.group);
}

std::string command_line::chosen() const { return app_->get_subcommands().at(0)->get_name(); }

std::optional<std::string> command_line::parse(int argc, const char* const* argv) {
  try {
    app_->parse(argc, argv);
  } catch (const CLI::CallForHelp&) {
    return app_->help();
  } catch (const CLI::CallForVersion& version) {
    return std::string{version.what()} + '\n';
  } catch (const CLI::ParseError& e) {
    require_known_words(*app_);
    throw usage_error{e.what()};
  }
  if (app_->get_subcommands().empty()) throw usage_error{"a subcommand is required"};
  return std::nullopt;
}

}  // namespace graft::cli
