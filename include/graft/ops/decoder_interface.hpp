#pragma once

#include <graft/core/tensor.hpp>
#include <graft/ops/interface.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

/// Language models, by the names that Hugging Face's exporters give their inputs and outputs. A *decoder*
/// reads tokens and the cache of those before them, and gives logits and the grown cache.
namespace graft::decoder {

inline constexpr std::string_view tokens = "input_ids";                ///< [batch, tokens]
inline constexpr std::string_view mask = "attention_mask";             ///< [batch, past + tokens]
inline constexpr std::string_view positions = "position_ids";          ///< [batch, tokens]
inline constexpr std::string_view cache_positions = "cache_position";  ///< [tokens]
inline constexpr std::string_view has_past = "use_cache_branch";       ///< Chooses a merged decoder's branch.
inline constexpr std::string_view logits = "logits";                   ///< [batch, tokens, vocabulary]
inline constexpr std::string_view past_prefix = "past_key_values.";    ///< Of the cache's inputs.
inline constexpr std::string_view present_prefix = "present.";         ///< Of its outputs.

/// Whether an input is part of the cache.
inline bool is_past(std::string_view name) { return name.starts_with(past_prefix); }
/// Whether an output is.
inline bool is_present(std::string_view name) { return name.starts_with(present_prefix); }

/// Whether a part of the cache holds an encoder's states, which do not grow with the tokens.
inline bool is_of_encoder(std::string_view name) { return name.find(".encoder.") != std::string_view::npos; }

/// The input that takes this part of the cache in the next run.
inline std::string past_of(std::string_view present) {
  return text(past_prefix, present.substr(present_prefix.size()));
}

/// The output that this input takes in the next run.
inline std::string present_of(std::string_view past) {
  return text(present_prefix, past.substr(past_prefix.size()));
}

/// For ports or for tensors.
inline bool is_decoder(const auto& inputs, const auto& outputs) {
  return find_named(inputs, tokens) != nullptr && find_named(outputs, logits) != nullptr &&
         std::ranges::any_of(inputs, [](const auto& each) { return is_past(each.name); }) &&
         std::ranges::any_of(outputs, [](const auto& each) { return is_present(each.name); });
}

/// Whether an output has a score for each word of a vocabulary at each position. Without a cache, only its
/// length tells a vocabulary from a set of tags.
inline bool predicts_tokens(const named_tensor& output, bool of_decoder) {
  constexpr std::int64_t least_vocabulary = 1000;
  return output.name == logits && is_float(output.value.type()) && output.value.rank() == 3 &&
         output.value.size() > 0 && (of_decoder || output.value.shape()[2] >= least_vocabulary);
}

/// The inputs of a decoder that follow from its tokens: a mask that hides nothing, the positions, and an
/// empty past. It implies nothing for any other model.
class implied_inputs {
 public:
  implied_inputs() = default;

  explicit implied_inputs(const model_interface& ports) {
    if (!is_decoder(ports.inputs, ports.outputs)) return;
    const bool is_merged = find_named(ports.inputs, has_past) != nullptr;
    for (const interface_port& port : ports.inputs) {
      if (port.has_default || !port.shape || !types::all.contains(port.type)) continue;
      // The cache of an encoder's states is computed only by a decoder that has a branch for that.
      const bool starts_empty =
          is_past(port.name) && length_axis(port) != 0 && (is_merged || !is_of_encoder(port.name));
      const bool is_per_token = (port.name == mask || port.name == positions) && port.shape->size() == 2;
      if (starts_empty || is_per_token || port.name == has_past || port.name == cache_positions)
        ports_.push_back(port);
    }
  }

  [[nodiscard]] bool contains(std::string_view name) const { return find_named(ports_, name) != nullptr; }

  /// Adds those that are absent, but for the past: the caller holds that, with this many tokens.
  void add_after(std::int64_t past, named_tensors& inputs) const { add(inputs, past, false); }

  /// Adds those that are absent. A past that is given in part stays so, for the caller's check to name.
  void add_to(named_tensors& inputs) const {
    const std::optional<std::int64_t> past = length_of_past(inputs);
    add(inputs, past.value_or(0), !past);
  }

  /// The axis along which a part of the cache counts tokens: the only free one after the first, or else 0.
  static std::size_t length_axis(const interface_port& port) {
    std::size_t found = 0;
    for (std::size_t axis = 1; port.shape && axis < port.shape->size(); ++axis) {
      if (!(*port.shape)[axis].is_number() && std::exchange(found, axis) != 0) return 0;
    }
    return found;
  }

 private:
  struct step {
    std::int64_t rows;
    std::int64_t length;
    std::int64_t past;
    tensor mask = {};
  };

  void add(named_tensors& inputs, std::int64_t past, bool with_empty_past) const {
    const named_tensor* ids = ports_.empty() ? nullptr : find_named(inputs, tokens);
    if (ids == nullptr || ids->value.rank() != 2) return;
    step next{ids->value.shape()[0], ids->value.shape()[1], past};
    if (const named_tensor* given = find_named(inputs, mask)) next.mask = given->value;
    for (const interface_port& port : ports_) {
      if (is_past(port.name) ? with_empty_past : find_named(inputs, port.name) == nullptr)
        inputs.push_back({port.name, value_of(port, next).converted(port.type)});
    }
  }

  [[nodiscard]] std::optional<std::int64_t> length_of_past(const named_tensors& inputs) const {
    for (const interface_port& port : ports_) {
      if (const named_tensor* given = is_past(port.name) ? find_named(inputs, port.name) : nullptr)
        return port.admits(given->value.shape()) ? given->value.shape()[length_axis(port)] : 0;
    }
    return std::nullopt;
  }

  static tensor filled(const extents& shape, std::int64_t number) {
    return tensor::of(shape, ints(element_count(shape), number));
  }

  /// Padding takes no position.
  static tensor positions_of(const step& next) {
    const extents whole{next.rows, next.past + next.length};
    const ints seen =
        (next.mask && next.mask.shape() == whole ? next.mask : filled(whole, 1)).to_vector<std::int64_t>();
    ints found;
    for (std::int64_t row = 0; row < next.rows; ++row) {
      for (std::int64_t column = 0, count = 0; column < whole[1]; ++column) {
        count += seen[to_size(row * whole[1] + column)] != 0 ? 1 : 0;
        if (column >= next.past) found.push_back(std::max<std::int64_t>(count - 1, 0));
      }
    }
    return tensor::of({next.rows, next.length}, found);
  }

  static tensor value_of(const interface_port& port, const step& next) {
    if (port.name == mask) return filled({next.rows, next.past + next.length}, 1);
    if (port.name == positions) return positions_of(next);
    if (port.name == cache_positions)
      return positions_of({1, next.length, next.past}).reshaped({next.length});
    if (port.name == has_past) return filled(extents(port.shape->size(), 1), next.past > 0 ? 1 : 0);
    extents empty;
    for (const dim& d : *port.shape)
      empty.push_back(d.is_number() ? d.number() : empty.empty() ? next.rows : 0);
    return filled(empty, 0);
  }

  std::vector<interface_port> ports_;
};

}  // namespace graft::decoder
