#pragma once

#include <graft/runtime/code.hpp>
#include <graft/runtime/detail/step_order.hpp>
#include <graft/runtime/detail/structure.hpp>
#include <graft/runtime/device.hpp>

#include <cstddef>
#include <memory>
#include <mutex>
#include <vector>

namespace graft::detail {

/// A step with its names resolved.
struct linked_step {
  const code::step* code = nullptr;
  const device* target = nullptr;               ///< Null for `reference`.
  code::value_id overwritten = code::no_value;  ///< The input on which the plan lays its first output.
  bool follows_shapes = false;                  ///< Its outputs change only when some shape does.

  // Set when the weights are loaded.
  const kernel_descriptor* kernel = nullptr;              ///< Null runs the operator's `compute`.
  std::shared_ptr<const loaded_kernel> loaded = nullptr;  ///< Steps that apply one layer share it.

  [[nodiscard]] bool has(aliasing kind) const { return kernel != nullptr && kernel->aliases == kind; }
};

struct linked_function {
  const code::function* code = nullptr;
  std::vector<linked_step> steps = {};
  std::vector<task> tasks = {};
  std::size_t streams = 1;
};

/// A constant, or a value that was computed at load.
struct invariant_value {
  element_type type = element_type::unknown;
  extents shape = {};
  tensor elements = {};  ///< None once every kernel that reads it has absorbed it.

  static invariant_value of(const tensor& value) { return {value.type(), value.shape(), value}; }
};

/// What the sessions of one program share. Nothing changes once `is_loaded` is set.
class linked_program {
 public:
  std::shared_ptr<code::listing> listing;  ///< It loses its weights if nobody is left to ask for them.
  std::vector<device> devices;
  std::vector<value_origin> origins;
  std::vector<linked_step> hoisted;
  std::vector<linked_function> functions;

  std::mutex loading;
  bool is_loaded = false;
  std::vector<invariant_value> invariants;  ///< By value.
};

}  // namespace graft::detail
