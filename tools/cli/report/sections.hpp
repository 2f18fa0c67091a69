#pragma once

#include <string>

#include "findings.hpp"
#include "html.hpp"

namespace graft::cli::page {

/// The verdict, and the size, speed and accuracy before and after.
html summary_sections(const findings& found);
html output_section(const findings& found);
/// The error of each layer, and the worst of them.
html layer_sections(const findings& found);
html tensor_section(const findings& found);

/// All of them as a document that needs no other file.
std::string whole_page(const findings& found);

}  // namespace graft::cli::page
