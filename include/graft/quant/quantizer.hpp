#pragma once

#include <graft/ir/builder.hpp>
#include <graft/ir/prune.hpp>
#include <graft/ops/internal.hpp>
#include <graft/ops/markers.hpp>
#include <graft/ops/quantization.hpp>
#include <graft/quant/format.hpp>

#include <bit>
#include <optional>
#include <string>
#include <vector>

namespace graft::quant {

/// A view of the nodes that say how one tensor is rounded.
///
///     activation:  source -> CastHint -> FakeQuantize -> Barrier -> readers
///     weight:      source -> CastHint -> FakeQuantize -> readers
///
/// `partition` places the markers of activations, `annotate` adds the rest, and `calibrate` sets the limits.
/// The hint tells these FakeQuantize nodes from those that a model came with.
class quantizer {
 public:
  /// The one that makes `v`, if any.
  static std::optional<quantizer> of(const ir::value* v) {
    ir::node* n = v != nullptr ? v->producer() : nullptr;
    if (n != nullptr && n->is<ops::barrier>()) n = n->input(0)->producer();
    if (n != nullptr && n->is<ops::fake_quantize>()) n = n->input(0)->producer();
    return n != nullptr && n->is<ops::cast_hint>() ? std::optional{quantizer{*n}} : std::nullopt;
  }

  /// In the order of the graph.
  static std::vector<quantizer> all_in(ir::graph& g) {
    std::vector<quantizer> found;
    for (ir::node& n : g.nodes()) {
      if (n.is<ops::cast_hint>()) found.emplace_back(n);
    }
    return found;
  }

  explicit quantizer(ir::node& hint) : hint_{&hint} {}

  /// That of the tensor that it was made for. No other quantizer has it.
  [[nodiscard]] const std::string& name() const { return hint_->name; }
  [[nodiscard]] element_type type() const { return hint_->attribute<ops::cast_hint, "to">(); }
  [[nodiscard]] bool is_weight() const { return static_cast<bool>(source().constant()); }

  [[nodiscard]] ir::node& hint() const { return *hint_; }
  [[nodiscard]] ir::value& source() const { return *hint_->input(0); }
  /// Null before `annotate`.
  [[nodiscard]] ir::node* fake() const { return next<ops::fake_quantize>(*hint_); }
  [[nodiscard]] ir::value& result() const {
    ir::node& rounded = fake() != nullptr ? *fake() : *hint_;
    return (is_weight() ? rounded : *next<ops::barrier>(rounded)).output();
  }

  /// Of the codes, from `annotate` on.
  [[nodiscard]] int bits() const {
    return std::countr_zero(std::bit_ceil(to_size(fake()->attribute<ops::fake_quantize, "levels">())));
  }

  /// Limits are NaN until they are calibrated.
  [[nodiscard]] bool is_calibrated() const {
    return fake() != nullptr && !is_nan(fake()->input(1)->constant().values<float>()[0]);
  }

  void set_limits(const tensor& low, const tensor& high) const {
    fake()->input(1)->info = value_info::of(low);
    fake()->input(2)->info = value_info::of(high);
  }

  void set_parameters(const qparams& chosen) const {
    set_limits(tensor::scalar(chosen.limits().low), tensor::scalar(chosen.limits().high));
  }

  /// One for each channel of a weight, or the only one of an activation.
  [[nodiscard]] std::vector<qparams> parameters() const {
    require(is_calibrated(), "the quantizer of '", name(), "' has not been calibrated");
    const auto levels = static_cast<std::int32_t>(fake()->attribute<ops::fake_quantize, "levels">());
    const std::int32_t lowest = activation_format{type()}.is_signed() ? -(levels / 2) : 0;
    const elements<double> low = fake()->input(1)->constant().values<double>();
    const elements<double> high = fake()->input(2)->constant().values<double>();
    std::vector<qparams> all;
    for (std::size_t i = 0; i < low.size(); ++i) {
      const double scale = (high[i] - low[i]) / (levels - 1);
      all.push_back({static_cast<float>(scale),
                     lowest + static_cast<std::int32_t>(std::rint(-low[i] / scale)), lowest,
                     lowest + levels - 1});
    }
    return all;
  }

  /// Gives its readers `other` instead, and erases its nodes.
  void replace_with(ir::value& other) const {
    ir::value& last = result();
    last.replace_uses_with(other);
    ir::erase_with_operands({last.producer()}, [](const ir::node&) {});
  }

  /// Leaves the tensor in float.
  void remove() const { replace_with(source()); }

 private:
  template <class Op>
  static ir::node* next(const ir::node& n) {
    const std::span<const ir::use> uses = n.output().uses();
    return uses.size() == 1 && uses[0].user->is<Op>() ? uses[0].user : nullptr;
  }

  ir::node* hint_;
};

}  // namespace graft::quant
