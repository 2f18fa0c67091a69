#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace graft {

/// What `optimize` makes of a model's quantizers, beyond what is exact. With each but `keep`, QONNX's become
/// FakeQuantize, weights become integers, and an activation that lies next to a step may move by one level.
enum class fake_quantize_form : std::uint8_t {
  keep,
  folded,    ///< Scales and shifts in front of a FakeQuantize go into its limits.
  to_qdq,    ///< Each FakeQuantize becomes QuantizeLinear and DequantizeLinear, or else plain operators.
  from_qdq,  ///< Each pair of those becomes a FakeQuantize.
};

/// The opt-in rules of the catalogue that do it.
inline std::vector<std::string> rules_for(fake_quantize_form form) {
  if (form == fake_quantize_form::keep) return {};
  std::vector<std::string> names{"read_bipolar_quant", "read_quant", "compress_fake_quantized_weights"};
  if (form == fake_quantize_form::folded) {
    names.insert(names.end(), {"fold_scale_into_fake_quantize", "fold_negative_scale_into_fake_quantize",
                               "fold_shift_into_fake_quantize"});
  } else if (form == fake_quantize_form::to_qdq) {
    names.insert(names.end(),
                 {"fake_quantize_to_qdq", "spell_out_binary_fake_quantize", "spell_out_fake_quantize"});
  } else {
    names.emplace_back("qdq_to_fake_quantize");
  }
  return names;
}

}  // namespace graft
