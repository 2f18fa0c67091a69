#include <graft/data/samples.hpp>
#include <graft/runtime/decoder.hpp>
#include <graft/runtime/session.hpp>

#include <memory>
#include <mutex>
#include <utility>

#include "../../jobs/device_arguments.hpp"
#include "../../jobs/extended.hpp"
#include "call.hpp"

namespace graft::python {
namespace {

/// A session that threads take turns at.
template <class Session>
class guarded {
 public:
  /// `source` is a model, a program, or the path of a program.
  template <class Options>
  guarded(nb::handle source, const std::string& name, const keywords& given, call& current, Options options)
      : pool_{current.pool()}, session_{start(source, name, given, current, std::move(options))} {}

  [[nodiscard]] const model_interface& ports() const { return session_.ports(); }

  auto use(const auto& work) {
    require(pool_->is_usable(),
            "a session with several threads cannot be used after a fork; make one in this process");
    return interruptibly([&] {
      const std::lock_guard turn{mutex_};
      return work(session_);
    });
  }

  /// In the types that the model declares.
  [[nodiscard]] named_tensors inputs_from(nb::handle given) const {
    named_tensors inputs;
    name_index declared{ports().inputs};
    for (const auto& [key, array] :
         nb::isinstance<nb::dict>(given) ? nb::borrow<nb::dict>(given) : as_dict(given)) {
      named_tensor& next = inputs.emplace_back(name_from(key), tensor_from(array));
      const interface_port* port = declared.find(next.name, inputs.size() - 1);
      next.value = port == nullptr || port->type == next.value.type()
                       ? next.value.converted(next.value.type())
                       : data::converted_for(*port, next.value);
    }
    return inputs;
  }

 private:
  static nb::dict as_dict(nb::handle mapping) {
    if (!nb::hasattr(mapping, "keys"))
      throw error{"the inputs must be a dict of arrays, by name"}.of_kind(fault::samples);
    nb::dict copy;
    copy.update(mapping);
    return copy;
  }

  template <class Options>
  static Session start(nb::handle source, const std::string& name, const keywords& given, call& current,
                       Options options) {
    jobs::device_arguments device;
    jobs::option_list declared;
    device.declare(declared);
    set_options(given, declared);
    const model* onnx = nb::isinstance<model>(source) ? nb::cast<const model*>(source) : nullptr;
    const program* made = nb::isinstance<program>(source) ? nb::cast<const program*>(source) : nullptr;
    const std::string file =
        onnx == nullptr && made == nullptr ? nb::cast<std::filesystem::path>(source).string() : "";
    if (onnx == nullptr) device.require_unused(name);
    return current.run([&](const jobs::context& shared) {
      options.pool = &shared.pool;
      options.copy_weights = true;
      if (onnx != nullptr) return Session{device.compile_to_run(*onnx, name, shared), std::move(options)};
      return Session{made != nullptr ? *made : jobs::open_extended(file, shared.pool), std::move(options)};
    });
  }

  std::shared_ptr<shared_pool> pool_;
  std::mutex mutex_;
  Session session_;
};

using any_session = guarded<session>;
using any_decoder = guarded<decoder_session>;

nb::dict run(any_session& running, nb::handle given) {
  const named_tensors inputs = running.inputs_from(given);
  named_tensors outputs = running.use([&](session& s) { return s.run(inputs); });
  nb::dict results;
  for (auto& [name, value] : outputs) results[as_str(name)] = array_from(std::move(value));
  return results;
}

nb::object feed(any_decoder& decoding, nb::handle tokens, bool all_logits) {
  const tensor ids = tensor_from(tokens);
  const decoder_logits wanted = all_logits ? decoder_logits::all : decoder_logits::last;
  return array_from(decoding.use([&](decoder_session& s) { return s.feed(ids, wanted); }));
}

void bind_session(nb::module_& module) {
  const auto make = [](any_session* self, nb::handle source, const std::string& name, const keywords& given,
                       call& current, std::uint64_t seed, const std::map<std::string, std::string>& carried) {
    session_options options{.seed = seed};
    for (const auto& [output, input] : carried) options.carries.push_back({output, input});
    new (self) any_session{source, name, given, current, std::move(options)};
  };
  nb::class_<any_session>(module, "Session")
      .def("__init__", make)
      .def("_ports", [](const any_session& running) { return describe(running.ports()); })
      .def("run", run, nb::arg("inputs"), "The outputs by name, for a dict of arrays.")
      .def(
          "reset", [](any_session& running) { running.use([](session& s) { s.reset_state(); }); },
          "Forgets the carried state, so that the next run starts a stream.");
}

void bind_decoder(nb::module_& module) {
  const auto make = [](any_decoder* self, nb::handle source, const std::string& name, const keywords& given,
                       call& current, std::optional<std::size_t> max_length, bool half_cache) {
    decoder_options options{.half_cache = half_cache};
    options.max_length = max_length.value_or(options.max_length);
    new (self) any_decoder{source, name, given, current, std::move(options)};
  };
  nb::class_<any_decoder>(module, "Decoder")
      .def("__init__", make, nb::arg("source"), nb::arg("name"), nb::arg("options"), nb::arg("call"),
           nb::arg("max_length").none(), nb::arg("half_cache"))
      .def("ports", [](const any_decoder& decoding) { return describe(decoding.ports()); })
      .def("feed", feed)
      .def("set_inputs",
           [](any_decoder& decoding, nb::handle given) {
             const named_tensors inputs = decoding.inputs_from(given);
             decoding.use([&](decoder_session& s) { s.set_inputs(inputs); });
           })
      .def("length",
           [](any_decoder& decoding) { return decoding.use([](decoder_session& s) { return s.length(); }); })
      .def("rewind", [](any_decoder& decoding, std::size_t length) {
        decoding.use([&](decoder_session& s) { s.rewind(length); });
      });
}

}  // namespace

void bind_sessions(nb::module_& module) {
  bind_session(module);
  bind_decoder(module);
}

}  // namespace graft::python
