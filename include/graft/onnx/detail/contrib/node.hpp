#pragma once

#include <graft/onnx/detail/body_writer.hpp>
#include <graft/onnx/detail/upgrade.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace graft::onnx::detail::contrib {

/// A node of ONNX Runtime's own, and the body that is being written for it. A definition takes the inputs and
/// attributes that it knows, and `finish` refuses a node that has any other, so none can be overlooked.
class node : public body_writer {
 public:
  node(spelling spelled, const reading_context& context, ir::graph& body)
      : body_writer{body}, left_{std::move(spelled)}, context_{&context}, taken_(left_.inputs.size()) {
    for (const operand& argument : left_.inputs) {
      ir::value* parameter = body_writer::input();
      parameters_.push_back(argument ? parameter : nullptr);
    }
  }

  [[nodiscard]] std::string_view op_type() const { return left_.op_type; }
  [[nodiscard]] std::size_t input_count() const { return parameters_.size(); }
  [[nodiscard]] std::size_t output_count() const { return context_->outputs.size(); }

  /// Null if it is omitted.
  ir::value* optional(std::size_t index) {
    if (index >= parameters_.size()) return nullptr;
    taken_[index] = true;
    return parameters_[index];
  }

  [[gnu::noinline]] ir::value* input(std::size_t index) {
    ir::value* parameter = optional(index);
    require(parameter != nullptr, "its input ", index, " is missing");
    return parameter;
  }

  const value_info& info(std::size_t index) {
    input(index);
    return context_->info_of(left_.inputs[index]);
  }

  [[gnu::noinline]] element_type type(std::size_t index) {
    require(types::all.contains(info(index).type), "its input ", index, " is of the type ", info(index).type);
    return info(index).type;
  }

  [[gnu::noinline]] std::size_t rank(std::size_t index) {
    require(info(index).shape.has_value(), "the rank of its input ", index, " is unknown");
    return info(index).rank().value_or(0);
  }

  /// The size of an input's last axis.
  [[gnu::noinline]] std::int64_t width(std::size_t index) {
    const dim last = rank(index) > 0 ? info(index).shape->back() : dim{};
    require(last.is_number() && last.number() > 0, "the width of its input ", index, " is unknown");
    return last.number();
  }

  /// A constant input and its name. Exporters tie a table to a product's weight through a Reshape.
  named_tensor stored(std::size_t index) {
    const std::optional<extents> shape = info(index).fixed_shape();
    const ir::value* source = left_.inputs[index].value;
    if (const ir::node* maker = source->producer();
        maker != nullptr && maker->op().id == standard_id("Reshape"))
      source = maker->input(0);
    require(shape && source->constant(), "its input ", index, " is not a constant");
    return {source->name, source->constant().reshaped(shape.value_or(extents{}))};
  }

  template <class T>
  [[gnu::noinline]] std::optional<T> take(std::string_view name) {
    if (left_.find(name) == nullptr) return std::nullopt;
    require(left_.get<T>(name) != nullptr, "its attribute '", name, "' is of the wrong type");
    std::optional<T> found = *left_.get<T>(name);
    left_.remove(name);
    return found;
  }

  std::int64_t integer(std::string_view name, std::int64_t fallback) {
    return take<std::int64_t>(name).value_or(fallback);
  }
  bool flag(std::string_view name) { return integer(name, 0) != 0; }
  float real(std::string_view name, float fallback) { return take<float>(name).value_or(fallback); }

  /// A required attribute that counts something.
  [[gnu::noinline]] std::int64_t count(std::string_view name) {
    const std::int64_t given = integer(name, 0);
    require(given > 0 && given < std::int64_t{1} << 31U, "its attribute '", name,
            "' is missing or out of range");
    return given;
  }

  /// For a feature that Graft lacks, and that this value switches off.
  [[gnu::noinline]] void expect(std::string_view name, const attribute_value& neutral) {
    const attribute_value* given = left_.find(name);
    require(given == nullptr || *given == neutral, "Graft does not know this value of its attribute '", name,
            '\'');
    left_.remove(name);
  }

  /// A standard operator, with all the attributes that are not taken yet.
  ir::node& forward(std::string_view op_type, std::span<ir::value* const> inputs, std::size_t outputs = 1) {
    return body_writer::node(op_type, inputs, std::exchange(left_.attributes, {}), outputs);
  }
  ir::value* forward(std::string_view op_type, std::initializer_list<ir::value*> inputs) {
    return &forward(op_type, inputs, 1).output();
  }

  /// `x` itself if `y` is omitted.
  ir::value* plus(ir::value* x, ir::value* y) const { return y != nullptr ? (*this)("Add", {x, y}) : x; }

  /// `results` may have nulls, or be too few, for the outputs that Graft does not compute.
  void finish(value_list results) {
    for (std::size_t i = 0; i < parameters_.size(); ++i)
      require(taken_[i] || parameters_[i] == nullptr, "Graft does not know its input ", i);
    if (!left_.attributes.empty())
      fail("Graft does not know its attribute '", left_.attributes[0].name, '\'');
    results.resize(output_count());
    for (std::size_t i = 0; i < results.size(); ++i) {
      const std::string_view name = context_->outputs[i];
      require(results[i] != nullptr || name.empty() || !context_->is_read(name),
              "Graft does not compute its output ", i);
      output(results[i] != nullptr ? results[i] : list({}));
    }
  }

 private:
  spelling left_;  ///< Without the attributes that are taken.
  const reading_context* context_;
  std::vector<bool> taken_;
  value_list parameters_;
};

}  // namespace graft::onnx::detail::contrib
