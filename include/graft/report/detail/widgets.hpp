#pragma once

#include <graft/core/text.hpp>
#include <graft/measure/verdict.hpp>
#include <graft/report/detail/figures.hpp>
#include <graft/report/detail/html.hpp>

#include <cstddef>
#include <string>
#include <string_view>

// The small parts that sections share.
namespace graft::page::detail {

inline html titled_section(std::string_view id, std::string_view title, const html& content) {
  return element("section", {element("h2", title), content}, {{"id", std::string{id}}});
}

/// A name from a model.
inline html name_of(std::string_view name) {
  constexpr std::size_t longest = 120;
  if (name.empty()) return element("span.quiet", "no name");
  return name.size() <= longest ? element("code", name)
                                : element("code", shortened(name, longest), {{"title", std::string{name}}});
}

/// Says why a part is missing.
inline html absence(std::string_view reason) { return element("p.absence", {"Not measured: ", reason, "."}); }

/// Stands over figures that come from made-up inputs.
inline html made_up_notice() {
  return element("p.notice", "The inputs were made up, so these figures are no measure of accuracy.");
}

/// An SQNR, marked if it is worrying.
inline html sqnr_cell(double sqnr) {
  return element(as_rank(sqnr) < worrying_sqnr ? "td.number.low" : "td.number", as_decibels(sqnr));
}

/// `kind` is "before" or "after".
inline html bar(double length, double longest, std::string_view kind) {
  const std::string width = text("width:", with_places(longest > 0 ? 100 * length / longest : 0, 1), '%');
  return element("span.bar", element(text("span.", kind), {}, {{"style", width}}));
}

/// `headings` are `th` elements. It scrolls sideways if the screen is too narrow.
inline html table_of(const html& headings, const html& rows) {
  return element("div.scroll",
                 element("table", {element("thead", element("tr", headings)), element("tbody", rows)}));
}

inline html folded(std::string_view summary, const html& content) {
  return element("details", {element("summary", summary), content});
}

}  // namespace graft::page::detail
