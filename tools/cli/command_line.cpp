#include "command_line.hpp"

#include <graft/core/spelling.hpp>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include <cmath>

#include "numbers.hpp"

namespace graft::cli {
namespace {

CLI::Option* add_value(CLI::App& app, const char* name, const std::string& value_name, const char* help,
                       const std::function<void(const std::string&)>& take) {
  return app.add_option_function<std::string>(name, take, help)->type_name(value_name);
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

void option_list::flag(const char* name, bool& target, const char* help) const {
  app_->add_flag_callback(
      name, [&target] { target = true; }, help);
}

void option_list::required(const char* name, const char* value_name, std::string& target,
                           const char* help) const {
  add_value(*app_, name, value_name, help, [&target](const std::string& given) {
    target = given;
  })->required();
}

void option_list::choice(const char* name, const std::vector<std::string>& choices, std::string& target,
                         const char* help) const {
  std::string listed;
  for (const std::string& each : choices) listed += (listed.empty() ? "" : "|") + each;
  add_value(*app_, name, listed, help, [=, &target](const std::string& given) {
    if (std::find(choices.begin(), choices.end(), given) == choices.end())
      throw usage_error{name + (" takes " + listed) + ", not '" + given + "'" + did_you_mean(given, choices)};
    target = given;
  });
}

void option_list::option(const char* name, const char* value_name, std::optional<std::string>& target,
                         const char* help) const {
  add_value(*app_, name, value_name, help, [&target](const std::string& given) { target = given; });
}

void option_list::option(const char* name, const char* value_name, std::optional<double>& target,
                         const char* help) const {
  add_value(*app_, name, value_name, help, [name, &target](const std::string& given) {
    target = parse_number<double>(given);
    if (!target || !std::isfinite(*target))
      throw usage_error{name + (" takes a number, not '" + given) + "'"};
  });
}

void option_list::count(const char* name, std::size_t least, std::size_t most, std::size_t& target,
                        const char* help) const {
  add_value(*app_, name, "N", help, [=, &target](const std::string& given) {
    const std::optional<std::size_t> number = parse_number<std::size_t>(given);
    if (!number || *number < least || *number > most) {
      throw usage_error{name + (" takes a whole number from " + std::to_string(least)) + " to " +
                        std::to_string(most) + ", not '" + given + "'"};
    }
    target = *number;
  });
}

void option_list::repeated(const char* name, const char* value_name, std::vector<std::string>& target,
                           const char* help) const {
  const auto take = [&target](const CLI::results_t& given) {
    target = given;
    return true;
  };
  app_->add_option(name, CLI::callback_t{take}, help)->type_name(value_name)->take_all();
}

void option_list::several(const char* name, const char* value_name, std::vector<std::string>& target,
                          const char* help) const {
  repeated(name, value_name, target, help);
  app_->get_option(name)->expected(1, -1)->allow_extra_args();
}

bool option_list::was_chosen() const { return app_->parsed(); }

command_line::command_line(const char* description, const char* examples, const std::string& version)
    : app_{std::make_unique<CLI::App>(description, "graft")} {
  app_->set_version_flag("--version", version, "Print the version and the instruction set in use");
  app_->require_subcommand(0, 1);
  app_->footer(as_footer(examples));
}

command_line::~command_line() = default;

option_list command_line::add_subcommand(const char* name, const char* summary, const char* examples) {
  return option_list{*app_->add_subcommand(name, summary)->footer(as_footer(examples))};
}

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
