#pragma once

// Makes `standard_operators()` callable. With graft::compiled that takes no operator's header.
#include <graft/ops/descriptor.hpp>

#ifndef GRAFT_COMPILED
#include <graft/ops/standard_table.hpp>
#endif
