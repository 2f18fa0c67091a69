#pragma once

#include <graft/core/spelling.hpp>
#include <graft/lower/fusions.hpp>
#include <graft/lower/passes.hpp>
#include <graft/lower/variants.hpp>
#include <graft/onnx/opset.hpp>
#include <graft/passes/channels_last.hpp>
#include <graft/passes/mixed_precision.hpp>
#include <graft/passes/pipeline.hpp>
#include <graft/passes/remove_barriers.hpp>
#include <graft/passes/selective_quantize.hpp>
#include <graft/passes/subgraph_rewrite.hpp>

#include <optional>
#include <string>
#include <vector>

namespace graft::lower {

/// What `compile` runs after `optimize`.
inline constexpr pipeline standard_pipeline{passes::channels_last{},    passes::subgraph_rewrite{},
                                            passes::mixed_precision{},  passes::selective_quantize{},
                                            passes::resolve_variants{}, passes::fuse{},
                                            passes::remove_barriers{}};

namespace detail {

template <class Lazy>
void resolve_variants(model& m, pass_context& context) {
  m.opset = internal_opset;
  // Tuned kernels compute in float32, and so do the rules that may round differently.
  const rewrite_options& rules = context.options().rules;
  const bool may_round_differently = !rules.exact_only && rules.rewrite_limit > 0;
  if (context.options().widen_halves && may_round_differently && widen_floats(m.graph()) > 0)
    passes::subgraph_rewrite{}(m, context);
  context.rewrite(m, {.own = {context.options().variants},
                      .built_in = standard_variants<Lazy>(),
                      .pending = {context.options().fusions}});
}

template <class Lazy>
void fuse(model& m, pass_context& context) {
  m.opset = internal_opset;
  if (const pattern::rule_table& own = context.options().fusions; !own.rules.empty())
    context.run_stage("fuse_own", m, [&] { context.rewrite(m, own); });
  for (const fusion_stage& stage : standard_fusions<Lazy>())
    context.run_stage(stage.name, m, [&] { context.rewrite(m, {.built_in = stage.sets}); });
}

/// Each pass skips the names of the other passes' rules, so a misspelt one has to be caught here.
template <class Lazy>
void require_known_rules(const pass_options& options) {
  std::vector<pattern::rule_table> all = standard_variants<Lazy>();
  all.insert(all.end(), {catalogue::table(), passes::layout_rules(), options.rewrites, options.variants,
                         options.fusions});
  for (const fusion_stage& stage : standard_fusions<Lazy>())
    all.insert(all.end(), stage.sets.begin(), stage.sets.end());
  std::vector<std::string_view> known;
  for (const pattern::rule_table& table : all) {
    for (const pattern::rule_info* rule : table.rules) known.push_back(rule->name);
  }
  for (const auto* names : {&options.rules.enable, &options.rules.disable}) {
    for (const std::string& name : *names) {
      if (!has_rule(all, name)) fail("no rule is named '", name, '\'', did_you_mean(name, known));
    }
  }
}

/// What the passes that ONNX can express make of a model.
inline model portable_form(model m, const pass_context& context) {
  const pass_options& options = context.options();
  pass_context unwatched;
  passes::remove_barriers{}(m, unwatched);
  if (options.precision != element_type::float32)
    raise_opset(m, narrow_floats(m.graph(), options.precision, options.keep_float32).least_opset);
  if (!options.quantize.empty()) raise_opset(m, passes::detail::quantize_selected(m.graph(), context));
  return m;
}

}  // namespace detail

template <class Lazy>
std::optional<model> run_passes(model& m, pass_context& context, bool keep_portable) {
  detail::require_known_rules<Lazy>(context.options());
  std::optional<model> portable;
  context.run_all(m, [&] {
    for (const any_pass& own : context.options().passes) context.run(own, m);
    if (keep_portable) portable = detail::portable_form(m, context);
    m.opset = internal_opset;
    standard_pipeline(m, context);
    ir::infer_shapes(m.graph());
  });
  return portable;
}

}  // namespace graft::lower
