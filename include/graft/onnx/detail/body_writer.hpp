#pragma once

#include <graft/onnx/detail/spelling.hpp>
#include <graft/ops/detail/shape_arithmetic.hpp>
#include <graft/ops/standard.hpp>

#include <cstdint>
#include <initializer_list>
#include <limits>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace graft::onnx::detail {

using value_list = std::vector<ir::value*>;

inline value_list outputs_of(const ir::node& n) {
  value_list all;
  for (std::size_t i = 0; i < n.output_count(); ++i) all.push_back(&n.output(i));
  return all;
}

constexpr std::uint64_t standard_id(std::string_view op_type) { return hash_name(op_type, hash_name({})); }

/// Appends standard operators to a graph, by name.
class body_writer {
 public:
  static constexpr std::int64_t to_end = std::numeric_limits<std::int64_t>::max();

  explicit body_writer(ir::graph& target) : graph_{&target} {}

  [[nodiscard, gnu::noinline]] ir::node& node(std::string_view op_type, std::span<ir::value* const> inputs,
                                              std::span<const named_attribute> attributes = {},
                                              std::size_t outputs = 1) const {
    const op_descriptor* op = standard_operators().find({}, op_type);
    if (op == nullptr) fail("Graft does not know the operator ", op_type);
    ir::node& added = graph_->insert(nullptr, *op, inputs, {}, outputs);
    for (const named_attribute& given : attributes) {
      const std::size_t slot = op->attribute_index(given.name);
      require(slot < op->attributes.size(), "Graft does not know its attribute '", given.name, '\'');
      require(op->attributes[slot].kind == kind_of(given.value), "its attribute '", given.name,
              "' is of the wrong type");
      added.attributes[slot] = given.value;
    }
    for (std::size_t slot = 0; slot < op->attributes.size(); ++slot) {
      const attribute_spec& spec = op->attributes[slot];
      require(
          spec.when_absent != presence::required || kind_of(added.attributes[slot]) != attribute_kind::absent,
          "its attribute '", spec.name, "' is missing");
    }
    return added;
  }

  [[gnu::noinline]] ir::value* operator()(std::string_view op_type, std::initializer_list<ir::value*> inputs,
                                          std::initializer_list<named_attribute> attributes = {}) const {
    return &node(op_type, inputs, attributes).output();
  }

  [[nodiscard]] ir::graph& graph() const { return *graph_; }
  [[nodiscard]] ir::value* input() const { return &graph_->add_input({}, {}); }
  void output(ir::value* result) const { graph_->add_output(*result, {}); }

  [[nodiscard]] ir::value* constant(tensor contents) const {
    return &graph_->add_constant(std::move(contents));
  }
  [[nodiscard, gnu::noinline]] ir::value* list(std::initializer_list<std::int64_t> integers) const {
    return constant(tensor::list(ints{integers}));
  }
  [[nodiscard, gnu::noinline]] ir::value* scalar(double number,
                                                 element_type type = element_type::int64) const {
    return constant(tensor::scalar(number).converted(type));
  }

  // What definitions say most often. Each adds one node, but for `size` and `range`.

  [[nodiscard, gnu::noinline]] ir::value* cast(ir::value* x, element_type type) const {
    return (*this)("Cast", {x}, {{"to", static_cast<std::int64_t>(type)}});
  }
  [[nodiscard, gnu::noinline]] ir::value* along(std::int64_t axis, std::string_view op_type,
                                                std::initializer_list<ir::value*> inputs) const {
    return (*this)(op_type, inputs, {{"axis", axis}});
  }
  [[nodiscard, gnu::noinline]] ir::value* transpose(ir::value* x, ints order) const {
    return (*this)("Transpose", {x}, {{"perm", std::move(order)}});
  }
  [[nodiscard]] ir::value* reshape(ir::value* x, std::initializer_list<std::int64_t> target) const {
    return (*this)("Reshape", {x, list(target)});
  }
  [[nodiscard]] ir::value* unsqueeze(ir::value* x, std::initializer_list<std::int64_t> axes) const {
    return (*this)("Unsqueeze", {x, list(axes)});
  }
  /// `from` and `to` are lists of one.
  [[nodiscard]] ir::value* slice(ir::value* x, ir::value* from, ir::value* to, std::int64_t axis = 0) const {
    return (*this)("Slice", {x, from, to, list({axis})});
  }
  /// As a list of one.
  [[nodiscard, gnu::noinline]] ir::value* size(ir::value* x, std::int64_t axis) const {
    return (*this)("Gather", {(*this)("Shape", {x}), list({axis})});
  }
  /// 0, 1 and so on, for a `count` of one element.
  [[nodiscard, gnu::noinline]] ir::value* range(ir::value* count) const {
    return (*this)("Range", {scalar(0), reshape(count, {}), scalar(1)});
  }

  /// Leaves a vector as it is.
  [[nodiscard]] ir::value* swap_last_axes(ir::value* x, std::optional<std::size_t> rank) const {
    if (!rank) return (*this)("Einsum", {x}, {{"equation", std::string{"...ji->...ij"}}});
    if (*rank < 2) return x;
    ints order = ops::detail::first_integers(*rank);
    std::swap(order[order.size() - 2], order.back());
    return transpose(x, std::move(order));
  }

 private:
  ir::graph* graph_;
};

}  // namespace graft::onnx::detail
