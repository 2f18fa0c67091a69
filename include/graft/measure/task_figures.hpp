#pragma once

#include <graft/measure/detail/figures.hpp>

#include <optional>
#include <string>

namespace graft {

/// How far an output moved, in the terms of what it is used for. Each figure is a mean over the lines along
/// its last axis, and is there only for the kind of output that it suits.
struct task_figures {
  /// Of a language model, in nats for each token: the Kullback-Leibler divergence from the reference.
  std::optional<double> divergence = std::nullopt;
  /// Of a decoder, on the text of the samples.
  std::optional<double> perplexity_before = std::nullopt;
  std::optional<double> perplexity_after = std::nullopt;
  /// Of a language model or a classifier: how often both give the highest score to the same class.
  std::optional<double> top1_agreement = std::nullopt;
  /// Of an embedding: the cosine of the angle between the two.
  std::optional<double> cosine = std::nullopt;

  /// "KL divergence 0.0312, top-1 agreement 91.20%", or nothing.
  friend std::string to_string(const task_figures& found) {
    using detail::with_decimals;
    std::string out;
    const auto add = [&](const std::string& figure) { out += (out.empty() ? "" : ", ") + figure; };
    if (found.divergence) add("KL divergence " + with_decimals(*found.divergence, 4));
    if (found.perplexity_before && found.perplexity_after) {
      add("perplexity " + with_decimals(*found.perplexity_before, 2) + " -> " +
          with_decimals(*found.perplexity_after, 2));
    }
    if (found.top1_agreement) add("top-1 agreement " + detail::percentage(*found.top1_agreement));
    if (found.cosine) add("cosine " + with_decimals(*found.cosine, 5));
    return out;
  }
};

}  // namespace graft
