#pragma once

// Everything for writing and applying rules. <graft/pattern/check.hpp> tests them.
#include <graft/pattern/apply.hpp>
#include <graft/pattern/rewrite.hpp>
#include <graft/pattern/rule.hpp>
#include <graft/pattern/rule_set.hpp>
#include <graft/pattern/terms.hpp>
#include <graft/pattern/vocabulary.hpp>
