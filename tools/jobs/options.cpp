#include "options.hpp"

#include <graft/core/spelling.hpp>
#include <graft/core/text.hpp>

#include <algorithm>
#include <cmath>
#include <utility>

#include "numbers.hpp"

namespace graft::jobs {

void option_list::add(const char* name, std::string value_name, const char* help, jobs::option::form kind,
                      std::function<void(const std::string&)> take) {
  all_.push_back({name, std::move(value_name), help, group_, kind, std::move(take)});
}

void option_list::flag(const char* name, bool& target, const char* help) {
  add(name, "", help, option::form::flag, [&target](const std::string& /*nothing*/) { target = true; });
}

void option_list::required(const char* name, const char* value_name, std::string& target, const char* help) {
  add(name, value_name, help, option::form::required,
      [&target](const std::string& given) { target = given; });
}

void option_list::choice(const char* name, const std::vector<std::string>& choices, std::string& target,
                         const char* help) {
  std::string listed;
  for (const std::string& each : choices) listed += (listed.empty() ? "" : "|") + each;
  add(name, listed, help, option::form::single, [=, &target](const std::string& given) {
    if (std::ranges::count(choices, given) == 0)
      throw usage_error{text(name, " takes ", listed, ", not '", given, '\'', did_you_mean(given, choices))};
    target = given;
  });
}

void option_list::option(const char* name, const char* value_name, std::optional<std::string>& target,
                         const char* help) {
  add(name, value_name, help, option::form::single, [&target](const std::string& given) { target = given; });
}

void option_list::option(const char* name, const char* value_name, std::optional<double>& target,
                         const char* help) {
  add(name, value_name, help, option::form::single, [name, &target](const std::string& given) {
    target = parse_number<double>(given);
    if (!target || !std::isfinite(*target))
      throw usage_error{text(name, " takes a number, not '", given, '\'')};
  });
}

void option_list::count(const char* name, std::size_t least, std::size_t most, std::size_t& target,
                        const char* help) {
  add(name, "N", help, option::form::single, [=, &target](const std::string& given) {
    const std::optional<std::size_t> number = parse_number<std::size_t>(given);
    if (!number || *number < least || *number > most)
      throw usage_error{
          text(name, " takes a whole number from ", least, " to ", most, ", not '", given, '\'')};
    target = *number;
  });
}

void option_list::repeated(const char* name, const char* value_name, std::vector<std::string>& target,
                           const char* help) {
  add(name, value_name, help, option::form::repeated,
      [&target](const std::string& given) { target.push_back(given); });
}

void option_list::several(const char* name, const char* value_name, std::vector<std::string>& target,
                          const char* help) {
  repeated(name, value_name, target, help);
  all_.back().kind = option::form::several;
}

}  // namespace graft::jobs
