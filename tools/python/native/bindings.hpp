#pragma once

#include <graft/core/tensor.hpp>
#include <graft/ops/interface.hpp>

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <string_view>

/// The module `graft._native`. Its models, programs and statistics never change, so threads may share them.
namespace graft::python {

namespace nb = nanobind;

void bind_call(nb::module_& module);
void bind_files(nb::module_& module);
void bind_samples(nb::module_& module);
void bind_jobs(nb::module_& module);
void bind_sessions(nb::module_& module);

/// A name in a model need not be UTF-8. Like a path, it still comes back as it went.
nb::str as_str(std::string_view name);
std::string name_from(nb::handle key);

/// The inputs and the outputs, as arguments of `graft.Port`.
nb::tuple describe(const model_interface& ports);

/// Shares the elements where they are in C order, and keeps their owner alive.
tensor tensor_from(nb::handle array);
/// Gives the elements to NumPy if nothing else has a share in them, and otherwise a copy.
nb::object array_from(tensor values);

/// The bytes of any buffer, which it keeps alive.
shared_bytes bytes_from(nb::handle buffer);

}  // namespace graft::python
