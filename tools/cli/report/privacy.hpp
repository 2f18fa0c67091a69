#pragma once

#include <string>
#include <vector>

#include "findings.hpp"

namespace graft::cli::page {

/// A page gets passed around, so wherever it mentions one of these paths, only the last part stays.
void drop_folders(findings& found, std::vector<std::string> paths);

}  // namespace graft::cli::page
