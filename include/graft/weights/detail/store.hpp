#pragma once

#include <graft/core/function_ref.hpp>
#include <graft/core/progress.hpp>
#include <graft/weights/detail/bias_corrector.hpp>
#include <graft/weights/detail/emitter.hpp>
#include <graft/weights/detail/float_layers.hpp>
#include <graft/weights/detail/sites.hpp>

#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

namespace graft::weights::detail {

/// With a scale for each channel.
inline encoded_weight round_to_nearest(const planned_tensor& weight, const encoding& how, thread_pool& pool) {
  std::optional<encoded_weight> encoded =
      encode(weight.stored.contents(), weight.stored.leading().axis, how, pool);
  if (!encoded) refuse_non_finite(weight.report);
  return *std::move(encoded);
}

inline tensor decoded(const encoded_weight& encoded, element_type type) {
  return evaluate<ops::dequantize_linear>(
      {encoded.codes, encoded.scales.converted(type), encoded.zero_points},
      attr<"axis"> = to_int(encoded.axis.value_or(1)), attr<"block_size"> = to_int(encoded.block));
}

/// ONNX Runtime has no MatMulNBits for a Gemm that reads its weight transposed, so if all readers do, the
/// blocks are stored the other way round.
inline void untranspose_gemms(ir::value& weight, encoded_weight& encoded) {
  const auto is_transposing = [](const ir::use& use) {
    return use.user->is<ops::gemm>() && use.index == 1 && use.user->attribute<ops::gemm, "transB">();
  };
  if (encoded.block == 0 || !std::ranges::all_of(weight.uses(), is_transposing)) return;
  for (tensor* part : {&encoded.codes, &encoded.scales, &encoded.zero_points}) {
    if (*part) *part = evaluate<ops::transpose>({*part});
  }
  encoded.axis = 1 - encoded.axis.value();
  weight.declared = nullptr;
  for (const ir::use& use : weight.uses())
    use.user->attributes[use.user->op().attribute_index("transB")] = std::int64_t{0};
}

/// Replaces each weight that is due by what `round` makes of it and its number, and fills in its report. The
/// graph may then need a later opset.
template <class Lazy>
void store_weights(ir::graph& main, weight_plan& plan, exclusions& excluded,
                   function_ref<encoded_weight(const planned_tensor&, std::size_t)> round) {
  const bias_corrector<Lazy> biases{main};
  emitter<Lazy> writer;
  const std::vector<planned_tensor*> due = plan.due();
  const progress_stage stage{"rounding weights"};
  for (std::size_t i = 0; i < due.size(); ++i) {
    stage.reach(i, due.size());
    encoded_weight encoded = round(*due[i], i);
    auto& [stored, report] = *due[i];
    for (const reading& use : stored.readings) {
      keep_in_float(*use.reader);
      ir::value* bias = use.reader->input(2);
      if (encoded.axis == 0U && bias != nullptr && !excluded.cover(*bias))
        biases.correct(*use.reader, *stored.value, encoded);
    }
    report.axis = encoded.axis;
    report.block = encoded.block;
    report.bits = encoded.bits;
    report.sqnr = encoded.sqnr;
    untranspose_gemms(*stored.value, encoded);
    report.bytes_after = writer.emit(stored, encoded);
  }
}

}  // namespace graft::weights::detail
