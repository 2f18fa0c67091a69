#pragma once

#include <graft/ops/conversion.hpp>
#include <graft/quant/config.hpp>
#include <graft/quant/detail/layers.hpp>
#include <graft/weights/detail/exclusions.hpp>

#include <algorithm>
#include <string_view>

// What keeps a product in float whatever the samples are.
namespace graft::quant::detail {

inline bool is_skipped(std::string_view name, const config& how) {
  return std::any_of(how.skip.begin(), how.skip.end(),
                     [&](const std::string& glob) { return weights::detail::matches_glob(glob, name); });
}

inline bool is_skipped(const ir::node& n, const config& how) {
  const auto is_skipped_constant = [&](const ir::value* v) {
    return v != nullptr && v->constant() && is_skipped(v->name, how);
  };
  return is_skipped(n.name, how) || is_skipped(n.output().name, how) ||
         std::any_of(n.inputs().begin(), n.inputs().end(), is_skipped_constant);
}

/// Nothing unless the user has named this weight.
inline std::optional<int> bits_asked_for(const ir::value& weight, std::span<const bits_override> overrides) {
  std::optional<int> bits;
  for (const bits_override& each : overrides) {
    if (weights::detail::exclusions{{each.glob}}.cover(weight)) bits = each.bits;
  }
  return bits;
}

/// The value whose elements `v` holds in another arrangement.
inline const ir::value& before_moves(const ir::value& v) {
  const ir::node* n = v.producer();
  const bool moves = n != nullptr && (is_among<movers>(n) || n->is<ops::expand>() || n->is<ops::barrier>() ||
                                      n->is<ops::cast_hint>());
  return moves ? before_moves(*n->input(0)) : v;
}

inline bool is_stored(const ir::value& v) {
  const ir::value& origin = before_moves(v);
  if (origin.producer() != nullptr && origin.producer()->is<ops::cast>())
    return is_stored(*origin.producer()->input(0));
  return origin.constant() || (origin.is_input() && origin.declared->default_value);
}

inline bool is_rounded_already(const ir::value& v) {
  const ir::node* n = before_moves(v).producer();
  return n != nullptr && !quantizer::of(&before_moves(v)) &&
         (n->is<ops::dequantize_linear>() || n->is<ops::fake_quantize>());
}

inline bool is_index(const ir::value& v) {
  return v.info.type == element_type::int32 || v.info.type == element_type::int64;
}

inline bool comes_from_indices(const ir::value& v) {
  const ir::node* n = before_moves(v).producer();
  return n != nullptr && n->is<ops::cast>() && is_index(*n->input(0));
}

inline bool becomes_indices(const ir::value& v) {
  return std::any_of(v.uses().begin(), v.uses().end(), [](const ir::use& use) {
    const ir::node& n = *use.user;
    if (n.is<ops::cast>()) return is_index(n.output());
    const std::string_view name = n.op().name;
    const bool keeps =
        is_among<movers>(&n) || is_among<clamps>(&n) || name == "Round" || name == "Floor" || name == "Ceil";
    return keeps && becomes_indices(n.output());
  });
}

/// One set of codes has to suit every reader.
inline bool is_only_a_weight(const ir::value& w, const ir::node& product) {
  return std::all_of(w.uses().begin(), w.uses().end(), [&](const ir::use& use) {
    return use.index == 1 && is_among<products>(use.user) && &use.user->owner() == &product.owner() &&
           weight_axis(*use.user) == weight_axis(product);
  });
}

inline constexpr std::string_view tied_reason = "its weight is tied or overridable";

inline std::string_view why_weight_is_float(const ir::node& n) {
  const ir::value& w = *n.input(1);
  if (!w.constant()) return is_stored(w) ? tied_reason : "its weight is computed";
  if (!n.is<ops::conv>() && w.constant().rank() != 2) return "its weight is not a matrix";
  if (w.constant().size() == 0) return "its weight is empty";
  if (!is_only_a_weight(w, n)) return tied_reason;
  return n.input(2) != nullptr && !n.input(2)->constant() ? "its bias is computed" : "";
}

/// Empty if a Conv, Gemm or MatMul can run as integers.
inline std::string_view why_float(const ir::node& n, const config& how) {
  const ir::value& data = *n.input(0);
  const ir::value& other = *n.input(1);
  if (is_skipped(n, how)) return "it is excluded";
  if (is_rounded_already(data) || is_rounded_already(other)) return "the model came with it quantized";
  if (data.info.type != element_type::float32 && other.info.type != element_type::float32)
    return "it does not compute in float32";
  if (data.info.type != other.info.type) return "the type of an operand is unknown";
  if (comes_from_indices(data) || comes_from_indices(other) || becomes_indices(n.output()))
    return "it computes on indices";
  if (is_stored(data)) return "its first operand is stored";
  if (n.is<ops::gemm>() && n.attribute<ops::gemm, "transA">()) return "its first operand is transposed";
  if (how.dynamic && (n.is<ops::conv>() || !is_stored(other)))
    return "the dynamic mode takes only products with a weight matrix";
  if (n.is<ops::conv>() || is_stored(other)) return why_weight_is_float(n);
  return n.input(2) != nullptr ? "it has a bias but no weight" : "";
}

}  // namespace graft::quant::detail
