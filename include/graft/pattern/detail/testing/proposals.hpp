#pragma once

#include <graft/ops/schema.hpp>
#include <graft/pattern/detail/outline.hpp>
#include <graft/pattern/detail/testing/shapes.hpp>

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

/// Guesses at operands and attributes that an operator will accept, by the names in its signature. A bad
/// guess only costs another attempt, since the operator's shape function has the last word.
namespace graft::pattern::detail::testing {

/// What a node would like an operand to be.
struct wish {
  type_set types = types::all;
  std::optional<extents> shape = std::nullopt;
  std::optional<ints> contents = std::nullopt;  ///< Of an operand that steers the operator, as axes do.
  bool non_negative = false;
  const outline* carrier =
      nullptr;  ///< The capture through which the rule takes the whole node, attributes and all.
  const outline* chain = nullptr;  ///< If the node is a step of a chain, which then makes its first operand.
};

/// An operator from `define_like` is treated as the one that it took over.
inline std::string_view kind_name(const op_schema& op) { return op.like.empty() ? op.name : op.like; }

inline bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

inline bool takes_images(const op_schema& op) {
  return kind_name(op).find("Conv") != std::string_view::npos ||
         kind_name(op).find("Pool") != std::string_view::npos;
}

/// The wish for the operand that is built first, and that all else is then fitted to.
inline wish propose_lead(dice& roll, const op_schema& op, std::optional<extents> result) {
  if (kind_name(op) == "Range") return {.shape = extents{}};
  if (kind_name(op) == "ConstantOfShape") {
    const extents shape = result ? *result : draw_shape(roll);
    return {.shape = extents{to_int(shape.size())}, .contents = shape};
  }
  std::int64_t least = op.attribute_index("axis") < op.attributes.size() ? 1 : 0;
  if (kind_name(op).find("MatMul") != std::string_view::npos || kind_name(op) == "Slice") least = 1;
  if (is_among(kind_name(op), {"Gemm", "BatchNormalization", "GroupNormalization", "Trilu"})) least = 2;
  if (takes_images(op) || kind_name(op) == "InstanceNormalization") least = 3;
  if (is_among(kind_name(op), {"DepthToSpace", "SpaceToDepth"})) least = 4;
  const std::int64_t most = kind_name(op) == "Gemm" ? 2 : 5;

  if (result && to_int(result->size()) >= least && to_int(result->size()) <= most) {
    if (kind_name(op) == "Transpose") std::reverse(result->begin(), result->end());
    return {.shape = std::move(result)};
  }
  if (least == 0) return {};
  extents shape = draw_shape(roll, least, most);
  if (takes_images(op) && shape.size() == 3 && roll.one_in(2)) shape.push_back(roll.between(1, 5));
  return {.shape = std::move(shape)};
}

/// Proposes the rest of a node whose lead operand exists.
class proposals {
 public:
  /// The spans show the node as it is filled in: attributes first, and then operands.
  proposals(dice& roll, const op_schema& op, tensor lead, std::span<const attribute_value> attributes,
            std::span<const tensor> operands)
      : roll_{&roll}, op_{&op}, lead_{std::move(lead)}, attributes_{attributes}, operands_{operands} {}

  /// Absent if there is nothing to suggest.
  attribute_value attribute(const attribute_spec& spec, type_set result_types) {
    switch (spec.kind) {
      case attribute_kind::integer: return integer_attribute(spec, result_types);
      case attribute_kind::integers: return list_attribute(spec.name);
      case attribute_kind::string: return word_attribute(spec.words);
      case attribute_kind::real:
        if (spec.name == "epsilon") return roll_->among<float>({1, 0.25F, 1e-3F, 1e-12F});
        return roll_->among<float>({2, 0.5F, 1, 0, -1, 0.3F});
      default: return {};
    }
  }

  wish operand(std::size_t index) {
    const std::string_view name = op_->input_port(index)->name;
    if (std::optional<ints> list = steering_list(name))
      return {.shape = extents{to_int(list->size())}, .contents = list};
    if (name == "axis") return {.shape = extents{}, .contents = draw_axes(*roll_, rank(), 1)};
    if (name == "indices") return indices();
    return {.shape = operand_shape(name, index),
            .non_negative = name == "input_var" || name == "ratio" || name.ends_with("_scale")};
  }

 private:
  [[nodiscard]] const extents& shape() const { return lead_.shape(); }
  [[nodiscard]] std::size_t rank() const { return lead_.rank(); }
  [[nodiscard]] std::size_t spatial_rank() const { return rank() > 2 ? rank() - 2 : 0; }
  [[nodiscard]] std::int64_t extent(std::int64_t axis) const { return shape()[normalize_axis(axis, rank())]; }
  [[nodiscard]] std::size_t axis() const { return normalize_axis(given<std::int64_t>("axis", 0), rank()); }

  template <class T>
  [[nodiscard]] T given(std::string_view name, T otherwise) const {
    const std::size_t slot = op_->attribute_index(name);
    if (slot == attributes_.size()) return otherwise;
    const attribute_value setting = op_->attributes[slot].or_default(attributes_[slot]);
    return std::holds_alternative<T>(setting) ? std::get<T>(setting) : otherwise;
  }

  /// Graft's own operators on images have the channels last, unless they say otherwise.
  [[nodiscard]] bool has_channels_last() const {
    return given<std::int64_t>("channels_last", is_internal() ? 1 : 0) != 0;
  }
  [[nodiscard]] bool is_internal() const { return op_->domain == internal_domain; }
  [[nodiscard]] std::int64_t channels() const {
    return extent(takes_images(*op_) && has_channels_last() ? -1 : 1);
  }

  /// Whether this is one of Graft's own forms of an operator, and the operand is one that they share.
  [[nodiscard]] bool is_form_of(std::string_view standard, std::string_view operand,
                                std::initializer_list<std::string_view> shared) const {
    return is_internal() && kind_name(*op_).find(standard) != std::string_view::npos &&
           is_among(operand, shared);
  }

  ints repeat(std::size_t count, std::initializer_list<std::int64_t> options) {
    ints list(count);
    for (std::int64_t& entry : list) entry = roll_->among(options);
    return list;
  }

  std::size_t some_of(std::size_t count) { return count == 0 ? 0 : 1 + roll_->below(count); }

  attribute_value integer_attribute(const attribute_spec& spec, type_set result_types) {
    if (spec.name == "axis") return draw_axes(*roll_, rank(), 1)[0];
    if (is_among(spec.name, {"start", "end"})) return roll_->between(-to_int(rank()), to_int(rank()));
    if (is_among(spec.name, {"stash_type", "precision", "block_size"})) return {};
    if (is_among(spec.name, {"to", "dtype", "output_dtype"})) {
      const bool changes = !lead_ || !result_types.contains(lead_.type()) || !roll_->one_in(5);
      return static_cast<std::int64_t>(changes ? draw_type(*roll_, result_types) : lead_.type());
    }
    if (is_among(spec.name, {"group", "num_groups"})) {
      const std::int64_t groups = roll_->between(2, 3);
      return channels() % groups == 0 ? groups : std::max<std::int64_t>(channels(), 1);
    }
    const bool is_switch = spec.when_absent == presence::defaulted && (spec.default_integer | 1) == 1;
    return is_switch ? 1 - spec.default_integer : roll_->between(1, 3);
  }

  attribute_value list_attribute(std::string_view name) {
    if (name == "perm") {
      const ints reversed = all_axes(rank());
      return draw_subset(*roll_, {reversed.rbegin(), reversed.rend()}, rank());
    }
    if (name == "axes") return draw_axes(*roll_, rank(), some_of(rank()));
    if (name == "shape") return draw_shape(*roll_);
    if (name == "kernel_shape") return kernel();
    if (name == "pads") return repeat(2 * spatial_rank(), {0, 0, 1, 1, 2});
    if (name == "output_padding") return repeat(spatial_rank(), {0, 0, 1});
    if (is_among(name, {"strides", "dilations"})) return repeat(spatial_rank(), {1, 1, 2});
    if (name == "output_shape") return {};
    return repeat(rank(), {0, 1, 2});
  }

  attribute_value word_attribute(std::string_view words) {
    if (words.empty()) return {};
    for (auto skipped = roll_->below(to_size(std::ranges::count(words, '|')) + 1); skipped > 0; --skipped)
      words.remove_prefix(words.find('|') + 1);
    return std::string{words.substr(0, words.find('|'))};
  }

  ints kernel() {
    ints taps(spatial_rank());
    for (std::size_t i = 0; i < taps.size(); ++i)
      taps[i] = roll_->between(1, std::min<std::int64_t>(shape()[i + (has_channels_last() ? 1 : 2)], 3));
    return taps;
  }

  std::optional<ints> steering_list(std::string_view name) {
    constexpr std::int64_t most = std::numeric_limits<std::int64_t>::max();
    const std::size_t listed = operands_.size() > 1 ? operands_[1].size() : 0;
    if (name == "shape")
      return kind_name(*op_) == "Reshape" ? reshape_target() : draw_partner(*roll_, shape());
    if (name == "repeats") return repeat(rank(), {1, 1, 1, 2});
    if (name == "starts") return repeat(some_of(rank()), {0, 0, 0, 1, 1, -1, 2, -2, -9, most, -most - 1});
    if (name == "ends") return repeat(listed, {most, most, 9, 1, -1, 2, 3, -2, 0, -9, -most - 1});
    if (name == "steps") return repeat(listed, {1, 1, -1, 2, -2});
    if (name == "pads") return pad_amounts();
    if (name == "split") return parts();
    if (name == "K") return ints{roll_->between(1, shape()[axis()])};
    if (name != "axes") return std::nullopt;

    if (kind_name(*op_) == "Slice") return draw_axes(*roll_, rank(), listed);
    if (kind_name(*op_) == "Pad") return draw_axes(*roll_, rank(), listed / 2);
    if (kind_name(*op_) == "Unsqueeze") {
      const std::size_t added = some_of(2);
      return draw_axes(*roll_, rank() + added, added);
    }
    if (kind_name(*op_) != "Squeeze")
      return draw_axes(*roll_, rank(), roll_->one_in(16) ? 0 : some_of(rank()));
    ints units = all_axes(rank());
    std::erase_if(units, [&](std::int64_t axis) { return extent(axis) != 1; });
    return respell(*roll_, draw_subset(*roll_, units, std::max<std::size_t>(some_of(units.size()), 1)),
                   rank());
  }

  ints reshape_target() {
    ints target = draw_regrouping(*roll_, shape());
    for (std::size_t i = 0; given<std::int64_t>("allowzero", 0) == 0 && i < target.size() && i < rank();
         ++i) {
      if (target[i] == shape()[i] && roll_->one_in(2)) target[i] = 0;
    }
    if (!target.empty() && roll_->one_in(3)) target[roll_->below(target.size())] = -1;
    return target;
  }

  ints pad_amounts() {
    const bool has_axes = operands_.size() > 3;
    const std::size_t count = has_axes ? some_of(rank()) : rank();
    if (count < 3 || roll_->one_in(3)) return repeat(2 * count, {0, 0, 0, 1, 1, 2, -1});
    ints spatial_only = repeat(2 * count, {0, 0, 1, 1, 2});
    spatial_only[0] = spatial_only[1] = spatial_only[count] = spatial_only[count + 1] = 0;
    return spatial_only;
  }

  ints parts() {
    ints sizes{shape()[axis()]};
    while (sizes.size() < 3 && !roll_->one_in(3)) {
      const std::int64_t rest = roll_->between(0, sizes.back());
      sizes.back() -= rest;
      sizes.push_back(rest);
    }
    return sizes;
  }

  wish indices() {
    const extents layout = kind_name(*op_).ends_with("Elements") ? shape() : draw_shape(*roll_, 0, 2);
    ints positions(element_count(layout));
    const std::int64_t limit = shape()[axis()];
    for (std::int64_t& position : positions) {
      position = roll_->between(0, limit - 1);
      position -= roll_->one_in(4) ? limit : 0;
    }
    return {.shape = layout, .contents = std::move(positions)};
  }

  extents operand_shape(std::string_view name, std::size_t index) {
    if (is_among(name, {"min", "max", "constant_value", "ratio", "training_mode", "k", "limit", "delta"}))
      return {};
    if (name.ends_with("_zero_point")) return operands_[index - 1].shape();
    if (name.ends_with("_scale")) return roll_->one_in(2) ? extents{shape()[axis()]} : extents{};
    if (kind_name(*op_) == "Concat") {
      extents other = shape();
      other[axis()] = roll_->among({1, 2, 3, 0});
      return other;
    }
    if (is_among(kind_name(*op_), {"Conv", "ConvTranspose"}) || is_form_of("Conv", name, {"W", "bias"}))
      return convolution_operand(index);
    if (is_among(kind_name(*op_), {"MatMul", "Gemm"}) || is_form_of("MatMul", name, {"W"}))
      return product_operand(index);
    if (is_among(kind_name(*op_), {"LayerNormalization", "RMSNormalization"})) {
      const extents normalized{shape().begin() + to_int(axis()), shape().end()};
      return roll_->one_in(4) ? draw_narrower(*roll_, normalized) : normalized;
    }
    if (kind_name(*op_).ends_with("Normalization")) return {extent(1)};
    return kind_name(*op_) == "CastLike" ? draw_shape(*roll_) : draw_partner(*roll_, shape());
  }

  extents convolution_operand(std::size_t index) {
    const std::int64_t groups = std::max<std::int64_t>(given<std::int64_t>("group", 1), 1);
    const bool transposed = kind_name(*op_) == "ConvTranspose";
    if (index == 2) {
      const extents& weights = operands_[1].shape();
      require(weights.size() > 2, "the weights have too few axes");
      return {transposed ? weights[1] * groups : weights[0]};
    }
    const std::int64_t per_group = groups == 1 ? draw_extent(*roll_, 3) : roll_->among({1, 1, 2, 3});
    extents weights =
        transposed ? extents{channels(), per_group} : extents{per_group * groups, channels() / groups};
    for (const std::int64_t taps : given("kernel_shape", kernel())) weights.push_back(taps);
    return weights;
  }

  extents product_operand(std::size_t index) {
    const bool a_transposed = given<std::int64_t>("transA", 0) != 0;
    const bool b_transposed = given<std::int64_t>("transB", 0) != 0;
    const std::int64_t depth = extent(a_transposed ? 0 : -1);
    if (index == 2) {
      require(operands_[1].rank() == 2, "the second operand is no matrix");
      return draw_narrower(*roll_,
                           {extent(a_transposed ? 1 : 0), operands_[1].shape()[b_transposed ? 0 : 1]});
    }
    const std::int64_t columns = roll_->one_in(4) ? depth : draw_extent(*roll_, 4);
    extents matrix = b_transposed ? extents{columns, depth} : extents{depth, columns};
    if (kind_name(*op_) == "Gemm" || !roll_->one_in(4)) return matrix;
    if (roll_->one_in(3)) return {depth};
    const extents batch = draw_partner(*roll_, {shape().begin(), shape().begin() + to_int(spatial_rank())});
    matrix.insert(matrix.begin(), batch.begin(), batch.end());
    return matrix;
  }

  dice* roll_;
  const op_schema* op_;
  tensor lead_;
  std::span<const attribute_value> attributes_;
  std::span<const tensor> operands_;
};

}  // namespace graft::pattern::detail::testing
