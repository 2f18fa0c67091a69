#pragma once

#include <graft/core/function_ref.hpp>
#include <graft/onnx/detail/spelling.hpp>

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// From the form that an operator has at a file's opset to its canonical one.
namespace graft::onnx::detail {

/// What a conversion may ask about the node it is reading. The answers are worked out on demand.
struct reading_context {
  int opset;
  std::span<const std::string_view> outputs;
  function_ref<const value_info&(const operand&)> info_of;
  function_ref<bool(std::string_view)> is_read;
};

/// Each of these returns false if the node has no canonical equivalent.
namespace upgrade {

inline bool upsample(spelling& node, const reading_context& /*context*/) {
  if (const auto* scales = node.get<floats>("scales")) node.input(1).literal = tensor::list(*scales);
  const std::string mode = node.string("mode", "nearest");
  if (node.inputs.size() != 2 || (mode != "nearest" && mode != "linear")) return false;
  node.op_type = "Resize";
  node.inputs.insert(node.inputs.begin() + 1, operand{});
  node.remove("scales");
  node.set_string("coordinate_transformation_mode", "asymmetric");
  if (mode == "nearest") node.set_string("nearest_mode", "floor");
  return true;
}

/// Resize-10 is Upsample, except that its nearest neighbour is the next one along an axis that shrinks.
inline bool resize_10(spelling& node, const reading_context& context) {
  if (!upsample(node, context)) return false;
  if (node.find("nearest_mode") == nullptr) return true;
  const tensor& scales = node.input(2).constant();
  if (scales.type() != element_type::float32) return false;
  bool grows = false;
  bool shrinks = false;
  for (const float scale : scales.values<float>()) {
    grows = grows || scale > 1;
    shrinks = shrinks || scale < 1;
  }
  if (shrinks) node.set_string("nearest_mode", "ceil");
  return !(grows && shrinks);
}

inline bool resize_11(spelling& node, const reading_context& /*context*/) {
  return node.string("coordinate_transformation_mode") != "tf_half_pixel_for_nn";
}

inline bool scatter(spelling& node, const reading_context& /*context*/) {
  node.op_type = "ScatterElements";
  return true;
}

inline bool softmax(spelling& node, const reading_context& context) {
  if (node.find("flatten") != nullptr) return false;  // The attribute is Graft's, not ONNX's.
  if (context.opset >= 13) return true;
  if (node.find("axis") == nullptr) node.set("axis", 1);
  if (node.integer("axis", 1) != -1) node.set("flatten", 1);
  return true;
}

/// Makes a float attribute an input of the data's type.
inline bool typed_input(spelling& node, const reading_context& context, std::string_view name,
                        std::size_t index) {
  const auto* number = node.get<float>(name);
  if (number == nullptr) return true;
  const element_type type = context.info_of(node.input(0)).type;
  if (!is_float(type)) return false;
  node.input(index).literal = tensor::scalar(*number).converted(type);
  node.remove(name);
  return true;
}

inline bool clip(spelling& node, const reading_context& context) {
  return node.inputs.size() == 1 && typed_input(node, context, "min", 1) &&
         typed_input(node, context, "max", 2);
}

inline bool pad(spelling& node, const reading_context& context) {
  return node.inputs.size() == 1 && typed_input(node, context, "value", 2);
}

/// Outside training the mask was unspecified, and until opset 10 it had the data's type.
inline bool dropout(spelling& /*node*/, const reading_context& context) {
  return context.outputs.size() < 2 || !context.is_read(context.outputs[1]);
}

inline bool split(spelling& node, const reading_context& context) {
  const auto* sizes = node.get<ints>("split");
  if (sizes != nullptr && sizes->empty()) node.remove("split");
  if (node.find("split") == nullptr && !node.input(1))
    node.set("num_outputs", to_int(context.outputs.size()));
  return true;
}

/// More outputs meant training, with other statistics than today's.
inline bool batch_normalization(spelling& node, const reading_context& context) {
  if (node.integer("spatial", 1) != 1) return false;
  node.remove("spatial");
  return context.outputs.size() == 1;
}

/// Scale and bias had an element for each group, and now have one for each channel.
inline bool group_normalization(spelling& node, const reading_context& context) {
  const std::optional<symbolic_shape>& shape = context.info_of(node.input(0)).shape;
  const std::int64_t groups = node.integer("num_groups", 0);
  if (!shape || shape->size() < 2 || !(*shape)[1].is_number() || groups <= 0) return false;
  const std::int64_t channels = (*shape)[1].number();
  if (channels == groups) return true;
  constexpr std::int64_t most_channels = 1 << 24;
  if (channels % groups != 0 || channels > most_channels) return false;
  for (const std::size_t index : {1U, 2U}) {
    const tensor per_group = node.input(index).constant();
    if (!is_float(per_group.type()) || per_group.shape() != extents{groups}) return false;
    std::vector<double> per_channel;
    for (const double x : per_group.values<double>())
      per_channel.insert(per_channel.end(), to_size(channels / groups), x);
    node.input(index) = {nullptr, tensor::list(per_channel).converted(per_group.type())};
  }
  return true;
}

inline bool grid_sample(spelling& node, const reading_context& /*context*/) {
  const std::string mode = node.string("mode");
  if (mode == "bilinear" || mode == "bicubic") node.set_string("mode", mode.substr(2));
  return true;
}

inline bool roi_align(spelling& node, const reading_context& /*context*/) {
  if (node.find("coordinate_transformation_mode") != nullptr) return false;
  node.set_string("coordinate_transformation_mode", "output_half_pixel");
  return true;
}

inline bool dft(spelling& node, const reading_context& /*context*/) {
  if (node.find("axis") == nullptr) node.set("axis", 1);
  return node.inputs.size() <= 2;
}

inline bool top_k(spelling& node, const reading_context& /*context*/) {
  if (node.get<std::int64_t>("k") != nullptr) node.set("k", ints{node.integer("k", 0)});
  return node.inputs.size() == 1;
}

/// Scan-8 has a batch axis and sequence lengths.
inline bool scan(spelling& /*node*/, const reading_context& /*context*/) { return false; }

}  // namespace upgrade

/// A difference between opsets that a signature cannot express.
struct special_upgrade {
  std::string_view op_type;
  int first_opset;
  int last_opset;
  bool (*apply)(spelling&, const reading_context&);
};

inline const special_upgrade* find_upgrade(std::string_view op_type, int opset) {
  static constexpr std::array<special_upgrade, 18> upgrades{{
      {"BatchNormalization", 7, 13, upgrade::batch_normalization},
      {"Clip", 7, 10, upgrade::clip},
      {"DFT", 17, 19, upgrade::dft},
      {"Dropout", 7, 11, upgrade::dropout},
      {"GridSample", 16, 19, upgrade::grid_sample},
      {"GroupNormalization", 18, 20, upgrade::group_normalization},
      {"Hardmax", 7, newest_opset, upgrade::softmax},
      {"LogSoftmax", 7, newest_opset, upgrade::softmax},
      {"Pad", 7, 10, upgrade::pad},
      {"Resize", 10, 10, upgrade::resize_10},
      {"Resize", 11, 12, upgrade::resize_11},
      {"RoiAlign", 10, 15, upgrade::roi_align},
      {"Scan", 7, 8, upgrade::scan},
      {"Scatter", 9, 10, upgrade::scatter},
      {"Softmax", 7, newest_opset, upgrade::softmax},
      {"Split", 7, 17, upgrade::split},
      {"TopK", 7, 9, upgrade::top_k},
      {"Upsample", 7, 9, upgrade::upsample},
  }};
  for (const special_upgrade& entry : upgrades) {
    if (opset >= entry.first_opset && opset <= entry.last_opset && entry.op_type == op_type) return &entry;
  }
  return nullptr;
}

/// Whether a node uses nothing that its operator gained after `opset`.
inline bool exists_at(const spelling& node, const op_descriptor& op, int opset) {
  for (const named_attribute& attribute : node.attributes) {
    const std::size_t slot = op.attribute_index(attribute.name);
    if (slot < op.attributes.size() && op.attributes[slot].since > opset) return false;
  }
  for (std::size_t i = 0; i < node.inputs.size() && i < op.inputs.size(); ++i) {
    const port& input = op.inputs[i];
    if (node.inputs[i] && (input.first_opset > opset || input.first_input_opset > opset)) return false;
  }
  return op.since <= opset;
}

/// Makes constant inputs of the attributes that became inputs after `opset`.
inline void attributes_to_inputs(spelling& node, const op_descriptor& op, int opset) {
  for (std::size_t i = 0; i < op.inputs.size(); ++i) {
    if (op.inputs[i].first_input_opset <= opset) continue;
    const attribute_value* former = node.find(op.inputs[i].former_attribute);
    if (former == nullptr || node.input(i)) continue;
    node.input(i).literal = to_tensor(*former);
    if (node.input(i)) node.remove(op.inputs[i].former_attribute);
  }
}

/// The slots of a node of `op`, or nothing if the signature has no place for some part of the spelling.
inline std::optional<std::vector<attribute_value>> bind_attributes(const spelling& node,
                                                                   const op_descriptor& op,
                                                                   std::size_t output_count) {
  if (!node.inputs.empty() && op.input_port(node.inputs.size() - 1) == nullptr) return std::nullopt;
  if (output_count == 0 || op.output_port(output_count - 1) == nullptr) return std::nullopt;
  std::vector<attribute_value> slots(op.attributes.size());
  for (const named_attribute& attribute : node.attributes) {
    const std::size_t slot = op.attribute_index(attribute.name);
    if (slot == slots.size() || op.attributes[slot].kind != kind_of(attribute.value)) return std::nullopt;
    if (op.attributes[slot].since == internal_opset) return std::nullopt;
    slots[slot] = attribute.value;
  }
  for (std::size_t i = 0; i < slots.size(); ++i) {
    require(op.attributes[i].when_absent != presence::required || kind_of(slots[i]) != attribute_kind::absent,
            "the attribute '", op.attributes[i].name, "' is missing");
  }
  for (std::size_t i = 0; i < node.inputs.size() || i < op.inputs.size(); ++i) {
    require((i < node.inputs.size() && node.inputs[i]) || !op.input_port(i)->is_required(), "the input '",
            op.input_port(i)->name, "' is missing");
  }
  return slots;
}

}  // namespace graft::onnx::detail
