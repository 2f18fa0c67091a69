#pragma once

#include <graft/core/text.hpp>
#include <graft/report/detail/figures.hpp>
#include <graft/report/detail/html.hpp>

#include <string>
#include <string_view>

// Places run from 0 to 1, rightwards and downwards.
namespace graft::page::detail {

inline std::string percent(double place) { return with_places(100 * place, 2) + '%'; }

/// For the data of a path.
inline std::string point(double x, double y) {
  return text(with_places(1000 * x, 1), ',', with_places(1000 * y, 1), ' ');
}

/// `data` is made of letters and `point`s. It may be longer than an attribute of `element`.
inline html stretched_path(std::string_view css_class, const std::string& data) {
  return element("svg", html::from_markup(text("<path class=\"", css_class, "\" d=\"", data, "\"></path>")),
                 {{"viewBox", "0 0 1000 1000"}, {"preserveAspectRatio", "none"}});
}

inline html straight_line(std::string_view tag, double x1, double y1, double x2, double y2) {
  return element(tag, {},
                 {{"x1", percent(x1)}, {"y1", percent(y1)}, {"x2", percent(x2)}, {"y2", percent(y2)}});
}

/// Of the whole height.
inline html band(std::string_view tag, double left, double right, const html& content = {}) {
  return element(tag, content, {{"x", percent(left)}, {"width", percent(right - left)}, {"height", "100%"}});
}

/// Under the chart. Near its ends the words turn inwards.
inline html bottom_label(double x, std::string_view words, int pixels_down = 15) {
  const char* const anchor = x < 0.1 ? "start" : x > 0.9 ? "end" : "middle";
  return element("text", words,
                 {{"x", percent(x)}, {"y", "100%"}, {"dy", text(pixels_down)}, {"text-anchor", anchor}});
}

}  // namespace graft::page::detail
