#pragma once

#include <graft/measure/detail/made_up_shapes.hpp>
#include <graft/measure/detail/operator_names.hpp>
#include <graft/measure/made_up.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numbers>
#include <span>
#include <utility>

namespace graft {

template <class>
tensor made_up_tensor(element_type type, extents shape, std::uint64_t seed) {
  require(types::all.contains(type), "cannot make up ", type, " elements");
  const tensor_buffer buffer{element_type::float32, std::move(shape)};
  const std::span<float> values = buffer.values<float>();
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::uint64_t bits = detail::mix_seeds(seed, i);
    if (is_float(type)) {  // Box and Muller's transform.
      const float radius = std::sqrt(-2 * std::log(static_cast<float>((bits >> 40U) + 1) * 0x1p-24F));
      values[i] =
          radius * std::cos(static_cast<float>(bits & 0xffffffU) * 0x1p-23F * std::numbers::pi_v<float>);
    } else {
      values[i] = static_cast<float>(bits >> 63U);
    }
  }
  return buffer.share().converted(type);
}

namespace detail {

/// Collects the constants that an integer is compared with, and for an inequality their neighbours too.
inline void collect_compared(const ir::value& v, ints& found, int depth = 0) {
  constexpr int deepest = 8;
  for (const auto& [user, index] : v.uses()) {
    if (depth < deepest && index == 0 &&
        is_one_of(*user, {"Cast", "Identity", "Reshape", "Squeeze", "Unsqueeze"}))
      collect_compared(user->output(), found, depth + 1);
    if (user->op().is(trait::function_call) && !user->bodies().empty() &&
        index < user->bodies().back()->inputs().size())
      collect_compared(*user->bodies().back()->inputs()[index], found, depth);
    if (!is_one_of(*user, {"Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"}) || index > 1)
      continue;
    const ir::value* other = user->input(1 - index);
    if (other == nullptr || other->constant().size() != 1 || !types::all.contains(other->constant().type()))
      continue;
    const auto constant = other->constant().item<std::int64_t>();
    found.push_back(constant);
    if (!is_one_of(*user, {"Equal"}) && std::abs(static_cast<double>(constant)) < 0x1p62)
      found.insert(found.end(), {constant - 1, constant + 1});
  }
}

template <class>
ints values_to_cycle(const ir::value& input) {
  constexpr std::size_t longest = 32;
  ints values;
  if (input.declared->type != element_type::boolean) collect_compared(input, values);
  std::sort(values.begin(), values.end());
  values.erase(std::unique(values.begin(), values.end()), values.end());
  if (values.size() > longest) values.resize(longest);
  if (values.empty()) values.push_back(0);
  if (values.size() == 1) values.push_back(values[0] == 1 ? 0 : 1);
  return values;
}

}  // namespace detail

template <class>
std::vector<made_up_inputs::shapes> made_up_inputs::candidate_shapes() const {
  return detail::shape_proposals{ports_}.first_guesses();
}

template <class>
std::vector<made_up_inputs::shapes> made_up_inputs::variations(const shapes& base, std::size_t most) const {
  return detail::shape_proposals{ports_}.variations(base, most);
}

}  // namespace graft
