#pragma once

#include <graft/runtime/detail/entry_points.hpp>
#include <graft/runtime/options.hpp>
#include <graft/runtime/program.hpp>

#ifndef GRAFT_COMPILED
#include <graft/runtime/detail/decoder/decoder_runner.hpp>
#endif

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>

namespace graft {

/// Runs a language model token by token, and holds its cache. Give each thread its own.
///
/// The model has the inputs `input_ids` and `past_key_values.*`, and the outputs `logits` and `present.*`.
/// Its mask and its positions are filled in.
class decoder_session {
 public:
  /// Fails if the program is no such model.
  template <class = void>
  explicit decoder_session(program p, decoder_options options = {})
      : program_{std::move(p)},
        runner_{detail::make_decoder_runner(program_.state_.linked, std::move(options))} {}

  /// The names, types and shapes of the model's inputs and outputs.
  [[nodiscard]] const model_interface& ports() const noexcept { return program_.ports(); }

  /// Appends tokens of shape [batch, count], and returns logits of shape [batch, 1 or count, vocabulary].
  /// After an error the cache is as it was.
  tensor feed(const tensor& tokens, decoder_logits wanted = decoder_logits::last) {
    return runner_->feed(tokens, wanted);
  }

  /// The same for one sequence.
  tensor feed(std::span<const std::int64_t> tokens, decoder_logits wanted = decoder_logits::last) {
    return feed(tensor::of({1, std::ssize(tokens)}, ints{tokens.begin(), tokens.end()}), wanted);
  }

  /// Gives other inputs for all later runs, such as an encoder's states, or a mask of your own for a padded
  /// batch.
  void set_inputs(named_tensors inputs) { runner_->set_inputs(std::move(inputs)); }

  /// How many tokens of each sequence the cache holds.
  [[nodiscard]] std::size_t length() const { return runner_->length(); }

  /// Forgets all but the first `length` tokens.
  void rewind(std::size_t length) { runner_->rewind(length); }

  /// Forgets all tokens.
  void reset() { rewind(0); }

 private:
  program program_;
  std::unique_ptr<detail::decoder_runner> runner_;
};

}  // namespace graft
