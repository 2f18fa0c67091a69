#pragma once

#include <graft/measure/layer_comparison.hpp>

#include <cstddef>
#include <optional>
#include <span>

#include "html.hpp"

// Inline SVG. Positions are shares of the width, so a chart fits any screen and its text keeps its size.
namespace graft::cli::page {

/// Both SQNRs of each layer, from left to right. `worst` are indices of layers, which get numbered links.
html layer_chart(std::span<const compared_layer> layers, std::span<const std::size_t> worst);

/// `values` must not be empty. They are bars, `outline` is a line over them, and `range` is a band behind.
html histogram_chart(const distribution& values, const std::optional<clipping>& range,
                     const distribution* outline = nullptr);

}  // namespace graft::cli::page
