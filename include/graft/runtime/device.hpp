#pragma once

#include <graft/runtime/kernel.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace graft {

/// How a kernel's first output may share memory with its inputs.
enum class aliasing : std::uint8_t {
  none,
  in_place,  ///< It may be given the memory of any input of its own type and shape that nothing reads later.
  view,      ///< It is the bytes of the first input, so there is nothing to run.
};

/// A kernel type, erased. The type has these members, of which the last four are optional:
///
///     using op = ops::softmax;
///     static constexpr std::string_view name = "softmax_rows";
///     static bool accepts(request<op> node);
///     explicit softmax_kernel(request<op> node);           // At load.
///     plan prepare(const kernel_call& call) const;         // When shapes change. Returns any type.
///     void run(const plan&, const kernel_call& call) const;
///     scratch_size scratch(const plan&) const;
///     bool absorbs(std::size_t input) const;               // See `loaded_kernel`.
///     static constexpr aliasing aliases = aliasing::in_place;
///     static constexpr std::size_t first_parameter = 1;
///
/// A view has only `op`, `name`, `accepts` and `aliases`.
struct kernel_descriptor {
  std::uint64_t op_id = 0;
  std::string_view name;
  aliasing aliases = aliasing::none;
  /// `prepare` reads the data of the inputs from this one on, and so runs again when that changes.
  std::size_t first_parameter = std::numeric_limits<std::size_t>::max();
  bool (*accepts)(const node_request&) = nullptr;
  std::unique_ptr<loaded_kernel> (*load)(const node_request&) = nullptr;
};

namespace detail {

template <class Kernel>
class erased_kernel final : public loaded_kernel {
 public:
  explicit erased_kernel(const node_request& node) : kernel_{request<typename Kernel::op>{node}} {}

  [[nodiscard]] bool absorbs([[maybe_unused]] std::size_t input) const override {
    if constexpr (requires { kernel_.absorbs(input); }) return kernel_.absorbs(input);
    return false;
  }

  [[nodiscard]] std::unique_ptr<prepared_kernel> prepare(const kernel_call& call) const override {
    // Cheaper to compile than make_unique.
    return std::unique_ptr<prepared_kernel>{new prepared{kernel_, call}};
  }

 private:
  class prepared final : public prepared_kernel {
   public:
    prepared(const Kernel& kernel, const kernel_call& call) : kernel_{&kernel}, plan_{kernel.prepare(call)} {}

    [[nodiscard]] scratch_size scratch() const override {
      if constexpr (requires { kernel_->scratch(plan_); }) return kernel_->scratch(plan_);
      return {};
    }
    void run(const kernel_call& call) const override { kernel_->run(plan_, call); }

   private:
    const Kernel* kernel_;
    decltype(std::declval<const Kernel&>().prepare(kernel_call{})) plan_;
  };

  Kernel kernel_;
};

template <class Kernel>
constexpr kernel_descriptor describe_kernel() {
  using op = typename Kernel::op;
  kernel_descriptor described{id_of<op>, Kernel::name};
  described.accepts = [](const node_request& node) { return Kernel::accepts(request<op>{node}); };
  if constexpr (requires { Kernel::aliases; }) described.aliases = Kernel::aliases;
  if constexpr (requires { Kernel::first_parameter; }) described.first_parameter = Kernel::first_parameter;
  if constexpr (!requires { requires Kernel::aliases == aliasing::view; }) {
    described.load = [](const node_request& node) {
      return std::unique_ptr<loaded_kernel>{new erased_kernel<Kernel>{node}};
    };
  }
  return described;
}

template <class... Kernels>
inline constexpr std::array<kernel_descriptor, sizeof...(Kernels)> kernel_table{
    describe_kernel<Kernels>()...};

}  // namespace detail

/// What `kernels` makes.
using kernel_set = std::span<const kernel_descriptor>;

/// Kernel types as a set. Of those that accept a node, the first gets it.
template <class... Kernels>
constexpr kernel_set kernels() {
  return detail::kernel_table<Kernels...>;
}

/// A named choice of kernels, which work on the host's memory. Compiling places each node on the first device
/// that accepts it, and a program stores that device's name.
struct device {
  std::string_view name;
  std::vector<kernel_set> sets = {};

  /// Null if no kernel accepts the node.
  [[nodiscard]] const kernel_descriptor* find(const node_request& node) const {
    for (const kernel_set set : sets) {
      for (const kernel_descriptor& kernel : set) {
        if (kernel.op_id == node.op->id && kernel.accepts(node)) return &kernel;
      }
    }
    return nullptr;
  }
};

/// The device without kernels of its own: it takes any node, and runs its operator's `compute`.
inline constexpr std::string_view reference_device_name = "reference";

/// Graft's tuned kernels. <graft/runtime/cpu.hpp> defines it.
template <class = void>
const device& cpu_device();

}  // namespace graft
