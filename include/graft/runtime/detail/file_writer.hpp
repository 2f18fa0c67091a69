#pragma once

#include <graft/core/os/output_file.hpp>
#include <graft/runtime/detail/container.hpp>
#include <graft/runtime/detail/entry_points.hpp>
#include <graft/runtime/detail/schema.hpp>

#include <protozero/pbf_writer.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace graft::detail {

/// A message in the making.
class message {
 public:
  /// Leaves out a 0, which is what a missing field means.
  message& number(std::uint32_t field, std::uint64_t value) {
    return value != 0 ? present(field, value) : *this;
  }

  [[gnu::noinline]] message& present(std::uint32_t field, std::uint64_t value) {
    protozero::pbf_writer{bytes_}.add_uint64(field, value);
    return *this;
  }

  [[gnu::noinline]] message& bytes(std::uint32_t field, std::string_view value) {
    protozero::pbf_writer{bytes_}.add_bytes(field, value.data(), value.size());
    return *this;
  }

  [[gnu::noinline]] message& signed_list(std::uint32_t field, std::span<const std::int64_t> values) {
    protozero::pbf_writer{bytes_}.add_packed_sint64(field, values.begin(), values.end());
    return *this;
  }

  [[gnu::noinline]] message& list(std::uint32_t field, std::span<const std::uint32_t> values) {
    protozero::pbf_writer{bytes_}.add_packed_uint32(field, values.begin(), values.end());
    return *this;
  }

  operator std::string_view() const { return bytes_; }

 private:
  std::string bytes_;
};

/// Turns a listing into sections. The weights stay where they are until they are written.
class listing_writer {
 public:
  explicit listing_writer(const code::listing& listing) : listing_{&listing} {}

  void write(function_ref<void(std::span<const std::byte>)> sink) && {
    const message code = code_section();
    const message names = names_section();
    const message source = source_section();
    std::vector<outgoing_section> sections;
    const auto add = [&](std::string_view tag, std::uint32_t flags, std::string_view contents) {
      if (!contents.empty()) sections.push_back({tag, flags, {protobuf::as_bytes(contents)}});
    };
    add(schema::code_tag, section_entry::essential, code);
    add(schema::names_tag, 0, names);
    add(schema::source_tag, 0, source);
    sections.push_back({schema::data_tag, section_entry::essential, std::move(data_)});
    write_container(sections, sink);
  }

 private:
  struct stored_tensor {
    std::span<const std::byte> elements;
    std::size_t offset;
  };

  message code_section() {
    namespace field = schema::listing;
    message m;
    for (const code::value& v : listing_->values) m.bytes(field::values, of(v));
    m.bytes(field::load, of(listing_->load)).bytes(field::main, of(listing_->main));
    for (const code::function& inner : listing_->bodies) m.bytes(field::bodies, of(inner));
    for (const interface_port& port : listing_->ports.inputs)
      m.bytes(field::inputs, of(port, port.has_default));
    for (const interface_port& port : listing_->ports.outputs) m.bytes(field::outputs, of(port, false));
    for (const std::string& name : listing_->ports.frozen) m.bytes(field::frozen, name);
    for (const op_descriptor* op : operators_) m.bytes(field::operators, of(*op));
    for (const std::string_view name : devices_) m.bytes(field::devices, name);
    return m;
  }

  [[nodiscard]] message names_section() const {
    message m;
    bool has_names = false;
    const auto add = [&](std::uint32_t field, const auto& items) {
      for (const auto& item : items) {
        m.bytes(field, item.name);
        has_names = has_names || !item.name.empty();
      }
    };
    add(schema::names::values, listing_->values);
    add(schema::names::steps, listing_->load.steps);
    add(schema::names::steps, listing_->main.steps);
    for (const code::function& inner : listing_->bodies) add(schema::names::steps, inner.steps);
    return has_names ? m : message{};
  }

  message source_section() {
    message m;
    if (listing_->source.graph.empty()) return m;
    m.bytes(schema::source::graph, listing_->source.graph);
    for (const tensor& weight : listing_->source.weights) m.bytes(schema::source::weights, of(weight));
    return m;
  }

  static message of(const op_descriptor& op) {
    message m;
    if (!op.domain.empty()) m.bytes(schema::op::domain, op.domain);
    m.bytes(schema::op::name, op.name).number(schema::op::version, to_size(schema::version_of(op)));
    for (const attribute_spec& spec : op.attributes) m.bytes(schema::op::attribute_names, spec.name);
    return m;
  }

  message of(const tensor& value) {
    return message{}
        .number(schema::tensor::type, static_cast<std::uint64_t>(value.type()))
        .signed_list(schema::tensor::shape, value.shape())
        .number(schema::tensor::offset, store(value))
        .number(schema::tensor::size, value.bytes().size());
  }

  static message of(const symbolic_shape& shape, bool with_names) {
    message m;
    ints extents;
    ints instances;
    for (const dim& d : shape) {
      if (with_names) instances.push_back(to_int(d.symbol_instance()));
      extents.push_back(d.is_number() && d.number() >= 0 ? d.number() : -1);
      if (with_names) m.bytes(schema::shape::names, d.formula() != nullptr ? to_string(d) : "");
    }
    if (with_names) m.signed_list(schema::shape::instances, instances);
    return m.signed_list(schema::shape::extents, extents);
  }

  message of(const code::value& v) {
    message m;
    if (v.constant) return m.bytes(schema::value::constant, of(v.constant));
    if (v.shape) m.bytes(schema::value::shape, of(*v.shape, false));
    return m.number(schema::value::type, static_cast<std::uint64_t>(v.type))
        .number(schema::value::home, static_cast<std::uint64_t>(v.home))
        .number(schema::value::buffer, v.buffer)
        .number(schema::value::offset, v.offset);
  }

  message of(const interface_port& port, bool has_default) {
    message m;
    if (port.shape) m.bytes(schema::port::shape, of(*port.shape, true));
    if (has_default) m.bytes(schema::port::fallback, of(find_named(listing_->defaults, port.name)->value));
    return m.number(schema::port::type, static_cast<std::uint64_t>(port.type))
        .bytes(schema::port::name, port.name);
  }

  message of(const code::function& f) {
    message m;
    m.list(schema::function::parameters, f.parameters).list(schema::function::results, f.results);
    for (const code::step& s : f.steps) m.bytes(schema::function::steps, of(s));
    for (const code::buffer& b : f.buffers)
      m.bytes(schema::function::buffers,
              b.size ? message{}.present(schema::buffer::size, *b.size) : message{});
    return m;
  }

  message of(const code::step& s) {
    message m;
    for (std::size_t i = 0; i < s.attributes.size(); ++i) {
      if (kind_of(s.attributes[i]) == attribute_kind::absent) continue;
      message attribute;
      attribute.number(schema::attribute::name, i).number(schema::attribute::kind, s.attributes[i].index());
      std::visit([&](const auto& contents) { add_to(attribute, contents); }, s.attributes[i]);
      m.bytes(schema::step::attributes, attribute);
    }
    std::vector<std::uint32_t> inputs;
    inputs.reserve(s.inputs.size());
    for (const code::value_id id : s.inputs) inputs.push_back(id == code::no_value ? 0 : id + 1);
    return m.number(schema::step::op, index_in(operators_, s.op))
        .list(schema::step::inputs, inputs)
        .list(schema::step::outputs, s.outputs)
        .list(schema::step::bodies, s.bodies)
        .number(schema::step::device, index_in(devices_, std::string_view{s.device}))
        .number(schema::step::stream, s.stream);
  }

  static void add_to(message& /*m*/, std::monostate /*absent*/) {}
  static void add_to(message& m, const ints& all) { m.signed_list(schema::attribute::integers, all); }
  static void add_to(message& m, std::int64_t one) { add_to(m, ints{one}); }
  static void add_to(message& m, body one) { add_to(m, to_int(one.index)); }
  static void add_to(message& m, const std::string& one) { m.bytes(schema::attribute::bytes, one); }
  static void add_to(message& m, const verbatim_attribute& one) { add_to(m, one.proto); }
  static void add_to(message& m, float one) { add_to(m, floats{one}); }
  static void add_to(message& m, const floats& all) {
    m.bytes(schema::attribute::bytes, protobuf::as_chars(std::as_bytes(std::span{all})));
  }
  void add_to(message& m, const tensor& one) { m.bytes(schema::attribute::bytes, of(one)); }
  template <class T>
  void add_to(message& m, const std::vector<T>& all) {
    for (const T& one : all) add_to(m, one);
  }

  template <class T>
  static std::size_t index_in(std::vector<T>& table, T item) {
    const std::size_t index = to_size(std::find(table.begin(), table.end(), item) - table.begin());
    if (index == table.size()) table.push_back(item);
    return index;
  }

  /// The offset of a tensor's elements in the data section. Equal tensors are stored once, and small ones do
  /// not pay for a vector's alignment.
  std::size_t store(const tensor& value) {
    constexpr std::size_t small = 1024;
    const std::span<const std::byte> bytes = value.bytes();
    const std::size_t alignment =
        bytes.size() >= small ? code::alignment : std::max<std::size_t>(bit_width(value.type()) / 8, 1);
    const std::uint64_t hash = xxh64(bytes);
    const auto [first, last] = stored_.equal_range(hash);
    for (auto twin = first; twin != last; ++twin) {
      const auto& [elements, offset] = twin->second;
      if (offset % alignment == 0 && protobuf::as_chars(elements) == protobuf::as_chars(bytes)) return offset;
    }
    data_.push_back(padding(data_size_, alignment));
    const std::size_t offset = data_size_ + data_.back().size();
    data_.push_back(bytes);
    data_size_ = offset + bytes.size();
    stored_.emplace(hash, stored_tensor{bytes, offset});
    return offset;
  }

  const code::listing* listing_;
  std::vector<const op_descriptor*> operators_;
  std::vector<std::string_view> devices_;
  std::vector<std::span<const std::byte>> data_;
  std::size_t data_size_ = 0;
  std::multimap<std::uint64_t, stored_tensor> stored_;  ///< By hash.
};

template <class>
void write_program(const code::listing& listing, function_ref<void(std::span<const std::byte>)> write) {
  listing_writer{listing}.write(write);
}

template <class>
void save_program(const code::listing& listing, const std::filesystem::path& path) {
  os::output_file file{path, os::file_kind::program};
  write_program(listing, [&](std::span<const std::byte> part) { file.write(part); });
  file.commit();
}

}  // namespace graft::detail
