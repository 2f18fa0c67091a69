#include "samples.hpp"

#include <utility>

#include "bindings.hpp"

namespace graft::python {

void sample_store::keep(named_tensors arrays) { entries_.push_back({std::move(arrays)}); }

void sample_store::spool(const named_tensors& arrays) {
  if (!file_) file_.emplace();
  entry added{
      .kept = {}, .spooled = entries_.empty() ? nullptr : entries_.back().spooled, .offset = file_size_};
  std::vector<form> forms;
  for (const auto& [name, array] : arrays) {
    forms.push_back({name, array.type(), array.shape()});
    file_->append(array.bytes());
    file_size_ += array.bytes().size();
  }
  if (added.spooled == nullptr || *added.spooled != forms)
    added.spooled = std::make_shared<std::vector<form>>(std::move(forms));
  entries_.push_back(std::move(added));
}

named_tensors sample_store::read(std::size_t index) const {
  const entry& wanted = entries_.at(index);
  if (wanted.spooled == nullptr) return wanted.kept;
  named_tensors arrays;
  std::size_t offset = wanted.offset;
  for (const form& each : *wanted.spooled) {
    const tensor_buffer array{each.type, each.shape};
    file_.value().read(offset, array.bytes());
    offset += array.bytes().size();
    arrays.push_back({each.name, array.share()});
  }
  return arrays;
}

void bind_samples(nb::module_& module) {
  nb::class_<sample_store>(module, "Samples")
      .def(nb::init<>())
      .def("add", [](sample_store& store, const nb::dict& given, bool is_held) {
        named_tensors arrays;
        for (const auto& [name, array] : given) arrays.push_back({name_from(name), tensor_from(array)});
        is_held ? store.keep(std::move(arrays)) : store.spool(arrays);
      });
}

}  // namespace graft::python
