#pragma once

#include <graft/ir/graph.hpp>
#include <graft/ops/convolution.hpp>
#include <graft/ops/indexing.hpp>
#include <graft/ops/markers.hpp>
#include <graft/ops/movement.hpp>
#include <graft/ops/padding.hpp>
#include <graft/ops/quantization.hpp>
#include <graft/ops/reshaping.hpp>
#include <graft/ops/resize.hpp>
#include <graft/ops/softmax.hpp>

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

// What each operator needs in order to work on images whose channels come last.
namespace graft::passes::detail {

struct layout_plan {
  std::size_t rank;
  std::vector<attribute_value> attributes;
  std::size_t images = 1;  ///< How many of the leading operands change layout.
  /// An operand that lists axes or sizes, and what it has to become.
  std::optional<std::pair<std::size_t, ints>> list = std::nullopt;
  bool yields_images = true;  ///< False if the results are the same in both layouts.
};

class layout_planner {
 public:
  /// Nothing if the node cannot move.
  static std::optional<layout_plan> plan(const ir::node& n) {
    if (n.op().is(trait::foreign) || n.input(0) == nullptr || !n.output().info.shape) return std::nullopt;
    const bool is_elementwise =
        n.op().is(trait::elementwise) || n.is<ops::barrier>() || n.is<ops::cast_hint>();
    const std::size_t rank = (is_elementwise ? n.output() : *n.input(0)).info.rank().value_or(0);
    if (rank != 3 && rank != 4) return std::nullopt;
    layout_planner planner{n, rank};
    if (is_elementwise || n.is<ops::concat>()) planner.plan_.images = n.inputs().size();
    return planner.images_have_shapes() && (is_elementwise || planner.adapt())
               ? std::optional{std::move(planner.plan_)}
               : std::nullopt;
  }

  /// Convolutions and pools start a region. The others only join one.
  static bool starts_region(const ir::node& n) {
    const std::size_t slot = n.op().attribute_index("channels_last");
    return !n.op().is(trait::foreign) && n.op().domain.empty() && slot < n.attributes.size();
  }

 private:
  layout_planner(const ir::node& n, std::size_t rank) : node_{&n}, plan_{rank, n.attributes} {}

  [[nodiscard]] bool images_have_shapes() const {
    const auto images = node_->inputs().first(plan_.images);
    return std::all_of(images.begin(), images.end(),
                       [](const ir::value* v) { return v == nullptr || v->info.shape; });
  }

  bool adapt() {
    const ir::node& n = *node_;
    if (starts_region(n)) return n.output_count() == 1 && switch_layout();
    if (n.is<ops::concat>() || n.is<ops::split>()) return move_axis();
    if (n.is<ops::softmax>() || n.is<ops::log_softmax>()) return integer("flatten") == 0 && move_axis();
    if (n.is<ops::quantize_linear>() || n.is<ops::dequantize_linear>()) return move_scales();
    if (n.is<ops::gather>()) return n.input(1)->info.rank() == 1 && move_axis();
    if (n.is<ops::dynamic_quantize_linear>()) return true;
    if (n.is<ops::slice>()) return move_slice();
    if (n.is<ops::pad>()) return move_listed_axes(3, plan_.rank);
    if (n.is<ops::resize>()) return move_resize();
    if (n.is<ops::reshape>()) return move_reshape();
    return n.op().domain.empty() && n.op().name.starts_with("Reduce") && move_reduction();
  }

  attribute_value& slot(std::string_view name) { return plan_.attributes[node_->op().attribute_index(name)]; }

  [[nodiscard]] std::int64_t integer(std::string_view name) const {
    const std::size_t index = node_->op().attribute_index(name);
    return std::get<std::int64_t>(node_->op().attributes[index].or_default(node_->attributes[index]));
  }

  [[nodiscard]] std::int64_t moved(std::int64_t axis) const {
    const std::size_t from = normalize_axis(axis, plan_.rank);
    return to_int(from == 0 ? 0 : from == 1 ? plan_.rank - 1 : from - 1);
  }

  [[nodiscard]] ints moved(ints axes) const {
    for (std::int64_t& axis : axes) axis = moved(axis);
    return axes;
  }

  bool switch_layout() {
    if (integer("channels_last") != 0) return false;
    slot("channels_last") = std::int64_t{1};
    return true;
  }

  bool move_axis() {
    slot("axis") = moved(integer("axis"));
    return true;
  }

  bool move_scales() {
    const std::optional<extents> scales = node_->input(1)->info.fixed_shape();
    if (!scales || integer("block_size") != 0) return false;
    return element_count(*scales) == 1 || move_axis();
  }

  /// An omitted list of axes stands for the first `implied`.
  bool move_listed_axes(std::size_t index, std::size_t implied) {
    const ir::value* given = node_->input(index);
    const std::optional<ints> axes =
        given != nullptr ? given->info.integers() : std::optional{ops::detail::first_integers(implied)};
    if (axes) plan_.list = {index, moved(*axes)};
    return axes.has_value();
  }

  bool move_slice() {
    const value_info& starts = node_->input(1)->info;
    const std::optional<extents> shape = starts.fixed_shape();
    return starts.type == element_type::int64 && shape && move_listed_axes(3, element_count(*shape));
  }

  /// One that ends the model stays, since it is as fast in either layout, and its result is the larger to
  /// move.
  bool move_resize() {
    if (node_->output().is_output()) return false;
    slot("axes") =
        moved(node_->attribute<ops::resize, "axes">().value_or(ops::detail::first_integers(plan_.rank)));
    return true;
  }

  /// One that only regroups the spatial axes, as a patch embedding does before its Transpose.
  bool move_reshape() {
    const symbolic_shape& from = *node_->input(0)->info.shape;
    const symbolic_shape& to = *node_->output().info.shape;
    if (to.size() < 3 || to.size() > 4 || !same(from[0], to[0]) || !same(from[1], to[1])) return false;
    std::optional<extents> target = to_extents(std::span{to}.subspan(1));
    if (!target || element_count(*target) == 0) return false;
    target->insert(target->begin(), 0);
    plan_.list = {1, ops::detail::to_channels_last(*target)};
    slot("allowzero") = {};
    return true;
  }

  bool move_reduction() {
    if (node_->input(1) == nullptr || !move_listed_axes(1, 0)) return false;
    if (integer("keepdims") != 0) return true;
    // The axes that are left keep their order if the channels go, or if all the spatial axes do.
    const ints& axes = plan_.list->second;
    const auto is_spatial = [&](std::int64_t axis) { return axis > 0 && axis < moved(1); };
    plan_.yields_images = false;
    return std::count(axes.begin(), axes.end(), moved(1)) > 0 ||
           to_size(std::count_if(axes.begin(), axes.end(), is_spatial)) == plan_.rank - 2;
  }

  const ir::node* node_;
  layout_plan plan_;
};

}  // namespace graft::passes::detail
