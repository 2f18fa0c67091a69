#pragma once

#include <graft/data/npy.hpp>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace graft::data {
namespace detail {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

struct numpy_type {
  std::string_view code;
  element_type type;
};

inline constexpr std::array<numpy_type, 12> numpy_types{{
    {"b1", element_type::boolean},
    {"i1", element_type::int8},
    {"u1", element_type::uint8},
    {"i2", element_type::int16},
    {"u2", element_type::uint16},
    {"i4", element_type::int32},
    {"u4", element_type::uint32},
    {"i8", element_type::int64},
    {"u8", element_type::uint64},
    {"f2", element_type::float16},
    {"f4", element_type::float32},
    {"f8", element_type::float64},
}};

inline std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

inline std::uint64_t little_endian(std::span<const std::byte> bytes, std::size_t offset, std::size_t width) {
  require(offset <= bytes.size() && width <= bytes.size() - offset, "the file is truncated");
  std::uint64_t number = 0;
  for (std::size_t i = width; i-- > 0;)
    number = number << 8U | std::to_integer<std::uint64_t>(bytes[offset + i]);
  return number;
}

inline void append_little_endian(std::string& out, std::uint64_t number, std::size_t width) {
  for (std::size_t i = 0; i < width; ++i) out += static_cast<char>(number >> (8 * i));
}

/// The header is a Python literal: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
class npy_header {
 public:
  explicit npy_header(std::string_view literal) : literal_{literal} {}

  /// As in "<f4".
  [[nodiscard]] std::string_view descr() const {
    const std::string_view rest = after("descr");
    require(rest.starts_with('\'') || rest.starts_with('"'), "arrays of records are not supported");
    return rest.substr(1, rest.find(rest[0], 1) - 1);
  }

  [[nodiscard]] element_type type() const {
    const std::string_view spelled = descr();
    for (const numpy_type& known : numpy_types) {
      if (spelled.find_first_of("<>|=") == 0 && spelled.substr(1) == known.code) return known.type;
    }
    require(spelled != "|O",
            "the array holds Python objects; save samples of different lengths in different files");
    fail("the NumPy type '", spelled.substr(0, 16), "' is not supported");
  }

  [[nodiscard]] bool fortran_order() const {
    const std::string_view rest = after("fortran_order");
    require(rest.starts_with("True") || rest.starts_with("False"), "the .npy header has a malformed order");
    return rest.starts_with("True");
  }

  [[nodiscard]] extents shape() const {
    std::string_view rest = after("shape");
    require(rest.starts_with('('), "the .npy header has a malformed shape");
    extents found;
    for (rest = skipping(rest.substr(1), " "); !rest.starts_with(')'); rest = skipping(rest, " ,L")) {
      const auto [end, failure] =
          std::from_chars(rest.data(), rest.data() + rest.size(), found.emplace_back());
      require(failure == std::errc{}, "the .npy header has a malformed shape");
      rest.remove_prefix(to_size(end - rest.data()));
    }
    return found;
  }

 private:
  static std::string_view skipping(std::string_view rest, std::string_view characters) {
    return rest.substr(std::min(rest.size(), rest.find_first_not_of(characters)));
  }

  [[nodiscard]] std::string_view after(std::string_view key) const {
    const std::size_t place = literal_.find(key);
    require(place != std::string_view::npos, "the .npy header lacks '", key, '\'');
    return skipping(skipping(literal_.substr(place + key.size()), "'\""), " :");
  }

  std::string_view literal_;
};

/// A row-major, little-endian copy. It may be as large as the file, so it is spilled.
inline tensor rearranged(const tensor& stored, bool fortran_order, bool big_endian) {
  const extents& shape = stored.shape();
  const std::size_t width = bit_width(stored.type()) / 8;
  ints strides = row_major_strides(shape);
  for (std::size_t axis = 0; fortran_order && axis < shape.size(); ++axis)
    strides[axis] = axis == 0 ? 1 : strides[axis - 1] * shape[axis - 1];

  const tensor_buffer result{stored.type(), shape, os::allocate_spilled};
  ints index(shape.size());
  std::int64_t source = 0;
  for (std::size_t i = 0; i < stored.size(); ++i) {
    for (std::size_t b = 0; b < width; ++b)
      result.bytes()[i * width + b] =
          stored.bytes()[to_size(source) * width + (big_endian ? width - 1 - b : b)];
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      source += strides[axis];
      if (++index[axis] < shape[axis]) break;
      source -= strides[axis] * std::exchange(index[axis], 0);
    }
  }
  return result.share();
}

/// The type that stands for `type` in a NumPy file: itself, or one that holds it exactly.
inline element_type storable_type(element_type type) {
  switch (type) {
    case element_type::bfloat16: return element_type::float32;
    case element_type::int4: return element_type::int8;
    case element_type::uint4: return element_type::uint8;
    default: require(types::all.contains(type), "NumPy files cannot hold ", type, " elements"); return type;
  }
}

/// All of a .npy file that comes before the elements.
inline std::string npy_preamble(element_type type, const extents& shape) {
  const auto* known = std::find_if(numpy_types.begin(), numpy_types.end(),
                                   [&](const numpy_type& t) { return t.type == type; });
  require(known != numpy_types.end(), "NumPy files cannot hold ", type, " elements");
  std::string literal = text("{'descr': '", bit_width(type) == 8 ? '|' : '<', known->code,
                             "', 'fortran_order': False, 'shape': (");
  for (const std::int64_t extent : shape) literal += text(extent, ", ");
  literal += "), }";

  constexpr std::size_t alignment = 64;
  constexpr std::size_t fixed_part = 10;
  literal.append(alignment - 1 - (fixed_part + literal.size()) % alignment, ' ') += '\n';
  require(literal.size() <= 0xffffU, "a rank of ", shape.size(), " is too high for a NumPy file");
  std::string preamble = text(npy_magic, '\1', '\0');
  append_little_endian(preamble, literal.size(), 2);
  return preamble + literal;
}

}  // namespace detail

template <class>
tensor read_npy(const shared_bytes& file) {
  require(!file.bytes.empty(), "the file is empty");
  require(detail::as_text(file.bytes).starts_with(detail::npy_magic), "not a NumPy .npy file");
  const std::uint64_t version = detail::little_endian(file.bytes, 6, 1);
  require(version >= 1 && version <= 3, "version ", version, " of the .npy format is not supported");
  const std::size_t header_start = version == 1 ? 10 : 12;
  const std::size_t data_start = header_start + detail::little_endian(file.bytes, 8, header_start - 8);
  require(data_start <= file.bytes.size(), "the file is truncated");

  const detail::npy_header header{detail::as_text(file.bytes.first(data_start).subspan(header_start))};
  const element_type type = header.type();
  const extents shape = header.shape();
  const std::size_t expected = byte_size(type, element_count(shape));
  const std::size_t found = file.bytes.size() - data_start;
  require(found == expected, found < expected ? "the file is truncated: " : "the file is too long: ", type,
          shape, " takes ", expected, " bytes, but it has ", found);

  const tensor stored{type, shape, file.slice(data_start, expected)};
  const bool big_endian = header.descr().starts_with('>');
  const bool fortran_order = header.fortran_order() && shape.size() > 1;
  return (big_endian || fortran_order) && expected > 0 ? detail::rearranged(stored, fortran_order, big_endian)
                                                       : stored;
}

}  // namespace graft::data
