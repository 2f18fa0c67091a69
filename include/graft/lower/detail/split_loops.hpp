#pragma once

#include <graft/ir/builder.hpp>
#include <graft/ir/detail/copy.hpp>
#include <graft/ir/traverse.hpp>
#include <graft/ops/arithmetic.hpp>
#include <graft/ops/control_flow.hpp>
#include <graft/ops/conversion.hpp>
#include <graft/ops/indexing.hpp>
#include <graft/ops/movement.hpp>
#include <graft/ops/reshaping.hpp>
#include <graft/runtime/code.hpp>

#include <algorithm>
#include <cstdint>
#include <limits>
#include <vector>

namespace graft::lower {
namespace detail {

/// Random numbers are drawn in the order of the trips.
inline bool draws_nothing(const ir::graph& body) {
  bool pure = true;
  ir::for_each_node(
      body, [&](const ir::node& n) { pure = pure && (n.op().is(trait::pure) || !n.bodies().empty()); });
  return pure;
}

inline bool is_surely_true(const ir::value* condition) {
  return condition == nullptr || condition->info.integers() == ints{1};
}

inline bool is_stateless_loop(const ir::node& n) {
  if (!n.is<ops::loop>() || n.input(0) == nullptr || n.inputs().size() > 2) return false;
  const ir::graph& body = *n.bodies()[0];
  if (body.inputs().size() != 2 || body.outputs().empty()) return false;
  const ir::value* goes_on = body.outputs()[0];
  while (goes_on->producer() != nullptr && goes_on->producer()->is<ops::identity>())
    goes_on = goes_on->producer()->input(0);
  return is_surely_true(n.input(1)) && (goes_on == body.inputs()[1] || is_surely_true(goes_on));
}

inline bool is_stateless_scan(const ir::node& n) {
  if (!n.is<ops::scan>() || to_size(n.attribute<ops::scan, "num_scan_inputs">()) != n.inputs().size())
    return false;
  const auto forwards = [](const ints& directions) {
    return std::count(directions.begin(), directions.end(), 0) == std::ssize(directions);
  };
  return forwards(n.attribute<ops::scan, "scan_input_directions">()) &&
         forwards(n.attribute<ops::scan, "scan_output_directions">());
}

/// Replaces a loop by several that each make a stretch of its trips, and joins their outputs.
class loop_splitter {
 public:
  explicit loop_splitter(ir::node& loop) : loop_{&loop}, builder_{loop} {}

  /// With an unknown trip count a part may run zero times, so its outputs need a fixed shape.
  [[nodiscard]] std::int64_t possible_parts(std::int64_t wanted) const {
    for (std::size_t i = 0; i < loop_->output_count(); ++i) {
      std::optional<symbolic_shape> shape = loop_->output(i).info.shape;
      if (!shape) return 1;
      dim& trips = (*shape)[normalize_axis(output_axis(i), shape->size())];
      if (trips.is_number()) {
        wanted = std::min(wanted, trips.number());
      } else if (trips = 1; !to_extents(*shape)) {
        return 1;
      }
    }
    return wanted;
  }

  void split(std::int64_t parts) {
    ir::value* trips = count_trips();
    std::vector<std::vector<ir::value*>> pieces(loop_->output_count());
    ir::value* start = number(0);
    for (std::int64_t part = 1; part <= parts; ++part) {
      ir::value* end = builder_.add<ops::div>({builder_.add<ops::mul>({trips, number(part)}), number(parts)});
      const ir::node& copy =
          loop_->is<ops::loop>() ? loop_over(start, end) : scan_over(start, end, part == parts);
      for (std::size_t i = 0; i < pieces.size(); ++i) pieces[i].push_back(&copy.output(i));
      start = end;
    }
    for (std::size_t i = 0; i < pieces.size(); ++i)
      loop_->output(i).replace_uses_with(
          *builder_.add<ops::concat>(pieces[i], attr<"axis"> = output_axis(i)));
    loop_->owner().erase(*loop_);
  }

 private:
  /// Stands for an unbounded trip count. Products with it do not overflow.
  static constexpr std::int64_t most_trips = std::int64_t{1} << 40U;

  ir::value* number(std::int64_t n) { return builder_.constant(tensor::list(ints{n})); }

  [[nodiscard]] std::int64_t input_axis(std::size_t i) const {
    return ops::detail::entry_or_zero(loop_->attribute<ops::scan, "scan_input_axes">(), i);
  }
  [[nodiscard]] std::int64_t output_axis(std::size_t i) const {
    if (loop_->is<ops::loop>()) return 0;
    return ops::detail::entry_or_zero(loop_->attribute<ops::scan, "scan_output_axes">(), i);
  }

  ir::value* count_trips() {
    ir::value* first = loop_->input(0);
    if (loop_->is<ops::loop>())
      return builder_.add<ops::max>({builder_.add<ops::min>({first, number(most_trips)}), number(0)});
    return builder_.add<ops::gather>({builder_.add<ops::shape_of>({first}), number(input_axis(0))});
  }

  ir::node& copy_with(const std::vector<ir::value*>& inputs) {
    ir::node& copy = ir::copier{}.copy_node(*loop_, loop_->owner(), loop_);
    for (std::size_t i = 0; i < inputs.size(); ++i) copy.set_input(i, inputs[i]);
    return copy;
  }

  ir::node& loop_over(ir::value* start, ir::value* end) {
    ir::value* first_trip = builder_.add<ops::squeeze>({start});
    ir::node& copy = copy_with({builder_.add<ops::squeeze>({builder_.add<ops::sub>({end, start})})});
    ir::graph& body = *copy.bodies()[0];
    ir::value* trip = body.inputs()[0];
    ir::node& shifted = body.insert(body.nodes().empty() ? nullptr : &body.nodes().front(),
                                    descriptor_of<ops::add>(), std::array{first_trip, first_trip}, {});
    trip->replace_uses_with(shifted.output());
    shifted.set_input(0, trip);
    return copy;
  }

  /// The last part takes all that is left, so that inputs of unequal lengths are still refused.
  ir::node& scan_over(ir::value* start, ir::value* end, bool is_last) {
    if (is_last) end = number(std::numeric_limits<std::int64_t>::max());
    std::vector<ir::value*> stretches(loop_->inputs().size());
    for (std::size_t i = 0; i < stretches.size(); ++i)
      stretches[i] = builder_.add<ops::slice>({loop_->input(i), start, end, number(input_axis(i))});
    return copy_with(stretches);
  }

  ir::node* loop_;
  ir::builder builder_;
};

inline void split_loops_in(ir::graph& g, std::int64_t wanted) {
  for (ir::node* next = g.nodes().empty() ? nullptr : &g.nodes().front(); next != nullptr;) {
    ir::node& n = *std::exchange(next, next->next());
    const bool independent = (is_stateless_loop(n) || is_stateless_scan(n)) && draws_nothing(*n.bodies()[0]);
    if (const std::int64_t parts = independent ? loop_splitter{n}.possible_parts(wanted) : 1; parts > 1) {
      loop_splitter{n}.split(parts);
    } else {
      for (const auto& inner : n.bodies()) split_loops_in(*inner, wanted);
    }
  }
}

}  // namespace detail

/// Cuts each outermost Loop or Scan whose trips do not depend on each other into at most `parts` loops, which
/// streams can run at once. It needs inferred shapes, and infers them again.
inline void split_loops(ir::graph& main, std::size_t parts) {
  detail::split_loops_in(main, to_int(std::min(parts, code::max_streams)));
  ir::infer_shapes(main);
}

}  // namespace graft::lower
