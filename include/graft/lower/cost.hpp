#pragma once

#include <graft/lower/nominal_sizes.hpp>
#include <graft/runtime/code.hpp>
#include <graft/runtime/device.hpp>

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <string_view>

namespace graft::lower {
namespace detail {

/// How an operator's work follows from the shapes of its data, its weights and its first output.
enum class work : std::uint8_t {
  product,      ///< Each output element sums over the last axis of the data.
  gemm,         ///< The same, of matrices that may be transposed.
  convolution,  ///< Each output element sums over one filter.
  scattering,   ///< Each element of the data is spread over one filter.
  attention,    ///< Each element of the queries meets each key, and as many values.
  recurrence,   ///< Each step of each sequence meets all weights.
  selection,    ///< It reads no more than it writes.
};

struct known_work {
  std::string_view op;
  work kind;
  std::size_t weights = 1;  ///< Which input they are.
};

/// The first entry that ends an operator's name applies, so FusedConv costs what Conv does. Any other
/// operator touches each element of its largest operand once.
inline constexpr std::array known_operators{
    known_work{"MatMulInteger", work::product},
    known_work{"QLinearMatMul", work::product, 3},
    known_work{"MatMul", work::product},
    known_work{"Gemm", work::gemm},
    known_work{"ConvInteger", work::convolution},
    known_work{"QLinearConv", work::convolution, 3},
    known_work{"Conv", work::convolution},
    known_work{"ConvTranspose", work::scattering},
    known_work{"Attention", work::attention},
    known_work{"FusedAttention", work::attention},
    known_work{"RNN", work::recurrence},
    known_work{"GRU", work::recurrence},
    known_work{"LSTM", work::recurrence},
    known_work{"Gather", work::selection, 0},
    known_work{"GatherCodes", work::selection, 0},
    known_work{"GatherND", work::selection, 0},
    known_work{"GatherElements", work::selection, 0},
    known_work{"Slice", work::selection, 0},
    known_work{"Shape", work::selection, 0},
    known_work{"Size", work::selection, 0},
};

}  // namespace detail

/// Estimates the multiply-adds of steps. A view costs next to nothing.
class cost_model {
 public:
  cost_model(const code::listing& listing, std::span<const aliasing> aliases)
      : listing_{&listing}, aliases_{aliases}, sizes_{listing.ports} {}

  [[nodiscard]] std::uint64_t cost_of(const code::step& s) const {
    return static_cast<std::uint64_t>(std::clamp(estimate(s), 1.0, nominal_sizes::most_elements));
  }

 private:
  static constexpr double nominal_trips = 16;

  [[nodiscard]] double estimate(const code::step& s) const {
    if (aliases_[s.outputs[0]] == aliasing::view) return 1;
    if (!s.bodies.empty()) return estimate_bodies(s);
    for (const detail::known_work& known : detail::known_operators) {
      if (s.op->name.ends_with(known.op) && known.weights < s.inputs.size() &&
          s.inputs[0] != code::no_value && s.inputs[known.weights] != code::no_value)
        return estimate(known.kind, s.inputs[0], s.inputs[known.weights], s.outputs[0]);
    }
    double largest = elements(s.outputs[0]);
    for (const code::value_id input : s.inputs) {
      if (input != code::no_value) largest = std::max(largest, elements(input));
    }
    return largest;
  }

  [[nodiscard]] double estimate(detail::work kind, code::value_id data, code::value_id weights,
                                code::value_id result) const {
    using enum detail::work;
    switch (kind) {
      case product: return elements(result) * extent(data, -1);
      case gemm: return elements(data) * extent(result, -1);
      case convolution: return elements(result) * elements(weights) / extent(weights, 0);
      case scattering: return elements(data) * elements(weights) / extent(weights, 0);
      case attention: return 2 * elements(data) * extent(weights, -2);
      case recurrence: return 2 * elements(data) / extent(data, -1) * elements(weights);
      case selection: break;
    }
    return elements(result);
  }

  /// Of two branches one runs, and a lone body runs again and again.
  [[nodiscard]] double estimate_bodies(const code::step& s) const {
    double costliest = 0;
    for (const std::uint32_t index : s.bodies) {
      double sum = 0;
      for (const code::step& inner : listing_->bodies[index].steps) sum += estimate(inner);
      costliest = std::max(costliest, sum);
    }
    return s.bodies.size() == 1 ? nominal_trips * costliest : costliest;
  }

  [[nodiscard]] double elements(code::value_id id) const { return sizes_.elements(listing_->values[id]); }

  /// At least 1. A negative axis counts from the back.
  [[nodiscard]] double extent(code::value_id id, std::int64_t axis) const {
    const std::optional<symbolic_shape>& shape = listing_->values[id].shape;
    const std::int64_t rank = shape ? std::ssize(*shape) : 0;
    if (!shape || axis >= rank || axis < -rank) return nominal_sizes::free_extent;
    return std::max(1.0, sizes_.extent((*shape)[to_size(axis < 0 ? axis + rank : axis)]));
  }

  const code::listing* listing_;
  std::span<const aliasing> aliases_;
  nominal_sizes sizes_;
};

}  // namespace graft::lower
