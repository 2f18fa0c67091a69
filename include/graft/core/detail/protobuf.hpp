#pragma once

#include <graft/core/error.hpp>
#include <graft/core/numeric.hpp>

#include <protozero/pbf_reader.hpp>

#include <bit>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <span>
#include <string_view>

/// Reads the wire format of Protocol Buffers, in which ONNX files and the metadata of programs are written.
namespace graft::protobuf {

static_assert(std::endian::native == std::endian::little, "Graft maps little-endian tensors in place");

inline std::string_view as_chars(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

inline std::span<const std::byte> as_bytes(std::string_view chars) { return std::as_bytes(std::span{chars}); }

[[noreturn]] inline void fail_damaged() { fail("the file is truncated or damaged"); }

/// One field of a protobuf message. Its accessors fail if the file has another wire type.
struct field {
  using wire_type = protozero::pbf_wire_type;

  std::uint32_t number = 0;
  wire_type wire = wire_type::unknown;
  std::uint64_t varint = 0;
  std::string_view payload;  ///< Of every wire type but varint.
  std::string_view whole;    ///< With its key, for copying into another message.

  [[nodiscard]] std::int64_t integer() const {
    if (wire != wire_type::varint) fail_damaged();
    return to_int(varint);
  }

  /// A string or a nested message.
  [[nodiscard]] std::string_view bytes() const {
    if (wire != wire_type::length_delimited) fail_damaged();
    return payload;
  }

  /// The bytes of one number of a repeated fixed-size field, or of a packed run of them.
  [[nodiscard]] std::string_view numbers_of_size(std::size_t size) const {
    if (wire == wire_type::varint || payload.size() % size != 0) fail_damaged();
    return payload;
  }

  /// Visits one integer of a repeated field, or a packed run of them.
  template <class Visit>
  void for_each_integer(const Visit& visit) const {
    if (wire == wire_type::varint) return visit(to_int(varint));
    const char* next = bytes().data();
    const char* const end = next + payload.size();
    try {
      while (next != end) visit(to_int(protozero::decode_varint(&next, end)));
    } catch (const protozero::exception&) {
      fail_damaged();
    }
  }
};

/// The fields of a message, for a range-based `for`. This is where bounds are checked.
class fields {
 public:
  explicit fields(std::string_view message) : reader_{message.data(), message.size()} { ++*this; }

  [[nodiscard]] fields begin() const { return *this; }
  [[nodiscard]] static std::default_sentinel_t end() { return {}; }
  bool operator==(std::default_sentinel_t /*end*/) const { return current_.number == 0; }
  const field& operator*() const { return current_; }

  [[gnu::noinline]] fields& operator++() {
    current_ = {};
    try {
      const char* const start = position();
      if (reader_.next()) read_field(start);
    } catch (const protozero::exception&) {
      fail_damaged();
    }
    return *this;
  }

 private:
  [[nodiscard]] const char* position() const { return reader_.data().data(); }

  void read_field(const char* start) {
    current_.number = reader_.tag();
    current_.wire = reader_.wire_type();
    if (current_.wire == field::wire_type::varint) {
      current_.varint = reader_.get_uint64();
    } else if (current_.wire == field::wire_type::length_delimited) {
      const protozero::data_view view = reader_.get_view();
      current_.payload = {view.data(), view.size()};
    } else {
      const char* const payload = position();
      reader_.skip();
      current_.payload = {payload, position()};
    }
    current_.whole = {start, position()};
  }

  protozero::pbf_reader reader_;
  field current_;
};

/// A string or message field that does not repeat; empty if it is absent.
inline std::string_view bytes_field(std::string_view message, std::uint32_t number) {
  std::string_view found;
  for (const field& f : fields{message}) {
    if (f.number == number) found = f.bytes();
  }
  return found;
}

/// An integer field that does not repeat; 0 if it is absent.
inline std::int64_t integer_field(std::string_view message, std::uint32_t number) {
  std::int64_t found = 0;
  for (const field& f : fields{message}) {
    if (f.number == number) found = f.integer();
  }
  return found;
}

}  // namespace graft::protobuf
