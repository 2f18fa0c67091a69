#pragma once

#include <graft/ops/internal.hpp>
#include <graft/ops/standard.hpp>
#include <graft/runtime/session.hpp>

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace graft::test {

/// Writes listings by hand, so that the runtime is tested without the compiler.
struct assembler {
  using id = code::value_id;
  using named_attributes = std::initializer_list<std::pair<std::string_view, attribute_value>>;

  code::listing listing;
  std::string device = "cpu";
  code::function* into = &listing.main;

  id value(code::value v = {}) {
    listing.values.push_back(std::move(v));
    return static_cast<id>(listing.values.size() - 1);
  }

  id constant(tensor elements) { return value({.constant = std::move(elements)}); }

  id parameter(element_type type, const symbolic_shape& shape) {
    return into->parameters.emplace_back(value({type, shape}));
  }

  id input(const std::string& name, const symbolic_shape& shape, element_type type = element_type::float32) {
    listing.ports.inputs.push_back({name, type, shape});
    return parameter(type, shape);
  }

  void output(const std::string& name, id result) {
    listing.ports.outputs.push_back({name, listing.values[result].type, listing.values[result].shape});
    listing.main.results.push_back(result);
  }

  id add(std::string_view name, std::vector<id> inputs, code::value result = {element_type::float32},
         named_attributes attributes = {}) {
    const op_descriptor* op = standard_operators().find({}, name);
    code::step s{op, std::vector<attribute_value>(op->attributes.size()), std::move(inputs)};
    for (const auto& [attribute, contents] : attributes)
      s.attributes.at(op->attribute_index(attribute)) = contents;
    s.outputs = {value(std::move(result))};
    s.device = device;
    return into->steps.emplace_back(std::move(s)).outputs[0];
  }

  [[nodiscard]] code::step& last() const { return into->steps.back(); }

  /// Makes a body of what `fill` adds, with the results that it returns.
  template <class Fill>
  std::uint32_t body(const Fill& fill) {
    code::function inner;
    code::function* const outer = std::exchange(into, &inner);
    inner.results = fill();
    into = outer;
    listing.bodies.push_back(std::move(inner));
    return static_cast<std::uint32_t>(listing.bodies.size() - 1);
  }
};

/// A float32 value at a place in a buffer.
inline code::value planned(const symbolic_shape& shape, std::size_t offset, std::uint32_t buffer = 0) {
  return {element_type::float32, shape, {}, code::storage::planned, buffer, offset};
}

inline code::value view_value() { return {.type = element_type::float32, .home = code::storage::view}; }

inline tensor floats_of(const std::vector<float>& values) { return tensor::list(values); }

inline tensor_view view_of(const tensor& t) { return {t.type(), t.shape(), t.bytes().data()}; }

}  // namespace graft::test
