#pragma once

#include <cstdint>

/// The field numbers of onnx.proto that Graft interprets, a namespace for each message.
namespace graft::onnx::detail {

namespace model_proto {
inline constexpr std::uint32_t ir_version = 1, graph = 7, opset_import = 8, metadata_props = 14,
                               training_info = 20, functions = 25, configuration = 26;
}
namespace opset_proto {
inline constexpr std::uint32_t domain = 1, version = 2;
}
namespace training_proto {
inline constexpr std::uint32_t initialization = 1, algorithm = 2;
}
namespace function_proto {
inline constexpr std::uint32_t name = 1, input = 4, output = 5, node = 7, opset_import = 9, domain = 10,
                               default_attribute = 11, overload = 13;
}
namespace graph_proto {
inline constexpr std::uint32_t node = 1, name = 2, initializer = 5, input = 11, output = 12, value_info = 13,
                               sparse_initializer = 15;
}
namespace node_proto {
inline constexpr std::uint32_t input = 1, output = 2, name = 3, op_type = 4, attribute = 5, domain = 7,
                               overload = 8;
}
namespace attribute_proto {
inline constexpr std::uint32_t name = 1, real = 2, integer = 3, string = 4, tensor = 5, graph = 6, reals = 7,
                               integers = 8, strings = 9, tensors = 10, graphs = 11, type = 20,
                               type_value = 14, reference = 21, sparse_tensor = 22, sparse_tensors = 23;
/// The `type` of an attribute whose value is in a field from `real` to `graphs`.
constexpr std::int64_t type_of(std::uint32_t value_field) { return value_field - 1; }
}  // namespace attribute_proto
namespace tensor_proto {
inline constexpr std::uint32_t dims = 1, data_type = 2, segment = 3, float_data = 4, int32_data = 5,
                               string_data = 6, int64_data = 7, name = 8, raw_data = 9, double_data = 10,
                               uint64_data = 11, doc_string = 12, external_data = 13, data_location = 14,
                               metadata_props = 16;
}
namespace sparse_proto {
inline constexpr std::uint32_t values = 1, indices = 2, dims = 3;
}
namespace entry_proto {
inline constexpr std::uint32_t key = 1, value = 2;
}
namespace value_info_proto {
inline constexpr std::uint32_t name = 1, type = 2;
}
namespace type_proto {
inline constexpr std::uint32_t tensor_type = 1, sequence_type = 4, denotation = 6;
}
namespace sequence_type_proto {
inline constexpr std::uint32_t element_type = 1;
}
namespace tensor_type_proto {
inline constexpr std::uint32_t element_type = 1, shape = 2;
}
namespace shape_proto {
inline constexpr std::uint32_t dim = 1;
}
namespace dim_proto {
inline constexpr std::uint32_t value = 1, param = 2;
}

}  // namespace graft::onnx::detail
