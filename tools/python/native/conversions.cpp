#include <nanobind/ndarray.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <utility>

#include "bindings.hpp"

namespace graft::python {
namespace {

using readable_array = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;
using dtype_code = nb::dlpack::dtype_code;

constexpr std::array<std::pair<type_set, dtype_code>, 5> codes{{{types::ieee_floats, dtype_code::Float},
                                                                {types::signed_integers, dtype_code::Int},
                                                                {types::unsigned_integers, dtype_code::UInt},
                                                                {types::boolean, dtype_code::Bool},
                                                                {types::bfloat16, dtype_code::Bfloat}}};

/// It has no lanes if there is none.
constexpr nb::dlpack::dtype dtype_of(element_type type) {
  for (const auto& [kinds, kind] : codes) {
    if (kinds.contains(type))
      return {static_cast<std::uint8_t>(kind), static_cast<std::uint8_t>(bit_width(type)), 1};
  }
  return {};
}

element_type type_of(nb::dlpack::dtype dtype) {
  for (std::uint8_t number = 1; number <= static_cast<std::uint8_t>(element_type::bfloat16); ++number) {
    if (dtype_of(element_type{number}) == dtype) return element_type{number};
  }
  throw error{"Graft does not compute with the type of this array"}.of_kind(fault::samples);
}

nb::object describe_port(const interface_port& port) {
  nb::list sizes;
  for (const dim& d : port.shape.value_or(symbolic_shape{}))
    sizes.append(d.is_number()    ? nb::int_{d.number()}
                 : d.is_unknown() ? nb::object{nb::none()}
                                  : as_str(to_string(d)));
  return nb::make_tuple(as_str(port.name), as_str(to_string(port.type)),
                        port.shape ? nb::tuple{sizes} : nb::object{nb::none()}, port.has_default);
}

}  // namespace

nb::str as_str(std::string_view name) {
  PyObject* made = PyUnicode_DecodeUTF8(name.data(), std::ssize(name), "surrogateescape");
  if (made == nullptr) nb::raise_python_error();
  return nb::steal<nb::str>(made);
}

std::string name_from(nb::handle key) {
  if (std::string plain; nb::try_cast(key, plain)) return plain;
  if (!nb::isinstance<nb::str>(key))
    throw error{"the name of an input must be a string"}.of_kind(fault::samples);
  const auto encoded = nb::cast<nb::bytes>(key.attr("encode")("utf-8", "surrogateescape"));
  return {encoded.c_str(), encoded.size()};
}

nb::tuple describe(const model_interface& ports) {
  nb::list inputs;
  nb::list outputs;
  for (const interface_port& port : ports.inputs) inputs.append(describe_port(port));
  for (const interface_port& port : ports.outputs) outputs.append(describe_port(port));
  return nb::make_tuple(inputs, outputs);
}

tensor tensor_from(nb::handle array) {
  const auto held = std::make_shared<readable_array>();
  if (!nb::try_cast(array, *held, false))
    *held = nb::cast<readable_array>(nb::module_::import_("graft._samples").attr("as_array")(array));
  return {type_of(held->dtype()),
          {held->shape_ptr(), held->shape_ptr() + held->ndim()},
          {held, {static_cast<const std::byte*>(held->data()), held->nbytes()}}};
}

nb::object array_from(tensor values) {
  // NumPy lacks these.
  if (values.type() == element_type::bfloat16) values = values.converted(element_type::float32);
  if (types::nibbles.contains(values.type())) values = values.converted(element_type::int8);
  const nb::dlpack::dtype dtype = dtype_of(values.type());
  require(dtype.lanes != 0, "NumPy cannot hold an output of the type ", values.type());

  if (values.storage().owner.use_count() != 1) {
    const tensor_buffer own{values.type(), values.shape()};
    std::ranges::copy(values.bytes(), own.bytes().begin());
    values = own.share();
  }
  std::array<std::size_t, limits::rank> shape;
  std::ranges::transform(values.shape(), shape.begin(), [](std::int64_t size) { return to_size(size); });
  const tensor* kept = new tensor{std::move(values)};
  const nb::capsule owner{kept, [](void* held) noexcept { delete static_cast<const tensor*>(held); }};
  return nb::ndarray<nb::numpy>{
      const_cast<std::byte*>(kept->bytes().data()), kept->rank(), shape.data(), owner, nullptr, dtype}
      .cast();
}

shared_bytes bytes_from(nb::handle buffer) {
  const auto held = std::make_shared<readable_array>(nb::cast<readable_array>(buffer));
  return {held, {static_cast<const std::byte*>(held->data()), held->nbytes()}};
}

}  // namespace graft::python
