#pragma once

#include <graft/pattern/rewrite_options.hpp>
#include <graft/weights/encoding.hpp>
#include <graft/weights/survey.hpp>

#include <algorithm>
#include <cstddef>

// How much a model stores, and how much the rewrite rules may add to that before its weights are rounded.
namespace graft::quant::detail {

inline std::size_t stored_bytes(ir::graph& main) {
  std::size_t bytes = 0;
  for (const weights::stored_tensor& stored : weights::survey(main, {}))
    bytes += stored.contents().bytes().size();
  return bytes;
}

/// Leaves so little room to grow that no rule copies a tied weight. One that is stored twice is left for the
/// quantizer, which knows whether both readers can share one set of codes.
inline void keep_weights_tied(rewrite_options& rules) {
  rules.growth_limit =
      std::min(rules.growth_limit, byte_size(element_type::float16, weights::least_elements) - 1);
  rules.disable.emplace_back("tie_transposed_embedding");
}

}  // namespace graft::quant::detail
