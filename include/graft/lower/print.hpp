#pragma once

#include <graft/core/printable.hpp>
#include <graft/runtime/code.hpp>

#include <string>

namespace graft::lower {

/// A line for each step, with its device, its stream, and the buffer and offset of its first result.
template <class = void>
std::string to_string(const code::listing& listing);

}  // namespace graft::lower

#ifndef GRAFT_COMPILED
#include <graft/lower/detail/listing_printer.hpp>
#endif
