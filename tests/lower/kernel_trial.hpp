#pragma once

#include <graft/ir/builder.hpp>
#include <graft/ir/evaluator.hpp>
#include <graft/lower/compile.hpp>
#include <graft/runtime/session.hpp>

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <string>
#include <vector>

#include "support/allocations.hpp"

namespace graft::test {

/// Elements at which a rounding may tip the other way: at most this share, and each by no more than `step`.
struct ties {
  double share = 0;
  double step = 0;
};

/// A model under construction with its inputs, to be run compiled and on the evaluator.
class kernel_trial {
 public:
  ir::value* given(tensor contents) {
    const std::string name = text("in", inputs_.size());
    inputs_.push_back({name, std::move(contents)});
    return builder().input(name, inputs_.back().value.type(), to_symbolic(inputs_.back().value.shape()));
  }

  /// Floats from -3 to 3, or any 8-bit values.
  tensor noise(const extents& shape, element_type type = element_type::float32) {
    std::vector<double> numbers(element_count(shape));
    for (double& x : numbers) {
      const auto bits = static_cast<double>(random_() % (is_float(type) ? 1U << 20U : 256U));
      x = is_float(type) ? bits * 0x6p-20 - 3 : type == element_type::boolean ? std::floor(bits / 192) : bits;
    }
    return tensor::of(shape, numbers).converted(type);
  }

  ir::value* input(const extents& shape, element_type type = element_type::float32) {
    return given(noise(shape, type));
  }
  ir::value* constant(tensor contents) { return builder().constant(std::move(contents)); }
  ir::value* number(double x, element_type type = element_type::float32) {
    return constant(tensor::scalar(x).converted(type));
  }
  ir::value* list(const ints& numbers) { return constant(tensor::list(numbers)); }

  ir::builder builder() { return ir::builder{model_.graph()}; }

  template <class Op>
  ir::value* add(const std::vector<ir::value*>& inputs, auto... attributes) {
    return builder().add<Op>(inputs, attributes...);
  }

  void output(ir::value* result) { builder().output(text("out", model_.graph().outputs().size()), result); }

  template <class Op>
  void output(const std::vector<ir::value*>& inputs, auto... attributes) {
    output(add<Op>(inputs, attributes...));
  }

  /// Each element is within `tolerance` times (1 + its size), or is one of the `tipped`. Nothing runs on
  /// the reference device, threads change no byte, and a warm run allocates nothing. Returns the kernels that
  /// ran, other than views.
  std::vector<std::string> check(double tolerance = 0, ties tipped = {},
                                 const compile_options& options = {.optimize = false}) {
    const program compiled = compile(model_, options);
    std::vector<std::string> kernels;
    const named_tensors actual = session{
        compiled, {.on_step = [&](const step_report& report) {
          CHECK_MESSAGE(report.device == "cpu", std::string{report.kernel});
          if (report.kernel != "view") kernels.emplace_back(report.kernel);
        }}}.run(inputs_);
    static thread_pool pool{3};
    const named_tensors threaded = session{compiled, {.pool = &pool}}.run(inputs_);
    CHECK(allocations_when_warm(compiled, actual) == 0);
    const named_tensors expected = evaluator{model_}.run(inputs_);
    for (std::size_t i = 0; i < expected.size(); ++i) {
      INFO("output ", i, " of ", to_string(*model_.graph().outputs()[i]->producer()), ", ",
           to_string(expected[i].value));
      REQUIRE(to_string(actual[i].value) == to_string(expected[i].value));
      CHECK(actual[i].value == threaded[i].value);
      CHECK(share_beyond(tolerance, 0, expected[i].value, actual[i].value) <= tipped.share);
      CHECK(share_beyond(tolerance, tipped.step, expected[i].value, actual[i].value) == 0);
    }
    return kernels;
  }

  named_tensors run() { return session{compile(model_, {.optimize = false})}.run(inputs_); }

 private:
  [[nodiscard]] std::size_t allocations_when_warm(const program& compiled,
                                                  const named_tensors& results) const {
    std::vector<tensor_view> inputs;
    for (const auto& [name, t] : inputs_) inputs.push_back({t.type(), t.shape(), t.bytes().data()});
    std::vector<tensor_buffer> buffers;
    std::vector<mutable_view> outputs;
    for (const auto& [name, t] : results)
      outputs.push_back({t.type(), t.shape(), buffers.emplace_back(t.type(), t.shape()).bytes().data()});
    session warm{compiled};
    warm.run(inputs, outputs);
    return allocations_during([&] { warm.run(inputs, outputs); });
  }

  /// A NaN or an infinity is near nothing but its like.
  static double share_beyond(double tolerance, double step, const tensor& expected, const tensor& actual) {
    if (expected == actual) return 0;
    const elements<double> was = expected.values<double>();
    const elements<double> is = actual.values<double>();
    double count = 0;
    for (std::size_t i = 0; i < was.size(); ++i) {
      const bool is_near =
          is_finite(was[i]) && std::abs(is[i] - was[i]) <= step + tolerance * (1 + std::abs(was[i]));
      count += is_near || is[i] == was[i] || (is_nan(is[i]) && is_nan(was[i])) ? 0 : 1;
    }
    return count / static_cast<double>(was.size());
  }

  model model_{23};
  named_tensors inputs_;
  std::mt19937 random_{1};
};

}  // namespace graft::test
