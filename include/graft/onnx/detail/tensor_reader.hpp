#pragma once

#include <graft/core/os/allocation.hpp>
#include <graft/core/tensor.hpp>
#include <graft/onnx/detail/fields.hpp>
#include <graft/onnx/detail/source_files.hpp>
#include <graft/onnx/detail/wire_reader.hpp>

#include <cstring>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace graft::onnx::detail {

inline element_type to_element_type(std::int64_t number) {
  require(number >= 0 && number <= 255, "the element type ", number, " does not exist");
  return static_cast<element_type>(number);
}

/// The field that holds elements of `type` when `raw_data` does not.
inline std::uint32_t typed_field_of(element_type type) {
  switch (type) {
    case element_type::float32:
    case element_type::complex64: return tensor_proto::float_data;
    case element_type::float64:
    case element_type::complex128: return tensor_proto::double_data;
    case element_type::int64: return tensor_proto::int64_data;
    case element_type::uint32:
    case element_type::uint64: return tensor_proto::uint64_data;
    case element_type::string: return tensor_proto::string_data;
    default: return tensor_proto::int32_data;
  }
}

/// From a byte for each element to four elements in three bytes.
inline std::string packed_six_bits(std::string_view codes) {
  std::string packed;
  unsigned pending = 0;
  unsigned bits = 0;
  for (const char code : codes) {
    pending |= (static_cast<unsigned char>(code) & 63U) << bits;
    for (bits += 6; bits >= 8; bits -= 8, pending >>= 8U) packed += static_cast<char>(pending & 255U);
  }
  if (bits > 0) packed += static_cast<char>(pending);
  return packed;
}

/// The contents of a typed field, laid out as in `raw_data`. Strings stay serialized fields.
inline shared_bytes read_typed_field(std::string_view proto, element_type type, std::size_t count) {
  const std::uint32_t number = typed_field_of(type);
  const std::size_t entry_size = (bit_width(type) + 7) / 8;  // An entry holds a byte of narrow elements.
  const auto gathered = std::make_shared<std::string>();
  std::size_t string_count = 0;
  for (const field& f : fields{proto}) {
    if (f.number != number) continue;
    if (number == tensor_proto::string_data) {
      gathered->append(f.whole);
      ++string_count;
    } else if (number == tensor_proto::float_data || number == tensor_proto::double_data) {
      gathered->append(f.numbers_of_size(number == tensor_proto::float_data ? 4 : 8));
    } else {
      f.for_each_integer(
          [&](std::int64_t entry) { gathered->append(reinterpret_cast<const char*>(&entry), entry_size); });
    }
  }
  require(type != element_type::string || string_count == count, "expected ", count, " strings, found ",
          string_count);
  if (bit_width(type) == 6) {
    require(gathered->size() == count, "expected ", count, " elements, found ", gathered->size());
    *gathered = packed_six_bits(*gathered);
  }
  return {gathered, as_bytes(*gathered)};
}

/// What a TensorProto says besides its elements.
struct tensor_header {
  element_type type = element_type::unknown;
  extents shape;
  bool external = false;
  std::optional<std::string_view> raw_data;
  std::optional<field> only_float_run;  ///< Packed floats are laid out like raw data.

  explicit tensor_header(std::string_view proto) {
    std::size_t float_runs = 0;
    for (const field& f : fields{proto}) {
      switch (f.number) {
        case tensor_proto::dims: f.for_each_integer([&](std::int64_t d) { shape.push_back(d); }); break;
        case tensor_proto::data_type: type = to_element_type(f.integer()); break;
        case tensor_proto::segment: fail("tensors in segments are not supported");
        case tensor_proto::raw_data: raw_data = f.bytes(); break;
        case tensor_proto::data_location: external = f.integer() == 1; break;
        case tensor_proto::float_data:
        case tensor_proto::double_data:
          only_float_run = ++float_runs == 1 ? std::optional{f} : std::nullopt;
          break;
        default: break;
      }
    }
    require(type != element_type::unknown, "the element type is missing");
    limits::check_rank(shape.size());
  }
};

inline tensor read_elements(std::string_view proto, source_files& files) {
  const tensor_header header{proto};
  const element_type type = header.type;
  const std::size_t count = element_count(header.shape);
  const bool raw = header.raw_data && !header.raw_data->empty();
  require(type != element_type::string || !(raw || header.external), "strings cannot be stored as raw data");
  require(bit_width(type) != 0 || type == element_type::string || raw, "the element type ",
          static_cast<int>(type), " is unknown");
  if (header.external) return {type, header.shape, files.external_data(proto, byte_size(type, count))};
  if (raw) return {type, header.shape, files.share(*header.raw_data)};
  if (header.only_float_run && header.only_float_run->number == typed_field_of(type))
    return {type, header.shape, files.share(header.only_float_run->payload)};
  return {type, header.shape, read_typed_field(proto, type, count)};
}

/// A TensorProto. Its elements stay in the file wherever that has them laid out as in memory.
inline tensor read_tensor_proto(std::string_view proto, source_files& files) {
  try {
    return read_elements(proto, files);
  } catch (const error& e) {
    const std::string_view name = bytes_field(proto, tensor_proto::name);
    if (name.empty()) throw;
    fail("tensor '", name, "': ", e.cause());
  }
}

/// Where each value of a sparse tensor goes in the dense one.
inline ints dense_positions(const tensor& indices, std::size_t count, const extents& shape) {
  require(indices.type() == element_type::int64, "the indices of a sparse tensor must be int64");
  const bool flat = indices.rank() == 1;
  const extents limits = flat ? extents{to_int(element_count(shape))} : shape;
  require(indices.size() == count * limits.size(), "a sparse tensor with ", count,
          " values has indices of shape ", indices.shape());
  const elements<std::int64_t> coordinates = indices.values<std::int64_t>();
  ints positions(count);
  for (std::size_t i = 0; i < coordinates.size(); ++i) {
    const std::int64_t limit = limits[i % limits.size()];
    require(coordinates[i] >= 0 && coordinates[i] < limit, "the index ", coordinates[i],
            " of a sparse tensor is out of range for shape ", shape);
    positions[i / limits.size()] = positions[i / limits.size()] * limit + coordinates[i];
  }
  return positions;
}

/// A SparseTensorProto, made dense.
inline tensor read_sparse_proto(std::string_view proto, source_files& files) {
  const extents shape = read_integers(proto, sparse_proto::dims);
  limits::check_rank(shape.size());
  const tensor values = read_tensor_proto(bytes_field(proto, sparse_proto::values), files);
  const std::size_t width = bit_width(values.type()) / 8;
  require(values.size() == 0 || element_count(shape) != 0, "an empty sparse tensor has values");
  require(width != 0, "sparse tensors of ", values.type(), " are not supported");
  const std::size_t size = byte_size(values.type(), element_count(shape));
  files.count_expansion(size, "sparse tensors");
  const std::string_view indices = bytes_field(proto, sparse_proto::indices);
  const ints positions =
      values.size() == 0 ? ints{} : dense_positions(read_tensor_proto(indices, files), values.size(), shape);

  const tensor_buffer dense{values.type(), shape, os::allocate_spilled};
  std::memset(dense.bytes().data(), 0, size);
  for (std::size_t i = 0; i < positions.size(); ++i)
    std::memcpy(&dense.bytes()[to_size(positions[i]) * width], &values.bytes()[i * width], width);
  return dense.share();
}

}  // namespace graft::onnx::detail
