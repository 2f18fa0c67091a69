#pragma once

#include <graft/ir/model.hpp>
#include <graft/quant/config.hpp>
#include <graft/quant/detail/eligibility.hpp>
#include <graft/quant/detail/plain_forms.hpp>
#include <graft/quant/detail/plain_pools.hpp>
#include <graft/quant/detail/tied_weights.hpp>
#include <graft/quant/forward_rewrite.hpp>

#include <cstdint>
#include <optional>
#include <unordered_map>

namespace graft::quant {

/// The result of integer arithmetic that has not been rounded to codes yet.
enum class open_region : std::uint8_t {
  must_close,  ///< The kernel can write nothing but codes.
  may_close,   ///< Codes are worth their error only if a reader wants them.
};

/// The pass that partition rules work for.
class partitioner {
 public:
  using pending = open_region;
  using step = forward_step<partitioner>;

  explicit partitioner(const config& how) : how_{&how} {}

  [[nodiscard]] const config& how() const { return *how_; }

  /// Whether an operand can be had as codes without rounding anything that would otherwise stay in float.
  [[nodiscard]] bool has_codes(const step& at, std::size_t input) const {
    const ir::value* operand = at.node().input(input);
    return at.is_pending(input) || quantizer::of(operand) || closed_.contains(operand);
  }

  /// Makes the node read codes. Other readers of a value from outside any region still get floats.
  void read_codes(const step& at, std::size_t input) {
    ir::value& operand = *at.node().input(input);
    static_cast<void>(at.take(input));
    if (quantizer::of(&operand)) return;
    ir::value*& codes = closed_[&operand];
    if (codes == nullptr) codes = mark(operand, ir::builder{at.node()});
    at.node().set_input(input, codes);
  }

  /// A kernel writes one result, so all the readers of a region share its codes.
  void realize(ir::value& v, open_region region) const {
    if (v.uses().empty() || (region == open_region::may_close && (v.uses().size() == 1 || v.is_output())))
      return;
    detail::interpose(v, [&] { return mark(v, detail::builder_after(*v.producer())); });
  }

 private:
  ir::value* mark(ir::value& v, ir::builder at) const {
    ir::value* hinted = at.add<ops::cast_hint>({&v}, attr<"to"> = how_->activations.type);
    hinted->producer()->name = v.name;
    return at.add<ops::barrier>({hinted});
  }

  const config* how_;
  std::unordered_map<const ir::value*, ir::value*> closed_;
};

namespace detail {

/// Integer convolutions write codes. Matrix products can write floats, which saves a rounding.
struct product_rule {
  using operators = products;
  static std::optional<open_region> apply(partitioner::step step) {
    const ir::node& n = step.node();
    if (!why_float(n, step.pass().how()).empty()) return std::nullopt;
    step.pass().read_codes(step, 0);
    if (!n.input(1)->constant()) step.pass().read_codes(step, 1);
    return n.is<ops::conv>() ? std::optional{open_region::must_close} : std::nullopt;
  }
};

/// Rounding saturates, so a clamp costs nothing inside a region.
struct clamp_rule {
  using operators = clamps;
  static std::optional<open_region> apply(partitioner::step step) {
    return step.is_pending(0) && bounds_of(&step.node()) ? step.take(0) : std::nullopt;
  }
};

/// Follows its operands into integers, and never leads them there. So masks and shape arithmetic stay float.
template <class Operators, open_region Result>
struct follower_rule {
  using operators = Operators;
  static std::optional<open_region> apply(partitioner::step step) {
    const ir::node& n = step.node();
    const config& how = step.pass().how();
    if (how.dynamic || n.output_count() > 1 || is_skipped(n, how)) return std::nullopt;
    for (std::size_t i = 0; i < coded_inputs(n); ++i) {
      if (!step.pass().has_codes(step, i)) return std::nullopt;
    }
    for (std::size_t i = 0; i < coded_inputs(n); ++i) step.pass().read_codes(step, i);
    return Result;
  }
};

}  // namespace detail

/// Cuts the main graph into regions that can each be one integer kernel, and closes each with a CastHint and
/// a Barrier. The answers stay as they are. `Rules` are forward rules for further operators.
template <class... Rules>
void partition(model& m, const config& how = {}) {
  how.activations.require_usable();
  ir::infer_shapes(m.graph());
  detail::untie_output_layers(m.graph(), how);
  detail::make_gemms_plain(m.graph(), how);
  if (!how.dynamic) detail::make_pools_plain(m.graph());
  detail::name_values(m.graph());
  partitioner pass{how};
  forward_rewrite<detail::product_rule, detail::clamp_rule,
                  detail::follower_rule<detail::combiners, open_region::may_close>,
                  detail::follower_rule<detail::movers, open_region::must_close>, Rules...>(m.graph(), pass);
}

}  // namespace graft::quant
