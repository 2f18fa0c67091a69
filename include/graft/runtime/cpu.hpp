#pragma once

// Makes `cpu_device()` callable. With graft::compiled that takes no kernel's header.
#include <graft/runtime/device.hpp>

#ifndef GRAFT_COMPILED
#include <graft/runtime/cpu_table.hpp>
#endif
