#pragma once

#include <graft/ops/invoke.hpp>
#include <graft/pattern/testing/choices.hpp>

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

namespace graft::pattern::detail::testing {

/// Finds a shape for one operand of a node in the making, for an operator of which only its signature and its
/// shape function are known: it offers that function the shapes that operands tend to have.
class shape_fitter {
 public:
  /// The operands that are not yet made are empty.
  shape_fitter(const op_descriptor& op, std::span<const attribute_value> attributes,
               std::span<const tensor> operands)
      : op_{&op}, attributes_{attributes}, known_(std::max(operands.size(), op.inputs.size())) {
    for (std::size_t i = 0; i < known_.size(); ++i) {
      if (i < operands.size() && operands[i]) {
        known_[i] = value_info::of(operands[i]);
      } else if (op.input_port(i)->is_required()) {
        known_[i] = value_info{.shape = symbolic_shape{}};  // Most that come late are scales.
      }
    }
  }

  /// `guess` if nothing fits.
  [[nodiscard]] extents shape_for(std::size_t index, element_type type, const extents& guess, dice& roll) {
    std::vector<extents> shapes{guess, {}};
    for (const std::optional<extents>& model :
         {known_[0] ? known_[0]->fixed_shape() : std::nullopt, result_shape()}) {
      if (!model || model->empty()) continue;
      shapes.insert(shapes.end(), {*model, {model->back()}});
      if (model->size() > 2) shapes.push_back({(*model)[1]});
    }
    std::erase_if(shapes, [&](const extents& shape) {
      known_[index] = value_info{type, to_symbolic(shape)};
      return !result_shape();
    });
    return shapes.empty() ? guess : shapes[roll.below(shapes.size())];
  }

 private:
  /// Nothing if the operator rejects the operands, and empty if it cannot tell the shape.
  [[nodiscard]] std::optional<extents> result_shape() const {
    std::vector<const value_info*> inputs;
    inputs.reserve(known_.size());
    for (const std::optional<value_info>& info : known_) inputs.push_back(info ? &*info : nullptr);
    while (!inputs.empty() && inputs.back() == nullptr) inputs.pop_back();
    try {
      return infer_outputs(*op_, attributes_, inputs, 1, graft::detail::no_bodies)[0].fixed_shape().value_or(
          extents{});
    } catch (const error&) {
      return std::nullopt;
    }
  }

  const op_descriptor* op_;
  std::span<const attribute_value> attributes_;
  std::vector<std::optional<value_info>> known_;
};

}  // namespace graft::pattern::detail::testing
