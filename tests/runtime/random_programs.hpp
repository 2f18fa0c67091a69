#pragma once

#include <algorithm>
#include <cstdint>
#include <random>
#include <vector>

#include "probe_device.hpp"

namespace graft::test {

/// Random steps on random streams, with each value put at the first random place that linking accepts.
inline probing random_program(std::mt19937& dice, bool is_planned) {
  probing a;
  a.listing.main.buffers = {{256}, {}, {}};
  std::vector<assembler::id> values{a.input("x", {16}), a.input("y", {16})};
  const auto recent = [&] {
    return values[values.size() - 1 - dice() % std::min<std::size_t>(values.size(), 4)];
  };
  for (int i = 0; i < 24; ++i) {
    const std::size_t kind = dice() % 6;
    values.push_back(kind == 0 ? a.add("Identity", {recent()}, view_value())
                               : a.add(kind < 4    ? "Add"
                                       : kind == 4 ? "Sub"
                                                   : "Max",
                                       {recent(), recent()}));
    a.last().stream = static_cast<std::uint32_t>(dice() % 3);
  }
  for (const char* name : {"a", "b", "c"}) a.output(name, recent());
  for (std::size_t v = 2; is_planned && v < values.size(); ++v) {
    code::value& value = a.listing.values[values[v]];
    for (int attempt = 0; attempt < 3 && value.home == code::storage::own; ++attempt) {
      const auto buffer = static_cast<std::uint32_t>(dice() % 3);
      value = planned({16}, buffer == 0 ? dice() % 4 * 64 : 0, buffer);
      try {
        static_cast<void>(a.link());
      } catch (const error&) {
        value = {element_type::float32};
      }
    }
  }
  return a;
}

inline named_tensors random_inputs(std::mt19937& dice) {
  named_tensors inputs;
  for (const char* name : {"x", "y"}) {
    std::vector<float> elements(16);
    for (float& each : elements) each = static_cast<float>(dice() % 100);
    inputs.push_back({name, floats_of(elements)});
  }
  return inputs;
}

}  // namespace graft::test
