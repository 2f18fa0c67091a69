#pragma once

#include <graft/core/spelling.hpp>
#include <graft/ir/infer.hpp>
#include <graft/lower/passes.hpp>
#include <graft/onnx/opset.hpp>
#include <graft/passes/detail/fusion_stages.hpp>
#include <graft/passes/detail/variant_order.hpp>

#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace graft::lower {
namespace detail {

/// Each pass skips the names of the other passes' rules, so a misspelt one has to be caught here.
inline void require_known_rules(const pass_options& options, std::vector<pattern::rule_table> all,
                                const std::vector<passes::detail::fusion_stage>& fusions) {
  all.insert(all.end(), {catalogue::table(), passes::channels_first_rules(), passes::layout_rules(),
                         options.rewrites, options.variants, options.fusions});
  for (const passes::detail::fusion_stage& stage : fusions)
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

/// The model after only those passes whose result is standard ONNX.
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

template <class>
std::optional<model> run_passes(model& m, pass_context& context, bool keep_portable) {
  detail::require_known_rules(context.options(), passes::detail::standard_variants(),
                              passes::detail::standard_fusions());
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
