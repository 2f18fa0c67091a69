#pragma once

#include <graft/ops/call.hpp>
#include <graft/ops/detail/products.hpp>
#include <graft/ops/detail/shape_checks.hpp>
#include <graft/ops/detail/type_history.hpp>
#include <graft/ops/invoke.hpp>
#include <graft/ops/movement.hpp>

#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>

namespace graft::ops {
namespace detail {
inline constexpr type_variable matrix_types = any_float(13).since(9, types::wide_integers);
}  // namespace detail

struct matmul {
  static constexpr auto signature = standard("MatMul")
                                        .inputs(port("A", "T"), port("B", "T"))
                                        .outputs(port("Y", "T"))
                                        .types(detail::matrix_types);

  static void infer(inference<matmul> op) { op.output().shape = detail::matmul_shape(op, 0, 1); }

  template <class T>
  static void compute(call<matmul> op) {
    detail::multiply_batches<T>({op.shape(0), op.shape(1)}, op.read<T>(0).data(), op.read<T>(1).data(),
                                op.write<T>().data(), op.host().pool());
  }
};

struct gemm {
  static constexpr auto signature =
      standard("Gemm")
          .inputs(port("A", "T"), port("B", "T"), port("C", "T").optional(11))
          .outputs(port("Y", "T"))
          .types(detail::matrix_types)
          .attributes(attribute<float>("alpha", 1), attribute<float>("beta", 1),
                      attribute<bool>("transA", false), attribute<bool>("transB", false));

  static void infer(inference<gemm> op) {
    const symbolic_shape& a = op.shape(0, 2);
    const symbolic_shape& b = op.shape(1, 2);
    const std::size_t a_rows = op[attr<"transA">] ? 1 : 0;
    const std::size_t b_rows = op[attr<"transB">] ? 1 : 0;
    require(!differ(a[1 - a_rows], b[b_rows]), "cannot multiply matrices of shapes ", a,
            a_rows == 1 ? " transposed" : "", " and ", b, b_rows == 1 ? " transposed" : "");
    detail::expect_broadcast(op, 2, detail::set_shape(op.output(), {a[a_rows], b[1 - b_rows]}));
  }

  template <class T>
  static void compute(call<gemm> op) {
    const extents shape = op.output_shape();
    const std::size_t m = to_size(shape[0]);
    const std::size_t n = to_size(shape[1]);
    const std::span<T> y = op.write<T>();
    // Reading B across would sum in another order than a Transpose and a MatMul do.
    const elements<T> b =
        (op[attr<"transB">] ? evaluate<transpose>({op.input(1)}) : op.input(1)).template values<T>();
    detail::multiply_matrices<T>(m, n, op.input(0).size() / m, operand<T>(op, 0, op[attr<"transA">]),
                                 {b.data(), n}, y.data(), n, op.host().pool());

    const float alpha = op[attr<"alpha">];
    const float beta = op[attr<"beta">];
    const bool adds = op.has_input(2) && beta != 0;
    const std::span<const T> c = op.read<T>(2);
    const ints strides = detail::broadcast_strides(adds ? op.shape(2) : extents{}, 2);
    for (std::size_t i = 0; i < m; ++i) {
      for (std::size_t j = 0; j < n; ++j) {
        const T addend = adds ? c[i * to_size(strides[0]) + j * to_size(strides[1])] : T{0};
        y[i * n + j] = combine(alpha, y[i * n + j], adds ? beta : 1, addend);
      }
    }
  }

 private:
  template <class T>
  static detail::strided_matrix<T> operand(const node_call& op, std::size_t index, bool transposed) {
    const std::size_t width = to_size(op.shape(index)[1]);
    return {op.read<T>(index).data(), transposed ? 1 : width, transposed ? width : 1};
  }

  template <class T>
  static T combine(float alpha, T product, float beta, T addend) {
    if constexpr (std::is_floating_point_v<T>) {
      return alpha * product + beta * addend;
    } else if (alpha == 1 && beta == 1) {
      return static_cast<T>(static_cast<std::uint64_t>(product) + static_cast<std::uint64_t>(addend));
    } else {
      return graft::detail::convert_element<T>(
          combine(alpha, static_cast<double>(product), beta, static_cast<double>(addend)));
    }
  }
};

using matrix_family = family<matmul, gemm>;

}  // namespace graft::ops
