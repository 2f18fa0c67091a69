#pragma once

#include <graft/ir/model.hpp>
#include <graft/runtime/program.hpp>
#include <graft/weights/report.hpp>

#include <vector>

#include "findings.hpp"

// How weights are stored. A weight is a constant with at least two axes longer than 1.
namespace graft::cli::page {

/// `rounded` describes the storage if the tensor was not left alone.
tensor_row row_of(const weights::tensor_report& t, std::string rounded);

std::vector<tensor_row> rows_of(const model& m);
std::vector<tensor_row> rows_of(const program& p);

}  // namespace graft::cli::page
