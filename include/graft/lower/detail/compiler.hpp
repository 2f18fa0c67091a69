#pragma once

#include <graft/core/progress.hpp>
#include <graft/lower/accepted_by.hpp>
#include <graft/lower/compile.hpp>
#include <graft/lower/expand.hpp>
#include <graft/lower/extract.hpp>
#include <graft/lower/hoist.hpp>
#include <graft/lower/memory.hpp>
#include <graft/lower/passes.hpp>
#include <graft/lower/place.hpp>
#include <graft/lower/source_graph.hpp>
#include <graft/lower/split_loops.hpp>
#include <graft/lower/streams.hpp>
#include <graft/lower/translate.hpp>
#include <graft/passes/subgraph_rewrite.hpp>

#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace graft {
namespace lower::detail {

/// The stages from a model to a listing, in order.
class compiler {
 public:
  compiler(model m, const compile_options& options)
      : model_{std::move(m)}, options_{&options}, context_{options_for_passes(options)} {}

  code::listing run() {
    const progress_stage compiling{"compiling"};
    context_.run_all(model_, [&] {
      prepare();
      std::optional<model> portable = run_passes(model_, context_, options_->keep == debug_info::source);
      lower();
      if (portable) stage("record_source", [&] { listing_.source = record_source(*std::move(portable)); });
    });
    if (options_->keep == debug_info::none) listing_.strip();
    return std::move(listing_);
  }

 private:
  static pass_options options_for_passes(const compile_options& options) {
    pass_options chosen = options.passes;
    chosen.reserved = either_of(chosen.reserved, accepted_by(options.lowering.devices));
    if (options.optimize) return chosen;
    for (const auto* rule : catalogue::table().rules) chosen.rules.disable.emplace_back(rule->name);
    return chosen;
  }

  void stage(std::string_view name, function_ref<void()> work) { context_.run_stage(name, model_, work); }

  /// Expansion comes before the passes, so that what it uncovers is laid out and fused like the rest.
  void prepare() {
    stage("expand", [&] {
      expand_functions(model_);
      if (options_->lowering.expand_composites) expand_composites(model_, context_.options());
    });
    if (options_->optimize) stage("optimize", [&] { passes::subgraph_rewrite{}(model_, context_); });
  }

  void lower() {
    const lowering_options& options = options_->lowering;
    std::vector<aliasing> aliases;
    if (options.parallel_iterations > 1)
      stage("split_loops", [&] { split_loops(model_.graph(), options.parallel_iterations); });
    if (options.clean_up) stage("clean_up", [&] { clean_up(); });
    stage("translate", [&] { listing_ = translate(model_); });
    if (options.hoist_invariants) stage("hoist", [&] { hoist_invariants(listing_); });
    stage("place", [&] { aliases = place(listing_, options); });
    stage("form_streams", [&] { form_streams(listing_, aliases, options.streams); });
    stage("plan_memory", [&] { plan_memory(listing_, aliases); });
  }

  /// It heeds the user's choice of rules, but not `optimize`. What would grow the file is left to load time.
  void clean_up() {
    rewrite_options rules = options_->passes.rules;
    rules.growth_limit = 0;
    pass_context{{.rules = std::move(rules)}}.rewrite(model_, {.built_in = {clean_up_rules()}});
    ir::infer_shapes(model_.graph());
  }

  model model_;
  const compile_options* options_;
  pass_context context_;
  code::listing listing_;
};

}  // namespace lower::detail

template <class>
program compile(model m, const compile_options& options) {
  return program{lower::detail::compiler{std::move(m), options}.run(), {.devices = options.lowering.devices}};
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
