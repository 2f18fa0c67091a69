#include <graft/ir/interface.hpp>
#include <graft/onnx/load.hpp>
#include <graft/onnx/save.hpp>
#include <graft/quant/statistics_file.hpp>

#include <filesystem>
#include <span>

#include "../../jobs/extended.hpp"
#include "call.hpp"

// Models, programs and statistics, from and to files and bytes.
namespace graft::python {
namespace {

using std::filesystem::path;

nb::bytes as_bytes(std::span<const std::byte> all) { return nb::bytes{all.data(), all.size()}; }

/// Bytes, and not a path.
std::optional<shared_bytes> contents_of(nb::handle source) {
  if (!nb::isinstance<nb::bytes>(source)) return std::nullopt;
  return nb::len(source) == 0 ? shared_bytes{} : bytes_from(source);
}

model load_model(nb::handle source, call& current, bool mmap, const nb::dict& shapes,
                 const nb::dict& constants, bool keep_overridable, bool trust_axis_names) {
  const std::optional<shared_bytes> contents = contents_of(source);
  const path file = contents ? path{} : nb::cast<path>(source);
  load_options options{.copy = !mmap && !contents,
                       .keep_overridable_initializers = keep_overridable,
                       .trust_axis_names = trust_axis_names};
  for (const auto& [name, shape] : shapes)
    options.input_shapes.push_back({name_from(name), nb::cast<extents>(shape)});
  for (const auto& [name, value] : constants)
    options.constants.push_back({name_from(name), tensor_from(value)});
  return current.run([&](const jobs::context& shared) {
    options.diagnostics = shared.diagnostics;
    return contents ? load(*contents, options) : load(file, options);
  });
}

program load_program(nb::handle source, call& current, bool mmap) {
  const std::optional<shared_bytes> contents = contents_of(source);
  const path file = contents ? path{} : nb::cast<path>(source);
  return current.run([&](const jobs::context& shared) {
    const program_options options{.copy = !mmap || contents, .pool = &shared.pool};
    return contents ? program::from_bytes(contents->bytes, options) : program::open(file, options);
  });
}

void bind_model(nb::module_& module) {
  nb::class_<model>(module, "Model")
      .def_static("load", load_model)
      .def("ports", [](const model& m) { return describe(interface_of(m)); })
      .def("save",
           [](const model& m, const path& file, call& current, bool external_data) {
             return current.run([&](const jobs::context& shared) {
               return save(m, file, {external_data, shared.diagnostics});
             });
           })
      .def("to_bytes",
           [](const model& m) { return as_bytes(interruptibly([&] { return onnx::serialize(m); }).bytes); });
}

void bind_program(nb::module_& module) {
  module.def("is_program", [](const path& file) { return jobs::is_program(file.string()); });
  module.attr("program_magic") = as_bytes(std::as_bytes(std::span{code::file_magic}));
  nb::class_<program>(module, "Program")
      .def_static("load", load_program)
      .def("ports", [](const program& p) { return describe(p.ports()); })
      .def("save",
           [](const program& p, const path& file) {
             return interruptibly([&] {
               save(p, file);
               return file_size(p);
             });
           })
      .def("to_bytes", [](const program& p) { return as_bytes(interruptibly([&] { return to_bytes(p); })); })
      .def("export", [](const program& p, call& current) {
        return current.run(
            [&](const jobs::context& shared) { return jobs::export_extended(p, &shared.pool); });
      });
}

void bind_statistics(nb::module_& module) {
  using quant::statistics;
  nb::class_<statistics>(module, "Statistics")
      .def_static("load",
                  [](const path& file) {
                    return quant::load_statistics({&file, 1});
                  })
      .def_static("from_bytes",
                  [](const nb::bytes& all) {
                    try {
                      return quant::statistics_from(std::as_bytes(std::span{all.c_str(), all.size()}));
                    } catch (const error& e) {
                      throw e.of_kind(fault::file);
                    }
                  })
      .def_ro("samples", &statistics::samples)
      .def("save", [](const statistics& all, const path& file) { return quant::save(all, file); })
      .def("to_bytes",
           [](const statistics& all) {
             const std::string written = quant::to_bytes(all);
             return as_bytes(std::as_bytes(std::span{written}));
           })
      .def("merged", [](statistics all, const statistics& more) {
        all.merge(more);
        return all;
      });
}

}  // namespace

void bind_files(nb::module_& module) {
  bind_model(module);
  bind_program(module);
  bind_statistics(module);
}

}  // namespace graft::python
