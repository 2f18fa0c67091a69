#pragma once

#include <graft/core/progress.hpp>
#include <graft/lower/accepted_by.hpp>
#include <graft/lower/compile.hpp>
#include <graft/lower/detail/expand.hpp>
#include <graft/lower/detail/extract.hpp>
#include <graft/lower/detail/hoist.hpp>
#include <graft/lower/detail/memory.hpp>
#include <graft/lower/detail/place.hpp>
#include <graft/lower/detail/source_graph.hpp>
#include <graft/lower/detail/split_loops.hpp>
#include <graft/lower/detail/streams.hpp>
#include <graft/lower/detail/translate.hpp>
#include <graft/lower/passes.hpp>
#include <graft/onnx/detail/activation_rounding.hpp>
#include <graft/passes/subgraph_rewrite.hpp>

#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace graft {
namespace lower::detail {

inline pass_options options_for_passes(const model& m, const compile_options& options) {
  pass_options chosen = options.passes;
  if (onnx::detail::allows_rounded_activations(m)) chosen.rules.enable.emplace_back("round_activations");
  chosen.reserved = either_of(chosen.reserved, accepted_by(options.lowering.devices));
  if (options.optimize) return chosen;
  for (const auto* rule : catalogue::table().rules) chosen.rules.disable.emplace_back(rule->name);
  return chosen;
}

/// Expansion comes before the passes, so that what it uncovers is laid out and fused like the rest.
inline void prepare(model& m, const compile_options& options, pass_context& context) {
  context.run_stage("expand", m, [&] {
    expand_functions(m);
    if (options.lowering.expand_composites) expand_composites(m, context.options());
  });
  if (options.optimize) context.run_stage("optimize", m, [&] { passes::subgraph_rewrite{}(m, context); });
}

/// It heeds the user's choice of rules, but not `optimize`. What would grow the file is left to load time.
inline void clean_up(model& m, rewrite_options rules) {
  rules.growth_limit = 0;
  pass_context{{.rules = std::move(rules)}}.rewrite(m, {.built_in = {clean_up_rules()}});
  ir::infer_shapes(m.graph());
}

/// The stages from a graph that the passes have left to a listing, in order.
inline code::listing to_listing(model& m, const compile_options& all, const device& cpu,
                                pass_context& context) {
  const lowering_options& options = all.lowering;
  const auto stage = [&](std::string_view name, function_ref<void()> work) {
    context.run_stage(name, m, work);
  };
  code::listing listing;
  std::vector<aliasing> aliases;
  if (options.parallel_iterations > 1)
    stage("split_loops", [&] { split_loops(m.graph(), options.parallel_iterations); });
  if (options.clean_up) stage("clean_up", [&] { clean_up(m, all.passes.rules); });
  stage("translate", [&] { listing = translate(m); });
  if (options.hoist_invariants) stage("hoist", [&] { hoist_invariants(listing); });
  stage("place", [&] { aliases = place(listing, options, cpu); });
  stage("form_streams", [&] { form_streams(listing, aliases, options.streams); });
  stage("plan_memory", [&] { plan_memory(listing, aliases); });
  return listing;
}

}  // namespace lower::detail

template <class>
program compile(model m, const compile_options& options) {
  code::listing listing;
  {
    const progress_stage compiling{"compiling"};
    pass_context context{lower::detail::options_for_passes(m, options)};
    context.run_all(m, [&] {
      lower::detail::prepare(m, options, context);
      std::optional<model> portable = lower::run_passes(m, context, options.keep == debug_info::source);
      listing = lower::detail::to_listing(m, options, cpu_device(), context);
      if (portable)
        context.run_stage("record_source", m,
                          [&] { listing.source = lower::record_source(*std::move(portable)); });
    });
  }
  if (options.keep == debug_info::none) listing.strip();
  return program{std::move(listing), {.devices = options.lowering.devices}};
}

template <class>
model extract_function(model m, std::string_view name) {
  return lower::function_as_model(std::move(m), name);
}

template <class>
model export_model(const program& p, const export_options& options) {
  try {
    require(!p.listing().source.graph.empty(), "the program was stripped of its source graph");
    return lower::restore_source(p.listing(), options.operators,
                                 options.pool != nullptr ? *options.pool : thread_pool::serial());
  } catch (const error& e) {
    throw e.in_stage("exporting");
  }
}

}  // namespace graft
