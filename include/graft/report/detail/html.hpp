#pragma once

#include <graft/core/printable.hpp>
#include <graft/core/text.hpp>

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

namespace graft::page::detail {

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

/// At most about so many bytes: the start and the end, in whole characters.
inline std::string shortened(std::string_view words, std::size_t most) {
  if (words.size() <= most) return std::string{words};
  const auto start_of_character = [&](std::size_t place) {
    for (int back = 0; back < 3 && (static_cast<unsigned char>(words[place]) & 0xc0U) == 0x80; ++back)
      --place;
    return place;
  };
  return text(words.substr(0, start_of_character(most / 2)), "…",
              words.substr(start_of_character(words.size() - most / 2)));
}

inline std::string with_entities(std::string_view words) {
  constexpr std::size_t longest = 600;
  std::string safe;
  for (const char c : printable(shortened(words, longest))) {
    switch (c) {
      case '&': safe += "&amp;"; break;
      case '<': safe += "&lt;"; break;
      case '>': safe += "&gt;"; break;
      case '"': safe += "&quot;"; break;
      default: safe += c;
    }
  }
  return safe;
}

inline html::html(std::string_view words) : markup_{with_entities(words)} {}

inline html::html(std::initializer_list<html> parts) {
  for (const html& part : parts) *this += part;
}

inline html html::from_markup(std::string markup) {
  html made;
  made.markup_ = std::move(markup);
  return made;
}

inline html& html::operator+=(const html& more) {
  markup_ += more.markup_;
  return *this;
}

/// `tag` may end in classes, as in "td.number.bad".
inline html element(std::string_view tag, const html& content = {},
                    std::initializer_list<html_attribute> attributes = {}) {
  const std::string_view name = tag.substr(0, tag.find('.'));
  std::string opening{name};
  if (name != tag) {
    std::string classes{tag.substr(name.size() + 1)};
    std::replace(classes.begin(), classes.end(), '.', ' ');
    opening += text(" class=\"", classes, '"');
  }
  for (const auto& [key, value] : attributes) opening += text(' ', key, "=\"", with_entities(value), '"');
  return html::from_markup(text('<', opening, '>', content.markup(), "</", name, '>'));
}

}  // namespace graft::page::detail
