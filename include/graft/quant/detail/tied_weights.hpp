#pragma once

#include <graft/ir/detail/ties.hpp>
#include <graft/ops/indexing.hpp>
#include <graft/quant/detail/eligibility.hpp>
#include <graft/weights/detail/layer_emitter.hpp>

#include <algorithm>
#include <map>
#include <string>
#include <vector>

// An output layer that is tied to an embedding is partitioned and calibrated on a copy of the table. In the
// end the table takes the layer's codes, and the copy goes.
namespace graft::quant::detail {

inline bool picks_rows(const ir::use& use) {
  return use.user->is<ops::gather>() && use.index == 0 && use.user->attribute<ops::gather, "axis">() == 0;
}

inline bool is_embedding_table(const ir::value& v) {
  return v.is_initializer() && v.constant().rank() == 2 && std::ranges::any_of(v.uses(), picks_rows);
}

/// Gives each product that reads an embedding's rows as its output channels a weight of its own.
inline void untie_output_layers(ir::graph& main, const config& how) {
  std::map<const ir::value*, ir::value*> copies;
  for (ir::node& n : main.nodes()) {
    if (!is_among<products>(&n) || why_float(n, how) != tied_reason) continue;
    ir::value& read = *n.input(1);
    ir::node* turn = read.producer();
    const bool is_turned = turn != nullptr && turn->is<ops::transpose>();
    const ir::value& table = is_turned ? *turn->input(0) : read;
    if (!is_embedding_table(table) || is_skipped(table.name, how) || is_skipped(read.name, how)) continue;
    if (weight_axis(n) != (is_turned ? 1U : 0U) ||
        (is_turned && weights::detail::permutation_of(*turn) != ints{1, 0}))
      continue;
    ir::value*& copy = copies[&read];
    if (copy == nullptr) {
      const tensor& floats = table.constant();
      copy = &main.add_constant(is_turned ? weights::detail::transposed_matrix(floats) : floats,
                                table.name + "_tied");
    }
    n.set_input(1, copy);
    if (!is_turned || !read.uses().empty()) continue;
    copies.erase(&read);
    main.erase(*turn);
  }
}

/// By the name of an annotated layer's weight: the embedding that can share its codes.
inline std::map<std::string, ir::value*> find_tied_tables(ir::graph& annotated, const config& how) {
  std::map<std::string, ir::value*> found;
  const std::vector<quantizer> all = quantizer::all_in(annotated);
  for (ir::value& table : annotated.sources()) {
    if (!is_embedding_table(table) || is_skipped(table.name, how)) continue;
    const auto twin = std::ranges::find_if(all, [&](const quantizer& q) {
      if (!q.is_weight()) return false;
      const tensor& weight = q.source().constant();
      return weight_axis(*q.result().uses()[0].user) == 0 ? weight == table.constant()
                                                          : ir::is_transpose_of(table.constant(), weight);
    });
    if (twin != all.end()) found.emplace(twin->name(), &table);
  }
  return found;
}

/// The layer's codes, laid out as its table is.
inline weights::encoded_weight as_table(const weights::detail::layer_weight& layer) {
  return layer.encoded.axis == 0U ? layer.encoded : weights::detail::transposed(layer.encoded);
}

/// Once the table holds those codes, the layer reads them there.
inline void tie_to_table(const weights::detail::layer_weight& layer, ir::value& table) {
  if (layer.encoded.axis != 0U) return ir::tie(*layer.codes, table);
  layer.codes->replace_uses_with(table);
  table.owner().erase(*layer.codes);
}

}  // namespace graft::quant::detail
