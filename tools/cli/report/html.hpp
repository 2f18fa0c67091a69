#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

namespace graft::cli::page {

/// A piece of a page. A string always becomes text, so no name from a model can turn into markup.
class html {
 public:
  html() = default;
  /// Control characters and stray bytes are spelled like `\x1b`, and very long text loses its middle.
  html(std::string_view words);
  html(const std::string& words) : html{std::string_view{words}} {}
  html(const char* words) : html{std::string_view{words}} {}
  html(std::initializer_list<html> parts);

  /// Only for what is written in this program.
  static html from_markup(std::string markup);

  html& operator+=(const html& more);
  [[nodiscard]] const std::string& markup() const { return markup_; }

 private:
  std::string markup_;
};

struct html_attribute {
  std::string_view name;
  std::string value;
};

/// `tag` may end in classes, as in "td.number.bad".
html element(std::string_view tag, const html& content = {},
             std::initializer_list<html_attribute> attributes = {});

/// At most about so many bytes: the start and the end, in whole characters.
std::string shortened(std::string_view words, std::size_t most);

}  // namespace graft::cli::page
