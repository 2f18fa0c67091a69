#pragma once

#include <graft/ops/call.hpp>
#include <graft/ops/detail/shape_checks.hpp>
#include <graft/ops/detail/type_history.hpp>

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace graft::ops {
namespace detail {

enum class softmax_kind : std::uint8_t { soft, logarithmic, hard };

/// Works along the middle axis of `along`. `x` and `y` may be the same.
template <class T>
[[gnu::noinline]] void softmax_along(softmax_kind kind, const axis_split& along, const T* x, T* y) {
  const std::size_t step = along.inner;
  for (std::size_t line = 0; along.extent > 0 && line < along.outer * step; ++line) {
    const std::size_t begin = line / step * along.extent * step + line % step;
    const std::size_t end = begin + along.extent * step;
    std::size_t best = begin;
    for (std::size_t i = begin; i < end; i += step) best = x[i] > x[best] ? i : best;
    if (kind == softmax_kind::hard) {
      for (std::size_t i = begin; i < end; i += step) y[i] = i == best ? T{1} : T{0};
      continue;
    }
    const T largest = x[best];
    double others = 0;  // Apart from the largest, or the log of a probability near 1 would round to 0.
    for (std::size_t i = begin; i < end; i += step) {
      const T shifted = x[i] - largest;
      const T power = std::exp(shifted);
      others += i == best ? power - 1 : power;
      y[i] = kind == softmax_kind::soft ? power : shifted;
    }
    const double factor = kind == softmax_kind::soft ? 1 / (1 + others) : 1;
    const double offset = kind == softmax_kind::soft ? 0 : std::log1p(others);
    for (std::size_t i = begin; i < end; i += step) y[i] = static_cast<T>(y[i] * factor - offset);
  }
}

/// `flatten` is not ONNX's. It means "over all axes from `axis` on", as these operators did before opset 13.
constexpr auto softmax_signature(std::string_view name) {
  return standard(name)
      .inputs(port("input", "T"))
      .outputs(port("output", "T"))
      .types(any_float(13))
      .attributes(axis_attribute(-1), attribute<bool>("flatten", false));
}

template <class Op, softmax_kind Kind>
struct softmax_like {
  static void infer(inference<Op> op) {
    static_cast<void>(normalize_axis(op[attr<"axis">], op.shape(0).size()));
    op.output().shape = op.shape(0);
  }

  template <class T>
  static void compute(call<Op> op) {
    axis_split along = split_at(op.shape(0), normalize_axis(op[attr<"axis">], op.shape(0).size()));
    if (op[attr<"flatten">]) along = {along.outer, along.extent * along.inner, 1};
    softmax_along(Kind, along, op.template read<T>(0).data(), op.template write<T>().data());
  }
};

}  // namespace detail

struct softmax : detail::softmax_like<softmax, detail::softmax_kind::soft> {
  static constexpr auto signature = detail::softmax_signature("Softmax");
};

struct log_softmax : detail::softmax_like<log_softmax, detail::softmax_kind::logarithmic> {
  static constexpr auto signature = detail::softmax_signature("LogSoftmax");
};

struct hardmax : detail::softmax_like<hardmax, detail::softmax_kind::hard> {
  static constexpr auto signature = detail::softmax_signature("Hardmax");
};

using softmax_family = family<softmax, log_softmax, hardmax>;

}  // namespace graft::ops
