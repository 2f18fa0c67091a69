#include <sstream>

#include "sections.hpp"
#include "style.hpp"
#include "widgets.hpp"

namespace graft::cli::page {
namespace {

/// The policy is a second line of defence: whatever the page held, it could run and fetch nothing.
constexpr std::string_view preamble = R"(<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
)";

html page_header(const findings& found) {
  return element("header", {element("h1", found.title), element("p", found.method),
                            element("p.quiet", {found.before.role, ": ", name_of(found.before.path), " · ",
                                                found.after.role, ": ", name_of(found.after.path)})});
}

html page_footer(const findings& found) {
  html lines;
  std::istringstream transcript{found.transcript};
  for (std::string line; std::getline(transcript, line);) lines += {line, html::from_markup("\n")};
  return element(
      "footer",
      {found.transcript.empty() ? html{} : folded("What the command printed", element("pre", lines)),
       element("p.quiet", "Made by Graft " GRAFT_VERSION)});
}

}  // namespace

std::string whole_page(const findings& found) {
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

}  // namespace graft::cli::page
