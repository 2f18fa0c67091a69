#pragma once

#include <graft/ir/graph.hpp>
#include <graft/onnx/detail/spelling.hpp>

#include <array>
#include <optional>
#include <string_view>

// What operators learned in later opsets without a change of signature.
namespace graft::onnx::detail {

inline bool has_mixed_types(const ir::node& n) {
  type_set seen;
  for (const ir::value* input : n.inputs()) {
    if (input != nullptr) seen = seen | input->info.type;
  }
  return (seen - element_type::unknown).size() > 1;
}

/// Whether the inputs are known to differ in shape.
inline bool broadcasts(const ir::node& n) {
  const std::optional<symbolic_shape>& first = n.input(0)->info.shape;
  for (const ir::value* input : n.inputs()) {
    const std::optional<symbolic_shape>& shape = input->info.shape;
    if (!first || !shape) continue;
    if (first->size() != shape->size()) return true;
    for (std::size_t axis = 0; axis < shape->size(); ++axis) {
      if (differ((*first)[axis], (*shape)[axis])) return true;
    }
  }
  return false;
}

inline bool has_many_scales(const ir::node& n) {
  const std::optional<symbolic_shape>& shape = n.input(1)->info.shape;
  return shape && differ(product(*shape), 1);
}

inline bool is_not_planar(const ir::node& n) { return n.input(0)->info.rank().value_or(4) != 4; }

inline bool floors_floats(const ir::node& n) {
  const std::size_t fmod = n.op().attribute_index("fmod");
  return is_float(n.input(0)->info.type) && n.op().attributes[fmod].is_default(n.attributes[fmod]);
}

inline void refuse_late_features(const spelling& node, const ir::node& n, int opset) {
  struct late_value {
    std::string_view op_type;
    int since;
    std::string_view attribute;
    std::string_view value;
  };
  static constexpr std::array<late_value, 8> values{{
      {"Pad", 19, "mode", "wrap"},
      {"Resize", 19, "coordinate_transformation_mode", "half_pixel_symmetric"},
      {"ScatterElements", 18, "reduction", "max"},
      {"ScatterElements", 18, "reduction", "min"},
      {"ScatterElements", 29, "reduction", "mean"},
      {"ScatterND", 18, "reduction", "max"},
      {"ScatterND", 18, "reduction", "min"},
      {"ScatterND", 29, "reduction", "mean"},
  }};
  for (const late_value& late : values) {
    require(opset >= late.since || node.op_type != late.op_type || node.string(late.attribute) != late.value,
            "the ", late.attribute, " '", late.value, "' needs opset ", late.since);
  }

  struct late_use {
    std::string_view op_type;
    int since;
    bool (*applies)(const ir::node&);
    std::string_view description;
  };
  static constexpr std::array<late_use, 10> uses{{
      {"BatchNormalization", 15, has_mixed_types, "mixing types"},
      {"DequantizeLinear", 13, has_many_scales, "more than one scale"},
      {"GridSample", 20, is_not_planar, "a rank other than 4"},
      {"Max", 8, broadcasts, "broadcasting"},
      {"Mean", 8, broadcasts, "broadcasting"},
      {"Min", 8, broadcasts, "broadcasting"},
      {"Mod", 28, floors_floats, "the remainder of floats without fmod"},
      {"Pow", 12, has_mixed_types, "mixing types"},
      {"QuantizeLinear", 13, has_many_scales, "more than one scale"},
      {"Sum", 8, broadcasts, "broadcasting"},
  }};
  for (const late_use& late : uses) {
    require(opset >= late.since || node.op_type != late.op_type || !late.applies(n), late.description,
            " needs opset ", late.since);
  }
  require(opset >= 13 || n.output().info.type != element_type::bfloat16, "bfloat16 needs opset 13");
}

/// Whether a foreign node still means the same at `opset`. Its descriptor has the opset it was read at.
inline bool survives_opset(const op_descriptor& foreign, int opset) {
  if (!foreign.domain.empty() || foreign.since == opset) return true;
  // Since they appeared, these have at most gained types or optional inputs. A Constant holds strings.
  struct stable_operator {
    std::string_view name;
    int since;
  };
  static constexpr std::array<stable_operator, 19> stable{{
      {"ConcatFromSequence", 11}, {"Constant", 12},           {"ImageDecoder", 20},    {"Optional", 15},
      {"OptionalGetElement", 15}, {"OptionalHasElement", 15}, {"RegexFullMatch", 20},  {"SequenceAt", 11},
      {"SequenceConstruct", 11},  {"SequenceEmpty", 11},      {"SequenceErase", 11},   {"SequenceInsert", 11},
      {"SequenceLength", 11},     {"SequenceMap", 17},        {"SplitToSequence", 11}, {"StringConcat", 20},
      {"StringNormalizer", 10},   {"StringSplit", 20},        {"TfIdfVectorizer", 9},
  }};
  for (const stable_operator& op : stable) {
    if (op.name == foreign.name)
      return op.since <= foreign.since && foreign.since < opset && opset <= newest_opset;
  }
  return false;
}

/// Refuses a foreign operator of the standard domain that may mean something else at `opset`.
inline void require_survival(const ir::node& n, int opset) {
  if (!n.op().is(trait::foreign) || n.op().is(trait::function_call) || survives_opset(n.op(), opset)) return;
  const std::string_view cause = n.op().foreign_cause;
  throw error{{},
              to_string(n),
              text("Graft does not know this form of ", n.op().name, ", so it cannot convert it from opset ",
                   n.op().since, " to ", opset, cause.empty() ? "" : ". ", cause)};
}

}  // namespace graft::onnx::detail
