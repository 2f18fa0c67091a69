#pragma once

#include <graft/core/detail/protobuf.hpp>
#include <graft/runtime/code.hpp>
#include <graft/runtime/detail/schema.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace graft::detail {

/// A message to read from. A missing field is 0 or empty; unknown fields are skipped.
class message_view {
 public:
  message_view(std::string_view bytes) : bytes_{bytes} {}

  template <class T = std::size_t>
  [[nodiscard]] T number(std::uint32_t field) const {
    return narrowed<T>(static_cast<std::uint64_t>(protobuf::integer_field(bytes_, field)));
  }

  [[nodiscard]] std::string_view bytes(std::uint32_t field) const {
    return protobuf::bytes_field(bytes_, field);
  }

  [[nodiscard, gnu::noinline]] bool has(std::uint32_t field) const {
    bool found = false;
    for (const protobuf::field& f : protobuf::fields{bytes_}) found = found || f.number == field;
    return found;
  }

  [[nodiscard, gnu::noinline]] std::vector<std::string_view> all(std::uint32_t field) const {
    std::vector<std::string_view> found;
    for (const protobuf::field& f : protobuf::fields{bytes_}) {
      if (f.number == field) found.push_back(f.bytes());
    }
    return found;
  }

  [[nodiscard, gnu::noinline]] std::vector<std::uint32_t> list(std::uint32_t field) const {
    std::vector<std::uint32_t> found;
    for (const std::int64_t raw : varints(field))
      found.push_back(narrowed<std::uint32_t>(static_cast<std::uint64_t>(raw)));
    return found;
  }

  [[nodiscard, gnu::noinline]] ints signed_list(std::uint32_t field) const {
    ints found = varints(field);
    for (std::int64_t& each : found) each = protozero::decode_zigzag64(static_cast<std::uint64_t>(each));
    return found;
  }

 private:
  template <class T>
  static T narrowed(std::uint64_t number) {
    require(number <= std::numeric_limits<T>::max(), "the number ", number, " is out of range");
    return static_cast<T>(number);
  }

  [[nodiscard]] ints varints(std::uint32_t field) const {
    ints found;
    for (const protobuf::field& f : protobuf::fields{bytes_}) {
      if (f.number == field) f.for_each_integer([&](std::int64_t each) { found.push_back(each); });
    }
    return found;
  }

  std::string_view bytes_;
};

/// Turns sections into a listing, whose tensors lie in the data section. Linking validates the rest.
class listing_reader {
 public:
  listing_reader(shared_bytes data, std::span<const operator_set* const> known)
      : data_{std::move(data)}, known_{known} {}

  code::listing read_code(message_view m) {
    namespace field = schema::listing;
    for (const message_view op : m.all(field::operators))
      operators_.push_back({resolve(op), op.all(schema::op::attribute_names)});
    devices_ = m.all(field::devices);

    code::listing listing;
    for (const message_view v : m.all(field::values)) listing.values.push_back(read_value(v));
    listing.load = read_function(m.bytes(field::load));
    listing.main = read_function(m.bytes(field::main));
    for (const message_view inner : m.all(field::bodies)) listing.bodies.push_back(read_function(inner));
    for (const message_view port : m.all(field::outputs)) listing.ports.outputs.push_back(read_port(port));
    for (const std::string_view name : m.all(field::frozen)) listing.ports.frozen.emplace_back(name);
    for (const message_view port : m.all(field::inputs)) {
      interface_port& input = listing.ports.inputs.emplace_back(read_port(port));
      input.has_default = port.has(schema::port::fallback);
      if (input.has_default)
        listing.defaults.push_back({input.name, read_tensor(port.bytes(schema::port::fallback))});
    }
    return listing;
  }

  static void read_names(message_view m, code::listing& listing) {
    std::vector<std::string_view> names = m.all(schema::names::values);
    std::size_t used = 0;
    const auto give = [&](auto& items) {
      require(items.size() <= names.size() - used, "there are too few names");
      for (auto& item : items) item.name = names[used++];
    };
    give(listing.values);
    names = m.all(schema::names::steps);
    used = 0;
    give(listing.load.steps);
    give(listing.main.steps);
    for (code::function& inner : listing.bodies) give(inner.steps);
  }

  code::source_graph read_source(message_view m) {
    code::source_graph source{std::string{m.bytes(schema::source::graph)}};
    for (const message_view weight : m.all(schema::source::weights))
      source.weights.push_back(read_tensor(weight));
    return source;
  }

 private:
  struct stored_operator {
    const op_descriptor* op;
    std::vector<std::string_view> attribute_names;
  };

  [[nodiscard]] const op_descriptor* resolve(message_view m) const {
    const std::string_view domain = m.bytes(schema::op::domain);
    const std::string_view name = m.bytes(schema::op::name);
    const std::size_t version = m.number(schema::op::version);
    const std::string full_name = text(domain, domain.empty() ? "" : ".", name);
    for (const operator_set* set : known_) {
      const op_descriptor* op = set->find(domain, name);
      if (op == nullptr) continue;
      require(version == to_size(schema::version_of(*op)), "the program needs version ", version,
              " of the operator ", full_name, ", but version ", schema::version_of(*op), " is present");
      return op;
    }
    fail("the program needs the operator ", full_name, ", which was not given");
  }

  static element_type read_type(message_view m, std::uint32_t field) {
    return static_cast<element_type>(m.number<std::uint8_t>(field));
  }

  tensor read_tensor(message_view m) {
    const element_type type = read_type(m, schema::tensor::type);
    const std::size_t offset = m.number(schema::tensor::offset);
    require(type != element_type::unknown, "a tensor has no type");
    require(bit_width(type) <= 8 || offset % (bit_width(type) / 8) == 0, "a ", type,
            " tensor is not aligned");
    return {type, m.signed_list(schema::tensor::shape), data_.slice(offset, m.number(schema::tensor::size))};
  }

  static std::optional<symbolic_shape> read_shape(message_view owner, std::uint32_t field) {
    if (!owner.has(field)) return std::nullopt;
    const message_view m = owner.bytes(field);
    const std::vector<std::string_view> names = m.all(schema::shape::names);
    const ints instances = m.signed_list(schema::shape::instances);
    symbolic_shape shape;
    for (const std::int64_t extent : m.signed_list(schema::shape::extents)) {
      const std::string_view name = shape.size() < names.size() ? names[shape.size()] : "";
      const auto instance =
          static_cast<std::size_t>(shape.size() < instances.size() ? instances[shape.size()] : 0);
      shape.push_back(extent >= 0    ? dim{extent}
                      : name.empty() ? dim{}
                                     : dim::symbol(std::string{name}, instance));
    }
    limits::check_rank(shape.size());
    return shape;
  }

  static interface_port read_port(message_view m) {
    return {std::string{m.bytes(schema::port::name)}, read_type(m, schema::port::type),
            read_shape(m, schema::port::shape)};
  }

  code::value read_value(message_view m) {
    namespace field = schema::value;
    if (m.has(field::constant)) return {.constant = read_tensor(m.bytes(field::constant))};
    const auto home = static_cast<code::storage>(m.number<std::uint8_t>(field::home));
    require(home <= code::storage::view, "a value has an unknown kind of storage");
    return {read_type(m, field::type),
            read_shape(m, field::shape),
            {},
            home,
            m.number<std::uint32_t>(field::buffer),
            m.number(field::offset)};
  }

  code::function read_function(message_view m) {
    code::function f{m.list(schema::function::parameters), {}, m.list(schema::function::results)};
    for (const message_view s : m.all(schema::function::steps)) f.steps.push_back(read_step(s));
    for (const message_view b : m.all(schema::function::buffers)) {
      f.buffers.emplace_back();
      if (b.has(schema::buffer::size)) f.buffers.back().size = b.number(schema::buffer::size);
    }
    return f;
  }

  code::step read_step(message_view m) {
    namespace field = schema::step;
    const stored_operator& stored = entry(operators_, m.number(field::op), "operator");
    code::step s{stored.op,
                 std::vector<attribute_value>(stored.op->attributes.size()),
                 m.list(field::inputs),
                 m.list(field::outputs),
                 m.list(field::bodies),
                 std::string{entry(devices_, m.number(field::device), "device")},
                 m.number<std::uint32_t>(field::stream)};
    for (code::value_id& id : s.inputs) id = id == 0 ? code::no_value : id - 1;
    for (const message_view attribute : m.all(field::attributes)) {
      const std::string_view name =
          entry(stored.attribute_names, attribute.number(schema::attribute::name), "attribute");
      const std::size_t slot = s.op->attribute_index(name);
      require(slot < s.attributes.size(), "the operator ", s.op->name, " has no attribute '", name, '\'');
      s.attributes[slot] = read_attribute(attribute);
    }
    return s;
  }

  attribute_value read_attribute(message_view m) {
    const ints integers = m.signed_list(schema::attribute::integers);
    const std::vector<std::string_view> parts = m.all(schema::attribute::bytes);
    const auto only = [](const auto& list) {
      require(list.size() == 1, "an attribute has ", list.size(), " values instead of one");
      return list[0];
    };
    std::vector<tensor> tensors;
    std::vector<body> bodies;
    switch (static_cast<attribute_kind>(m.number<std::uint8_t>(schema::attribute::kind))) {
      case attribute_kind::integer: return only(integers);
      case attribute_kind::integers: return integers;
      case attribute_kind::real: return only(read_floats(only(parts)));
      case attribute_kind::reals: return read_floats(only(parts));
      case attribute_kind::string: return std::string{only(parts)};
      case attribute_kind::strings: return strings{parts.begin(), parts.end()};
      case attribute_kind::verbatim: return verbatim_attribute{std::string{only(parts)}};
      case attribute_kind::tensor: return read_tensor(only(parts));
      case attribute_kind::tensors:
        for (const message_view part : parts) tensors.push_back(read_tensor(part));
        return tensors;
      case attribute_kind::body: return body{to_size(only(integers))};
      case attribute_kind::bodies:
        for (const std::int64_t index : integers) bodies.push_back({to_size(index)});
        return bodies;
      default: fail("an attribute is of an unknown kind");
    }
  }

  static floats read_floats(std::string_view bytes) {
    if (bytes.size() % sizeof(float) != 0) protobuf::fail_damaged();
    floats all(bytes.size() / sizeof(float));
    if (!all.empty()) std::memcpy(all.data(), bytes.data(), bytes.size());
    return all;
  }

  template <class T>
  static const T& entry(const std::vector<T>& table, std::size_t index, std::string_view what) {
    require(index < table.size(), "there is no ", what, ' ', index);
    return table[index];
  }

  shared_bytes data_;
  std::span<const operator_set* const> known_;
  std::vector<stored_operator> operators_;
  std::vector<std::string_view> devices_;
};

}  // namespace graft::detail
