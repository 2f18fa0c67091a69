#pragma once

#include <graft/ops/call.hpp>
#include <graft/ops/detail/point_sampler.hpp>
#include <graft/ops/detail/shape_checks.hpp>
#include <graft/ops/detail/type_history.hpp>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

// A grid lists points with coordinates from -1 to 1, the innermost axis first.
namespace graft::ops {

struct grid_sample {
  static constexpr auto signature =
      standard("GridSample")
          .since(16)
          .inputs(port("X", "T1"), port("grid", "T2"))
          .outputs(port("Y", "T1"))
          .types(detail::interpolated_types(22), detail::any_float(22, "T2"))
          .attributes(attribute<bool>("align_corners", false),
                      attribute<std::string>("mode", "linear").among("nearest|linear|cubic"),
                      attribute<std::string>("padding_mode", "zeros").among("zeros|border|reflection"));

  static void infer(inference<grid_sample> op) {
    static_cast<void>(sampler(op.attributes(), {}));
    const symbolic_shape& x = detail::shape_of_least_rank(op, 0, 3);
    symbolic_shape grid = op.shape(1, x.size());
    grid.front() = x[0];
    grid.back() = x.size() - 2;
    detail::expect_shape(op, 1, grid);
    grid.pop_back();
    grid.insert(grid.begin() + 1, x[1]);
    op.output().shape = std::move(grid);
  }

  static void compute(call<grid_sample> op) {
    const std::span<const std::int64_t> image = std::span{op.shape(0)}.subspan(2);
    const std::span<const double> x = op.read<double>(0);
    const std::span<const double> grid = op.read<double>(1);
    const std::span<double> y = op.write<double>();
    const axis_split out = split_at(op.output_shape(), 1);
    const std::size_t image_size = element_count(image);
    const bool aligned = op[attr<"align_corners">];
    detail::point_sampler point = sampler(op.attributes(), image);
    for (std::size_t p = 0; p < out.outer * out.inner; ++p) {
      point.move_to([&](std::size_t axis) {
        return coordinate(grid[(p + 1) * image.size() - 1 - axis], image[axis], aligned);
      });
      for (std::size_t c = 0; c < out.extent; ++c) {
        const std::size_t plane = p / out.inner * out.extent + c;
        y[plane * out.inner + p % out.inner] = point.sample(x.data() + plane * image_size);
      }
    }
    detail::round_for(op.output_type(), y);
  }

  /// From -1 and 1 at the ends of an axis to a count of elements.
  static double coordinate(double given, std::int64_t extent, bool aligned) {
    const double fraction = (given + 1) / 2;
    return aligned ? fraction * static_cast<double>(extent - 1)
                   : fraction * static_cast<double>(extent) - 0.5;
  }

  [[gnu::noinline]] static detail::point_sampler sampler(std::span<const attribute_value> slots,
                                                         std::span<const std::int64_t> image) {
    return {image, read_word<detail::interpolation, grid_sample, "mode">(slots),
            read_word<detail::outside_mode, grid_sample, "padding_mode">(slots),
            read_attribute<grid_sample, "align_corners">(slots)};
  }
};

struct affine_grid {
  static constexpr auto signature = standard("AffineGrid")
                                        .since(20)
                                        .inputs(port("theta", "T1"), port("size", types::int64))
                                        .outputs(port("grid", "T1"))
                                        .types(type_variable("T1", types::floats))
                                        .attributes(attribute<bool>("align_corners", false));

  static void infer(const node_inference& op) {
    const dim rank = unify(op.shape(0, 3)[1], op.shape(1, 1)[0] - 2);
    if (!rank.is_number()) return;
    require(rank.number() == 2 || rank.number() == 3, "a grid must have 2 or 3 axes, but theta has shape ",
            op.shape(0));
    symbolic_shape shape = op.input(1).followed().value_or(symbolic_shape(to_size(rank.number()) + 2));
    for (const dim& size : shape)
      require(!size.is_number() || size.number() >= 0, "size is ", shape, ", which has a negative entry");
    detail::expect_shape(op, 0, {shape[0], rank, rank + 1});
    shape[0] = unify(op.shape(0)[0], shape[0]);
    shape.erase(shape.begin() + 1);
    shape.push_back(rank);
    op.output().shape = std::move(shape);
  }

  static void compute(call<affine_grid> op) {
    const std::span<const double> theta = op.read<double>(0);
    const std::span<double> y = op.write<double>();
    const extents shape = op.output_shape();
    const std::size_t rank = shape.size() - 2;
    const std::size_t per_image = y.size() / to_size(shape[0]);
    const bool aligned = op[attr<"align_corners">];
    for (std::size_t i = 0; i < y.size(); ++i) {
      const std::span<const double> row = theta.subspan((i / per_image * rank + i % rank) * (rank + 1));
      y[i] = row[rank];
      std::size_t rest = i / rank;
      for (std::size_t k = 0; k < rank; ++k) {
        const std::size_t extent = to_size(shape[rank - k]);
        const auto at = static_cast<double>(rest % extent);
        const auto length = static_cast<double>(extent);
        const double fraction = !aligned ? (at + 0.5) / length : extent > 1 ? at / (length - 1) : 0;
        y[i] += row[k] * (2 * fraction - 1);
        rest /= extent;
      }
    }
  }
};

using grid_family = family<grid_sample, affine_grid>;

}  // namespace graft::ops
