#pragma once

#include <graft/core/os/allocation.hpp>
#include <graft/core/tensor.hpp>
#include <graft/ops/signature.hpp>
#include <graft/ops/value_info.hpp>

#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace graft {

class thread_pool;

/// What a kernel needs from whoever runs it.
class kernel_host {
 public:
  virtual ~kernel_host() = default;

  virtual thread_pool& pool() = 0;
  /// A seed for a random operator. It depends on the run, on `key`, and on how often `key` was asked for,
  /// so two forms of one model draw the same numbers.
  virtual std::uint64_t draw_seed(std::uint64_t key) = 0;
  /// Runs a subgraph of the node. Fails once the run has made too many such calls, so no loop is endless.
  virtual std::vector<tensor> run_body(body which, std::vector<tensor> inputs) = 0;
  /// What is known of a subgraph's outputs without running it, for a loop of no trips.
  virtual std::vector<value_info> body_outputs(body which) = 0;
};

namespace detail {
struct call_frame {
  std::span<const attribute_value> attributes;
  std::span<const tensor> inputs;
  std::size_t output_count;
  kernel_host* host;
  byte_allocator allocate;
  std::vector<value_info> inferred = {};
  std::vector<tensor> outputs = {};
  std::vector<tensor> converted_inputs = {};
};
}  // namespace detail

/// What a kernel sees of a node. The shape function has accepted the inputs and shaped the outputs;
/// the kernel is not called if that leaves all of them empty.
///
/// Kernels compute in a few wide types: `read<T>` converts an input, and whatever is written is converted
/// to the output's own type afterwards.
class node_call {
 public:
  explicit node_call(detail::call_frame& frame) : frame_{&frame} {}

  [[nodiscard]] std::span<const attribute_value> attributes() const { return frame_->attributes; }
  [[nodiscard]] kernel_host& host() const { return *frame_->host; }
  [[nodiscard]] std::size_t input_count() const { return frame_->inputs.size(); }
  [[nodiscard]] std::size_t output_count() const { return frame_->output_count; }
  [[nodiscard]] bool has_input(std::size_t index) const {
    return index < input_count() && frame_->inputs[index];
  }

  [[nodiscard, gnu::noinline]] const tensor& input(std::size_t index) const {
    require(has_input(index), "input ", index, " is missing");
    return frame_->inputs[index];
  }
  /// Empty for an omitted input, which is how `invoke` and `evaluate` take one.
  [[nodiscard]] tensor input_or_none(std::size_t index) const {
    return has_input(index) ? input(index) : tensor{};
  }

  [[nodiscard]] const extents& shape(std::size_t index) const { return input(index).shape(); }

  /// An input's elements as `T`, valid for the whole call. Empty for an omitted input.
  template <class T>
  [[nodiscard]] std::span<const T> read(std::size_t index) const {
    const std::span<const std::byte> bytes = read_as(index, element_type_of<T>);
    return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
  }

  [[nodiscard]] element_type output_type(std::size_t index = 0) const { return frame_->inferred[index].type; }

  [[nodiscard, gnu::noinline]] extents output_shape(std::size_t index = 0) const {
    std::optional<extents> shape = frame_->inferred[index].fixed_shape();
    if (!shape) fail("the shape function did not fix the shape of output ", index);
    return *std::move(shape);
  }

  /// Uninitialized room for an output of the inferred shape, or of a `shape` that depends on the data.
  /// Every output in the signature may be written, also one that the node leaves out.
  template <class T>
  [[nodiscard]] std::span<T> write(std::size_t index = 0, const extents* shape = nullptr) const {
    const std::span<std::byte> bytes = write_as(index, element_type_of<T>, shape);
    return {reinterpret_cast<T*>(bytes.data()), bytes.size() / sizeof(T)};
  }

  /// Like `write`, for kernels that move elements without looking at them.
  [[nodiscard, gnu::noinline]] std::span<std::byte> write_as(std::size_t index, element_type type,
                                                             const extents* shape = nullptr) const {
    const tensor_buffer buffer{type, shape != nullptr ? *shape : output_shape(index), frame_->allocate};
    frame_->outputs[index] = buffer.share();
    return buffer.bytes();
  }

  void set_output(std::size_t index, tensor value) const { frame_->outputs[index] = std::move(value); }

 private:
  [[nodiscard, gnu::noinline]] std::span<const std::byte> read_as(std::size_t index,
                                                                  element_type type) const {
    if (!has_input(index)) return {};
    // A weight that lies unaligned in its file is copied on each run, which would be mostly page faults.
    const tensor readable = frame_->inputs[index].converted(type, os::allocate_huge_pages);
    return frame_->converted_inputs.emplace_back(readable).bytes();
  }

  detail::call_frame* frame_;
};

/// A `node_call` that also reads the attributes of `Op`, typed: `op[attr<"axis">]`.
template <class Op>
class call : public node_call {
 public:
  explicit call(const node_call& untyped) : node_call{untyped} {}

  template <fixed_string Name>
  auto operator[](attribute_name<Name> /*name*/) const {
    return read_attribute<Op, Name>(attributes());
  }

  template <class Enum, fixed_string Name>
  [[nodiscard]] Enum word(attribute_name<Name> /*name*/) const {
    return read_word<Enum, Op, Name>(attributes());
  }
};

}  // namespace graft
