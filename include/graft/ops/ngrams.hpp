#pragma once

#include <graft/ops/call.hpp>
#include <graft/ops/detail/shape_checks.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>

namespace graft::ops {

/// On integers only.
struct tf_idf_vectorizer {
  static constexpr auto signature =
      standard("TfIdfVectorizer")
          .since(9)
          .inputs(port("X", "T"))
          .outputs(port("Y", types::float32))
          .types(type_variable("T", types::indices))
          .attributes(required_attribute<std::int64_t>("max_gram_length"),
                      required_attribute<std::int64_t>("max_skip_count"),
                      required_attribute<std::int64_t>("min_gram_length"),
                      required_attribute<std::string>("mode").among("TF|IDF|TFIDF"),
                      required_attribute<ints>("ngram_counts"), required_attribute<ints>("ngram_indexes"),
                      optional_attribute<ints>("pool_int64s"), optional_attribute<strings>("pool_strings"),
                      optional_attribute<floats>("weights"));

  static void infer(inference<tf_idf_vectorizer> op) {
    require(op[attr<"min_gram_length">] > 0 && op[attr<"min_gram_length">] <= op[attr<"max_gram_length">] &&
                op[attr<"max_skip_count">] >= 0,
            "the lengths of n-grams must be positive and ascend, and max_skip_count cannot be negative");
    std::int64_t last = -1;
    for (const std::int64_t index : op[attr<"ngram_indexes">]) {
      require(index >= 0, "ngram_indexes has the negative entry ", index);
      last = std::max(last, index);
    }
    op.output().shape.emplace(op.shape(0, op.shape(0).size() == 1 ? 1 : 2)).back() = checked_add(last, 1);
  }

  static void compute(call<tf_idf_vectorizer> op) {
    const std::span<const std::int64_t> x = op.read<std::int64_t>(0);
    const std::span<float> y = op.write<float>();
    const std::size_t length = to_size(op.shape(0).back());
    const std::size_t width = to_size(op.output_shape().back());
    const ints indexes = op[attr<"ngram_indexes">];
    const std::string mode = op[attr<"mode">];
    const floats weights = mode == "TF" ? floats{} : op[attr<"weights">].value_or(floats{});
    const std::map<ints, std::size_t> pool = pool_of(op);
    require(pool.size() == indexes.size() && (weights.empty() || weights.size() == indexes.size()),
            "the pool has ", pool.size(), " different n-grams, which does not suit ngram_indexes or weights");

    const std::size_t shortest = to_size(op[attr<"min_gram_length">]);
    const std::size_t longest =
        std::min(to_size(op[attr<"max_gram_length">]), op[attr<"ngram_counts">].size());
    const std::size_t widest_step = std::min(to_size(op[attr<"max_skip_count">]) + 1, length);
    std::fill(y.begin(), y.end(), 0.0F);
    ints gram;
    for (std::size_t start = 0; start < x.size(); ++start) {
      const std::size_t line = start / length;
      for (std::size_t step = 1; step <= widest_step; ++step) {
        gram.clear();
        for (std::size_t i = start; i < (line + 1) * length && gram.size() < longest; i += step) {
          gram.push_back(x[i]);
          const auto found = pool.find(gram);
          // A single item has nothing to skip, so it counts only once.
          if (found == pool.end() || gram.size() < shortest || (gram.size() == 1 && step > 1)) continue;
          float& count = y[line * width + to_size(indexes[found->second])];
          count = (mode == "IDF" ? 0 : count) + (weights.empty() ? 1 : weights[found->second]);
        }
      }
    }
  }

 private:
  /// Each n-gram with its place in the pool.
  static std::map<ints, std::size_t> pool_of(call<tf_idf_vectorizer> op) {
    const ints items = op[attr<"pool_int64s">].value_or(ints{});
    const ints starts = op[attr<"ngram_counts">];
    std::map<ints, std::size_t> pool;
    for (std::size_t i = 0; i < starts.size(); ++i) {
      const std::int64_t n = to_int(i) + 1;
      const std::int64_t end = i + 1 < starts.size() ? starts[i + 1] : to_int(items.size());
      require(starts[i] >= 0 && starts[i] <= end && end <= to_int(items.size()) && (end - starts[i]) % n == 0,
              "ngram_counts is ", starts, ", which does not suit a pool of ", items.size(), " integers");
      for (std::int64_t at = starts[i]; at < end; at += n)
        pool.emplace(ints(items.begin() + at, items.begin() + at + n), pool.size());
    }
    return pool;
  }
};

using ngrams_family = family<tf_idf_vectorizer>;

}  // namespace graft::ops
