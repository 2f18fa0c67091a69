#pragma once

#include <graft/core/tensor.hpp>
#include <graft/measure/task_figures.hpp>
#include <graft/ops/decoder_interface.hpp>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace graft::detail {

/// The softmax of some logits.
class softmax_line {
 public:
  explicit softmax_line(std::span<const float> logits) : logits_{logits}, peak_{std::ranges::max(logits)} {
    double sum = 0;
    for (const float logit : logits) sum += matters(logit) ? std::exp(logit - peak_) : 0;
    log_sum_ = peak_ + static_cast<float>(std::log(sum));
  }

  [[nodiscard]] float log_probability(std::size_t i) const { return logits_[i] - log_sum_; }
  [[nodiscard]] float probability(std::size_t i) const {
    return matters(logits_[i]) ? std::exp(log_probability(i)) : 0;
  }

 private:
  /// Most of a vocabulary is too improbable to be worth an exponential.
  [[nodiscard]] bool matters(float logit) const { return logit > peak_ - 24; }

  std::span<const float> logits_;
  float peak_;
  float log_sum_ = 0;
};

/// Accumulates the `task_figures` of one output. Its name and shape tell what it is for. A matrix whose name
/// does not tell may hold either scores or embeddings, and gets the figures of both.
class task_meter {
 public:
  void add(const named_tensors& inputs, const named_tensor& reference, const tensor& candidate,
           bool of_decoder) {
    const tensor& exact = reference.value;
    if (!is_float(exact.type()) || !is_float(candidate.type()) || exact.shape() != candidate.shape() ||
        exact.rank() < 2 || exact.rank() > 3 || exact.size() == 0)
      return;
    const std::size_t width = to_size(exact.shape().back());
    is_steady_ = is_steady_ && width > 1 && width_.value_or(width) == width;
    width_ = width;
    const bool has_tokens = decoder::predicts_tokens(reference, of_decoder);
    const bool is_scores = mentions(reference.name, {"logit", "prob", "score", "class"});
    const bool is_embedding = !is_scores && mentions(reference.name, {"embed", "hidden", "pool", "feature"});
    if (!is_steady_ || (exact.rank() == 3 && !is_scores && !is_embedding)) return;

    const elements<float> all_before = exact.values<float>();
    const elements<float> all_after = candidate.values<float>();
    const token_grid text{inputs, exact.shape()};
    for (std::size_t line = 0; line < exact.size() / width; ++line) {
      if (text.is_padding(line)) continue;
      const std::span before{&all_before[line * width], width};
      const std::span after{&all_after[line * width], width};
      if (!is_embedding) agreement_.add(top_class(before) == top_class(after) ? 1 : 0);
      if (!is_scores) add_cosine(before, after);
      if (has_tokens) add_prediction(before, after, of_decoder ? text.after(line) : std::nullopt);
    }
  }

  [[nodiscard]] task_figures result() const {
    if (!is_steady_) return {};
    const auto perplexity = [](std::optional<double> loss) {
      return loss ? std::optional{std::exp(*loss)} : std::nullopt;
    };
    return {divergence_.value(), perplexity(loss_before_.value()), perplexity(loss_after_.value()),
            agreement_.value(), cosine_.value()};
  }

 private:
  struct mean {
    double sum = 0;
    std::size_t count = 0;

    void add(double x) {
      if (!is_finite(x)) return;
      sum += x;
      ++count;
    }
    [[nodiscard]] std::optional<double> value() const {
      return count > 0 ? std::optional{sum / static_cast<double>(count)} : std::nullopt;
    }
  };

  /// The tokens that the lines of an output stand for, if they do.
  class token_grid {
   public:
    token_grid(const named_tensors& inputs, const extents& output) : length_{to_size(output[1])} {
      const named_tensor* ids = find_named(inputs, decoder::tokens);
      if (ids == nullptr || output.size() != 3 || ids->value.shape() != extents{output[0], output[1]}) return;
      ids_ = ids->value.to_vector<std::int64_t>();
      const named_tensor* mask = find_named(inputs, decoder::mask);
      if (mask == nullptr || mask->value.rank() != 2 || mask->value.shape()[0] != output[0] ||
          mask->value.shape()[1] < output[1])
        return;
      seen_ = mask->value.to_vector<std::int64_t>();
      past_ = to_size(mask->value.shape()[1]) - length_;
    }

    [[nodiscard]] bool is_padding(std::size_t line) const {
      return !seen_.empty() && seen_[line + (line / length_ + 1) * past_] == 0;
    }
    [[nodiscard]] std::optional<std::size_t> after(std::size_t line) const {
      if (ids_.empty() || (line + 1) % length_ == 0 || is_padding(line + 1)) return std::nullopt;
      return static_cast<std::size_t>(ids_[line + 1]);
    }

   private:
    std::size_t length_;
    std::size_t past_ = 0;
    ints ids_;
    ints seen_;
  };

  static bool mentions(std::string name, std::initializer_list<std::string_view> words) {
    for (char& c : name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    return std::ranges::any_of(words, [&](std::string_view word) { return name.find(word) != name.npos; });
  }

  static std::ptrdiff_t top_class(std::span<const float> scores) {
    return std::ranges::max_element(scores) - scores.begin();
  }

  void add_cosine(std::span<const float> a, std::span<const float> b) {
    double ab = 0;
    double aa = 0;
    double bb = 0;
    for (std::size_t i = 0; i < a.size(); ++i) {
      ab += double{a[i]} * b[i];
      aa += double{a[i]} * a[i];
      bb += double{b[i]} * b[i];
    }
    if (aa > 0) cosine_.add(bb > 0 ? ab / std::sqrt(aa * bb) : 0);
  }

  void add_prediction(std::span<const float> before, std::span<const float> after,
                      std::optional<std::size_t> next) {
    const softmax_line p{before};
    const softmax_line q{after};
    double divergence = 0;
    for (std::size_t i = 0; i < before.size(); ++i) {
      if (const float share = p.probability(i); share > 0)
        divergence += share * (p.log_probability(i) - q.log_probability(i));
    }
    divergence_.add(std::max(divergence, 0.0));
    if (!next || *next >= before.size()) return;
    loss_before_.add(-p.log_probability(*next));
    loss_after_.add(-q.log_probability(*next));
  }

  std::optional<std::size_t> width_;
  bool is_steady_ = true;  ///< Classes and features are as many in every run, unlike the samples of a sound.
  mean divergence_;
  mean loss_before_;
  mean loss_after_;
  mean agreement_;
  mean cosine_;
};

}  // namespace graft::detail
