#pragma once

#include <graft/measure/comparison.hpp>
#include <graft/measure/verdict.hpp>
#include <graft/weights/report.hpp>

#include <optional>
#include <string>
#include <vector>

#include "json.hpp"

// The library's findings as JSON.
namespace graft::jobs {

/// Sets "runs" and "shapes".
void add_runs(json& object, const run_tally& runs);

json to_json(const comparison& found);

/// The comparison's members, and "status", "failures" and "warnings". Without a comparison, the verdict says
/// why.
json to_json(const std::optional<comparison>& found, const verdict& judged);

json to_json(const weights::tensor_report& t);

/// For `outcome::doubt`.
std::string doubt_in(const verdict& judged);

/// Several reasons as one message.
std::string joined(const std::vector<std::string>& reasons);

}  // namespace graft::jobs
