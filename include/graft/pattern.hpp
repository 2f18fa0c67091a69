#pragma once

// For writing and applying rules. Add the headers of the operators that they use, from graft/ops, and
// <graft/pattern/check.hpp> to test them.
#include <graft/pattern/apply.hpp>
#include <graft/pattern/matching.hpp>
#include <graft/pattern/rewrite.hpp>
#include <graft/pattern/rule.hpp>
#include <graft/pattern/rule_set.hpp>
#include <graft/pattern/terms.hpp>
#include <graft/pattern/vocabulary.hpp>
