#include <graft/report/page.hpp>

#include <memory>
#include <utility>

#include "../../jobs/calibrate_job.hpp"
#include "../../jobs/compare_job.hpp"
#include "../../jobs/compress_job.hpp"
#include "../../jobs/optimize_job.hpp"
#include "../../jobs/quantize_job.hpp"
#include "call.hpp"
#include "samples.hpp"

namespace graft::python {
namespace {

using jobs::context;
using jobs::outcome;

/// What every job is asked with.
struct request {
  call* current;
  keywords options;
  std::shared_ptr<sample_store> samples;

  template <class Job>
  void set_up(Job& job) const {
    jobs::option_list declared;
    job.declare(declared);
    set_options(options, declared);
    if (samples)
      job.data.use(samples->size(), [store = samples](std::size_t index) { return store->read(index); });
    job.check_usage();
  }
};

std::pair<model, outcome> optimize(const model& original, const std::string& name, const request& asked) {
  jobs::optimize_job job;
  asked.set_up(job);
  return asked.current->run([&](const context& shared) {
    model m = original;
    outcome said = job.run(m, name, shared);
    return std::pair{std::move(m), std::move(said)};
  });
}

std::pair<model, outcome> quantize(const model& original, const std::string& name, const request& asked,
                                   const quant::statistics* gathered) {
  jobs::quantize_job job;
  if (gathered != nullptr) job.activations.use(std::make_shared<quant::statistics>(*gathered));
  asked.set_up(job);
  return asked.current->run([&](const context& shared) {
    model m = original;
    outcome said = job.run(m, name, true, shared);
    return std::pair{std::move(m), std::move(said)};
  });
}

template <class Job>
auto run_job(const model& m, const std::string& name, const request& asked) {
  Job job;
  asked.set_up(job);
  return asked.current->run([&](const context& shared) { return job.run(m, name, shared); });
}

template <class Job>
std::pair<program, outcome> make_program(const model& m, const std::string& name, const request& asked) {
  auto [made, said] = run_job<Job>(m, name, asked);
  return {std::move(made), std::move(said)};
}

page::subject subject_of(nb::handle side, const std::string& name) {
  if (nb::isinstance<program>(side)) return {name, nb::cast<const program&>(side)};
  return {name, nb::cast<const model&>(side)};
}

outcome compare(nb::handle first, const std::string& first_name, nb::handle second,
                const std::string& second_name, const request& asked) {
  jobs::compare_job job;
  asked.set_up(job);
  const page::subject reference = subject_of(first, first_name);
  const page::subject candidate = subject_of(second, second_name);
  return asked.current->run([&](const context& shared) { return job.run(reference, candidate, shared); });
}

std::string page_of(const outcome& said, const std::string& name, std::size_t bytes,
                    const std::vector<std::string>& private_paths, call& current) {
  return current.run([&](const context& shared) {
    return page::to_html(
        said.page(name, bytes, shared.pool),
        {.transcript = said.text, .private_paths = private_paths, .maker = "Graft " GRAFT_VERSION});
  });
}

}  // namespace

void bind_jobs(nb::module_& module) {
  nb::class_<request>(module, "Request")
      .def(nb::init<call*, keywords, std::shared_ptr<sample_store>>(), nb::arg("call"), nb::arg("options"),
           nb::arg("samples").none(), nb::keep_alive<1, 2>());
  nb::class_<outcome>(module, "Outcome")
      .def_prop_ro("text", [](const outcome& said) { return jobs::printable_lines(said.text); })
      .def_prop_ro("json", [](const outcome& said) { return said.object.dump(); })
      .def_prop_ro("failure", [](const outcome& said) { return printable(said.failure); })
      .def_prop_ro("doubt", [](const outcome& said) { return printable(said.doubt); })
      .def_prop_ro("has_page", [](const outcome& said) { return static_cast<bool>(said.page); })
      .def("page", page_of);
  module.def("optimize", optimize);
  module.def("quantize", quantize, nb::arg("model"), nb::arg("name"), nb::arg("request"),
             nb::arg("statistics").none());
  module.def("calibrate", run_job<jobs::calibrate_job>);
  module.def("compress", make_program<jobs::compress_job>);
  module.def("compile", make_program<jobs::compile_job>);
  module.def("compare", compare);
}

}  // namespace graft::python
