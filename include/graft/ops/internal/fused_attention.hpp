#pragma once

#include <graft/ops/detail/head_view.hpp>
#include <graft/ops/detail/linear_quantization.hpp>
#include <graft/ops/softmax.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace graft::ops {

/// Transpose(Softmax(Where(hidden, fill, scale·Q·K) + bias)·V, perm). Q [..., queries, depth], K [..., depth,
/// keys] and V [..., keys, width] are views of the first three inputs, of one rank, and all else broadcasts.
///
/// With `group`, that many neighbouring heads of Q share each head of K and V, which is grouped-query
/// attention. The heads are the last axis before the matrices. With `nan_to_zero`, a softmax that is NaN
/// counts as zeros.
///
/// The bias and the keys may differ in length if `trimmed` names the longer one, whose end is then ignored.
///
/// With `grids`, Q, K, V and the softmax are 8-bit codes: inputs that are floats get rounded. It holds a
/// scale, a zero point and whether the codes are signed, for each of those four in turn.
struct fused_attention {
  static constexpr type_set operand_types = types::float32 | types::bytes;
  static constexpr auto signature =
      internal("FusedAttention")
          .inputs(port("query", operand_types), port("key", operand_types), port("value", operand_types),
                  port("bias", types::float32).optional(), port("hidden", types::boolean).optional())
          .outputs(port("result", types::float32))
          .attributes(required_attribute<ints>("query_view"), required_attribute<ints>("key_view"),
                      required_attribute<ints>("value_view"), required_attribute<ints>("perm"),
                      attribute<float>("scale", 1), attribute<float>("fill", 0),
                      optional_attribute<floats>("grids"), attribute<std::int64_t>("group", 1),
                      attribute<bool>("nan_to_zero", false),
                      attribute<std::string>("trimmed", "none").among("none|bias|keys"));

  enum input : std::uint8_t { query, key, value, bias, hidden };
  enum class trimming : std::uint8_t { none, bias, keys };

  struct grid {
    float scale;
    float zero_point;
    element_type type;

    [[nodiscard]] float rounded(float x) const {
      return decoded(static_cast<float>(detail::code_range{type}.code_of(x / scale, zero_point)));
    }
    [[nodiscard]] float decoded(float code) const { return (code - zero_point) * scale; }
  };

  /// The attributes, checked.
  struct settings {
    std::array<detail::head_view, 3> views;
    ints perm;
    float scale;
    float fill;
    std::int64_t group;
    bool nan_to_zero;
    trimming trimmed;
    std::vector<grid> grids;

    [[gnu::noinline]] explicit settings(std::span<const attribute_value> slots)
        : views{detail::head_view::parse(read_attribute<fused_attention, "query_view">(slots)),
                detail::head_view::parse(read_attribute<fused_attention, "key_view">(slots)),
                detail::head_view::parse(read_attribute<fused_attention, "value_view">(slots))},
          perm{transpose::order(read_attribute<fused_attention, "perm">(slots), views[0].order.size())},
          scale{read_attribute<fused_attention, "scale">(slots)},
          fill{read_attribute<fused_attention, "fill">(slots)},
          group{read_attribute<fused_attention, "group">(slots)},
          nan_to_zero{read_attribute<fused_attention, "nan_to_zero">(slots)},
          trimmed{read_word<trimming, fused_attention, "trimmed">(slots)} {
      require(group == 1 || (group > 1 && perm.size() > 2), "cannot group ", group, " heads");
      require(perm.back() + 1 == to_int(perm.size()), "perm ", perm, " moves the last axis");
      const floats all = read_attribute<fused_attention, "grids">(slots).value_or(floats{});
      require(all.empty() || all.size() == 12, "grids must have 12 entries, but has ", all.size());
      require(all.empty() || !nan_to_zero, "codes are never NaN");
      for (std::size_t i = 0; i < all.size(); i += 3) {
        const grid next{all[i], all[i + 1], all[i + 2] != 0 ? element_type::int8 : element_type::uint8};
        const auto code = static_cast<float>(detail::code_range{next.type}.code_of(next.zero_point, 0));
        require(code == next.zero_point, "the zero point ", next.zero_point, " is not a code of ", next.type);
        grids.push_back(next);
      }
    }
  };

  /// A matrix for each head, or for each `group` of them.
  struct matrices : detail::strided_view {
    std::int64_t group = 1;
  };

  /// Each input's elements with a stride for each axis, and the result's likewise, before `perm`.
  struct layout {
    std::array<matrices, 5> inputs;
    matrices result;
    std::int64_t depth;
    std::int64_t keys;

    /// An omitted input has an empty shape.
    [[gnu::noinline]] layout(const settings& how, const std::array<extents, 5>& shapes, const extents& output)
        : result{{output, row_major_strides(output)}} {
      for (std::size_t i = query; i <= value; ++i) inputs[i] = {how.views[i].elements_in(shapes[i])};
      inputs[key].group = inputs[value].group = how.group;
      for (std::size_t i = bias; i <= hidden; ++i)
        inputs[i].strides = detail::broadcast_strides(shapes[i], output.size());
      const ints strides = result.strides;
      for (std::size_t axis = 0; axis < output.size(); ++axis) {
        result.shape[to_size(how.perm[axis])] = output[axis];
        result.strides[to_size(how.perm[axis])] = strides[axis];
      }
      depth = inputs[query].shape.back();
      keys = how.trimmed == trimming::keys ? shapes[bias].back() : inputs[value].shape[output.size() - 2];
    }

    [[nodiscard]] std::size_t heads() const {
      return element_count(std::span{result.shape}.first(result.shape.size() - 2));
    }

    /// The index of element (row, column) of a head's matrix.
    [[nodiscard]] std::size_t at(const matrices& view, std::size_t head, std::int64_t row,
                                 std::int64_t column) const {
      std::size_t axis = result.shape.size() - 2;
      std::int64_t index = view.first + row * view.strides[axis] + column * view.strides[axis + 1];
      std::int64_t group = view.group;
      for (std::int64_t rest = to_int(head); axis-- > 0; rest /= result.shape[axis], group = 1)
        index += rest % result.shape[axis] / group * view.strides[axis];
      return to_size(index);
    }
  };

  static void infer(const node_inference& op) {
    const settings how{op.attributes()};
    const std::size_t rank = how.perm.size();
    std::array<symbolic_shape, 3> shapes;
    for (std::size_t i = query; i <= value; ++i) {
      shapes[i] = how.views[i].shape_in(op.shape(i));
      require(shapes[i].size() == rank, "the views differ in rank");
      if (i != query && how.group > 1) shapes[i][rank - 3] = shapes[i][rank - 3] * how.group;
      const element_type type = op.input(i).type;
      require(type == element_type::float32 || (!how.grids.empty() && how.grids[i].type == type), "input ", i,
              " is ", type, ", and has no such grid");
    }
    symbolic_shape added = op.has_input(bias) ? op.shape(bias) : symbolic_shape{};
    if (how.trimmed != trimming::none) trim(how.trimmed, added, shapes[key].back(), shapes[value][rank - 2]);
    symbolic_shape scores = broadcast(product_shape(shapes[query], shapes[key]), added);
    if (op.has_input(hidden)) scores = broadcast(scores, op.shape(hidden));
    require(scores.size() == rank, "a mask has more axes than the scores");
    const symbolic_shape result = product_shape(scores, shapes[value]);
    op.output().shape.emplace();
    for (const std::int64_t axis : how.perm) op.output().shape->push_back(result[to_size(axis)]);
  }

  static void compute(const node_call& op) {
    const settings how{op.attributes()};
    std::array<extents, 5> shapes;
    std::array<floats, 5> x;
    for (std::size_t i = 0; i < x.size(); ++i) {
      if (!op.has_input(i)) continue;
      shapes[i] = op.shape(i);
      x[i] = op.input(i).to_vector<float>();
      if (i > value || how.grids.empty()) continue;
      const bool is_code = op.input(i).type() != element_type::float32;
      for (float& e : x[i]) e = is_code ? how.grids[i].decoded(e) : how.grids[i].rounded(e);
    }
    const layout where{how, shapes, op.output_shape()};
    const std::span<float> y = op.write<float>();
    for (std::size_t head = 0; head < where.heads(); ++head) {
      for (std::int64_t row = 0; row < where.result.shape[how.perm.size() - 2]; ++row)
        attend(how, where, x, head, row, y);
    }
  }

 private:
  static void trim(trimming which, symbolic_shape& added, dim& keys, dim& values) {
    require(!added.empty() && !differ(keys, values), "there is no bias to trim by, or the values lack keys");
    if (which == trimming::bias) {
      if (detail::below(keys, added.back())) added.back() = keys;
    } else {
      require(!detail::below(keys, added.back()), "the bias covers ", added.back(), " keys of ", keys);
      keys = values = added.back();
    }
  }

  static symbolic_shape product_shape(std::span<const dim> a, std::span<const dim> b) {
    const std::size_t leading = a.size() - 2;
    require(!differ(a.back(), b[leading]), "cannot multiply ", a, " by ", b);
    symbolic_shape shape = broadcast(a.first(leading), b.first(leading));
    shape.push_back(a[leading]);
    shape.push_back(b.back());
    return shape;
  }

  static void attend(const settings& how, const layout& where, const std::array<floats, 5>& x,
                     std::size_t head, std::int64_t row, std::span<float> y) {
    const auto element = [&](input which, std::int64_t i, std::int64_t j) {
      return x[which][where.at(where.inputs[which], head, i, j)];
    };
    floats weights;
    for (std::int64_t k = 0; k < where.keys; ++k) {
      float score = 0;
      for (std::int64_t d = 0; d < where.depth; ++d) score += element(query, row, d) * element(key, d, k);
      score = !x[hidden].empty() && element(hidden, row, k) != 0 ? how.fill : score * how.scale;
      weights.push_back(x[bias].empty() ? score : score + element(bias, row, k));
    }
    detail::softmax_along(detail::softmax_kind::soft, {1, weights.size(), 1}, weights.data(), weights.data());
    for (float& weight : weights) {
      if (how.nan_to_zero && is_nan(weight)) weight = 0;
      if (!how.grids.empty()) weight = how.grids.back().rounded(weight);
    }
    for (std::int64_t column = 0; column < where.result.shape.back(); ++column) {
      float sum = 0;
      for (std::int64_t k = 0; k < where.keys; ++k) sum += weights[to_size(k)] * element(value, k, column);
      y[where.at(where.result, head, row, column)] = sum;
    }
  }
};

using fused_attention_family = family<fused_attention>;

}  // namespace graft::ops
