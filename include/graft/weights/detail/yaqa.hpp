#pragma once

#include <graft/core/os/allocation.hpp>
#include <graft/simd/gemm.hpp>
#include <graft/weights/detail/gptq.hpp>

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

// Error feedback along the outputs too, after Tseng et al., "Model-Preserving Adaptive Rounding" (YAQA,
// 2025). The Hessian of the whole model's error is taken to be the Kronecker product of the inputs' second
// moments and those of the outputs' gradients.
namespace graft::weights::detail {

/// With the outputs' factor L, scaled to a unit diagonal, the cost is GPTQ's for the errors of W Lᵀ. So each
/// slab of outputs, from the last to the first, hands that product to GPTQ, whose rounder undoes L one output
/// at a time.
template <class Round>
class two_sided_feedback {
 public:
  two_sided_feedback(simd::float_view weight, const hessian& inputs, Round round, thread_pool& pool)
      : weight_{weight},
        matrix_{inputs.matrix},
        outputs_{*inputs.outputs},
        slab_inputs_{inputs.matrix, inputs.importance, inputs.order, inputs.factor},
        round_{round},
        pool_{pool},
        work_{element_type::float32,
              {to_int(matrix_.inputs()), to_int(matrix_.outputs())},
              os::allocate_spilled} {
    float* next = work_.values<float>().data();
    for (std::size_t input = 0; input < matrix_.inputs(); ++input) {
      for (const std::size_t output : outputs_.order) *next++ = weight_[matrix_.index(input, output)];
    }
  }

  void run() {
    for (std::size_t end = matrix_.outputs(); end > 0;) {
      const std::size_t width = std::min(end, slab_width);
      round_slab(end -= width, width);
    }
  }

 private:
  static constexpr std::size_t slab_width = 128;

  void round_slab(std::size_t first, std::size_t width) {
    const std::size_t n = matrix_.inputs();
    const std::size_t m = matrix_.outputs();
    const elements<float> factor = outputs_.factor.values<float>();
    // Row j has what output `first + j` adds to each output of the slab.
    std::vector<float> effects((m - first) * width);
    for (std::size_t o = 0; o < width; ++o) {
      const float* row = &factor[(first + o) * m + first];
      for (std::size_t j = o; j < m - first; ++j) effects[j * width + o] = row[j] / row[o];
    }
    float* work = work_.values<float>().data() + first;
    std::vector<float> mixed(n * width);
    simd::gemm(n, width, m - first, {work, m, 1}, {effects.data(), width, 1}, mixed.data(), width, pool_);

    std::vector<float> given(width);
    const auto round_row = [&](std::size_t input, std::size_t /*first_output*/, std::span<float> row) {
      std::fill(given.begin(), given.end(), 0.0F);
      for (std::size_t o = width; o-- > 0;) {
        float& exact = work[input * m + o];
        const float rounded = round_(input, outputs_.order[first + o], exact == 0 ? 0 : row[o] - given[o]);
        exact -= rounded;
        for (std::size_t p = 0; p <= o; ++p) given[p] += rounded * effects[o * width + p];
      }
      std::ranges::copy(given, row.begin());
    };
    slab_inputs_.matrix = {n, width};
    round_with_feedback(std::as_bytes(std::span{mixed}), slab_inputs_, round_row, thread_pool::serial());
  }

  simd::float_view weight_;
  weight_matrix matrix_;
  const hessian& outputs_;
  hessian slab_inputs_;
  Round round_;
  thread_pool& pool_;
  /// [inputs, outputs in their order]: weights, and where those are rounded, their errors.
  tensor_buffer work_;
};

/// Rounds a weight by YAQA if both sides of its Hessian are known, by GPTQ if one is, and otherwise to the
/// nearest. `round(input, output, value)` gives the nearest value that the element can store; for one output
/// it is called on one thread at a time.
template <class Round>
void round_each_with_feedback(simd::float_view weight, const hessian& inputs, Round round,
                              thread_pool& pool) {
  if (inputs.outputs) return two_sided_feedback<Round>{weight, inputs, round, pool}.run();
  const auto round_run = [&](std::size_t input, std::size_t output, std::span<float> run) {
    for (float& value : run) value = round(input, output++, value);
  };
  round_with_feedback(weight, inputs, round_run, pool);
}

}  // namespace graft::weights::detail
