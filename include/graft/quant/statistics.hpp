#pragma once

#include <graft/quant/exact_sum.hpp>
#include <graft/quant/histogram.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace graft::quant {

/// Every `count`th sample, from number `index`. With carried state, every `count`th stream.
struct shard {
  std::size_t index = 0;
  std::size_t count = 1;
};

/// What the samples showed of one channel of an activation.
struct channel_statistics {
  range extremes = {};  ///< They include 0.
  exact_sum sum = {};   ///< Each run's own sum is rounded to a float, and those add up exactly.
  exact_sum squares = {};

  void merge(const channel_statistics& other) {
    extremes = {std::min(extremes.low, other.extremes.low), std::max(extremes.high, other.extremes.high)};
    sum += other.sum;
    squares += other.squares;
  }
};

/// What they showed of a whole activation.
struct tensor_statistics {
  histogram values = {};
  /// Only one, if the tensor has no axis of channels whose length is fixed.
  std::vector<channel_statistics> channels = {};
  /// The runs in which it held a NaN or an infinity. They count for nothing else.
  std::uint64_t non_finite_runs = 0;
};

/// What a model's activations were on some samples. The size does not depend on how many there were, nor the
/// contents on their order.
struct statistics {
  std::uint64_t model = 0;  ///< A hash of its graph and weights.
  std::uint64_t samples = 0;
  std::map<std::string, tensor_statistics, std::less<>> tensors = {};
  std::shared_ptr<const void> source_claim = {};  ///< An `os::file_claim` on the files that it was read from.

  [[nodiscard]] const tensor_statistics& of(const std::string& name) const {
    const auto found = tensors.find(name);
    require(found != tensors.end(), "the statistics lack the tensor '", name,
            "'; collect them again, with the options that quantizing has");
    return found->second;
  }

  /// The result is what one pass over both sets of samples would have given.
  void merge(const statistics& other) {
    require(model == other.model, "the statistics are from different models");
    const auto alike = [](const auto& a, const auto& b) {
      return a.first == b.first && a.second.channels.size() == b.second.channels.size();
    };
    require(std::equal(tensors.begin(), tensors.end(), other.tensors.begin(), other.tensors.end(), alike),
            "the statistics were collected with different options");
    samples += other.samples;
    for (auto& [name, own] : tensors) {
      const tensor_statistics& more = other.of(name);
      own.values.merge(more.values);
      own.non_finite_runs += more.non_finite_runs;
      for (std::size_t c = 0; c < own.channels.size(); ++c) own.channels[c].merge(more.channels[c]);
    }
  }
};

}  // namespace graft::quant
