#pragma once

// Makes `internal_operators()` callable. With graft::compiled that takes no operator's header.
#include <graft/ops/descriptor.hpp>

#ifndef GRAFT_COMPILED
#include <graft/ops/internal_table.hpp>
#endif
