#pragma once

#include <graft/core/os/allocation.hpp>
#include <graft/core/tensor.hpp>
#include <graft/core/thread_pool.hpp>
#include <graft/simd/gemm.hpp>

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

namespace graft::quant::detail {

/// The Hessian Σ x xᵀ, on and above the diagonal. Vectors wait until there are enough for a matrix product.
class hessian_sums {
 public:
  explicit hessian_sums(std::size_t size)
      : size_{size},
        sums_{element_type::float32, {to_int(size), to_int(size)}, os::allocate_spilled},
        waiting_{element_type::float32, {batch, to_int(size)}, os::allocate_spilled} {
    std::fill_n(sums_.values<float>().begin(), size * size, 0.0F);
  }

  [[nodiscard]] std::size_t count() const { return count_; }

  /// Room for one more vector, to fill before the next call.
  std::span<float> next_vector(thread_pool& pool) {
    if (count_ - summed_ == batch) add_waiting(pool);
    return waiting_.values<float>().subspan((count_++ - summed_) * size_, size_);
  }

  std::span<const float> finish(thread_pool& pool) {
    add_waiting(pool);
    return sums_.values<float>();
  }

 private:
  static constexpr std::size_t batch = 512;
  static constexpr std::size_t band = 192;

  /// A band of columns at a time, from the top down to the diagonal.
  void add_waiting(thread_pool& pool) {
    const std::size_t depth = count_ - summed_;
    const float* x = waiting_.values<float>().data();
    std::vector<float> transposed(size_ * depth);
    for (std::size_t first = 0; first < depth; first += 16) {
      for (std::size_t i = 0; i < size_; ++i) {
        for (std::size_t k = first; k < std::min(first + 16, depth); ++k)
          transposed[i * depth + k] = x[k * size_ + i];
      }
    }
    pool.for_each(simd::detail::piece_count(size_, band), [&](std::size_t index) {
      const std::size_t left = index * band;
      const std::size_t width = std::min(band, size_ - left);
      const std::size_t height = left + width;
      std::vector<float> products(height * width);
      simd::gemm(height, width, depth, {transposed.data(), depth, 1}, {x + left, size_, 1}, products.data(),
                 width, thread_pool::serial());
      float* sums = sums_.values<float>().data() + left;
      for (std::size_t i = 0; i < height; ++i) {
        for (std::size_t j = 0; j < width; ++j) sums[i * size_ + j] += products[i * width + j];
      }
    });
    summed_ = count_;
  }

  std::size_t size_;
  tensor_buffer sums_;
  tensor_buffer waiting_;
  std::size_t count_ = 0;
  std::size_t summed_ = 0;
};

}  // namespace graft::quant::detail
