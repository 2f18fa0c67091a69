#pragma once

#include <graft/core/function_ref.hpp>
#include <graft/onnx/detail/spelled_out.hpp>
#include <graft/onnx/detail/spelling.hpp>

#include <algorithm>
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

/// What a conversion made of a node. With neither member, the edited spelling is its canonical form.
struct upgraded {
  std::string_view refusal = {};   ///< Why the node has no equivalent.
  definition spell_out = nullptr;  ///< Makes the equivalent, if that takes more than the one node.
};

namespace upgrade {

inline constexpr upgraded wrong_input_count{"it has more or fewer inputs than it takes at this opset"};

inline upgraded upsample(spelling& node, const reading_context& /*context*/) {
  if (const auto* scales = node.get<floats>("scales")) node.input(1).literal = tensor::list(*scales);
  const std::string mode = node.string("mode", "nearest");
  if (node.inputs.size() != 2 || !node.inputs[1]) return wrong_input_count;
  if (mode != "nearest" && mode != "linear") return {"its mode is neither 'nearest' nor 'linear'"};
  node.op_type = "Resize";
  node.inputs.insert(node.inputs.begin() + 1, operand{});
  node.remove("scales");
  node.set_string("coordinate_transformation_mode", "asymmetric");
  if (mode == "nearest") node.set_string("nearest_mode", "floor");
  return {};
}

/// Resize-10 is Upsample, except that its nearest neighbour is the next one along an axis that shrinks.
inline upgraded resize_10(spelling& node, const reading_context& context) {
  if (node.find("scales") != nullptr) return {"its scales are an input at this opset, not an attribute"};
  const upgraded like_upsample = upsample(node, context);
  if (!like_upsample.refusal.empty() || node.find("nearest_mode") == nullptr) return like_upsample;
  const tensor& scales = node.input(2).constant();
  if (!scales) return {.spell_out = spell_out::resize};
  if (scales.type() != element_type::float32) return {"its scales are not float32"};
  bool grows = false;
  bool shrinks = false;
  for (const float scale : scales.values<float>()) {
    grows = grows || scale > 1;
    shrinks = shrinks || scale < 1;
  }
  if (shrinks) node.set_string("nearest_mode", "ceil");
  return {.spell_out = grows && shrinks ? spell_out::resize : nullptr};
}

inline upgraded scatter(spelling& node, const reading_context& /*context*/) {
  node.op_type = "ScatterElements";
  return {};
}

inline upgraded softmax(spelling& node, const reading_context& context) {
  if (node.find("flatten") != nullptr) return {"the attribute 'flatten' is Graft's own, not ONNX's"};
  if (context.opset >= 13) return {};
  if (node.find("axis") == nullptr) node.set("axis", 1);
  if (node.integer("axis", 1) != -1) node.set("flatten", 1);
  return {};
}

/// Makes a float attribute an input of the data's type.
inline upgraded typed_input(spelling& node, const reading_context& context, std::string_view name,
                            std::size_t index) {
  const auto* number = node.get<float>(name);
  if (number == nullptr) return {};
  const element_type type = context.info_of(node.input(0)).type;
  if (!is_float(type)) return {"its input is not known to be of a float type"};
  node.input(index).literal = tensor::scalar(*number).converted(type);
  node.remove(name);
  return {};
}

inline upgraded clip(spelling& node, const reading_context& context) {
  if (node.inputs.size() != 1) return wrong_input_count;
  const upgraded low = typed_input(node, context, "min", 1);
  return low.refusal.empty() ? typed_input(node, context, "max", 2) : low;
}

inline upgraded pad(spelling& node, const reading_context& context) {
  return node.inputs.size() == 1 ? typed_input(node, context, "value", 2) : wrong_input_count;
}

/// Until opset 10 the mask also had the data's type.
inline upgraded dropout(spelling& /*node*/, const reading_context& context) {
  if (context.outputs.size() < 2 || !context.is_read(context.outputs[1])) return {};
  return {"its mask is read, which is unspecified before opset 12"};
}

inline upgraded split(spelling& node, const reading_context& context) {
  const auto* sizes = node.get<ints>("split");
  if (sizes != nullptr && sizes->empty()) node.remove("split");
  if (node.find("split") == nullptr && !node.input(1))
    node.set("num_outputs", to_int(context.outputs.size()));
  return {};
}

/// As an attribute, an empty list is no list.
inline upgraded squeeze(spelling& node, const reading_context& /*context*/) {
  const auto* axes = node.get<ints>("axes");
  if (axes != nullptr && axes->empty()) node.remove("axes");
  return {};
}

inline upgraded batch_normalization(spelling& node, const reading_context& context) {
  if (context.outputs.size() != 1)
    return {"it has the outputs of training, whose meaning changed at opset 14"};
  const bool by_channel = node.integer("spatial", 1) != 0 || context.info_of(node.input(1)).rank() == 1;
  node.remove("spatial");
  if (by_channel) return {};
  if (!is_float(context.info_of(node.input(0)).type)) return {"its input is not known to be of a float type"};
  return {.spell_out = spell_out::batch_normalization};
}

/// Scale and bias had an element for each group, and now have one for each channel.
inline upgraded group_normalization(spelling& node, const reading_context& context) {
  const std::optional<symbolic_shape>& shape = context.info_of(node.input(0)).shape;
  const std::int64_t groups = node.integer("num_groups", 0);
  if (!shape || shape->size() < 2 || !(*shape)[1].is_number())
    return {"the number of its channels is unknown"};
  const std::int64_t channels = (*shape)[1].number();
  constexpr std::int64_t most_channels = 1 << 24;
  if (groups <= 0 || channels % groups != 0 || channels > most_channels)
    return {"its channels cannot be divided into num_groups"};
  if (channels == groups) return {};
  for (const std::size_t index : {1U, 2U}) {
    const tensor per_group = node.input(index).constant();
    if (!is_float(per_group.type()) || per_group.shape() != extents{groups})
      return {"its scale and bias are not constants with an element for each group"};
    std::vector<double> per_channel;
    for (const double x : per_group.values<double>())
      per_channel.insert(per_channel.end(), to_size(channels / groups), x);
    node.input(index) = {nullptr, tensor::list(per_channel).converted(per_group.type())};
  }
  return {};
}

inline upgraded grid_sample(spelling& node, const reading_context& /*context*/) {
  const std::string mode = node.string("mode");
  if (mode == "bilinear" || mode == "bicubic") node.set_string("mode", mode.substr(2));
  return {};
}

inline upgraded roi_align(spelling& node, const reading_context& /*context*/) {
  if (node.find("coordinate_transformation_mode") != nullptr)
    return {"the attribute 'coordinate_transformation_mode' needs opset 16"};
  node.set_string("coordinate_transformation_mode", "output_half_pixel");
  return {};
}

inline upgraded dft(spelling& node, const reading_context& /*context*/) {
  if (node.find("axis") == nullptr) node.set("axis", 1);
  return node.inputs.size() <= 2 ? upgraded{} : wrong_input_count;
}

inline upgraded top_k(spelling& node, const reading_context& /*context*/) {
  if (node.get<std::int64_t>("k") != nullptr) node.set("k", ints{node.integer("k", 0)});
  return node.inputs.size() == 1 ? upgraded{} : wrong_input_count;
}

/// Scan-8 has sequence lengths in front of its other inputs, and a batch axis.
inline upgraded scan(spelling& node, const reading_context& /*context*/) {
  if (node.inputs.size() < 2) return wrong_input_count;
  node.inputs.erase(node.inputs.begin());
  for (named_attribute& attribute : node.attributes) {
    if (attribute.name.starts_with("scan_")) return {"it has an attribute that needs opset 9"};
    if (attribute.name == "directions") attribute.name = "scan_input_directions";
  }
  return {.spell_out = spell_out::scan};
}

inline upgraded gemm(spelling& node, const reading_context& context) {
  return {.spell_out = context.info_of(node.input(0)).rank() == 2 ? nullptr : spell_out::gemm};
}

inline upgraded hamming_window(spelling& node, const reading_context& /*context*/) {
  if (node.find("alpha") == nullptr) node.set("alpha", 0.54F);
  if (node.find("beta") == nullptr) node.set("beta", 0.46F);
  return {};
}

}  // namespace upgrade

/// A difference between opsets that a signature cannot express.
struct special_upgrade {
  std::string_view op_type;
  int first_opset;
  int last_opset;
  upgraded (*apply)(spelling&, const reading_context&);
};

inline const special_upgrade* find_upgrade(std::string_view op_type, int opset) {
  static constexpr std::array<special_upgrade, 20> upgrades{{
      {"BatchNormalization", 7, 13, upgrade::batch_normalization},
      {"Clip", 7, 10, upgrade::clip},
      {"DFT", 17, 19, upgrade::dft},
      {"Dropout", 7, 11, upgrade::dropout},
      {"Gemm", 29, newest_opset, upgrade::gemm},
      {"GridSample", 16, 19, upgrade::grid_sample},
      {"GroupNormalization", 18, 20, upgrade::group_normalization},
      {"HammingWindow", 29, newest_opset, upgrade::hamming_window},
      {"Hardmax", 7, newest_opset, upgrade::softmax},
      {"LogSoftmax", 7, newest_opset, upgrade::softmax},
      {"Pad", 7, 10, upgrade::pad},
      {"Resize", 10, 10, upgrade::resize_10},
      {"RoiAlign", 10, 15, upgrade::roi_align},
      {"Scan", 8, 8, upgrade::scan},
      {"Scatter", 9, 10, upgrade::scatter},
      {"Softmax", 7, newest_opset, upgrade::softmax},
      {"Split", 7, 17, upgrade::split},
      {"Squeeze", 7, 12, upgrade::squeeze},
      {"TopK", 7, 9, upgrade::top_k},
      {"Upsample", 7, 9, upgrade::upsample},
  }};
  for (const special_upgrade& entry : upgrades) {
    if (opset >= entry.first_opset && opset <= entry.last_opset && entry.op_type == op_type) return &entry;
  }
  return nullptr;
}

/// What a node uses that its operator gained after `opset`; empty if nothing.
inline std::string later_part(const spelling& node, const op_descriptor& op, int opset) {
  if (op.since > opset) return text("the operator needs opset ", op.since);
  for (const named_attribute& attribute : node.attributes) {
    const std::size_t slot = op.attribute_index(attribute.name);
    const int since = slot < op.attributes.size() ? op.attributes[slot].since : 0;
    if (since > opset && since != internal_opset)
      return text("the attribute '", attribute.name, "' needs opset ", since);
  }
  for (std::size_t i = 0; i < node.inputs.size() && i < op.inputs.size(); ++i) {
    const int since = std::max(op.inputs[i].first_opset, op.inputs[i].first_input_opset);
    if (node.inputs[i] && since > opset)
      return text("the input '", op.inputs[i].name, "' needs opset ", since);
  }
  return {};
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

/// The part of a node that the signature of `op` has no place for; empty if there is none.
inline std::string unknown_part(const spelling& node, const op_descriptor& op, std::size_t output_count) {
  if (!node.inputs.empty() && op.input_port(node.inputs.size() - 1) == nullptr)
    return text("it has ", node.inputs.size(), " inputs, but takes at most ", op.inputs.size());
  if (output_count == 0) return "it has no output";
  if (op.output_port(output_count - 1) == nullptr)
    return text("it has ", output_count, " outputs, but makes at most ", op.outputs.size());
  for (const named_attribute& attribute : node.attributes) {
    const std::size_t slot = op.attribute_index(attribute.name);
    if (slot == op.attributes.size() || op.attributes[slot].since == internal_opset)
      return text("Graft does not know its attribute '", attribute.name, '\'');
    if (op.attributes[slot].kind != kind_of(attribute.value))
      return text("its attribute '", attribute.name, "' is of the wrong type");
  }
  return {};
}

/// The slots of a node that has no `unknown_part`. Fails if it lacks one that `op` requires.
inline std::vector<attribute_value> bind_attributes(const spelling& node, const op_descriptor& op) {
  std::vector<attribute_value> slots(op.attributes.size());
  for (const named_attribute& attribute : node.attributes)
    slots[op.attribute_index(attribute.name)] = attribute.value;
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
