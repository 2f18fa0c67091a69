#pragma once

#include <graft/core/function_ref.hpp>
#include <graft/ops/signature.hpp>
#include <graft/ops/value_info.hpp>

#include <optional>
#include <span>
#include <vector>

namespace graft {

/// What a shape function sees of a node. It runs before a model does, on symbols, and again before each
/// kernel, on actual tensors. So it is the one place that checks shapes and computes those of the outputs.
///
/// Unless the operator is `trait::unranked`, it is called only when every input's rank is known. Output
/// types that follow from the signature are already set.
class node_inference {
 public:
  /// Infers a subgraph, given what is known of its inputs, and returns what is known of its outputs.
  using body_inference = function_ref<std::vector<value_info>(body, std::span<const value_info>)>;

  node_inference(std::span<const attribute_value> attributes, std::span<const value_info* const> inputs,
                 std::span<value_info> outputs, std::size_t output_count, body_inference infer_body)
      : attributes_{attributes},
        inputs_{inputs},
        outputs_{outputs},
        output_count_{output_count},
        infer_body_{infer_body} {}

  [[nodiscard]] std::span<const attribute_value> attributes() const { return attributes_; }
  [[nodiscard]] std::size_t input_count() const { return inputs_.size(); }
  [[nodiscard]] std::size_t output_count() const { return output_count_; }
  [[nodiscard]] bool has_input(std::size_t index) const {
    return index < inputs_.size() && inputs_[index] != nullptr;
  }

  [[nodiscard, gnu::noinline]] const value_info& input(std::size_t index) const {
    require(has_input(index), "input ", index, " is missing");
    return *inputs_[index];
  }

  [[nodiscard, gnu::noinline]] const symbolic_shape& shape(std::size_t index) const {
    const std::optional<symbolic_shape>& known = input(index).shape;
    if (!known) fail("the rank of input ", index, " is unknown");
    return *known;
  }

  /// Like `shape`, but fails unless the input has this rank.
  [[nodiscard, gnu::noinline]] const symbolic_shape& shape(std::size_t index, std::size_t rank) const {
    require(shape(index).size() == rank, "input ", index, " must have rank ", rank, ", but has shape ",
            shape(index));
    return shape(index);
  }

  /// Every output in the signature may be set, also one that the node leaves out.
  [[nodiscard]] value_info& output(std::size_t index = 0) const { return outputs_[index]; }

  [[nodiscard]] std::vector<value_info> infer_body(body which, std::span<const value_info> inputs) const {
    return infer_body_(which, inputs);
  }

 private:
  std::span<const attribute_value> attributes_;
  std::span<const value_info* const> inputs_;
  std::span<value_info> outputs_;
  std::size_t output_count_;
  body_inference infer_body_;
};

namespace detail {

/// The `body_inference` of a node that has no subgraphs.
inline constexpr auto no_bodies = [](body, std::span<const value_info>) { return std::vector<value_info>{}; };

}  // namespace detail

/// A `node_inference` that also reads the attributes of `Op`, typed: `op[attr<"axis">]`.
template <class Op>
class inference : public node_inference {
 public:
  explicit inference(const node_inference& untyped) : node_inference{untyped} {}

  template <fixed_string Name>
  auto operator[](attribute_name<Name> /*name*/) const {
    return read_attribute<Op, Name>(attributes());
  }

  template <class Enum, fixed_string Name>
  [[nodiscard]] Enum word(attribute_name<Name> /*name*/) const {
    return read_word<Enum, Op, Name>(attributes());
  }
};

}  // namespace graft
