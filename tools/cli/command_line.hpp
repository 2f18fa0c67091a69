#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace graft::cli {

/// Ends the command with status 2.
struct usage_error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The options of one subcommand. Each is bound to a variable, which keeps its value if the option is absent.
/// A name without dashes is positional; `value_name` is what the help calls the option's value.
class option_list {
 public:
  explicit option_list(CLI::App& app) : app_{&app} {}

  void flag(const char* name, bool& target, const char* help) const;
  void required(const char* name, const char* value_name, std::string& target, const char* help) const;
  void choice(const char* name, const std::vector<std::string>& choices, std::string& target,
              const char* help) const;
  void option(const char* name, const char* value_name, std::optional<std::string>& target,
              const char* help) const;
  /// A finite number.
  void option(const char* name, const char* value_name, std::optional<double>& target,
              const char* help) const;
  /// A whole number from `least` to `most`.
  void count(const char* name, std::size_t least, std::size_t most, std::size_t& target,
             const char* help) const;
  void repeated(const char* name, const char* value_name, std::vector<std::string>& target,
                const char* help) const;
  /// Like `repeated`, but takes every value up to the next option.
  void several(const char* name, const char* value_name, std::vector<std::string>& target,
               const char* help) const;

  [[nodiscard]] bool was_chosen() const;

 private:
  CLI::App* app_;
};

/// Keeps CLI11, which is slow to compile, in one source file.
class command_line {
 public:
  command_line(const char* description, const char* examples, const std::string& version);
  command_line(const command_line&) = delete;
  command_line& operator=(const command_line&) = delete;
  ~command_line();

  option_list add_subcommand(const char* name, const char* summary, const char* examples);

  /// Returns the text to print if help or the version was asked for. Throws `usage_error`.
  std::optional<std::string> parse(int argc, const char* const* argv);

 private:
  std::unique_ptr<CLI::App> app_;
};

}  // namespace graft::cli
