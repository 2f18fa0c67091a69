#pragma once

#include <initializer_list>
#include <string_view>

#include "html.hpp"

// The small parts that sections share.
namespace graft::cli::page {

html titled_section(std::string_view id, std::string_view title, const html& content);

/// A name from a model.
html name_of(std::string_view name);

/// Says why a part is missing.
html absence(std::string_view reason);

/// Stands over figures that come from made-up inputs.
html made_up_notice();

/// An SQNR, marked if it is worrying.
html sqnr_cell(double sqnr);

/// `kind` is "before" or "after".
html bar(double length, double longest, std::string_view kind);

/// `headings` are `th` elements. It scrolls sideways if the screen is too narrow.
html table_of(const html& headings, const html& rows);

html folded(std::string_view summary, const html& content);

}  // namespace graft::cli::page
