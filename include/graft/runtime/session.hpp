#pragma once

#include <graft/runtime/detail/entry_points.hpp>
#include <graft/runtime/options.hpp>
#include <graft/runtime/program.hpp>
#include <graft/runtime/view.hpp>

#ifndef GRAFT_COMPILED
#include <graft/runtime/detail/runner.hpp>
#endif

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

namespace graft {

/// The caller's own elements as an input or an output of a run. `shape` must outlive the view.
template <class T>
tensor_view input_view(const T* elements, std::span<const std::int64_t> shape) {
  return {element_type_of<T>, shape, reinterpret_cast<const std::byte*>(elements)};
}
/// The same, to be written.
template <class T>
mutable_view output_view(T* elements, std::span<const std::int64_t> shape) {
  return {element_type_of<T>, shape, reinterpret_cast<std::byte*>(elements)};
}

/// Runs a program, one run at a time, and holds the memory for that. Give each thread its own.
///
/// A program's first session runs its load-time steps and packs its weights, which all its sessions share.
class session {
 public:
  template <class = void>
  explicit session(program p, session_options options = {})
      : program_{std::move(p)}, runner_{detail::make_runner(program_.state_.linked, std::move(options))} {}

  /// The names, types and shapes of the inputs and outputs.
  [[nodiscard]] const model_interface& ports() const noexcept { return program_.ports(); }

  /// The outputs, in the model's order. Inputs may come in any order.
  named_tensors run(const named_tensors& inputs) { return run(inputs, runs_++); }

  /// Random operators draw by the seed and `run_number`, which the other overloads count up from 0.
  named_tensors run(const named_tensors& inputs, std::uint64_t run_number) {
    return runner_->run(inputs, run_number);
  }

  /// Runs on the caller's buffers, given in the order of `ports()`. An empty view asks for an input's
  /// carried state or default, and leaves a carried output to the session. Any other output must have the
  /// type and shape of its result, and overlap no other buffer.
  void run(std::span<const tensor_view> inputs, std::span<const mutable_view> outputs) {
    runner_->run(inputs, outputs, runs_++);
  }

  /// The outputs as a run on these inputs would make them, without that run. An input needs no elements, but
  /// those of a short one may decide a shape. A size that only a run can tell is unknown.
  [[nodiscard]] std::vector<interface_port> output_shapes(std::span<const tensor_view> inputs) const {
    return runner_->output_shapes(inputs);
  }

  /// Forgets what `session_options::carries` has kept, so that the next run starts a stream.
  void reset_state() { runner_->reset_state(); }

 private:
  program program_;
  std::unique_ptr<detail::runner> runner_;
  std::uint64_t runs_ = 0;
};

}  // namespace graft
