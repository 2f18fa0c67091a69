#pragma once

#include <graft/core/os/allocation.hpp>
#include <graft/core/tensor.hpp>

namespace graft::data {

/// The array in the bytes of a .npy file, of version 1 to 3. It views them, unless they are in Fortran order
/// or big-endian.
template <class = void>
tensor read_npy(const shared_bytes& file);

}  // namespace graft::data

#ifndef GRAFT_COMPILED
#include <graft/data/detail/npy_format.hpp>
#endif
