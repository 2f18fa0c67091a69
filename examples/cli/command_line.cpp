#include "command_line.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include <charconv>
#include <cmath>

namespace graft::cli {
namespace {

template <class Number>
std::optional<Number> parse_number(const std::string& spelled) {
  Number number{};
  const auto [end, failure] = std::from_chars(spelled.data(), spelled.data() + spelled.size(), number);
  return failure == std::errc{} && end == spelled.data() + spelled.size() ? std::optional{number}
                                                                          : std::nullopt;
}

CLI::Option* add_value(CLI::App& app, const char* name, const std::string& value_name, const char* help,
                       const std::function<void(const std::string&)>& take) {
  return app.add_option_function<std::string>(name, take, help)->type_name(value_name);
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
      throw usage_error{name + (" takes " + listed) + ", not '" + given + "'"};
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

command_line::command_line(const char* description, const std::string& version)
    : app_{std::make_unique<CLI::App>(description, "graft")} {
  app_->set_version_flag("--version", version, "Print the version and the instruction set in use");
  app_->require_subcommand(0, 1);
}

command_line::~command_line() = default;

option_list command_line::add_subcommand(const char* name, const char* summary) {
  return option_list{*app_->add_subcommand(name, summary)};
}

std::optional<std::string> command_line::parse(int argc, const char* const* argv) {
  try {
    app_->parse(argc, argv);
  } catch (const CLI::CallForHelp&) {
    return app_->help();
  } catch (const CLI::CallForVersion& version) {
    return std::string{version.what()} + '\n';
  } catch (const CLI::ParseError& e) {
    throw usage_error{e.what()};
  }
  if (app_->get_subcommands().empty()) throw usage_error{"a subcommand is required"};
  return std::nullopt;
}

}  // namespace graft::cli
