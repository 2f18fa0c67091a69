#pragma once

#include <graft/ops/call.hpp>
#include <graft/ops/detail/products.hpp>
#include <graft/ops/detail/shape_checks.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace graft::ops {

/// The experts of a mixture: each row times each of the weight matrices that it chose.
struct grouped_matmul {
  static constexpr auto signature =
      standard("GroupedMatMul")
          .since(29)
          .inputs(port("input", "T"), port("weights", "T"), port("group_indices", types::indices),
                  port("bias", "T").optional())
          .outputs(port("output", "T"))
          .types(type_variable("T", types::floats))
          .attributes(attribute<bool>("transB", false));

  static void infer(inference<grouped_matmul> op) {
    const symbolic_shape& x = op.shape(data, 2);
    const symbolic_shape& w = op.shape(weights, 3);
    const bool transposed = op[attr<"transB">];
    require(!differ(x[1], w[transposed ? 2 : 1]), "cannot multiply rows of shape ", x,
            " by weights of shape ", w, transposed ? " transposed" : "");
    const dim& columns = w[transposed ? 1 : 2];
    detail::expect_shape(op, choices, {x[0], dim{}});
    detail::expect_shape(op, bias, {w[0], columns});
    detail::set_shape(op.output(), {x[0], op.shape(choices)[1], columns});
  }

  /// The rows of one group make one product, so its weights are read once.
  template <class T>
  static void compute(call<grouped_matmul> op) {
    const std::size_t depth = to_size(op.shape(data)[1]);
    const std::size_t per_row = to_size(op.shape(choices)[1]);
    const std::size_t columns = to_size(op.output_shape()[2]);
    const bool transposed = op[attr<"transB">];
    const T* x = op.read<T>(data).data();
    const T* w = op.read<T>(weights).data();
    const std::span<const T> shifts = op.read<T>(bias);
    const std::span<const std::int64_t> chosen = op.read<std::int64_t>(choices);
    const std::span<T> y = op.write<T>();
    const std::vector<std::size_t> order = by_group(chosen, op.shape(weights)[0]);
    const tensor_buffer rows{element_type_of<T>, {to_int(order.size()), to_int(depth)}};
    const tensor_buffer products{element_type_of<T>, {to_int(order.size()), to_int(columns)}};
    for (std::size_t first = 0, count = 0; first < order.size(); first += count) {
      const std::size_t group = to_size(chosen[order[first]]);
      for (count = 0; first + count < order.size() && to_size(chosen[order[first + count]]) == group; ++count)
        std::copy_n(x + order[first + count] / per_row * depth, depth,
                    rows.values<T>().data() + count * depth);
      T* product = products.values<T>().data();
      detail::multiply_matrices<T>(
          count, columns, depth, {rows.values<T>().data(), depth},
          {w + group * depth * columns, transposed ? 1 : columns, transposed ? depth : 1}, product, columns,
          op.host().pool());
      for (std::size_t i = 0; i < count; ++i, product += columns) {
        for (std::size_t j = 0; j < columns; ++j)
          y[order[first + i] * columns + j] = product[j] + (shifts.empty() ? 0 : shifts[group * columns + j]);
      }
    }
  }

 private:
  enum input : std::uint8_t { data, weights, choices, bias };

  /// The places of the choices, sorted by their groups.
  [[gnu::noinline]] static std::vector<std::size_t> by_group(std::span<const std::int64_t> chosen,
                                                             std::int64_t groups) {
    std::vector<std::size_t> order(chosen.size());
    for (std::size_t i = 0; i < order.size(); ++i) {
      require(chosen[i] >= 0 && chosen[i] < groups, "the index ", chosen[i], " is out of range for ", groups,
              " groups");
      order[i] = i;
    }
    std::stable_sort(order.begin(), order.end(),
                     [&](std::size_t a, std::size_t b) { return chosen[a] < chosen[b]; });
    return order;
  }
};

using grouped_matmul_family = family<grouped_matmul>;

}  // namespace graft::ops
