#pragma once

#include <graft/extensions.hpp>
#include <graft/ir/model.hpp>
#include <graft/lower/options.hpp>
#include <graft/runtime/program.hpp>

#include <string>
#include <vector>

// The library's calls, with what `graft_extensions` brings.
namespace graft::jobs {

const extensions& own();

/// The rewrites, yours and then the catalogue's.
std::vector<const pattern::rule_info*> rewrite_rules();
/// Those, and then your variants and fusions.
std::vector<const pattern::rule_info*> listed_rules();

compile_options extended(compile_options options);

/// Whether the file is named or starts like a .graft program.
bool is_program(const std::string& path);

program open_extended(const std::string& path, thread_pool& pool);
model export_extended(const program& p, thread_pool* pool = nullptr);

}  // namespace graft::jobs
