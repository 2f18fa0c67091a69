#pragma once

#include <graft/core/detail/seeds.hpp>
#include <graft/core/function_ref.hpp>
#include <graft/core/os/allocation.hpp>
#include <graft/core/tensor.hpp>
#include <graft/core/thread_pool.hpp>
#include <graft/simd/gemm.hpp>
#include <graft/weights/detail/hessian.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numeric>
#include <optional>
#include <span>
#include <utility>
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

/// Writes the vector of one place, such as a token or a pixel.
using vector_source = function_ref<void(std::size_t place, std::span<float> vector)>;

/// Draws vectors from the runs of a layer, and makes a Hessian of them. Those of the runs for tuning are kept
/// apart, to choose its damping.
class second_moments {
 public:
  /// Of each of about so many runs it takes an equal share.
  second_moments(std::size_t size, std::size_t fitted_runs, std::size_t tuning_runs)
      : size_{size},
        vectors_per_run_{
            simd::detail::piece_count(std::clamp(vectors_per_input * size, least_vectors, most_vectors),
                                      std::max<std::size_t>(fitted_runs, 1))},
        unseen_per_run_{simd::detail::piece_count(most_unseen, std::max<std::size_t>(tuning_runs, 1))} {}

  [[nodiscard]] bool is_empty() const { return !sums_; }

  /// If there is an energy for each place, a place counts by this power of its own over the mean.
  void fit(std::size_t places, vector_source copy, std::span<const double> energies, double power,
           thread_pool& pool) {
    if (!sums_) sums_.emplace(size_);
    const double mean = std::reduce(energies.begin(), energies.end()) / static_cast<double>(places);
    const std::size_t parts = std::min(places, vectors_per_run_);
    for (std::size_t part = 0; part < parts; ++part) {
      const std::size_t place = draw(places, part, parts, sums_->count());
      const std::span<float> vector = sums_->next_vector(pool);
      copy(place, vector);
      if (energies.size() != places) continue;
      const auto factor = static_cast<float>(std::pow(energies[place] / mean + 0.01, power / 2));
      for (float& x : vector) x *= factor;
    }
  }

  /// Draws places as often as their energies say, if there is one for each. In a classifier that can be one
  /// token alone.
  void keep_unseen(std::size_t places, vector_source copy, std::vector<double> energies) {
    if (!unseen_)
      unseen_.emplace(element_type::float32, extents{most_unseen, to_int(size_)}, os::allocate_spilled);
    std::partial_sum(energies.begin(), energies.end(), energies.begin());
    const std::size_t parts = std::min({places, unseen_per_run_, most_unseen - unseen_count_});
    for (std::size_t part = 0; part < parts; ++part) {
      std::size_t place = draw(places, part, parts, unseen_count_);
      if (energies.size() == places) {
        const double below =
            energies.back() * (static_cast<double>(place) + 0.5) / static_cast<double>(places);
        place = to_size(std::lower_bound(energies.begin(), energies.end(), below) - energies.begin());
      }
      copy(place, unseen_->values<float>().subspan(unseen_count_++ * size_, size_));
    }
  }

  /// Frees the sums.
  weights::detail::hessian finish(const weights::detail::weight_matrix& matrix,
                                  weights::detail::damping least, thread_pool& pool) {
    hessian_sums sums = std::exchange(sums_, std::nullopt).value();
    const std::optional<tensor_buffer> kept = std::exchange(unseen_, std::nullopt);
    const std::span<const float> unseen =
        kept ? kept->values<float>().first(unseen_count_ * size_) : std::span<float>{};
    return weights::detail::damped_hessian(matrix, {sums.finish(pool), sums.count(), unseen}, least, pool);
  }

 private:
  static constexpr std::size_t vectors_per_input = 12;
  static constexpr std::size_t least_vectors = 4096;
  static constexpr std::size_t most_vectors = 32768;
  static constexpr std::size_t most_unseen = 256;

  /// A place from the `part`th of so many equal parts of `count`.
  static std::size_t draw(std::size_t count, std::size_t part, std::size_t parts, std::size_t seed) {
    const std::size_t begin = part * count / parts;
    return begin + graft::detail::mix_seeds(seed, part) % ((part + 1) * count / parts - begin);
  }

  std::size_t size_;
  std::size_t vectors_per_run_;
  std::size_t unseen_per_run_;
  std::optional<hessian_sums> sums_;
  std::optional<tensor_buffer> unseen_;
  std::size_t unseen_count_ = 0;
};

}  // namespace graft::quant::detail
