#pragma once

#include <graft/ops/detail/iteration.hpp>
#include <graft/ops/detail/type_history.hpp>
#include <graft/ops/signature.hpp>

#include <cstdint>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

namespace graft::ops {

struct if_else {
  static constexpr auto signature =
      standard("If")
          .inputs(port("cond", types::boolean))
          .outputs(port("outputs", "V").mixed())
          .types(detail::any_type(16, "V"))
          .attributes(required_attribute<body>("then_branch"), required_attribute<body>("else_branch"))
          .traits(trait::unranked);

  static void infer(inference<if_else> op) {
    const std::vector<value_info> if_true = op.infer_body(op[attr<"then_branch">], {});
    const std::vector<value_info> if_false = op.infer_body(op[attr<"else_branch">], {});
    detail::check_result_count(if_true.size(), op.output_count());
    detail::check_result_count(if_false.size(), op.output_count());
    const dim condition = detail::lone_value(op, 0);
    for (std::size_t i = 0; i < op.output_count(); ++i) {
      op.output(i) = same(condition, 1)   ? if_true[i]
                     : same(condition, 0) ? if_false[i]
                                          : detail::common_facts(if_true[i], if_false[i]);
    }
  }

  static void compute(call<if_else> op) {
    const body taken = detail::is_true(op.input(0)) ? op[attr<"then_branch">] : op[attr<"else_branch">];
    std::vector<tensor> results = op.host().run_body(taken, {});
    detail::check_result_count(results.size(), op.output_count());
    for (std::size_t i = 0; i < op.output_count(); ++i) op.set_output(i, std::move(results[i]));
  }
};

/// The body takes the trip's number, the condition and the carried values. It returns the condition, the
/// carried values, and one slice of each remaining output.
struct loop {
  static constexpr auto signature =
      standard("Loop")
          .inputs(port("M", types::int64).optional(), port("cond", types::boolean).optional(),
                  port("v_initial", "V").mixed())
          .outputs(port("v_final_and_scan_outputs", "V").mixed())
          .types(detail::any_type(16, "V"))
          .attributes(required_attribute<body>("body"))
          .traits(trait::unranked);

  static void infer(inference<loop> op) {
    std::vector<value_info> arguments{{element_type::int64, symbolic_shape{}},
                                      {element_type::boolean, symbolic_shape{}}};
    for (std::size_t i = 2; i < op.input_count(); ++i)
      arguments.push_back({op.input(i).type, op.input(i).shape});
    const std::size_t carried = arguments.size() - 2;
    const std::vector<value_info> results =
        detail::settle_carried(op, op[attr<"body">], arguments, {2, 1, carried});
    detail::check_result_count(results.size(), op.output_count() + 1);

    const bool starts = !op.has_input(1) || same(detail::lone_value(op, 1), 1);
    const bool never_breaks = results[0].integers() == ints{1};
    const dim trips =
        op.has_input(0) && starts && never_breaks ? detail::not_below_zero(detail::lone_value(op, 0)) : dim{};
    for (std::size_t i = 0; i < op.output_count(); ++i) {
      op.output(i) = i < carried ? arguments[2 + i] : detail::stacked_info(op, results[1 + i], trips, 0);
    }
  }

  static void compute(call<loop> op) {
    const std::int64_t most =
        op.has_input(0) ? op.input(0).item<std::int64_t>() : std::numeric_limits<std::int64_t>::max();
    bool goes_on = !op.has_input(1) || detail::is_true(op.input(1));
    detail::iteration state{op, op[attr<"body">], {2, 1, op.input_count() < 2 ? 0 : op.input_count() - 2}};
    for (std::int64_t trip = 0; trip < most && goes_on; ++trip) {
      goes_on = detail::is_true(state.run({tensor::scalar(trip), tensor::scalar(true)}, {})[0]);
    }
    state.finish({}, {});
  }
};

/// The body takes the carried values and one slice of each scanned input. It returns the carried values and
/// one slice of each remaining output.
struct scan {
  static constexpr auto signature =
      standard("Scan")
          .since(9)
          .inputs(port("initial_state_and_scan_inputs", "V").mixed())
          .outputs(port("final_state_and_scan_outputs", "V").mixed())
          .types(detail::any_type(16, "V"))
          .attributes(
              required_attribute<body>("body"), required_attribute<std::int64_t>("num_scan_inputs"),
              per_axis_attribute("scan_input_axes", 0), per_axis_attribute("scan_input_directions", 0),
              per_axis_attribute("scan_output_axes", 0), per_axis_attribute("scan_output_directions", 0))
          .traits(trait::unranked);

  static void infer(inference<scan> op) {
    const std::size_t carried = carried_count(op.input_count(), op[attr<"num_scan_inputs">]);
    const ints input_axes = op[attr<"scan_input_axes">];
    std::vector<value_info> arguments;
    dim trips;
    for (std::size_t i = 0; i < op.input_count(); ++i) {
      arguments.push_back({op.input(i).type, op.input(i).shape});
      std::optional<symbolic_shape>& shape = arguments.back().shape;
      if (i < carried || !shape) continue;
      const std::size_t axis = normalize_axis(detail::entry_or_zero(input_axes, i - carried), shape->size());
      trips = unify(trips, (*shape)[axis]);
      shape->erase(shape->begin() + to_int(axis));
    }
    const std::vector<value_info> results =
        detail::settle_carried(op, op[attr<"body">], arguments, {0, 0, carried});
    detail::check_result_count(results.size(), op.output_count());
    const ints output_axes = op[attr<"scan_output_axes">];
    for (std::size_t i = 0; i < op.output_count(); ++i) {
      op.output(i) = i < carried ? arguments[i]
                                 : detail::stacked_info(op, results[i], trips,
                                                        detail::entry_or_zero(output_axes, i - carried));
    }
  }

  static void compute(call<scan> op) {
    const std::size_t carried = carried_count(op.input_count(), op[attr<"num_scan_inputs">]);
    const ints input_axes = op[attr<"scan_input_axes">];
    const ints directions = op[attr<"scan_input_directions">];
    std::vector<tensor> sources;
    std::vector<std::size_t> axes;
    dim trips;
    for (std::size_t i = carried; i < op.input_count(); ++i) {
      sources.push_back(detail::unpacked(op.input(i)));
      axes.push_back(normalize_axis(detail::entry_or_zero(input_axes, i - carried), op.input(i).rank()));
      trips = unify(trips, op.shape(i)[axes.back()]);
    }

    detail::iteration state{op, op[attr<"body">], {0, 0, carried}};
    for (std::int64_t trip = 0; trip < trips.number(); ++trip) {
      std::vector<tensor> slices;
      for (std::size_t i = 0; i < sources.size(); ++i) {
        const std::int64_t position =
            detail::entry_or_zero(directions, i) != 0 ? trips.number() - 1 - trip : trip;
        extents shape = sources[i].shape();
        shape.erase(shape.begin() + to_int(axes[i]));
        slices.push_back(detail::slices_of(sources[i], axes[i], {&position, 1})
                             .reshaped(shape)
                             .converted(op.input(carried + i).type()));
      }
      state.run({}, slices);
    }
    state.finish(op[attr<"scan_output_axes">], op[attr<"scan_output_directions">]);
  }

 private:
  static std::size_t carried_count(std::size_t inputs, std::int64_t scanned) {
    require(scanned > 0 && to_size(scanned) <= inputs, "cannot scan ", scanned, " of ", inputs, " inputs");
    return inputs - to_size(scanned);
  }
};

using control_flow_family = family<if_else, loop, scan>;

}  // namespace graft::ops
