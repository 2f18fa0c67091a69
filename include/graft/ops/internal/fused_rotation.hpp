#pragma once

#include <graft/ops/detail/head_view.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace graft::ops {

/// The rotary position embedding as exporters spell it: x·cos + Concat(-x₂, x₁)·sin, where x₁ and x₂ are the
/// halves of the last axis of x. x is a view of the first input. All axes but the last broadcast.
struct fused_rotation {
  static constexpr auto signature =
      internal("FusedRotation")
          .inputs(port("X", types::float32), port("cos", types::float32), port("sin", types::float32))
          .outputs(port("Y", types::float32))
          .attributes(required_attribute<ints>("view"));

  /// Where the rows of the three inputs are.
  class layout {
   public:
    [[gnu::noinline]] layout(const detail::head_view& view, std::span<const std::int64_t> x,
                             std::span<const std::int64_t> cos, std::span<const std::int64_t> sin,
                             std::span<const std::int64_t> y)
        : shape_{y.begin(), y.end()} {
      const detail::strided_view source = view.elements_in(x);
      first_ = source.first;
      strides_ = {source.strides, detail::broadcast_strides({cos.begin(), cos.end()}, y.size()),
                  detail::broadcast_strides({sin.begin(), sin.end()}, y.size())};
    }

    /// The index of each input's first element, for this row of the result.
    [[nodiscard]] std::array<std::int64_t, 3> starts_of(std::size_t row) const {
      std::array<std::int64_t, 3> at{first_, 0, 0};
      std::int64_t outer = to_int(row);
      for (std::size_t axis = shape_.size() - 1; outer > 0; outer /= shape_[axis]) {
        --axis;
        for (std::size_t i = 0; i < at.size(); ++i) at[i] += outer % shape_[axis] * strides_[i][axis];
      }
      return at;
    }

   private:
    extents shape_;
    std::int64_t first_ = 0;
    std::array<ints, 3> strides_;
  };

  static void infer(inference<fused_rotation> op) {
    const auto view = detail::head_view::parse(op[attr<"view">]);
    symbolic_shape shape = view.shape_in(op.shape(0));
    const dim size = shape.back();
    require(view.order.back() + 1 == to_int(shape.size()) && size.is_number() && size.number() % 2 == 0,
            "the view ", view.spelled(), " has no rows of two halves");
    for (const std::size_t table : {1U, 2U}) {
      const symbolic_shape& angles = op.shape(table);
      require(!angles.empty() && angles.size() <= shape.size() && same(angles.back(), size), "cannot rotate ",
              shape, " by ", angles);
      shape = broadcast(shape, angles);
    }
    op.output().shape = shape;
  }

  static void compute(call<fused_rotation> op) {
    const extents shape = op.output_shape();
    const layout where{detail::head_view::parse(op[attr<"view">]), op.shape(0), op.shape(1), op.shape(2),
                       shape};
    const std::span<float> y = op.write<float>();
    const std::size_t half = to_size(shape.back()) / 2;
    for (std::size_t first = 0; first < y.size(); first += 2 * half) {
      const std::array at = where.starts_of(first / (2 * half));
      const float* x = op.read<float>(0).data() + at[0];
      const float* cos = op.read<float>(1).data() + at[1];
      const float* sin = op.read<float>(2).data() + at[2];
      for (std::size_t i = 0; i < 2 * half; ++i)
        y[first + i] = x[i] * cos[i] + (i < half ? -x[half + i] : x[i - half]) * sin[i];
    }
  }
};

using fused_rotation_family = family<fused_rotation>;

}  // namespace graft::ops
