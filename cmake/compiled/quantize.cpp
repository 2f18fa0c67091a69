#include <graft/detail/quantizing.hpp>

template std::vector<graft::weights::stored_tensor> graft::weights::survey<>(ir::graph&,
                                                                             std::span<const weight_rule>);
template graft::quantize_report graft::quantize<>(model&, const quantize_options&,
                                                  const pattern::rule_table&);
template graft::quant::statistics graft::gather_statistics<>(const model&, const quantize_options&,
                                                             quant::shard, const pattern::rule_table&);
