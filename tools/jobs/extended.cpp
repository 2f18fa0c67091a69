#include "extended.hpp"

#include <graft/lower/compile.hpp>
#include <graft/rules/catalogue.hpp>

#include <filesystem>
#include <fstream>
#include <initializer_list>
#include <utility>

namespace graft::jobs {
namespace {

std::vector<const pattern::rule_info*> rules_of(std::initializer_list<pattern::rule_table> tables) {
  std::vector<const pattern::rule_info*> all;
  for (const pattern::rule_table& table : tables)
    all.insert(all.end(), table.rules.begin(), table.rules.end());
  return all;
}

}  // namespace

const extensions& own() {
  static const extensions brought = graft_extensions();
  return brought;
}

std::vector<const pattern::rule_info*> rewrite_rules() {
  return rules_of({own().rewrites, catalogue::table()});
}

std::vector<const pattern::rule_info*> listed_rules() {
  return rules_of({own().rewrites, catalogue::table(), own().variants, own().fusions});
}

compile_options extended(compile_options options) { return own().added_to(std::move(options)); }

bool is_program(const std::string& path) {
  if (path.ends_with(".graft")) return true;
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored)) return false;
  std::string start(code::file_magic.size(), '\0');
  std::ifstream{path, std::ios::binary}.read(start.data(), std::ssize(start));
  return start == code::file_magic;
}

program open_extended(const std::string& path, thread_pool& pool) {
  return program::open(path, {.operators = own().operators, .devices = own().devices, .pool = &pool});
}

model export_extended(const program& p, thread_pool* pool) {
  return export_model(p, {.operators = own().operators, .pool = pool});
}

}  // namespace graft::jobs
