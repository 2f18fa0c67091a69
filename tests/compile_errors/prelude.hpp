#pragma once

// Precompiled, and short: each operator's header costs every case some time all the same.
#include <graft/ops/activation.hpp>
#include <graft/ops/arithmetic.hpp>
#include <graft/ops/movement.hpp>
#include <graft/ops/softmax.hpp>
#include <graft/pattern/rule_set.hpp>
#include <graft/pattern/vocabulary.hpp>
#include <graft/quant/forward_rewrite.hpp>
