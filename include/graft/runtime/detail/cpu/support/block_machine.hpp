#pragma once

#include <graft/core/function_ref.hpp>
#include <graft/ops/detail/cluster_program.hpp>
#include <graft/runtime/detail/cpu/support/broadcast_blocks.hpp>
#include <graft/runtime/detail/cpu/support/ranges.hpp>
#include <graft/runtime/kernel.hpp>
#include <graft/simd/detail/tables/elementwise.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

namespace graft::cpu::detail {

/// Runs a sequence of elementwise steps, one block of the output at a time, so that the values between the
/// steps never leave the first-level cache.
class block_machine {
 public:
  using plan = broadcast_blocks;

  struct step {
    simd::detail::step_function function;
    std::array<ops::detail::cluster_operand, 3> operands;
  };

  [[gnu::noinline]] block_machine(std::size_t inputs, std::vector<step> steps)
      : inputs_{inputs}, steps_{std::move(steps)} {
    std::vector<std::size_t> last_reader(inputs + steps_.size());
    for (std::size_t i = 0; i < steps_.size(); ++i) {
      for (const ops::detail::cluster_operand& operand : steps_[i].operands) {
        if (operand.value >= 0) last_reader[to_size(operand.value)] = i;
      }
    }
    // A register is free after its last reader, not during it, since the two may differ in element size.
    std::vector<std::size_t> busy_until;
    for (std::size_t i = 0; i + 1 < steps_.size(); ++i) {
      const auto free =
          std::find_if(busy_until.begin(), busy_until.end(), [&](std::size_t end) { return end < i; });
      register_of_.push_back(to_size(free - busy_until.begin()));
      registers_ = std::max(registers_, register_of_.back() + 1);
      busy_until.resize(registers_);
      busy_until[register_of_.back()] = last_reader[inputs + i];
    }
  }

  [[nodiscard]] scratch_size scratch(const plan& blocks) const {
    return {.per_thread =
                values_offset(blocks) + (inputs_ + steps_.size()) * sizeof(simd::detail::step_operand)};
  }

  [[nodiscard]] std::size_t length() const { return steps_.size(); }

  void run(const plan& blocks, const kernel_call& call) const {
    run_on(
        blocks, call, [&](std::size_t input) { return call.inputs[input].data; }, call.output().data);
  }

  /// The same on other memory than the call's.
  [[gnu::noinline]] void run_on(const plan& blocks, const kernel_call& call,
                                function_ref<const std::byte*(std::size_t)> input, std::byte* output) const {
    const std::size_t cost = blocks.longest() * sizeof(float) * steps_.size();
    for_each_range(*call.pool, blocks.count(), cost, [&](std::size_t begin, std::size_t end) {
      std::byte* memory = call.thread_scratch();
      auto* values = reinterpret_cast<simd::detail::step_operand*>(memory + values_offset(blocks));
      for (std::size_t index = begin; index < end; ++index) {
        const broadcast_blocks::block block = blocks[index];
        for (std::size_t i = 0; i < inputs_; ++i) {
          std::byte* room = memory + registers_ * register_size + blocks.room_for(i);
          std::construct_at(values + i, blocks.read(block, i, input(i), room, index == begin));
        }
        for (std::size_t i = 0; i < steps_.size(); ++i) {
          std::byte* result = i + 1 < steps_.size() ? memory + register_of_[i] * register_size
                                                    : output + block.first * element_size(call.output().type);
          steps_[i].function(operands_of(steps_[i], values), result, block.size);
          std::construct_at(values + inputs_ + i, simd::detail::step_operand{result});
        }
      }
    });
  }

 private:
  static constexpr std::size_t register_size = broadcast_blocks::most_elements * sizeof(float);

  [[nodiscard]] std::size_t values_offset(const plan& blocks) const {
    return registers_ * register_size + blocks.room_for(inputs_);
  }

  static simd::detail::step_operands operands_of(const step& s, const simd::detail::step_operand* values) {
    const auto one = [&](const ops::detail::cluster_operand& operand) {
      return operand.value >= 0 ? values[operand.value]
                                : simd::detail::step_operand{&operand.immediate, true};
    };
    return {one(s.operands[0]), one(s.operands[1]), one(s.operands[2])};
  }

  std::size_t inputs_;
  std::vector<step> steps_;
  std::vector<std::size_t> register_of_;
  std::size_t registers_ = 0;
};

}  // namespace graft::cpu::detail
