#pragma once

#include <graft/ir/graph.hpp>
#include <graft/ir/infer.hpp>
#include <graft/onnx/detail/fields.hpp>
#include <graft/onnx/detail/tensor_reader.hpp>
#include <graft/onnx/detail/wire_writer.hpp>

#include <string>
#include <string_view>

// ValueInfoProto, both ways.
namespace graft::onnx::detail {

/// The annex of a declaration also holds the notes of a TensorProto. Their field numbers tell them apart.
inline bool is_tensor_note(const field& f) {
  return f.number == tensor_proto::doc_string || f.number == tensor_proto::metadata_props;
}

inline std::string tensor_notes(std::string_view proto) {
  std::string notes;
  for (const field& f : fields{proto}) {
    if (is_tensor_note(f)) notes += f.whole;
  }
  return notes;
}

/// Exporters write these for any size that they do not know, so two of them are not one size.
inline bool is_placeholder(std::string_view name) {
  return name.empty() || name.find('?') != std::string_view::npos || name == "None" || name == "unk" ||
         name == "-1";
}

inline dim read_dim(std::string_view proto) {
  dim result;
  for (const field& f : fields{proto}) {
    if (f.number == dim_proto::value && f.integer() >= 0) result = f.integer();
    if (f.number == dim_proto::param && !is_placeholder(f.bytes()))
      result = dim::symbol(std::string{f.bytes()});
  }
  return result;
}

inline void read_tensor_type(std::string_view proto, ir::declaration& declared) {
  for (const field& f : fields{proto}) {
    if (f.number == tensor_type_proto::element_type) declared.type = to_element_type(f.integer());
    if (f.number != tensor_type_proto::shape) continue;
    symbolic_shape& shape = declared.shape.emplace();
    for (const field& d : fields{f.bytes()}) {
      if (d.number == shape_proto::dim) shape.push_back(read_dim(d.bytes()));
    }
    limits::check_rank(shape.size());
  }
}

inline ir::declaration read_declaration(std::string_view proto) {
  ir::declaration declared;
  for (const field& f : fields{proto}) {
    if (f.number == value_info_proto::type) {
      for (const field& kind : fields{f.bytes()}) {
        if (kind.number == type_proto::tensor_type) {
          read_tensor_type(kind.bytes(), declared);
        } else if (kind.number != type_proto::denotation) {
          declared.foreign_type = f.bytes();
        }
      }
    } else if (f.number != value_info_proto::name && !is_tensor_note(f)) {
      declared.annex += f.whole;
    }
  }
  return declared;
}

inline message write_shape(const symbolic_shape& shape) {
  message proto;
  for (const dim& d : shape) {
    message entry;
    if (d.is_number()) {
      entry.add_integer(dim_proto::value, d.number());
    } else if (!ir::is_anonymous(d)) {
      entry.add_bytes(dim_proto::param, to_string(d));
    }
    proto.add_message(shape_proto::dim, entry);
  }
  return proto;
}

inline message write_declaration(std::string_view name, const ir::declaration& declared) {
  message proto;
  proto.add_bytes(value_info_proto::name, name);
  if (!declared.foreign_type.empty()) {
    proto.add_bytes(value_info_proto::type, declared.foreign_type);
  } else if (declared.type != element_type::unknown) {
    message type;
    type.add_integer(tensor_type_proto::element_type, static_cast<int>(declared.type));
    if (declared.shape) type.add_message(tensor_type_proto::shape, write_shape(*declared.shape));
    proto.add_message(value_info_proto::type, message{}.add_message(type_proto::tensor_type, type));
  }
  for (const field& f : fields{declared.annex}) {
    if (!is_tensor_note(f)) proto.append(f.whole);
  }
  return proto;
}

}  // namespace graft::onnx::detail
