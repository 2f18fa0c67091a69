#pragma once

#include <graft/simd/detail/kernels/vectors.hpp>
#include <graft/simd/detail/tables/resampling.hpp>

#include <cstddef>

namespace graft::simd::detail {

template <class Set>
class slice_blender {
  using v = vectors<Set>;
  using floats = typename v::floats;

 public:
  [[gnu::flatten]] static void blend(const slice_blend& given) {
    const slice_blend job = given;  // A copy, since a vector store may alias anything.
    for (std::size_t i = 0; i < job.count; ++i) {
      const weighted_slice* first = job.terms + job.starts[i];
      const weighted_slice* last = job.terms + job.starts[i + 1];
      float* to = job.to + i * job.size;
      if (job.size == 1) {
        float sum = 0;
        for (; first != last; ++first) sum += first->weight * job.from[first->index];
        *to = sum;
      } else if (last - first == 2) {
        blend_two(job, first[0], first[1], to);
      } else {
        v::for_each(job.size, [&](std::size_t j, auto count) {
          floats sum(0.0F);
          for (const weighted_slice* term = first; term != last; ++term)
            sum = v::multiply_add(floats(term->weight), v::read(job.from + term->index * job.size + j, count),
                                  sum);
          v::write(to + j, sum, count);
        });
      }
    }
  }

 private:
  static void blend_two(const slice_blend& job, weighted_slice a, weighted_slice b, float* to) {
    const float* one = job.from + a.index * job.size;
    const float* other = job.from + b.index * job.size;
    v::for_each(job.size, [&](std::size_t j, auto count) {
      v::write(to + j,
               v::multiply_add(floats(b.weight), v::read(other + j, count),
                               floats(a.weight) * v::read(one + j, count)),
               count);
    });
  }
};

template <class Set>
const resampling_kernels& resampling_kernels::of() {
  static constexpr resampling_kernels table{slice_blender<Set>::blend};
  return table;
}

}  // namespace graft::simd::detail
