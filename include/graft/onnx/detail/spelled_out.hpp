#pragma once

#include <graft/ir/detail/copy.hpp>
#include <graft/onnx/detail/body_writer.hpp>

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

// The forms of operators that no one canonical node can say. Such a node is read as the call of a function
// whose body is made here. So it is written back as it was, and otherwise it is inferred, run and inlined
// like any call.
namespace graft::onnx::detail {

/// A node that is being spelled out, with the attributes of the canonical node that comes nearest to it.
struct call_site {
  const ir::node* call;
  std::vector<ir::value*> parameters;  ///< One for each input of the call; null where that is omitted.
  const op_descriptor* op;
  std::vector<attribute_value> slots;

  [[nodiscard]] attribute_value& slot(std::string_view name) { return slots[op->attribute_index(name)]; }

  /// That canonical node, on other inputs.
  [[nodiscard]] ir::node& nearest(const body_writer& add, std::span<ir::value* const> inputs,
                                  std::size_t outputs = 1) const {
    return add.graph().insert(nullptr, *op, inputs, slots, outputs);
  }

  template <class T>
  [[nodiscard]] T get(std::string_view name) {
    return std::get<T>(op->attributes[op->attribute_index(name)].or_default(slot(name)));
  }
};

using definition = void (*)(call_site&, const body_writer&);

namespace spell_out {

/// With `spatial=0` the parameters have the shape of one sample.
inline void batch_normalization(call_site& site, const body_writer& add) {
  const std::vector<ir::value*>& in = site.parameters;
  const tensor epsilon = tensor::scalar(site.get<float>("epsilon")).converted(site.call->input(0)->info.type);
  ir::value* gain = add("Div", {in[1], add("Sqrt", {add("Add", {in[4], add.constant(epsilon)})})});
  add.output(add("Add", {add("Mul", {add("Sub", {in[0], in[3]}), gain}), in[2]}));
}

/// Resize-10 rounds up along the axes that shrink, and down along those that grow.
inline void resize(call_site& site, const body_writer& add) {
  const tensor known = site.call->input(1)->constant();
  ir::value* one = add.constant(tensor::scalar(1.0F));
  ir::value* y = site.parameters[0];
  for (const bool grows : {false, true}) {
    floats factors = known ? known.to_vector<float>() : floats{};
    for (float& factor : factors) factor = (factor > 1) == grows ? factor : 1;
    ir::value* scales =
        known ? add.constant(tensor::list(factors)) : add(grows ? "Max" : "Min", {site.parameters[1], one});
    site.slot("nearest_mode") = std::string{grows ? "floor" : "ceil"};
    y = &site.nearest(add, std::array<ir::value*, 3>{y, nullptr, scales}).output();
  }
  add.output(y);
}

/// From opset 29 on, `A` may have any rank. Everything that knows Gemm knows it as a product of matrices.
inline void gemm(call_site& site, const body_writer& add) {
  const value_info& data = site.call->input(0)->info;
  ir::value* a = site.parameters[0];
  ir::value* b = site.parameters[1];
  const auto alpha = site.get<float>("alpha");
  const auto beta = site.get<float>("beta");
  ir::value* c = site.parameters.size() > 2 && beta != 0 ? site.parameters[2] : nullptr;
  if (site.get<std::int64_t>("transA") != 0) a = add.swap_last_axes(a, data.rank());
  if (site.get<std::int64_t>("transB") != 0) b = add.swap_last_axes(b, 2);
  // What may be integers is scaled as doubles.
  const bool widens = !is_float(data.type) && (alpha != 1 || (c != nullptr && beta != 1));
  const auto scaled = [&](ir::value* v, float factor) {
    if (widens) v = add.cast(v, element_type::float64);
    if (factor == 1) return v;
    return add(
        "Mul",
        {v, add.constant(tensor::scalar(factor).converted(widens ? element_type::float64 : data.type))});
  };
  ir::value* product = add("MatMul", {a, b});
  ir::value* y = scaled(product, alpha);
  if (c != nullptr) y = add("Add", {y, scaled(c, beta)});
  add.output(widens ? add("CastLike", {y, product}) : y);
}

/// `x` with zeros behind its first axis, which is then as long as that of `model`.
inline ir::value* padded_like(const body_writer& add, ir::value* x, ir::value* model) {
  const auto part = [&](ir::value* list, std::int64_t from, std::int64_t to) {
    return add("Slice", {list, add.list({from}), add.list({to})});
  };
  ir::value* shape = add("Shape", {x});
  ir::value* zeros = add("Sub", {shape, shape});
  ir::value* missing = add("Sub", {part(add("Shape", {model}), 0, 1), part(shape, 0, 1)});
  ir::value* others = part(zeros, 1, body_writer::to_end);
  return add("Pad", {x, add("Concat", {zeros, missing, others}, {{"axis", 0}})});
}

/// Scan-8 is a scan over the batch, of scans over each sequence as far as its length.
inline void scan(call_site& site, const body_writer& add) {
  const bool has_lengths = site.parameters[0] != nullptr;
  const std::vector<ir::value*> batched(site.parameters.begin() + (has_lengths ? 0 : 1),
                                        site.parameters.end());
  const std::size_t outputs = site.call->output_count();
  const auto scanned = site.get<std::int64_t>("num_scan_inputs");
  require(scanned > 0 && to_size(scanned) < site.parameters.size(), "cannot scan ", scanned, " of ",
          site.parameters.size() - 1, " inputs");
  const std::size_t carried = site.parameters.size() - 1 - to_size(scanned);

  const std::array<named_attribute, 2> settings{
      {{"body", body{0}}, {"num_scan_inputs", to_int(batched.size())}}};
  ir::node& over_batch = add.node("Scan", batched, settings, outputs);
  const body_writer each{over_batch.add_body()};
  ir::value* length = has_lengths ? each("Reshape", {each.input(), each.list({1})}) : nullptr;
  std::vector<ir::value*> operands;
  ir::value* whole = nullptr;
  for (std::size_t i = 0; i + 1 < site.parameters.size(); ++i) {
    require(site.parameters[i + 1] != nullptr, "input ", i + 1, " is missing");
    whole = each.input();
    operands.push_back(has_lengths && i >= carried ? each("Slice", {whole, each.list({0}), length}) : whole);
  }
  ir::node& over_time = site.nearest(each, operands, outputs);
  ir::copier{}.copy_graph(*site.call->bodies().front(), over_time.add_body());
  for (std::size_t i = 0; i < outputs; ++i) {
    ir::value* result = &over_time.output(i);
    each.output(has_lengths && i >= carried ? padded_like(each, result, whole) : result);
    add.output(&over_batch.output(i));
  }
}

}  // namespace spell_out

/// Gives `call` its last body.
inline void add_definition(ir::node& call, definition define, const op_descriptor& op,
                           std::vector<attribute_value> slots) {
  call_site site{&call, {}, &op, std::move(slots)};
  const body_writer add{call.add_body()};
  for (const ir::value* argument : call.inputs()) {
    ir::value* parameter = add.input();
    site.parameters.push_back(argument != nullptr ? parameter : nullptr);
  }
  define(site, add);
}

}  // namespace graft::onnx::detail
