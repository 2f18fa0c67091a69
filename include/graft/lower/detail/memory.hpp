#pragma once

#include <graft/lower/detail/lifetimes.hpp>
#include <graft/lower/detail/packing.hpp>
#include <graft/runtime/code.hpp>
#include <graft/runtime/device.hpp>

#include <algorithm>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

namespace graft::lower {
namespace detail {

inline void house(code::listing& listing, const block& b, std::size_t buffer, std::size_t offset) {
  for (const code::value_id id : b.values) {
    code::value& v = listing.values[id];
    v.home = code::storage::planned;
    v.buffer = static_cast<std::uint32_t>(buffer);
    v.offset = offset;
  }
}

inline void house_fixed(code::listing& listing, code::function& function, std::span<const block> blocks,
                        const step_order& order) {
  if (blocks.empty()) return;
  const packing arena = pack(blocks, order);
  for (std::size_t i = 0; i < blocks.size(); ++i)
    house(listing, blocks[i], function.buffers.size(), arena.offsets[i]);
  function.buffers.push_back({arena.size});
}

inline void house_growing(code::listing& listing, code::function& function, std::span<const block> blocks,
                          const step_order& order) {
  const packing slots = pack_in_slots(blocks, order);
  std::map<std::size_t, std::size_t> buffer_at;
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    const auto [slot, is_new] = buffer_at.emplace(slots.offsets[i], function.buffers.size());
    if (is_new) function.buffers.emplace_back();
    house(listing, blocks[i], slot->second, 0);
  }
}

}  // namespace detail

/// Lays the values of fixed shape out in one buffer for each function, and shares out growing buffers among
/// the rest. Two values share memory only if the order of the steps keeps them apart at any thread count.
inline void plan_memory(code::listing& listing, std::span<const aliasing> aliases) {
  const nominal_sizes sizes{listing.ports};
  for_each_function(listing, [&](code::function& function) {
    for (const code::step& s : function.steps) {
      if (aliases[s.outputs[0]] == aliasing::view) listing.values[s.outputs[0]].home = code::storage::view;
    }
    const step_order order{listing, function};
    lifetimes lives{listing, function, order, sizes};
    for (std::size_t i = 0; i < function.steps.size(); ++i) {
      if (aliases[function.steps[i].outputs[0]] == aliasing::in_place) lives.compute_in_place(i);
    }
    std::vector<block> blocks = lives.take();
    const auto growing =
        std::stable_partition(blocks.begin(), blocks.end(), [](const block& b) { return b.is_fixed; });
    detail::house_fixed(listing, function, {blocks.begin(), growing}, order);
    detail::house_growing(listing, function, {growing, blocks.end()}, order);
  });
}

}  // namespace graft::lower
