#pragma once

#include <graft/ir/evaluator.hpp>
#include <graft/ir/interface.hpp>
#include <graft/ir/model.hpp>
#include <graft/measure/compare_options.hpp>
#include <graft/measure/comparison.hpp>
#include <graft/measure/made_up.hpp>
#include <graft/measure/runnable.hpp>
#include <graft/measure/verdict.hpp>

#include <memory>
#include <utility>

namespace graft {

/// The interface of `a`, with the sizes fixed that only `b` fixes, so that the same inputs suit both.
template <class = void>
model_interface common_interface(const model& a, const model& b);

namespace detail {

class comparer;

template <class = void>
std::shared_ptr<comparer> make_comparer(const runnable& original, model_interface ports,
                                        compare_options options);

template <class = void>
comparison compare_with(comparer& with, const runnable& candidate);

}  // namespace detail

/// A model as it was, to compare changed forms of it with. It keeps its own copy, and up to 64 MB of its
/// outputs, so that further comparisons run only the changed model.
///
///     baseline before{m, {.lossless = true}};
///     rewrite(m);
///     const verdict v = judge_lossless(before.compare(m));
class baseline {
 public:
  /// Runs nothing yet.
  explicit baseline(const runnable& original, compare_options options = {})
      : comparer_{detail::make_comparer(original, interface_of(original.source), std::move(options))} {}

  /// What keeps either model from running is part of the result. Only samples that cannot be read, or do not
  /// fit the original's inputs, are an error. Changed subgraphs are found by comparing the two models.
  [[nodiscard]] comparison compare(const runnable& changed) {
    return detail::compare_with(*comparer_, changed);
  }

 private:
  std::shared_ptr<detail::comparer> comparer_;
};

/// Runs both models on the same inputs, and measures how far the outputs of `after` are from those of
/// `before`.
inline comparison compare(const runnable& before, const runnable& after, compare_options options = {}) {
  return detail::compare_with(
      *detail::make_comparer(before, common_interface(before.source, after.source), std::move(options)),
      after);
}

}  // namespace graft

#ifndef GRAFT_COMPILED
#include <graft/measure/detail/comparer.hpp>
#endif
