#pragma once

#include <graft/ir/model.hpp>
#include <graft/pattern/rewrite.hpp>
#include <graft/quant/quantize_options.hpp>
#include <graft/quant/quantize_report.hpp>
#include <graft/quant/statistics.hpp>

#include <concepts>
#include <utility>

namespace graft {

/// Applies your rewrite rules and the catalogue, and then quantizes as the mode says. After any error, a
/// failed check too, the model is as it was.
template <class = void>
quantize_report quantize(model& m, const quantize_options& options = {},
                         const pattern::rule_table& mine = {});

/// With samples: a `sample_source`, or any range of `named_tensors`.
template <std::convertible_to<sample_source> Samples>
quantize_report quantize(model& m, Samples samples, quantize_options options = {},
                         const pattern::rule_table& mine = {}) {
  options.checking.samples = std::move(samples);
  return quantize(m, options, mine);
}

/// The first pass of the static mode alone, over one shard of the samples. Merge the results of all the
/// shards, and give that to `quantize` as `activations.gathered`.
template <class = void>
quant::statistics gather_statistics(const model& m, const quantize_options& options, quant::shard part = {},
                                    const pattern::rule_table& mine = {});

#ifdef GRAFT_COMPILED
extern template quantize_report quantize<>(model&, const quantize_options&, const pattern::rule_table&);
extern template quant::statistics gather_statistics<>(const model&, const quantize_options&, quant::shard,
                                                      const pattern::rule_table&);
#endif

}  // namespace graft

#ifndef GRAFT_COMPILED
#include <graft/detail/quantizing.hpp>
#endif
