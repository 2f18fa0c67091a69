#pragma once

#include <graft/onnx/opset.hpp>
#include <graft/quant/detail/block_rounding.hpp>
#include <graft/quant/detail/plan.hpp>
#include <graft/quant/detail/realization.hpp>
#include <graft/quant/detail/rewriting.hpp>
#include <graft/quant/detail/tied_weights.hpp>
#include <graft/quant/quantize_options.hpp>

#include <algorithm>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace graft::quant::detail {

/// DequantizeLinear has scales for channels from opset 13, 16-bit floats from 19, and blocks from 21.
inline void raise_opset_for(model& m, std::span<const weights::tensor_report> tensors) {
  int needed = 0;
  for (const weights::tensor_report& t : tensors) {
    if (t.what == weights::outcome::quantized)
      needed = std::max(needed, t.block != 0 ? 21 : t.type == element_type::float32 ? 13 : 19);
  }
  try {
    raise_opset(m, needed);
  } catch (const error& e) {
    throw error{{},
                e.node(),
                text("these weights need opset ", needed, ", and the model cannot be raised from ", m.opset,
                     ": ", e.cause())};
  }
}

/// The nearest codes of such a weight are then the fitted ones. Returns the SQNR of each, by name.
inline std::map<std::string, double> place_on_grids(model& m, const fitted_codes& fitted) {
  std::map<std::string, double> sqnr;
  for (const quantizer& q : quantizer::all_in(m.graph())) {
    const weights::encoded_weight* known = q.is_weight() ? fitted.find(q.source().constant()) : nullptr;
    if (known == nullptr) continue;
    sqnr.emplace(q.name(), known->sqnr);
    set_constant(q.hint(), 0, weights::detail::decoded(*known, element_type::float32));
  }
  return sqnr;
}

struct emitted {
  model quantized;
  std::vector<weights::tensor_report> stored = {};  ///< The weights, but for those of integer layers.
  std::map<std::string, double> layer_weight_sqnr = {};
};

/// Rounds, and writes the codes into a copy of a plan's model: first the integer layers, if there are any,
/// and then the other weights.
template <class Lazy>
struct emission {
  const quantize_options& options;
  thread_pool& pool;
  std::optional<config> layers = std::nullopt;  ///< In the modes with integer layers.
  std::map<std::string, std::string> ties =
      {};  ///< By the name of an embedding: the weight whose codes it takes.
  weights::detail::exclusions excluded{options.exclude};  ///< In the others.
  std::optional<block_rounding> blocks = std::nullopt;

  emitted operator()(const plan& decided, bool simulate = false) {
    emitted made{decided.without_floats()};
    model& m = made.quantized;
    layer_weights realized;
    if (layers) {
      shift_biases(m, decided.corrections);
      made.layer_weight_sqnr = place_on_grids(m, decided.fitted);
      if (simulate) {
        drop_markers(m, pool);
      } else {
        realized = realize_layers(m, layers->dynamic, pool, decided.bars_fusion);
      }
      for (const auto& [name, weight] : realized) made.layer_weight_sqnr.emplace(name, weight.encoded.sqnr);
      ir::infer_shapes(m.graph());
    }
    weights::detail::exclusions kept = layers ? kept_beside_layers(m, decided) : excluded;
    if (!layers) kept.add(weights_named(m, decided.floats));
    weights::detail::weight_plan due{m.graph(), options.weight_rules, kept};
    std::vector<std::pair<const layer_weight*, ir::value*>> shared;
    weights::detail::store_weights<Lazy>(m.graph(), due, kept, [&](const auto& weight, std::size_t number) {
      if (blocks) return blocks->round(weight, number, std::ranges::count(decided.widened, number) > 0);
      weights::encoding how = options.encoding;
      how.bits = bits_asked_for(*weight.stored.value, options.bits_for).value_or(how.bits);
      const auto tie = ties.find(weight.report.name);
      const auto layer = tie != ties.end() ? realized.find(tie->second) : realized.end();
      if (layer == realized.end() || layer->second.encoded.bits != how.bits ||
          weight.stored.leading().axis != 0U) {
        const weights::encoded_weight* known = decided.fitted.find(weight.stored.contents());
        const bool suits = known != nullptr && known->axis == weight.stored.leading().axis;
        return suits ? *known : weights::detail::round_to_nearest(weight, how, pool);
      }
      return as_table(*shared.emplace_back(&layer->second, weight.stored.value).first);
    });
    for (const auto& [layer, table] : shared) tie_to_table(*layer, *table);

    made.stored = due.reports();
    for (weights::tensor_report& t : made.stored) {
      if (t.what == weights::outcome::excluded && decided.floats.contains(t.name))
        t.what = weights::outcome::too_sensitive;
    }
    if (layers) {
      std::erase_if(made.stored, [](const auto& t) { return t.what == weights::outcome::already_quantized; });
      for (weights::tensor_report& t : made.stored) {
        if (t.what == weights::outcome::excluded && !is_named(t.name, decided))
          t.what = weights::outcome::too_small;
      }
    }
    raise_opset_for(m, made.stored);
    return made;
  }

  static std::vector<tensor> weights_named(model& m, const float_tensors& names) {
    std::vector<tensor> found;
    for (const ir::value* v : weights::detail::large_floats(m.graph())) {
      if (names.contains(v->name)) found.push_back(v->constant());
    }
    return found;
  }

  [[nodiscard]] bool is_named(const std::string& name, const plan& decided) const {
    return decided.floats.contains(name) || is_skipped(name, layers.value());
  }

  /// Those that were named, and those so small a part of the file that rounding would add noise for nothing.
  [[nodiscard]] weights::detail::exclusions kept_beside_layers(model& m, const plan& decided) const {
    const std::size_t least_bytes = std::min<std::size_t>(stored_bytes(m.graph()) / 1000, 16 << 10);
    std::vector<std::string> names;
    for (const weights::stored_tensor& stored : weights::survey(m.graph(), {})) {
      const tensor& t = stored.contents();
      const bool is_small = t.rank() > 1 && t.bytes().size() < least_bytes;
      if (is_float(t.type()) && (is_small || is_named(stored.value->name, decided)))
        names.push_back(stored.value->name);
    }
    return weights::detail::exclusions{names};
  }
};

}  // namespace graft::quant::detail
