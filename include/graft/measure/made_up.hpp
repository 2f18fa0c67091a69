#pragma once

#include <graft/core/detail/seeds.hpp>
#include <graft/ir/evaluator.hpp>
#include <graft/ir/interface.hpp>
#include <graft/ir/model.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace graft {

/// Standard normal floats, or integers and booleans that are 0 or 1.
template <class = void>
tensor made_up_tensor(element_type type, extents shape, std::uint64_t seed);

namespace detail {

/// The values that an integer or boolean scalar takes in turn, so that every branch on it runs.
template <class = void>
ints values_to_cycle(const ir::value& input);

}  // namespace detail

/// Inputs for a model, made up from a seed. Inputs that have a default keep it.
class made_up_inputs {
 public:
  /// The shape of each input, in the order of `ports()`.
  using shapes = std::vector<extents>;

  /// `declared` may fix sizes that the model leaves free. Fails on an input of unknown rank, or no tensor of
  /// numbers.
  made_up_inputs(const model& m, const std::vector<interface_port>& declared, std::uint64_t seed)
      : seed_{seed} {
    name_index by_name{declared};
    for (const ir::value* input : m.graph().inputs()) {
      const interface_port* port = by_name.find(input->name, ports_.size());
      if (port == nullptr || port->has_default) continue;
      require(types::all.contains(port->type), "cannot make up the input '", port->name, "' of type ",
              port->type);
      if (!port->shape) fail("cannot make up the input '", port->name, "', whose rank is not declared");
      const bool cycles = !is_float(port->type) && same(product(*port->shape), 1);
      ports_.push_back(*port);
      cycles_.push_back(cycles ? detail::values_to_cycle(*input) : ints{});
    }
  }
  explicit made_up_inputs(const model& m, std::uint64_t seed = 0)
      : made_up_inputs{m, interface_of(m).inputs, seed} {}

  [[nodiscard]] const std::vector<interface_port>& ports() const { return ports_; }

  /// Shapes to try until the model takes one. Free leading dimensions are 2 and the others 16, then 256; the
  /// rest vary one dimension at a time.
  template <class = void>
  [[nodiscard]] std::vector<shapes> candidate_shapes() const;

  /// About `most` shapes that differ from `base` in one axis, or in the axes of one name. Some are 0 or 1.
  template <class = void>
  [[nodiscard]] std::vector<shapes> variations(const shapes& base, std::size_t most) const;

  /// After this many runs each integer scalar has taken all of its values.
  [[nodiscard]] std::size_t period() const {
    std::size_t longest = 1;
    for (const ints& cycle : cycles_) longest = std::max(longest, cycle.size());
    return longest;
  }

  [[nodiscard]] named_tensors make(const shapes& sizes, std::size_t run_number) const {
    std::size_t room = limits::made_up_elements;
    for (const extents& shape : sizes) {
      require_within_limit(element_count(shape) <= room, "made-up inputs would have more than ",
                           limits::made_up_elements, " elements");
      room -= element_count(shape);
    }
    named_tensors inputs;
    for (std::size_t i = 0; i < ports_.size(); ++i) {
      const std::uint64_t seed = detail::mix_seeds(seed_, hash_name(ports_[i].name));
      inputs.push_back({ports_[i].name, cycles_[i].empty() ? drawn(ports_[i], sizes[i], seed, run_number)
                                                           : cycled(i, sizes[i], seed, run_number)});
    }
    return inputs;
  }

 private:
  /// A few floats are often settings, such as a speed, that make a run endless if they are near 0. In the
  /// first run, which tells what the others may cost, they are near 1.
  static tensor drawn(const interface_port& port, const extents& shape, std::uint64_t seed,
                      std::size_t run_number) {
    constexpr std::size_t most_settings = 4;
    tensor normal = made_up_tensor(port.type, shape, detail::mix_seeds(seed, run_number));
    if (run_number > 0 || !is_float(port.type) || normal.size() > most_settings) return normal;
    floats settings = normal.to_vector<float>();
    for (float& x : settings) x = 1 + x / 8;
    return tensor::of(shape, settings).converted(port.type);
  }

  /// Each round starts somewhere else, so that two scalars do not move in step.
  [[nodiscard]] tensor cycled(std::size_t input, const extents& shape, std::uint64_t seed,
                              std::size_t run_number) const {
    const ints& values = cycles_[input];
    const std::size_t start = detail::mix_seeds(seed, run_number / values.size()) % values.size();
    return tensor::of<std::int64_t>(shape, {values[(start + run_number) % values.size()]})
        .converted(ports_[input].type);
  }

  std::uint64_t seed_;
  std::vector<interface_port> ports_;
  std::vector<ints> cycles_;  ///< Empty for an input that is drawn at random.
};

}  // namespace graft

#ifndef GRAFT_COMPILED
#include <graft/measure/detail/made_up_values.hpp>
#endif
