#include <graft/core/printable.hpp>
#include <graft/simd/isa.hpp>

#include <array>
#include <exception>

#include "../../jobs/options.hpp"
#include "bindings.hpp"

namespace graft::python {
namespace {

void set_error(const char* type, const char* message) {
  PyErr_SetObject(nb::module_::import_("graft._errors").attr(type).ptr(), as_str(printable(message)).ptr());
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  constexpr std::array by_fault{"Error", "FileError", "SamplesError", "CheckError"};
  try {
    std::rethrow_exception(thrown);
  } catch (const error& e) {
    set_error(by_fault.at(static_cast<std::size_t>(e.kind())), e.what());
  } catch (const jobs::usage_error& e) {
    set_error("OptionError", e.what());
  }
}

}  // namespace
}  // namespace graft::python

NB_MODULE(_native, module) {  // NOLINT: nanobind's macro
  using namespace graft::python;
  nb::set_leak_warnings(false);  // A session that lives until the end is no leak.
  nb::register_exception_translator(translate);
  module.attr("version") = GRAFT_VERSION;
  module.def("instruction_set", [] { return std::string{graft::isa().name}; });
  bind_call(module);
  bind_files(module);
  bind_samples(module);
  bind_jobs(module);
  bind_sessions(module);
}
