#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace graft::jobs {

/// An option is wrong, or does not go with another.
struct usage_error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// An option of the command, which is a keyword in Python.
struct option {
  enum class form : std::uint8_t {
    flag,
    single,
    required,
    repeated,
    several,  ///< Like `repeated`, but it takes every value up to the next option.
  };

  std::string name;        ///< Without dashes, it is positional.
  std::string value_name;  ///< What the help calls its value.
  std::string help;
  std::string group;
  form kind;
  std::function<void(const std::string&)> take;  ///< For each value, or with an empty one for a flag.
};

/// The options of one job. Each is bound to a variable, which keeps its value if the option is absent.
class option_list {
 public:
  /// The heading in the help of those that are added from now on. Headings keep the order of their first use.
  void group(const char* title) { group_ = title; }

  void flag(const char* name, bool& target, const char* help);
  void required(const char* name, const char* value_name, std::string& target, const char* help);
  void choice(const char* name, const std::vector<std::string>& choices, std::string& target,
              const char* help);
  void option(const char* name, const char* value_name, std::optional<std::string>& target, const char* help);
  /// A finite number.
  void option(const char* name, const char* value_name, std::optional<double>& target, const char* help);
  /// A whole number from `least` to `most`.
  void count(const char* name, std::size_t least, std::size_t most, std::size_t& target, const char* help);
  void repeated(const char* name, const char* value_name, std::vector<std::string>& target, const char* help);
  void several(const char* name, const char* value_name, std::vector<std::string>& target, const char* help);

  [[nodiscard]] const std::vector<jobs::option>& all() const { return all_; }

  static constexpr const char* common = "Options";

 private:
  void add(const char* name, std::string value_name, const char* help, jobs::option::form kind,
           std::function<void(const std::string&)> take);

  std::vector<jobs::option> all_;
  std::string group_ = common;
};

}  // namespace graft::jobs
