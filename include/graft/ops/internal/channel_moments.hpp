#pragma once

#include <graft/ops/call.hpp>
#include <graft/ops/detail/shape_checks.hpp>

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>

namespace graft::ops {

/// What a group norm needs of images whose channels come last: the mean of each channel's group, and one over
/// its deviation. Both broadcast to the images.
struct channel_moments {
  static constexpr auto signature =
      internal("ChannelMoments")
          .inputs(port("x", types::float32))
          .outputs(port("mean", types::float32), port("inverse_deviation", types::float32))
          .attributes(attribute<float>("epsilon", 1e-5F), attribute<std::int64_t>("group_size", 1));

  static void infer(inference<channel_moments> op) {
    symbolic_shape shape = detail::shape_of_least_rank(op, 0, 3);
    const std::int64_t size = op[attr<"group_size">];
    require(size > 0 && (!shape.back().is_number() || shape.back().number() % size == 0), shape.back(),
            " channels do not make groups of ", size);
    for (std::size_t axis = 1; axis + 1 < shape.size(); ++axis) shape[axis] = 1;
    op.output(0).shape = op.output(1).shape = shape;
  }

  static void compute(call<channel_moments> op) {
    const std::span<const float> x = op.read<float>(0);
    const std::span<float> means = op.write<float>(0);
    const std::span<float> factors = op.write<float>(1);
    const std::size_t channels = to_size(op.shape(0).back());
    const std::size_t size = to_size(op[attr<"group_size">]);
    for (std::size_t first = 0; first < means.size(); first += size) {
      const std::size_t pixels = x.size() / means.size();
      const auto mean_of = [&](auto term) {
        double sum = 0;
        for (std::size_t i = 0; i < pixels * size; ++i)
          sum += term(x[(first / channels * pixels + i / size) * channels + first % channels + i % size]);
        return sum / static_cast<double>(pixels * size);
      };
      const double mean = mean_of([](double e) { return e; });
      const double variance = mean_of([&](double e) { return (e - mean) * (e - mean); });
      for (std::size_t i = first; i < first + size; ++i) {
        means[i] = static_cast<float>(mean);
        factors[i] = static_cast<float>(1 / std::sqrt(variance + op[attr<"epsilon">]));
      }
    }
  }
};

using channel_moments_family = family<channel_moments>;

}  // namespace graft::ops
