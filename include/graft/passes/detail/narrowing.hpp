#pragma once

#include <graft/ops/arithmetic.hpp>
#include <graft/ops/quantization.hpp>
#include <graft/passes/detail/retyping.hpp>
#include <graft/passes/precision.hpp>
#include <graft/passes/precision_lists.hpp>
#include <graft/weights/detail/glob.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

namespace graft::passes::detail {

/// Infinities and NaN do not count, as every float type has them.
inline float largest_magnitude(const tensor& t) {
  float largest = 0;
  for (const float element : t.values<float>()) {
    if (is_finite(element)) largest = std::max(largest, std::abs(element));
  }
  return largest;
}

/// The magnitudes for which a 16-bit float will do.
struct half_range {
  float smallest;  ///< Below it digits are lost, and an epsilon becomes 0.
  float exact;     ///< Above it whole numbers are lost, and a constant is rather a mask or a position.
  float largest;

  static constexpr half_range of(element_type type) {
    return type == element_type::float16 ? half_range{0x1p-14F, 2048, 65504}
                                         : half_range{0x1p-126F, 256, 0x1.fep127F};
  }
};

/// Why a float32 value may not be cast down.
enum class hazard : std::uint8_t {
  none,
  large,   ///< A count, a position, a sum or a power. Arithmetic with an ordinary value ends that.
  masked,  ///< Some elements hold a huge constant. Only a bounding operator ends that.
};

/// Only products cast activations down. Other nodes follow once all their computed operands are narrow, so a
/// mask, a position or an input never meets 16 bits by accident, and no constant has to be clamped.
class narrower {
 public:
  narrower(element_type to, const std::vector<std::string>& kept)
      : range_{half_range::of(to)}, kept_{kept}, retyper_{to, SIZE_MAX}, report_{to} {}

  precision_report run(ir::graph& main) && {
    for (const std::string& glob : kept_) {
      bool matched = false;
      walk(main, [&](const ir::node& n) { matched = matched || names(glob, n); });
      require(matched, "no node or operator is named '", glob, "', so it cannot stay float32");
    }
    ir::infer_shapes(main);
    walk(main, [&](ir::node& n) { visit(n); });
    erase_dead_nodes(main);
    ir::infer_shapes(main);
    return report_;
  }

 private:
  /// A constant of this many elements is worth a Cast.
  static constexpr std::size_t least_weight = 1024;
  /// No node is worth raising the opset past this one, at which Conv takes bfloat16.
  static constexpr int latest_opset = 22;

  static bool names(std::string_view glob, const ir::node& n) {
    return weights::detail::matches_glob(glob, n.name) || weights::detail::matches_glob(glob, n.op().name);
  }

  static bool is_float32(const ir::value* v) { return v != nullptr && v->info.type == element_type::float32; }

  /// Others, such as the scales of Resize, have a type of their own.
  static bool is_data(const ir::node& n, std::size_t index) {
    const port* given = n.op().input_port(index);
    return is_float32(n.input(index)) && !n.op().variables.empty() && given != nullptr &&
           given->variable == n.op().variables[0].name();
  }

  /// Squaring, as in a variance, easily overflows 16 bits.
  static bool grows(const ir::node& n) {
    return is_listed(n, precision_lists::growing) || (n.is<ops::mul>() && n.input(0) == n.input(1));
  }

  static bool follows(const ir::node& n) {
    if (grows(n) || is_listed(n, precision_lists::sensitive) || (n.is<ops::div>() && !n.input(1)->constant()))
      return false;
    return (n.op().is(trait::injective) && n.op().domain.empty()) || is_listed(n, precision_lists::following);
  }

  void visit(ir::node& n) {
    const bool is_product = is_listed(n, precision_lists::narrowed);
    const bool is_free =
        (is_product || follows(n) || is_listed(n, precision_lists::recurrent)) && n.is_used() &&
        std::none_of(kept_.begin(), kept_.end(), [&](const auto& glob) { return names(glob, n); });
    if (is_free && (is_product || follows(n)) && can_narrow(n, is_product)) {
      report_.least_opset = std::max(report_.least_opset, first_opset(n.op()));
      ++report_.narrowed;
      return retyper_.retype(n, [&](std::size_t i) { return is_data(n, i); });
    }
    if (std::any_of(n.inputs().begin(), n.inputs().end(), is_float32)) ++report_.kept;
    const hazard spread = hazard_of_results(n);
    for (std::size_t i = 0; i < n.output_count(); ++i) hazards_[n.output(i).id()] = spread;
    if (is_free) store_weights_narrow(n, !follows(n));
  }

  bool can_narrow(ir::node& n, bool is_product) {
    const int latest = std::max(latest_opset, n.op().since);
    if (!has_typed_operands(n) || n.op().variables.empty() ||
        !n.op().variables[0].at(latest).contains(report_.type))
      return false;
    bool has_reason = false;
    for (std::size_t i = 0; i < n.inputs().size(); ++i) {
      if (!is_data(n, i)) continue;
      const ir::value& v = *n.input(i);
      const bool is_factor = is_product && (i < 2 || n.op().inputs[0].repeats());  // Gemm's C may be a mask.
      if (!(v.constant() ? fits(v, is_factor) : is_factor ? may_be_cast(v) : is_narrow(v))) return false;
      has_reason = has_reason || !v.constant() || v.constant().size() >= least_weight;
    }
    return has_reason && !ir::infer_shapes(n);
  }

  [[nodiscard]] bool is_narrow(const ir::value& v) const { return before_cast(v, report_.type) != nullptr; }

  /// A Cast would also part a quantized value from the operator that may take it as integers.
  bool may_be_cast(const ir::value& v) {
    return hazard_of(v) == hazard::none && !is_made_by<ops::dequantize_linear>(v) &&
           !is_made_by<ops::fake_quantize>(v);
  }

  float magnitude_of(const ir::value& constant) {
    const auto [known, is_new] = magnitudes_.try_emplace(constant.id());
    if (is_new) known->second = largest_magnitude(constant.constant());
    return known->second;
  }

  bool fits(const ir::value& constant, bool is_factor) {
    const float largest = magnitude_of(constant);
    return largest == 0 ||
           (largest >= range_.smallest && largest <= (is_factor ? range_.largest : range_.exact));
  }

  hazard hazard_of(const ir::value& v) {
    if (v.constant()) return magnitude_of(v) > range_.exact ? hazard::masked : hazard::none;
    const auto known = hazards_.find(v.id());
    return known != hazards_.end() ? known->second : hazard::none;
  }

  hazard hazard_of_results(const ir::node& n) {
    if (is_listed(n, precision_lists::bounding)) return hazard::none;
    if (holds_huge_constant(n)) return hazard::masked;
    const bool counts = n.is<ops::cast>() && n.input(0) != nullptr && is_integer(n.input(0)->info.type);
    bool any_large = false;
    bool any_ordinary = false;
    for (const ir::value* v : n.inputs()) {
      if (!is_float32(v)) continue;
      const hazard found = hazard_of(*v);
      if (found == hazard::masked) return found;
      any_large = any_large || found == hazard::large;
      any_ordinary = any_ordinary || (found == hazard::none && !v->constant());
    }
    const bool only_moves = n.op().is(trait::injective) && !n.op().is(trait::elementwise);
    return counts || grows(n) || (any_large && (only_moves || !any_ordinary)) ? hazard::large : hazard::none;
  }

  /// As the value of a ConstantOfShape, or anywhere in a subgraph.
  bool holds_huge_constant(const ir::node& n) {
    const auto is_huge = [&](const tensor& t) {
      return t.type() == element_type::float32 && t.size() < least_weight &&
             largest_magnitude(t) > range_.exact;
    };
    bool found = std::any_of(n.attributes.begin(), n.attributes.end(), [&](const attribute_value& a) {
      return std::holds_alternative<tensor>(a) && is_huge(std::get<tensor>(a));
    });
    for (const auto& inner : n.bodies()) {
      for (const ir::node& member : inner->nodes()) {
        found = found || holds_huge_constant(member) ||
                std::any_of(member.inputs().begin(), member.inputs().end(),
                            [&](const ir::value* v) { return v != nullptr && is_huge(v->constant()); });
      }
    }
    return found;
  }

  void store_weights_narrow(ir::node& n, bool are_factors) {
    for (std::size_t i = 0; i < n.inputs().size(); ++i) {
      ir::value* weight = n.input(i);
      if (!is_data(n, i) || weight->constant().size() < least_weight || !fits(*weight, are_factors)) continue;
      n.set_input(i, restored_.of(*weight, n, [&] {
        return ir::builder{n}.add<ops::cast>({retyper_.converted(*weight, n)},
                                             attr<"to"> = element_type::float32);
      }));
      report_.least_opset = std::max(report_.least_opset, first_opset(descriptor_of<ops::cast>()));
      if (weight->is_initializer() && weight->uses().empty()) weight->owner().erase(*weight);
    }
  }

  /// Counting the Casts around it.
  [[nodiscard]] int first_opset(const op_schema& op) const {
    int opset = 0;
    for (const op_schema* each : {&op, static_cast<const op_schema*>(&descriptor_of<ops::cast>())}) {
      while (!each->variables[0].at(opset).contains(report_.type)) ++opset;
    }
    return opset;
  }

  half_range range_;
  std::span<const std::string> kept_;
  retyper retyper_;
  twins restored_;
  std::unordered_map<std::size_t, float> magnitudes_;
  std::unordered_map<std::size_t, hazard> hazards_;
  precision_report report_;
};

}  // namespace graft::passes::detail

template <class>
graft::precision_report graft::narrow_floats(ir::graph& main, element_type to,
                                             const std::vector<std::string>& keep_float32) {
  require(passes::detail::half_floats.contains(to), "mixed precision takes float16 or bfloat16, not ", to);
  return passes::detail::narrower{to, keep_float32}.run(main);
}
