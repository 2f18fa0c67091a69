#pragma once

#include <graft/quant/bias_correction.hpp>
#include <graft/quant/detail/fates.hpp>
#include <graft/quant/pipeline.hpp>
#include <graft/quant/realize_dynamic.hpp>
#include <graft/quant/spare.hpp>
#include <graft/weights/detail/quantizer.hpp>

#include <algorithm>
#include <string>
#include <vector>

namespace graft::quant::detail {

/// Everything that was decided, from which a quantized model can be made as often as needed.
struct plan {
  model calibrated;
  float_tensors floats = {};
  bias_shifts corrections = {};

  [[nodiscard]] plan sparing(const tensor_names& names) const {
    plan fewer{inferred_copy(calibrated), floats, corrections};
    for (const std::string& name : names) fewer.floats.emplace(name, "is kept in float for the minimum SQNR");
    return fewer;
  }

  /// Also without the activations that no integer kernel would then read or write.
  [[nodiscard]] plan tidied() const {
    plan fewer = sparing({});
    fewer.floats = with_idle_activations(fewer.calibrated.graph(), floats);
    return fewer;
  }

  [[nodiscard]] model without_floats() const {
    model m = inferred_copy(calibrated);
    for (const quantizer& q : quantizer::all_in(m.graph())) {
      if (floats.contains(q.name())) q.remove();
    }
    return m;
  }
};

inline void realize_as_asked(model& m, const request& asked, thread_pool& pool) {
  asked.how.dynamic ? realize_dynamic(m, pool) : realize(m, pool);
}

/// The weights that belong to no integer layer, such as embeddings, are stored as in the mode `weights`.
template <class Lazy>
std::vector<weights::tensor_report> store_other_weights(model& m, const float_tensors& floats,
                                                        const request& asked, thread_pool& pool) {
  ir::infer_shapes(m.graph());
  const std::vector<weights::stored_tensor> all = weights::survey(m.graph(), {});
  std::size_t bytes = 0;
  for (const weights::stored_tensor& stored : all) bytes += stored.contents().bytes().size();
  // Rounding a tensor that is a speck in the file would add its noise for nothing.
  const auto is_speck = [&](std::size_t size) {
    return size < std::min<std::size_t>(bytes / 1000, 16 << 10);
  };
  const auto is_named = [&](const std::string& name) {
    return floats.contains(name) || is_skipped(name, asked.how);
  };
  std::vector<std::string> kept;
  for (const weights::stored_tensor& stored : all) {
    const tensor& t = stored.contents();
    if (is_float(t.type()) && (is_named(stored.value->name) || (t.rank() > 1 && is_speck(t.bytes().size()))))
      kept.push_back(stored.value->name);
  }
  weights::detail::exclusions excluded{kept};
  std::vector<weights::tensor_report> reports =
      weights::detail::quantize_all<Lazy>(m.graph(), asked.weight_rules, excluded, asked.how.weights, pool);
  std::erase_if(reports, [](const auto& t) { return t.what == weights::outcome::already_quantized; });
  for (weights::tensor_report& t : reports) {
    if (t.what == weights::outcome::excluded && !is_named(t.name)) t.what = weights::outcome::too_small;
    if (t.what == weights::outcome::quantized) raise_opset(m, t.type == element_type::float32 ? 13 : 19);
  }
  return reports;
}

template <class Lazy>
result build(const plan& decided, const request& asked, thread_pool& pool, bool simulate = false) {
  result made{decided.without_floats()};
  shift_biases(made.quantized, decided.corrections);
  simulate ? drop_markers(made.quantized, pool) : realize_as_asked(made.quantized, asked, pool);
  made.other_weights = store_other_weights<Lazy>(made.quantized, decided.floats, asked, pool);
  return made;
}

}  // namespace graft::quant::detail
