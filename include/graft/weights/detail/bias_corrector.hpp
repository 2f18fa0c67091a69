#pragma once

#include <graft/core/detail/convert.hpp>
#include <graft/ir/graph.hpp>
#include <graft/ops/convolution.hpp>
#include <graft/ops/invoke.hpp>
#include <graft/ops/movement.hpp>
#include <graft/ops/normalization.hpp>
#include <graft/ops/pooling.hpp>
#include <graft/weights/encode.hpp>

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <span>
#include <vector>

namespace graft::weights::detail {

/// Cancels, without samples, the constant part of the error that rounding adds to a convolution.
///
/// A channel often rests far from zero, at a level that the biases before it set, and a rounded weight then
/// shifts the whole output. The first convolutions are taken to read centred data. From there the levels are
/// followed through the graph, one number for each channel, and the shift goes into the bias.
template <class Lazy>
class bias_corrector {
 public:
  /// The weights must still be floats.
  explicit bias_corrector(const ir::graph& main) : levels_(main.value_id_limit()) {
    std::vector<bool> convolved(main.value_id_limit());
    const auto is_convolved = [&](const ir::value* v) { return v != nullptr && convolved[v->id()]; };
    for (const ir::node& n : main.nodes()) {
      if (n.is<ops::conv>() && !is_convolved(n.input(0)))
        levels_[n.input(0)->id()] = zero_levels(n.input(0)->info);
      if (n.output_count() == 1) levels_[n.output().id()] = levels_after(n);
      const bool after_one = n.is<ops::conv>() || !n.bodies().empty() ||
                             std::any_of(n.inputs().begin(), n.inputs().end(), is_convolved);
      for (std::size_t i = 0; i < n.output_count(); ++i) convolved[n.output(i).id()] = after_one;
    }
  }

  /// Does nothing unless `reader` is a convolution by `weight` with a constant bias and known levels.
  void correct(ir::node& reader, const ir::value& weight, const encoded_weight& encoded) const {
    if (!has_known_levels(reader) || reader.input(1) != &weight || reader.input(2) == nullptr) return;
    if (encoded.scales.shape() != extents{weight.constant().shape()[0]}) return;
    const std::vector<double> rounded = response(reader, encoded.codes);
    const std::vector<double> exact = response(reader, weight.constant());
    const elements<float> scales = encoded.scales.values<float>();

    ir::value& old = *reader.input(2);
    std::vector<float> bias = old.constant().to_vector<float>();
    for (std::size_t i = 0; i < bias.size(); ++i)
      bias[i] += static_cast<float>(exact[i] - rounded[i] * scales[i]);
    if (!std::all_of(bias.begin(), bias.end(), [](float b) { return is_finite(b); })) return;
    reader.set_input(2, &old.owner().add_constant(tensor::list(bias), old.name));
    if (old.is_initializer() && old.uses().empty()) old.owner().erase(old);
  }

 private:
  static tensor zero_levels(const value_info& input) {
    if (input.type != element_type::float32 || input.rank() < 3U || !(*input.shape)[1].is_number()) return {};
    constexpr std::int64_t most_channels = 1 << 20;
    if ((*input.shape)[1].number() > most_channels) return {};
    extents shape(*input.rank(), 1);
    shape[1] = (*input.shape)[1].number();
    return tensor::of(shape, std::vector<float>(element_count(shape)));
  }

  /// One number for each channel, or one for all, as broadcasting to this rank reads it.
  static bool is_per_channel(const tensor& t, std::size_t rank) {
    return t.size() == 1 || (t.rank() + 1 >= rank && t.size() == to_size(t.shape()[t.rank() + 1 - rank]));
  }

  [[nodiscard]] tensor levels_of(const ir::value* v) const {
    return v != nullptr && v->id() < levels_.size() ? levels_[v->id()] : tensor{};
  }

  [[nodiscard]] bool has_known_levels(const ir::node& n) const {
    if (!n.is<ops::conv>() || !levels_of(n.input(0)) || !n.output().info.shape) return false;
    const tensor& filters = n.input(1)->constant();
    return filters.size() > 0 && (n.input(2) == nullptr || n.input(2)->constant()) &&
           levels_of(n.input(0)).shape()[1] == filters.shape()[1] * n.attribute<ops::conv, "group">();
  }

  /// What each filter makes of the levels of the convolution's input, away from any padding.
  [[nodiscard]] std::vector<double> response(const ir::node& conv, const tensor& filters) const {
    const elements<float> levels = levels_of(conv.input(0)).template values<float>();
    const elements<float> weights = filters.values<float>();
    const auto [count, depth, taps] = split_at(filters.shape(), 1);
    const std::size_t filters_in_group = count / to_size(conv.attribute<ops::conv, "group">());
    std::vector<double> sums(count);
    for (std::size_t i = 0; i < count * depth; ++i) {
      const std::span<const float> kernel = weights.subspan(i * taps, taps);
      const float level = levels[i / depth / filters_in_group * depth + i % depth];
      sums[i / depth] += level * std::accumulate(kernel.begin(), kernel.end(), 0.0);
    }
    return sums;
  }

  [[nodiscard]] tensor filtered(const ir::node& conv) const {
    std::vector<double> sums = response(conv, conv.input(1)->constant());
    if (conv.input(2) != nullptr) {
      const elements<float> bias = conv.input(2)->constant().values<float>();
      for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += bias[i];
    }
    extents shape = levels_of(conv.input(0)).shape();
    shape[1] = to_int(sums.size());
    return tensor::of(shape, sums).converted(element_type::float32);
  }

  /// Runs an operator that treats every position alike on one position.
  [[nodiscard]] tensor at_one_position(const ir::node& n) const {
    const std::size_t rank = *n.output().info.rank();
    std::vector<tensor> inputs;
    for (const ir::value* input : n.inputs()) {
      const tensor& given =
          inputs.emplace_back(input != nullptr && input->constant() ? input->constant() : levels_of(input));
      if (input == nullptr || (input->constant() && n.is<ops::batch_normalization>())) continue;
      if (!given || !is_per_channel(given, rank) || (n.is<ops::concat>() && input->constant())) return {};
    }
    graft::detail::lone_host host{thread_pool::serial()};
    return invoke<>(n.op(), n.attributes, inputs, 1, host)[0];
  }

  [[nodiscard]] tensor levels_after(const ir::node& n) const {
    const value_info& result = n.output().info;
    if (result.type != element_type::float32 || result.rank() < 3U) return {};
    if (has_known_levels(n)) return filtered(n);
    if (n.is<ops::max_pool>() || n.is<ops::average_pool>() || n.is<ops::global_average_pool>())
      return levels_of(n.input(0));

    const bool joins_channels =
        n.is<ops::concat>() && normalize_axis(n.attribute<ops::concat, "axis">(), *result.rank()) == 1;
    const bool is_pointwise =
        n.op().is(trait::elementwise | trait::pure) || n.is<ops::batch_normalization>() || joins_channels;
    const auto follows_the_input = [&](const ir::value* v) { return levels_of(v).rank() == *result.rank(); };
    return is_pointwise && std::any_of(n.inputs().begin(), n.inputs().end(), follows_the_input)
               ? at_one_position(n)
               : tensor{};
  }

  std::vector<tensor> levels_;  ///< By value id: [1, channels, 1...], or empty where unknown.
};

}  // namespace graft::weights::detail
