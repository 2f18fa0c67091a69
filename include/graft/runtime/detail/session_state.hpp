#pragma once

#include <graft/ops/carry.hpp>
#include <graft/runtime/detail/slot.hpp>

#include <cstddef>
#include <span>
#include <vector>

namespace graft::detail {

/// The outputs that a session carries into its next run. Each stays in the memory that it was computed in.
class session_state {
 public:
  struct entry {
    std::size_t output;
    std::size_t input;
    slot kept = {};  ///< Without a type until a stream has started.
    slot next = {};  ///< Only while a run ends.
  };

  session_state(const model_interface& ports, const std::vector<carry>& carries)
      : start_{ports, carries}, by_input_(ports.inputs.size()), is_carried_(ports.outputs.size()) {
    entries_.reserve(carries.size());
    for (const carry& each : carries) {
      entry& added =
          entries_.emplace_back(entry{to_size(find_named(ports.outputs, each.output) - ports.outputs.data()),
                                      to_size(find_named(ports.inputs, each.input) - ports.inputs.data())});
      by_input_[added.input] = &added;
      is_carried_[added.output] = true;
    }
  }
  session_state(const session_state&) = delete;
  session_state& operator=(const session_state&) = delete;
  ~session_state() = default;

  [[nodiscard]] std::span<entry> entries() { return entries_; }
  /// Null unless something is carried into this input.
  [[nodiscard]] const entry* of_input(std::size_t index) const { return by_input_[index]; }
  [[nodiscard]] bool carries_output(std::size_t index) const { return is_carried_[index]; }

  /// `inputs` and, for each carried one that they lack, the zeros that a stream starts from.
  [[nodiscard]] named_tensors with_zeros(named_tensors inputs) const {
    return start_.inputs_for({std::move(inputs)});
  }

  void reset() {
    for (entry& each : entries_) each = {each.output, each.input};
  }

 private:
  carried_state start_;
  std::vector<entry> entries_;
  std::vector<const entry*> by_input_;
  std::vector<bool> is_carried_;
};

}  // namespace graft::detail
