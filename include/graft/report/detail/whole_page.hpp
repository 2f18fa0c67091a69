#pragma once

#include <graft/report/detail/findings.hpp>
#include <graft/report/detail/html.hpp>
#include <graft/report/detail/layer_sections.hpp>
#include <graft/report/detail/style.hpp>
#include <graft/report/detail/summary_sections.hpp>
#include <graft/report/detail/tensor_section.hpp>
#include <graft/report/detail/widgets.hpp>

#include <sstream>
#include <string>
#include <string_view>

namespace graft::page::detail {

/// The policy is a second line of defence: whatever the page held, it could run and fetch nothing.
inline constexpr std::string_view preamble = R"(<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
)";

inline html page_header(const findings& found) {
  return element("header", {element("h1", found.title), element("p", found.method),
                            element("p.quiet", {found.before.role, ": ", name_of(found.before.path), " · ",
                                                found.after.role, ": ", name_of(found.after.path)})});
}

inline html page_footer(const findings& found) {
  html lines;
  std::istringstream transcript{found.transcript};
  for (std::string line; std::getline(transcript, line);) lines += {line, html::from_markup("\n")};
  return element(
      "footer",
      {found.transcript.empty() ? html{} : folded("What the command printed", element("pre", lines)),
       element("p.quiet", "Made by " + found.maker)});
}

/// All sections as a document that needs no other file.
inline std::string whole_page(const findings& found) {
  const html head{html::from_markup(std::string{preamble}), element("title", found.title),
                  element("style", html::from_markup(std::string{style_sheet}))};
  const html body{page_header(found),
                  element("main", {summary_sections(found), output_section(found), layer_sections(found),
                                   tensor_section(found)}),
                  page_footer(found)};
  return text("<!DOCTYPE html>\n",
              element("html", {element("head", head), element("body", body)}, {{"lang", "en"}}).markup(),
              '\n');
}

}  // namespace graft::page::detail
