#pragma once

#include <graft/ops/internal/fused_attention.hpp>
#include <graft/ops/internal/rounded_products.hpp>
#include <graft/runtime/code.hpp>
#include <graft/runtime/detail/known_work.hpp>
#include <graft/runtime/options.hpp>
#include <graft/simd/peaks.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

/// How near each step comes to what the processor allows.
namespace graft {

/// What a step cannot avoid.
struct step_work {
  double multiply_adds = 0;      ///< Of a product, a convolution or attention, by the plain algorithm.
  bool is_int8 = false;          ///< Whether they multiply codes.
  std::size_t weight_bytes = 0;  ///< Of the inputs that are the same on every run.
  std::size_t data_bytes = 0;    ///< Of the other inputs, and of the outputs.
};

/// The seconds that the multipliers alone would take, and the memory alone. No kernel beats the longer.
struct least_time {
  double arithmetic = 0;
  double memory = 0;

  [[nodiscard]] double seconds() const { return std::max(arithmetic, memory); }
};

/// A step's data may still be in the smallest cache that holds them. Its weights were last read a whole run
/// ago, so they come from wherever `weights_of_run` bytes fit.
inline least_time least_time_of(const step_work& work, std::size_t weights_of_run,
                                const simd::peak_rates& peaks) {
  return {work.multiply_adds / (work.is_int8 ? peaks.int8_multiply_adds : peaks.float_multiply_adds),
          static_cast<double>(work.weight_bytes) / peaks.bytes_read(weights_of_run) +
              static_cast<double>(work.data_bytes) / peaks.bytes_read(work.data_bytes)};
}

/// Counts the work of a program's steps, from the shapes with which they ran.
class work_counter {
 public:
  explicit work_counter(const code::listing& listing) : is_invariant_{code::invariant_values(listing)} {}

  [[nodiscard]] step_work work_of(const step_report& report) const {
    const code::step& s = *report.step;
    if (report.kernel == "view" || !s.bodies.empty()) return {};
    step_work work;
    for (const tensor_view& output : report.outputs) work.data_bytes += size_of(output);
    const detail::known_work* known = detail::find_known_work(s);
    if (known != nullptr && known->kind == detail::work::selection)
      return {.data_bytes = 2 * work.data_bytes};

    for (auto id = s.inputs.begin(); id != s.inputs.end(); ++id) {
      if (*id == code::no_value || std::find(s.inputs.begin(), id, *id) != id) continue;
      (is_invariant_[*id] ? work.weight_bytes : work.data_bytes) +=
          size_of(report.inputs[to_size(id - s.inputs.begin())]);
    }
    if (known == nullptr || report.outputs[0].size() == 0) return work;
    work.is_int8 = is_integer(report.inputs[0].type) || s.op->id == id_of<ops::rounded_matmul>;
    work.multiply_adds = multiply_adds_of(report, *known);
    return work;
  }

 private:
  static std::size_t size_of(const tensor_view& t) { return byte_size(t.type, t.size()); }

  static double multiply_adds_of(const step_report& report, const detail::known_work& known) {
    if (report.step->op->name == "BinaryConv") return 0;  // It counts bits instead.
    if (report.step->op->name == "FusedAttention") return of_attention(report);
    if (report.step->op->id == id_of<ops::rounded_matmul>) return of_siblings(report);
    const auto sizes = [](const tensor_view& t) {
      return detail::operand_sizes{static_cast<double>(t.size()), {t.shape.begin(), t.shape.end()}};
    };
    return detail::multiply_adds(known.kind, sizes(report.inputs[0]), sizes(report.inputs[known.weights]),
                                 sizes(report.outputs[0]));
  }

  static double of_siblings(const step_report& report) {
    std::size_t weights = 0;
    for (std::size_t i = 0; ops::rounded_matmul::layer_at(i).weights < report.inputs.size(); ++i)
      weights += report.inputs[ops::rounded_matmul::layer_at(i).weights].size();
    const std::size_t rows = report.outputs[0].size() / to_size(report.outputs[0].shape.back());
    return static_cast<double>(rows) * static_cast<double>(weights);
  }

  /// Its operands are views of its inputs, whose shapes alone do not tell.
  static double of_attention(const step_report& report) {
    using op = ops::fused_attention;
    const auto shape_of = [](const tensor_view& t) { return extents{t.shape.begin(), t.shape.end()}; };
    std::array<extents, 5> shapes;
    for (std::size_t i = 0; i < std::min(shapes.size(), report.inputs.size()); ++i)
      shapes[i] = shape_of(report.inputs[i]);
    const op::layout where{op::settings{report.step->attributes}, shapes, shape_of(report.outputs[0])};
    const std::int64_t width = where.result.shape.back();
    const std::int64_t queries = to_int(report.outputs[0].size()) / width;
    return static_cast<double>(queries * where.keys) * static_cast<double>(where.depth + width);
  }

  std::vector<bool> is_invariant_;  ///< By value.
};

}  // namespace graft
