#pragma once

#include <graft/core/thread_pool.hpp>
#include <graft/ops/descriptor.hpp>
#include <graft/runtime/view.hpp>

#include <cstddef>
#include <memory>
#include <optional>
#include <span>

/// What a device's kernel sees in its three phases: at load, when shapes change, and on each run.
namespace graft {

/// What is known of a node's input or output before the program runs.
struct operand {
  element_type type = element_type::unknown;
  std::optional<std::size_t> rank = std::nullopt;
  /// The same on every run: a stored constant, or a value that is computed at load.
  bool invariant = false;
  /// The elements of an invariant input, at any alignment. Only a kernel's constructor can count on them.
  tensor value = {};

  /// False where it is omitted.
  explicit operator bool() const noexcept { return type != element_type::unknown; }
};

/// A node that is offered to a device.
struct node_request {
  const op_descriptor* op = nullptr;
  std::span<const attribute_value> attributes = {};
  std::span<const operand> inputs = {};
  std::span<const operand> outputs = {};
  thread_pool* pool = &thread_pool::serial();  ///< For packing weights.

  [[nodiscard]] operand input(std::size_t index) const {
    return index < inputs.size() ? inputs[index] : operand{};
  }
};

/// A `node_request` that also reads the attributes of `Op`, typed: `node[attr<"axis">]`.
template <class Op>
struct request : node_request {
  template <fixed_string Name>
  auto operator[](attribute_name<Name> /*name*/) const {
    return read_attribute<Op, Name>(attributes);
  }

  template <class Enum, fixed_string Name>
  [[nodiscard]] Enum word(attribute_name<Name> /*name*/) const {
    return read_word<Enum, Op, Name>(attributes);
  }
};

/// Bytes of working memory, which the executor lends for each run, aligned to 64.
struct scratch_size {
  std::size_t shared = 0;
  std::size_t per_thread = 0;
};

/// The operands of one run. The operator's shape function has accepted the inputs and shaped the outputs, and
/// not all outputs are empty.
struct kernel_call {
  std::span<const tensor_view> inputs = {};
  std::span<const mutable_view> outputs = {};
  thread_pool* pool = &thread_pool::serial();
  std::byte* shared_scratch = nullptr;
  std::span<std::byte* const> scratch_by_seat = {};

  [[nodiscard]] tensor_view input(std::size_t index) const {
    return index < inputs.size() ? inputs[index] : tensor_view{};
  }
  [[nodiscard]] const mutable_view& output(std::size_t index = 0) const { return outputs[index]; }

  /// The calling thread's own scratch. Any loop on `pool` may reuse it, so it keeps nothing across one.
  [[nodiscard]] std::byte* thread_scratch() const { return scratch_by_seat[pool->seat()]; }
};

/// A kernel made ready for one set of shapes. Each session has its own.
class prepared_kernel {
 public:
  virtual ~prepared_kernel() = default;
  [[nodiscard]] virtual scratch_size scratch() const = 0;
  /// Allocates nothing, and writes the same bytes at any thread count.
  virtual void run(const kernel_call& call) const = 0;
};

/// A node's kernel with its packed weights. It never changes, so all sessions share it.
class loaded_kernel {
 public:
  virtual ~loaded_kernel() = default;
  /// Whether it has copied what it needs of this invariant input, whose data it is then not given again.
  [[nodiscard]] virtual bool absorbs(std::size_t input) const = 0;
  /// Reads only the call's types, shapes and `pool`, and the data of inputs that are parameters.
  [[nodiscard]] virtual std::unique_ptr<prepared_kernel> prepare(const kernel_call& call) const = 0;
};

}  // namespace graft
