#include "widgets.hpp"

#include <graft/measure/verdict.hpp>

#include "figures.hpp"

namespace graft::cli::page {

html titled_section(std::string_view id, std::string_view title, const html& content) {
  return element("section", {element("h2", title), content}, {{"id", std::string{id}}});
}

html name_of(std::string_view name) {
  constexpr std::size_t longest = 120;
  if (name.empty()) return element("span.quiet", "no name");
  return name.size() <= longest ? element("code", name)
                                : element("code", shortened(name, longest), {{"title", std::string{name}}});
}

html absence(std::string_view reason) { return element("p.absence", {"Not measured: ", reason, "."}); }

html made_up_notice() {
  return element("p.notice", "The inputs were made up, so these figures are no measure of accuracy.");
}

html sqnr_cell(double sqnr) {
  return element(as_rank(sqnr) < worrying_sqnr ? "td.number.low" : "td.number", as_decibels(sqnr));
}

html bar(double length, double longest, std::string_view kind) {
  const std::string width = text("width:", with_places(longest > 0 ? 100 * length / longest : 0, 1), '%');
  return element("span.bar", element(text("span.", kind), {}, {{"style", width}}));
}

html table_of(const html& headings, const html& rows) {
  return element("div.scroll",
                 element("table", {element("thead", element("tr", headings)), element("tbody", rows)}));
}

html folded(std::string_view summary, const html& content) {
  return element("details", {element("summary", summary), content});
}

}  // namespace graft::cli::page
