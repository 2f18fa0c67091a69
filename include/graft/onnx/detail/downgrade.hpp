#pragma once

#include <graft/ir/detail/availability.hpp>
#include <graft/onnx/detail/late_features.hpp>
#include <graft/onnx/detail/spelling.hpp>

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// From an operator's canonical form to the one that it has at the opset being written.
namespace graft::onnx::detail {

/// Each of these edits `node`, the spelling of `n`, or fails if the opset cannot say the same.
namespace downgrade {

/// Before opset 11 there is one way to resize: by scales, from the corner.
inline void resize_by_scales(spelling& node, const ir::node& /*n*/, int opset) {
  const std::string mode = node.string("mode", "nearest");
  const operand scales = node.input(2);
  require(node.string("coordinate_transformation_mode") == "asymmetric" && mode != "cubic" && scales &&
              !node.input(3),
          "resizing other than by asymmetric scales needs opset 11");
  const std::string rounding = node.string("nearest_mode");
  bool possible = mode != "nearest" || scales.constant() || (opset < 10 && rounding == "floor");
  for (const float scale : scales.constant() ? scales.constant().to_vector<float>() : floats{}) {
    if (mode == "nearest" && scale != 1) possible = possible && rounding == (scale < 1 ? "ceil" : "floor");
    require(scale >= 1 || opset == 10, "shrinking needs opset 10");
  }
  require(possible, "this nearest_mode needs opset 11");
  for (const std::string_view unused : {"coordinate_transformation_mode", "nearest_mode", "cubic_coeff_a",
                                        "exclude_outside", "extrapolation_value"})
    node.remove(unused);
  node.inputs = {node.inputs[0], scales};
  if (opset < 10) node.op_type = "Upsample";
  if (opset < 9) {
    require(static_cast<bool>(scales.constant()), "computed scales need opset 9");
    node.set("scales", scales.constant().to_vector<float>());
    node.inputs.pop_back();
  }
}

/// An empty tensor stood for an omitted input.
inline void resize_11(spelling& node, const ir::node& /*n*/, int /*opset*/) {
  for (const std::size_t index : {1U, 2U}) {
    if (!node.input(index)) node.input(index).literal = tensor::list(floats{});
  }
}

/// Opset 13 dropped `tf_half_pixel_for_nn`, which lies half an element further on than `half_pixel`. Where no
/// other rounding makes up for that it stays, as ONNX Runtime still reads it.
inline void resize_13(spelling& node, const ir::node& /*n*/, int /*opset*/) {
  const std::string rounding = node.string("nearest_mode", "round_prefer_floor");
  if (node.string("coordinate_transformation_mode") != "tf_half_pixel_for_nn" ||
      node.string("mode", "nearest") != "nearest" ||
      (rounding != "floor" && rounding != "round_prefer_floor"))
    return;
  node.remove("coordinate_transformation_mode");
  node.set_string("nearest_mode", rounding == "floor" ? "round_prefer_ceil" : "ceil");
}

inline void hamming_window(spelling& node, const ir::node& /*n*/, int opset) {
  for (const auto& [name, earlier] : {std::pair{"alpha", 25.0F / 46}, std::pair{"beta", 21.0F / 46}}) {
    const auto* given = node.get<float>(name);
    if (opset >= 29 && given == nullptr) node.set(name, earlier);
    if (opset < 29 && given != nullptr && *given == earlier) node.remove(name);
  }
}

inline void scatter(spelling& node, const ir::node& /*n*/, int /*opset*/) { node.op_type = "Scatter"; }

/// `expand_softmax` has already seen to it that the opset's own meaning of `axis` is the right one.
inline void softmax(spelling& node, const ir::node& /*n*/, int opset) {
  node.remove("flatten");
  if (opset < 13 && node.find("axis") == nullptr) node.set("axis", -1);
}

inline void constant(spelling& node, const ir::node& /*n*/, int opset) {
  if (opset >= 12 || node.attributes.size() != 1) return;
  node.attributes[0] = {"value", to_tensor(node.attributes[0].value)};
}

inline void dropout(spelling& /*node*/, const ir::node& n, int /*opset*/) {
  require(n.output_count() < 2 || n.output(1).uses().empty(), "reading the mask needs opset 12");
}

/// `num_outputs` lets the last part be shorter; the older form insists on equal ones.
inline void split(spelling& node, const ir::node& n, int opset) {
  const std::int64_t parts = to_int(n.output_count());
  node.remove("num_outputs");
  if (node.input(1)) return;
  if (opset >= 18) return node.set("num_outputs", parts);
  const std::optional<symbolic_shape>& shape = n.input(0)->info.shape;
  const dim extent = shape ? (*shape)[normalize_axis(node.integer("axis", 0), shape->size())] : dim{};
  if (!extent.is_number() || extent.number() % parts == 0) return;
  ints sizes(n.output_count(), ceil_divide(extent.number(), parts));
  sizes.back() = extent.number() - sizes.front() * (parts - 1);
  node.input(1).literal = tensor::list(sizes);
}

inline void group_normalization(spelling& node, const ir::node& n, int /*opset*/) {
  const std::int64_t groups = node.integer("num_groups", 1);
  for (const std::size_t index : {1U, 2U}) {
    const value_info& info = n.input(index)->info;
    if (info.fixed_shape() == extents{groups}) continue;
    require(info.constant && groups > 0 && info.constant.size() >= to_size(groups),
            "a scale or bias for each channel needs opset 21");
    const std::vector<double> per_channel = info.constant.to_vector<double>();
    const std::size_t group_size = per_channel.size() / to_size(groups);
    std::vector<double> per_group;
    for (std::size_t channel = 0; channel < per_channel.size(); ++channel) {
      if (channel % group_size == 0) per_group.push_back(per_channel[channel]);
      require(per_channel[channel] == per_group.back(), "a scale or bias for each channel needs opset 21");
    }
    node.input(index) = {nullptr, tensor::list(per_group).converted(info.type)};
  }
}

inline void grid_sample(spelling& node, const ir::node& /*n*/, int /*opset*/) {
  const std::string mode = node.string("mode");
  if (mode == "linear" || mode == "cubic") node.set_string("mode", "bi" + mode);
}

inline void roi_align(spelling& node, const ir::node& /*n*/, int /*opset*/) {
  require(node.string("coordinate_transformation_mode") == "output_half_pixel",
          "the coordinate_transformation_mode 'half_pixel' needs opset 16");
  node.remove("coordinate_transformation_mode");
}

inline void dft(spelling& node, const ir::node& /*n*/, int /*opset*/) {
  if (!node.input(2)) node.set("axis", -2);
}

inline void gemm(spelling& node, const ir::node& n, int /*opset*/) {
  if (node.input(2)) return;
  element_type type = n.input(0)->info.type;
  if (type == element_type::unknown) type = n.input(1)->info.type;
  require(type != element_type::unknown, "leaving out 'C' needs opset 11");
  node.input(2).literal = tensor::list(floats{0}).converted(type);
}

inline void slice(spelling& node, const ir::node& /*n*/, int /*opset*/) {
  if (!node.input(4)) return;
  const tensor& steps = node.input(4).constant();
  require(steps && steps.to_vector<std::int64_t>() == ints(steps.size(), 1), "'steps' needs opset 10");
  node.input(4) = {};
}

}  // namespace downgrade

/// A difference between opsets that a signature cannot express.
struct special_downgrade {
  std::string_view op_type;
  int first_opset;
  int last_opset;
  int covers_until;  ///< It makes up for what the signature says that the operator gained until this opset.
  void (*apply)(spelling&, const ir::node&, int opset);
};

inline const special_downgrade* find_downgrade(std::string_view op_type, int opset) {
  static constexpr std::array<special_downgrade, 17> downgrades{{
      {"Constant", 7, 11, newest_opset, downgrade::constant},
      {"DFT", 17, 19, 0, downgrade::dft},
      {"Dropout", 7, 11, 0, downgrade::dropout},
      {"Gemm", 7, 10, 11, downgrade::gemm},
      {"GridSample", 16, 19, 0, downgrade::grid_sample},
      {"GroupNormalization", 18, 20, 21, downgrade::group_normalization},
      {"HammingWindow", 17, newest_opset, 29, downgrade::hamming_window},
      {"Hardmax", 7, newest_opset, 0, downgrade::softmax},
      {"LogSoftmax", 7, newest_opset, 0, downgrade::softmax},
      {"Resize", 7, 10, 13, downgrade::resize_by_scales},
      {"Resize", 11, 12, 13, downgrade::resize_11},
      {"Resize", 13, newest_opset, 0, downgrade::resize_13},
      {"RoiAlign", 10, 15, 16, downgrade::roi_align},
      {"ScatterElements", 9, 10, 11, downgrade::scatter},
      {"Slice", 7, 9, 10, downgrade::slice},
      {"Softmax", 7, newest_opset, 0, downgrade::softmax},
      {"Split", 7, newest_opset, 18, downgrade::split},
  }};
  for (const special_downgrade& entry : downgrades) {
    if (opset >= entry.first_opset && opset <= entry.last_opset && entry.op_type == op_type) return &entry;
  }
  return nullptr;
}

/// A constant input as the attribute that older opsets have in its place.
inline attribute_value to_former_attribute(std::string_view name, const tensor& constant) {
  if (!is_float(constant.type())) {
    if (name == "k" || name == "axis") return constant.item<std::int64_t>();
    return constant.to_vector<std::int64_t>();
  }
  const auto number = constant.item<float>();
  require(is_nan(number) || static_cast<double>(number) == constant.item<double>(), "'", name,
          "' does not fit the float attribute that it is at this opset");
  return number;
}

inline void inputs_to_attributes(spelling& node, const op_descriptor& op, int opset) {
  for (std::size_t i = 0; i < op.inputs.size() && i < node.inputs.size(); ++i) {
    const port& input = op.inputs[i];
    if (input.first_input_opset <= opset || !node.inputs[i]) continue;
    const tensor& constant = node.inputs[i].constant();
    require(static_cast<bool>(constant), "a computed '", input.name, "' needs opset ",
            input.first_input_opset);
    node.set(input.former_attribute, to_former_attribute(input.former_attribute, constant));
    node.inputs[i] = {};
  }
}

inline void drop_later_attributes(spelling& node, const op_descriptor& op, int opset) {
  for (const attribute_spec& spec : op.attributes) {
    const attribute_value* value = spec.since > opset ? node.find(spec.name) : nullptr;
    if (value == nullptr) continue;
    require(spec.is_default(*value), "the attribute '", spec.name, "' needs opset ", spec.since);
    node.remove(spec.name);
  }
}

/// Opset 11 made negative axes official. Earlier files have them too, so they stay if the rank is unknown.
inline void count_axes_from_front(spelling& node, const ir::node& n) {
  const std::optional<std::size_t> input_rank =
      n.input(0) != nullptr ? n.input(0)->info.rank() : std::nullopt;
  if (!input_rank || node.op_type == "OneHot") return;
  for (named_attribute& attribute : node.attributes) {
    auto* axis = attribute.name == "axis" ? std::get_if<std::int64_t>(&attribute.value) : nullptr;
    if (axis != nullptr && *axis < 0) *axis += to_int(*input_rank);
    auto* axes = attribute.name == "axes" ? std::get_if<ints>(&attribute.value) : nullptr;
    if (axes == nullptr) continue;
    const std::size_t rank = *input_rank + (node.op_type == "Unsqueeze" ? axes->size() : 0);
    for (std::int64_t& each : *axes) each += each < 0 ? to_int(rank) : 0;
  }
}

/// A node as a file spells it at `opset` of the standard domain. Fails if the opset has no way to say it.
inline spelling spell(const ir::node& n, int opset) {
  const op_descriptor& op = n.op();
  spelling node{op.domain, op.name};
  for (ir::value* input : n.inputs()) node.inputs.push_back({input});
  for (std::size_t i = 0; i < op.attributes.size(); ++i) {
    if (kind_of(n.attributes[i]) != attribute_kind::absent)
      node.attributes.push_back({op.attributes[i].name, n.attributes[i]});
  }
  if (!op.domain.empty() || op.is(trait::foreign)) return node;

  require(opset >= oldest_opset && opset <= newest_opset, "Graft knows its form only at opsets ",
          oldest_opset, " to ", newest_opset);
  const special_downgrade* special = find_downgrade(op.name, opset);
  const int covered = special != nullptr && special->covers_until > opset ? special->covers_until : opset;
  if (const std::string refusal = ir::why_unavailable_at(n, covered); !refusal.empty()) fail(refusal);
  refuse_late_features(node, n, opset);
  if (special != nullptr) special->apply(node, n, opset);
  inputs_to_attributes(node, op, opset);
  drop_later_attributes(node, op, opset);
  if (opset < 11) count_axes_from_front(node, n);
  node.trim_inputs();
  return node;
}

}  // namespace graft::onnx::detail
