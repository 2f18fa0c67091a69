#pragma once

#include <graft/core/text.hpp>
#include <graft/ir/model.hpp>
#include <graft/ir/traverse.hpp>
#include <graft/lower/compile.hpp>
#include <graft/report/detail/figures.hpp>
#include <graft/report/detail/findings.hpp>
#include <graft/runtime/program.hpp>
#include <graft/weights/report.hpp>

#include <algorithm>
#include <cstddef>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

// How weights are stored. A weight is a constant with at least two axes longer than 1.
namespace graft::page::detail {

/// The SQNR of a weight that is stored as it was.
inline constexpr double unrounded = std::numeric_limits<double>::infinity();

inline bool is_weight(const tensor& t) {
  return t.size() > 0 && std::count_if(t.shape().begin(), t.shape().end(), [](auto n) { return n > 1; }) > 1;
}

inline bool is_decoder(const op_descriptor& op) { return op.name == "DequantizeLinear"; }

inline tensor_row row_with_scales(std::string name, const tensor& codes, const tensor& scales = {},
                                  const tensor& zero_points = {}) {
  // Those of channels are all 0, and many weights share them.
  const std::size_t zero_bytes = zero_points.rank() > 1 ? zero_points.bytes().size() : 0;
  return {std::move(name), codes.shape(), codes.bytes().size() + scales.bytes().size() + zero_bytes,
          text(codes.type(), scales ? ", " + counted(scales.size(), "scale") : "")};
}

/// Codes and scales may be widened, transposed or looked up on their way to the decoder.
inline bool leads_to_decoder(const ir::node& n) {
  return n.op().name == "Cast" || n.op().is(trait::moves_data) || n.op().name == "Gather";
}

inline std::optional<ir::use> use_by_decoder(const ir::value& v) {
  for (const ir::use& use : v.uses()) {
    if (is_decoder(use.user->op())) return use;
    if (use.index != 0 || !leads_to_decoder(*use.user)) continue;
    if (const std::optional<ir::use> further = use_by_decoder(use.user->output())) return further;
  }
  return std::nullopt;
}

inline tensor stored_behind(const ir::value* v) {
  while (v != nullptr && v->producer() != nullptr && leads_to_decoder(*v->producer()))
    v = v->producer()->input(0);
  return v != nullptr ? v->constant() : tensor{};
}

inline void add_row(const ir::value& v, std::vector<tensor_row>& rows) {
  if (!is_weight(v.constant())) return;
  const std::optional<ir::use> decoded = use_by_decoder(v);
  if (!decoded) return rows.push_back(row_with_scales(v.name, v.constant()));
  if (decoded->index != 0) return;  // The scales of blocks have two axes too.
  rows.push_back(row_with_scales(v.name, v.constant(), stored_behind(decoded->user->input(1)),
                                 stored_behind(decoded->user->input(2))));
}

/// `rounded` describes the storage if the tensor was not left alone.
inline tensor_row row_of(const weights::tensor_report& t, std::string rounded) {
  const bool is_rounded = t.what == weights::outcome::quantized;
  return {t.name, t.shape, t.bytes_after,
          is_rounded ? std::move(rounded) : text(t.type, ", ", why_not_rounded(t)),
          t.sqnr.value_or(unrounded)};
}

inline std::vector<tensor_row> rows_of(const model& m) {
  std::vector<tensor_row> rows;
  std::vector<bool> listed(m.graph().value_id_limit());
  ir::for_each_node(m.graph(), [&](const ir::node& n) {
    for (const ir::value* operand : n.inputs()) {
      if (operand == nullptr || listed[operand->id()]) continue;
      listed[operand->id()] = true;
      add_row(*operand, rows);
    }
  });
  return rows;
}

inline std::vector<tensor_row> rows_of(const program& p, const operator_set& operators) {
  const code::listing& listing = p.listing();
  const auto decodes = [](const code::step& s) { return s.op->name == "DecodeWeight"; };
  // Only the graph tells which scales belong to which codes, but in it compressed weights are floats.
  if (!listing.source.graph.empty() &&
      std::none_of(listing.load.steps.begin(), listing.load.steps.end(), decodes))
    return rows_of(export_model(p, {.operators = operators}));

  std::map<code::value_id, tensor_row> rows;
  for (code::value_id id = 0; id < listing.values.size(); ++id) {
    const code::value& v = listing.values[id];
    if (is_weight(v.constant)) rows.emplace(id, row_with_scales(v.name, v.constant));
  }
  for (const code::step& s : listing.load.steps) {
    if (!decodes(s)) continue;
    const code::value& decoded = listing.values[s.outputs[0]];
    const std::size_t bytes = listing.values[s.inputs[0]].constant.bytes().size();
    if (const std::optional<extents> shape = decoded.shape ? to_extents(*decoded.shape) : std::nullopt)
      rows.emplace(s.inputs[0], tensor_row{decoded.name, *shape, bytes, "entropy coded"});
  }
  std::vector<tensor_row> in_order;
  in_order.reserve(rows.size());
  for (auto& [id, row] : rows) in_order.push_back(std::move(row));
  return in_order;
}

}  // namespace graft::page::detail
