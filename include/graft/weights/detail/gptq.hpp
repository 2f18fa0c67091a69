#pragma once

#include <graft/codec/trellis.hpp>
#include <graft/core/function_ref.hpp>
#include <graft/core/thread_pool.hpp>
#include <graft/simd/float_view.hpp>
#include <graft/simd/gemm.hpp>
#include <graft/weights/detail/hessian.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <numeric>
#include <span>
#include <vector>

// Error feedback, after Frantar et al., "GPTQ: Accurate Post-Training Quantization for Generative Pre-trained
// Transformers" (2022).
namespace graft::weights::detail {

/// Replaces the values of one input, for the outputs of one run of the trellis, by some that it can store.
using rounder = function_ref<void(std::size_t input, std::size_t first_output, std::span<float> values)>;

/// Rounds the weights of some outputs, which owe nothing to those of any others.
///
/// With errors e and the factor R, the cost is ‖Re‖². Going from the last input to the first, term i of that
/// is least if the weight is rounded not as it is, but after adding Σ R(i, j) e(j) / R(i, i) over j > i.
class feedback_slab {
 public:
  static constexpr std::size_t most_outputs = entropy::trellis_run;

  feedback_slab(simd::float_view weight, const hessian& inputs, std::size_t first_output, rounder round)
      : weight_{weight},
        inputs_{inputs},
        first_output_{first_output},
        width_{std::min(most_outputs, inputs.matrix.outputs() - first_output)},
        round_{round} {
    output_importance_.fill(1);
    if (!inputs.output_importance.empty())
      std::copy_n(&inputs.output_importance[first_output], width_, output_importance_.begin());
  }

  double round_plainly() {
    const row nothing{};
    row errors;
    for (std::size_t input = 0; input < inputs_.matrix.inputs(); ++input)
      round_input(input, nothing, errors.data());
    return cost_;
  }

  double round_with_feedback() {
    const std::size_t n = inputs_.matrix.inputs();
    const elements<float> factor = inputs_.factor.values<float>();
    std::vector<float> errors((n + 1) * width_);
    std::vector<float> later_blocks(factor_block * width_);
    // Rows `first` on of the factor, times the errors of the inputs from `begin` to `end`.
    const auto carry = [&](std::size_t first, std::size_t rows, std::size_t begin, std::size_t end,
                           float* to) {
      simd::gemm(rows, width_, end - begin, {factor.data() + first * n + begin, n, 1},
                 {&errors[begin * width_], width_, 1}, to, width_, thread_pool::serial());
    };
    for (std::size_t end = n; end > 0;) {
      const std::size_t begin = end - std::min(end, factor_block);
      carry(begin, end - begin, end, n, later_blocks.data());
      for (std::size_t i = end; i-- > begin;) {
        row owed;
        carry(i, 1, i + 1, end, owed.data());
        const float inverse = 1 / factor[i * (n + 1)];
        const float* later = &later_blocks[(i - begin) * width_];
        for (std::size_t o = 0; o < width_; ++o) owed[o] = (owed[o] + later[o]) * inverse;
        round_input(inputs_.order[i], owed, &errors[i * width_]);
      }
      end = begin;
    }
    return cost_;
  }

 private:
  using row = std::array<float, most_outputs>;

  void round_input(std::size_t input, const row& owed, float* errors) {
    const std::size_t first = inputs_.matrix.index(input, first_output_);
    const std::size_t stride = inputs_.matrix.index(0, 1);
    row values;
    for (std::size_t o = 0; o < width_; ++o) {
      errors[o] = weight_[first + o * stride];
      values[o] = errors[o] == 0 ? 0 : errors[o] + owed[o];
    }
    round_(input, first_output_, std::span{values}.first(width_));
    double squares = 0;
    for (std::size_t o = 0; o < width_; ++o) {
      errors[o] -= values[o];
      const double left = errors[o] + owed[o];
      squares += output_importance_[o] * left * left;
    }
    cost_ += inputs_.importance[input] * squares;
  }

  simd::float_view weight_;
  const hessian& inputs_;
  std::size_t first_output_;
  std::size_t width_;
  rounder round_;
  row output_importance_;
  double cost_ = 0;
};

/// Rounds a weight input by input, as GPTQ does: each makes up for the errors of those before it, as far as
/// it is correlated with them. Zeros stay zeros. `round` sees every element once, on any of the pool's
/// threads. Returns the cost of the errors, in the units of `inputs.importance`.
template <class = void>
double round_with_feedback(simd::float_view weight, const hessian& inputs, rounder round, thread_pool& pool) {
  using slab = feedback_slab;
  require(weight.size() == inputs.matrix.rows * inputs.matrix.columns, "the inputs are of another weight");
  std::vector<double> costs(simd::detail::piece_count(inputs.matrix.outputs(), slab::most_outputs));
  pool.for_each(costs.size(), [&](std::size_t i) {
    slab part{weight, inputs, i * slab::most_outputs, round};
    costs[i] = inputs.factor ? part.round_with_feedback() : part.round_plainly();
  });
  return std::accumulate(costs.begin(), costs.end(), 0.0);
}

#ifdef GRAFT_COMPILED
extern template double round_with_feedback<>(simd::float_view, const hessian&, rounder, thread_pool&);
#endif

}  // namespace graft::weights::detail
