#include <graft/rules/all.hpp>

template graft::pattern::rule_table graft::catalogue::table<>();
