#pragma once

#include <graft/ops/detail/recurrence.hpp>
#include <graft/runtime/detail/cpu/support/elementwise_table.hpp>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>
#include <vector>

namespace graft::cpu::detail {

/// A gate's activation as an elementwise step.
struct gate_step {
  simd::detail::opcode code;
  float alpha;
  float beta;

  /// Nothing if it has no vector form.
  static std::optional<gate_step> of(const ops::detail::gate_activation& f) {
    const auto step = [&](simd::detail::opcode code) {
      return gate_step{code, static_cast<float>(f.alpha.value_or(0)), static_cast<float>(f.beta.value_or(0))};
    };
    using enum simd::detail::opcode;
    if (f.name == "Sigmoid") return step(sigmoid);
    if (f.name == "Tanh") return step(tanh);
    if (f.name == "Relu") return step(relu);
    if (f.name == "LeakyRelu") return step(leaky_relu);
    if (f.name == "HardSigmoid") return step(hard_sigmoid);
    if (f.name == "Softplus") return step(softplus);
    if (f.name == "Elu") return step(elu);
    return std::nullopt;
  }
};

/// What one direction of a recurrent layer does to one sequence between its matrix products. `gates` holds
/// their sums, in ONNX's order, and is used up.
class cell_arithmetic {
  using opcode = simd::detail::opcode;

 public:
  cell_arithmetic(const ops::detail::recurrence_options& how, std::size_t direction, std::size_t hidden)
      : steps_{&simd::detail::active<simd::detail::elementwise_kernels>()},
        hidden_{hidden},
        clip_{how.clip},
        input_forget_{how.input_forget} {
    const std::size_t each = how.activations_per_direction();
    for (const auto& f : std::span{how.activations}.subspan(direction * each, each))
      activations_.push_back(gate_step::of(f).value());
  }

  void plain(float* gates, float* h) const {
    activate(0, gates, hidden_);
    std::copy_n(gates, hidden_, h);
  }

  /// Opens a GRU's update and reset gates, and writes `resettable` times the latter.
  void reset(float* gates, const float* resettable, float* product) const {
    activate(0, gates, 2 * hidden_);
    combine(opcode::multiply, gates + hidden_, resettable, product);
  }

  /// Then `recurrent` is what the state adds to the candidate.
  void update(float* gates, const float* recurrent, float* h) const {
    float* candidate = gates + 2 * hidden_;
    float* rest = gates + hidden_;
    combine(opcode::add, candidate, recurrent, candidate);
    activate(1, candidate, hidden_);
    complement(gates, rest);
    combine(opcode::multiply, rest, candidate, candidate);
    add_product(gates, h, candidate, h);
  }

  /// `peepholes` may be null.
  void lstm(float* gates, const float* peepholes, float* h, float* c) const {
    float* input = gates;
    float* output = gates + hidden_;
    float* forget = gates + 2 * hidden_;
    float* candidate = gates + 3 * hidden_;
    const auto open = [&](std::size_t gate) {
      add_product(peepholes + gate * hidden_, c, gates + gate * hidden_, gates + gate * hidden_);
      activate(0, gates + gate * hidden_, hidden_);
    };
    if (peepholes == nullptr) {
      activate(0, gates, 3 * hidden_);
    } else {
      open(0);
      open(2);
    }
    if (input_forget_) complement(input, forget);
    activate(1, candidate, hidden_);
    combine(opcode::multiply, input, candidate, candidate);
    add_product(forget, c, candidate, c);
    if (peepholes != nullptr) open(1);
    apply(activations_[2], c, h, hidden_);
    combine(opcode::multiply, output, h, h);
  }

 private:
  void combine(opcode code, const float* a, const float* b, float* result) const {
    (*steps_)[code]({{{a}, {b}}}, result, hidden_);
  }
  void add_product(const float* a, const float* b, const float* addend, float* result) const {
    steps_->multiply_add({{{a}, {b}, {addend}}}, result, hidden_);
  }
  void complement(const float* x, float* result) const {
    static constexpr float one = 1;
    (*steps_)[opcode::subtract]({{{&one, true}, {x}}}, result, hidden_);
  }
  void apply(const gate_step& f, const float* x, float* result, std::size_t count) const {
    (*steps_)[f.code]({{{x}, {&f.alpha, true}, {&f.beta, true}}}, result, count);
  }
  void activate(std::size_t which, float* x, std::size_t count) const {
    if (clip_) apply({opcode::clip, -*clip_, *clip_}, x, x, count);
    apply(activations_[which], x, x, count);
  }

  const simd::detail::elementwise_kernels* steps_;
  std::size_t hidden_;
  std::optional<float> clip_;
  bool input_forget_;
  std::vector<gate_step> activations_;
};

}  // namespace graft::cpu::detail
