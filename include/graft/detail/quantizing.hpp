#pragma once

#include <graft/optimize.hpp>
#include <graft/quant/detail/pipeline.hpp>
#include <graft/quantize.hpp>

#include <utility>

namespace graft {

namespace detail {

template <class Lazy>
quant::detail::pipeline<Lazy> start_quantizing(const model& m, const quantize_options& options,
                                               const pattern::rule_table& mine) {
  const auto apply_rules = [&](model& copy, const rewrite_options& rules) {
    return optimize(copy, {.rules = rules, .check = false, .diagnostics = options.diagnostics}, mine)
        .rewrites;
  };
  return {m, options, apply_rules};
}

}  // namespace detail

template <class Lazy>
quantize_report quantize(model& m, const quantize_options& given, const pattern::rule_table& mine) try {
  const quantize_options options = quant::detail::with_implied_blocks(given);
  quant::detail::require_usable(options);
  auto [quantized, report] = detail::start_quantizing<Lazy>(m, options, mine).run();
  m = std::move(quantized);
  return std::move(report);
} catch (const error& e) {
  throw e.stage().empty() ? e.in_stage("quantizing") : e;
}

template <class Lazy>
quant::statistics gather_statistics(const model& m, const quantize_options& options, quant::shard part,
                                    const pattern::rule_table& mine) try {
  require(static_cast<bool>(options.checking.samples), "statistics need samples");
  quantize_options with_layers = options;
  if (options.mode == quantize_mode::weights) with_layers.mode.reset();
  return detail::start_quantizing<Lazy>(m, with_layers, mine).gather(part);
} catch (const error& e) {
  throw e.stage().empty() ? e.in_stage("calibrating") : e;
}

}  // namespace graft
