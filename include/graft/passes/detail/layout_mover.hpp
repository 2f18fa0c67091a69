#pragma once

#include <graft/ir/detail/supersede.hpp>
#include <graft/ops/indexing.hpp>
#include <graft/ops/invoke.hpp>
#include <graft/passes/channels_last.hpp>
#include <graft/passes/detail/editing.hpp>
#include <graft/passes/detail/layout_plans.hpp>

#include <algorithm>
#include <unordered_map>
#include <vector>

namespace graft::passes::detail {

/// Moves convolutions and pools to channels-last, and with them every node that can follow a moved one.
class layout_mover {
 public:
  explicit layout_mover(const node_filter& stays) : stays_{&stays} {}

  void run(ir::graph& main) {
    ir::infer_shapes(main);
    walk(main, [&](ir::node& n) { visit(n); });
    erase_dead_nodes(main);
    ir::infer_shapes(main);
  }

 private:
  static ints axes_of(const ir::value& v) { return ops::detail::first_integers(v.info.shape->size()); }

  /// Integer and binary kernels match these right in front of their operator, so no Transpose may come
  /// between. At a border, the reader gets a moved copy.
  static bool clings_to_reader(const ir::node& n) {
    return n.is<ops::dequantize_linear>() || n.is<ops::fake_quantize>();
  }

  /// Whether a channels-last form of the value needs no Transpose.
  [[nodiscard]] bool is_in_region(const ir::value* v) const {
    if (v == nullptr || v->producer() == nullptr) return false;
    return moved_.contains(v->id()) ||
           (clings_to_reader(*v->producer()) && is_in_region(v->producer()->input(0)));
  }

  void visit(ir::node& n) {
    if (!n.is_used()) return;
    if (n.is<ops::shape_of>() && moved_.contains(n.input(0)->id())) return read_shape_of_moved(n);
    const bool starts = layout_planner::starts_region(n);
    if (!starts &&
        std::none_of(n.inputs().begin(), n.inputs().end(), [&](auto* v) { return is_in_region(v); }))
      return;
    // A DequantizeLinear stays for the readers that do not move; the others copy it.
    if (n.is<ops::dequantize_linear>() || ir::infer_shapes(n)) return;
    const std::optional<layout_plan> plan = layout_planner::plan(n);
    if (!plan) return;
    const auto images = n.inputs().first(plan->images);
    const auto leads = [&](const ir::value* v) { return is_in_region(v) && v->info.rank() == plan->rank; };
    if ((starts || std::any_of(images.begin(), images.end(), leads)) && !(*stays_)(n)) move(n, *plan);
  }

  void move(ir::node& n, const layout_plan& plan) {
    const ir::node& made = build(n, plan, n);
    for (std::size_t i = 0; i < n.output_count(); ++i) {
      ir::value* result = &made.output(i);
      if (plan.yields_images && result->info.rank() != 0) {  // A scale is no image.
        result = ir::builder{n}.add<ops::transpose>(
            {result}, attr<"perm"> = ops::detail::to_channels_first(axes_of(*result)));
        moved_[result->id()] = &made.output(i);
      }
      ir::supersede(n.output(i), *result);
    }
  }

  ir::node& build(const ir::node& original, const layout_plan& plan, ir::node& successor) {
    std::vector<ir::value*> operands{original.inputs().begin(), original.inputs().end()};
    for (std::size_t i = 0; i < plan.images; ++i) {
      const bool broadcasts = original.op().is(trait::elementwise) && operands[i] != nullptr;
      if (operands[i] == nullptr || (broadcasts && is_lone_number(*operands[i], plan.rank))) continue;
      if (i > 0 && original.input(i) == original.input(i - 1)) {  // As the two limits of a threshold are.
        operands[i] = operands[i - 1];
        continue;
      }
      operands[i] =
          broadcasts ? as_operand(*operands[i], plan.rank, successor) : as_image(*operands[i], successor);
    }
    if (plan.list) {
      operands.resize(std::max(operands.size(), plan.list->first + 1));
      operands[plan.list->first] = ir::builder{successor}.constant(tensor::list(plan.list->second));
    }
    return rebuild(original, successor, operands, plan.attributes);
  }

  static bool is_lone_number(const ir::value& v, std::size_t rank) {
    return v.info.rank() < rank && same(product(*v.info.shape), 1);
  }

  /// An operand of an elementwise operator, which may lack leading axes.
  ir::value* as_operand(ir::value& v, std::size_t rank, ir::node& reader) {
    ir::builder before{reader};
    const std::size_t missing = rank - v.info.shape->size();
    if (const tensor& t = v.constant()) {
      extents shape = t.shape();
      shape.insert(shape.begin(), missing, 1);
      const bool keeps_order = shape[1] == 1 || element_count(std::span{shape}.subspan(2)) == 1;
      if (keeps_order) {
        shape = ops::detail::to_channels_last(shape);
        // Another operand has all the axes, so a number for each channel can be a plain vector. But some
        // operators, such as PRelu, broadcast only toward their first.
        if (missing > 0 || &v != reader.input(0))
          shape.erase(shape.begin(), std::find_if(shape.begin(), shape.end(), [](auto n) { return n != 1; }));
        return before.constant(t.reshaped(shape), v.name);
      }
    }
    if (missing == 0) return as_image(v, reader);
    ir::value* added_axes = before.constant(tensor::list(ops::detail::first_integers(missing)));
    return as_image(*before.add<ops::unsqueeze>({&v, added_axes}), reader);
  }

  ir::value* as_image(ir::value& v, ir::node& reader) {
    if (const auto known = moved_.find(v.id()); known != moved_.end()) return known->second;
    return converted_.of(v, reader, [&] {
      const ir::node* maker = v.producer();
      if (maker != nullptr && clings_to_reader(*maker) && !maker->input(0)->constant() &&
          maker->input(0)->info.rank() == v.info.rank()) {
        if (const std::optional<layout_plan> plan = layout_planner::plan(*maker))
          return &build(*maker, *plan, reader).output();
      }
      return ir::builder{reader}.add<ops::transpose>(
          {&v}, attr<"perm"> = ops::detail::to_channels_last(axes_of(v)));
    });
  }

  /// Picks the sizes out of the moved value's shape, so that the value need not be moved back.
  void read_shape_of_moved(ir::node& n) {
    ir::value* image = moved_.at(n.input(0)->id());
    const tensor wanted =
        evaluate<ops::slice>({tensor::list(ops::detail::to_channels_first(axes_of(*image))),
                              tensor::list(ints{n.attribute<ops::shape_of, "start">()}),
                              tensor::list(ints{n.attribute<ops::shape_of, "end">().value_or(INT64_MAX)})});
    ir::builder before{n};
    ir::value* positions = before.constant(wanted);
    ir::supersede(n.output(), *before.add<ops::gather>({before.add<ops::shape_of>({image}), positions}));
  }

  const node_filter* stays_;
  std::unordered_map<std::size_t, ir::value*> moved_;  ///< From the result of each Transpose out of a region.
  twins converted_;
};

template <class>
void move_channels_last(ir::graph& main, const node_filter& stays) {
  layout_mover{stays}.run(main);
}

}  // namespace graft::passes::detail
