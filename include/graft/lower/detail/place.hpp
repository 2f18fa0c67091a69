#pragma once

#include <graft/core/spelling.hpp>
#include <graft/lower/detail/walk.hpp>
#include <graft/lower/options.hpp>
#include <graft/ops/internal.hpp>
#include <graft/ops/standard.hpp>
#include <graft/runtime/code.hpp>
#include <graft/runtime/cpu.hpp>

#include <algorithm>
#include <span>
#include <string>
#include <vector>

namespace graft::lower {

/// The devices with kernels of their own, in the order in which they are offered a node.
inline std::vector<const device*> devices_in_order(const lowering_options& options, const device& cpu) {
  std::vector<const device*> devices;
  devices.reserve(options.devices.size() + 1);
  for (const device& own : options.devices) devices.push_back(&own);
  if (options.default_device == reference_device_name) return devices;
  require(options.default_device == cpu.name, "there is no default device '", options.default_device,
          "'; the choices are '", cpu.name, "' and '", reference_device_name, '\'');
  devices.push_back(&cpu);
  return devices;
}

namespace detail {

/// Fails on a name that is no operator, which would otherwise silently match nothing.
inline void require_operator(const code::listing& listing, const std::string& name) {
  bool found = standard_operators().find({}, name) != nullptr ||
               internal_operators().find(internal_domain, name) != nullptr;
  for_each_function(listing, [&](const code::function& function) {
    for (const code::step& s : function.steps) found = found || s.op->name == name;
  });
  if (!found)
    fail("no operator is named '", name, '\'',
         did_you_mean(name, standard_operators().members(), &op_descriptor::name));
}

class placer {
 public:
  placer(const code::listing& listing, const lowering_options& options, const device& cpu)
      : listing_{&listing},
        on_reference_{options.on_reference},
        devices_{devices_in_order(options, cpu)},
        invariant_{code::invariant_values(listing)} {}

  /// Returns how the chosen kernel may share memory.
  aliasing place(code::step& s) const {
    s.device = reference_device_name;
    if (!is_offered(s)) return aliasing::none;
    const std::vector<operand> inputs = operands(s.inputs);
    const std::vector<operand> outputs = operands(s.outputs);
    for (const device* candidate : devices_) {
      if (const kernel_descriptor* kernel = candidate->find({s.op, s.attributes, inputs, outputs})) {
        s.device = candidate->name;
        return kernel->aliases;
      }
    }
    return aliasing::none;
  }

 private:
  /// A kernel would take an operand of unknown type for an omitted one.
  [[nodiscard]] bool is_offered(const code::step& s) const {
    const auto is_typed = [&](code::value_id id) {
      return id == code::no_value || listing_->values[id].type != element_type::unknown;
    };
    return s.bodies.empty() && std::all_of(s.inputs.begin(), s.inputs.end(), is_typed) &&
           std::all_of(s.outputs.begin(), s.outputs.end(), is_typed) &&
           std::find(on_reference_.begin(), on_reference_.end(), s.op->name) == on_reference_.end();
  }

  [[nodiscard]] std::vector<operand> operands(std::span<const code::value_id> ids) const {
    std::vector<operand> all(ids.size());
    for (std::size_t i = 0; i < ids.size(); ++i) {
      if (ids[i] == code::no_value) continue;
      const code::value& v = listing_->values[ids[i]];
      all[i] = {v.type, v.shape ? std::optional{v.shape->size()} : std::nullopt, invariant_[ids[i]],
                v.constant};
    }
    return all;
  }

  const code::listing* listing_;
  std::span<const std::string> on_reference_;
  std::vector<const device*> devices_;
  std::vector<bool> invariant_;
};

}  // namespace detail

/// Gives each step to the first device that accepts it. Returns, by value, how it may share the memory of its
/// step's inputs.
inline std::vector<aliasing> place(code::listing& listing, const lowering_options& options,
                                   const device& cpu) {
  for (const std::string& name : options.on_reference) detail::require_operator(listing, name);
  const detail::placer placer{listing, options, cpu};
  std::vector<aliasing> aliases(listing.values.size());
  const auto place_all = [&](code::function& function) {
    for (code::step& s : function.steps) {
      try {
        aliases[s.outputs[0]] = placer.place(s);
      } catch (const error& e) {
        throw e.at_node(to_string(s));
      }
    }
  };
  place_all(listing.load);
  for_each_function(listing, place_all);
  return aliases;
}

}  // namespace graft::lower
