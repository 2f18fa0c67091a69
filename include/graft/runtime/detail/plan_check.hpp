#pragma once

#include <graft/runtime/code.hpp>
#include <graft/runtime/detail/step_order.hpp>
#include <graft/runtime/detail/structure.hpp>

#include <cstddef>
#include <iterator>
#include <map>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

namespace graft::detail {

/// Far above any memory, and far below where sums of sizes overflow.
inline constexpr std::size_t largest_block = std::size_t{1} << 46U;

/// The bytes that a value in a buffer of fixed size takes.
inline std::size_t planned_size(const code::value& v) {
  const std::optional<extents> shape = v.shape ? to_extents(*v.shape) : std::nullopt;
  if (!shape || bit_width(v.type) == 0) fail("a value of unknown size is planned in a buffer of fixed size");
  return byte_size(v.type, element_count(*shape));
}

/// Proves that, in whichever order a function's streams run, no step overwrites a value that is still needed.
class plan_check {
 public:
  plan_check(const code::listing& listing, const program_structure& structure, std::size_t number,
             const step_order& order)
      : listing_{&listing},
        origins_{structure.origins},
        function_{&function_at(listing, number)},
        order_{&order},
        tenants_(function_->buffers.size()) {
    for (const code::buffer& b : function_->buffers)
      require(b.size.value_or(0) < largest_block, "a buffer of ", b.size.value_or(0), " bytes is too large");
    for (std::size_t i = 0; i < function_->steps.size(); ++i) {
      for (const code::value_id id : structure.effects[number][i].reads) note_use(id, i);
      for (const code::value_id id : function_->steps[i].outputs) note_use(id, i);
    }
    for (const code::value_id id : function_->results) lives_[origins_[id].root].is_result = true;
  }

  /// Checks the outputs of the next step. Returns the input that the first lies on, or `no_value`.
  code::value_id place_outputs(std::size_t step) {
    overwritten_ = code::no_value;
    for (const code::value_id id : function_->steps[step].outputs) {
      const code::value& v = listing_->values[id];
      if (v.home != code::storage::planned) continue;
      const std::size_t end = checked_end(v);
      if (end > v.offset) occupy(tenants_[v.buffer], v.offset, {end, id}, step);
    }
    return overwritten_;
  }

 private:
  struct life {
    std::vector<std::size_t> last_steps;  ///< To write or read it, one for each stream that does.
    bool is_result = false;
  };

  /// The value that was last written to a range of bytes. Whatever follows it follows those before it too.
  struct tenant {
    std::size_t end;
    code::value_id id;
  };
  using tenant_map = std::map<std::size_t, tenant>;  ///< By the start of the range.

  void note_use(code::value_id id, std::size_t step) {
    std::vector<std::size_t>& last = lives_[origins_[id].root].last_steps;
    std::erase_if(last,
                  [&](std::size_t earlier) { return order_->precedes(earlier, step) || earlier == step; });
    last.push_back(step);
  }

  [[nodiscard]] std::size_t checked_end(const code::value& v) const {
    require(v.buffer < function_->buffers.size(), "there is no buffer ", v.buffer);
    const std::optional<std::size_t>& room = function_->buffers[v.buffer].size;
    if (!room) {
      require(v.offset == 0, "a value in a buffer that grows is not at its start");
      return 1;
    }
    const std::size_t size = planned_size(v);
    require(v.offset % code::alignment == 0, "the offset ", v.offset, " is no multiple of ", code::alignment);
    require(v.offset <= *room && size <= *room - v.offset, size, " bytes at offset ", v.offset,
            " reach past the end of a buffer of ", *room, " bytes");
    return v.offset + size;
  }

  void occupy(tenant_map& tenants, std::size_t start, tenant newcomer, std::size_t step) {
    cut_at(tenants, start);
    cut_at(tenants, newcomer.end);
    for (auto old = tenants.lower_bound(start); old != tenants.end() && old->first < newcomer.end;) {
      check_eviction(old->second.id, newcomer, step);
      old = tenants.erase(old);
    }
    tenants.emplace(start, newcomer);
  }

  static void cut_at(tenant_map& tenants, std::size_t position) {
    const auto after = tenants.lower_bound(position);
    if (after == tenants.begin()) return;
    tenant& spanning = std::prev(after)->second;
    if (spanning.end <= position) return;
    tenants.emplace(position, spanning);
    spanning.end = position;
  }

  void check_eviction(code::value_id old, tenant newcomer, std::size_t step) {
    const code::value& evicted = listing_->values[old];
    const bool in_place = newcomer.id == function_->steps[step].outputs[0] &&
                          evicted.offset == listing_->values[newcomer.id].offset &&
                          checked_end(evicted) == newcomer.end;
    const life& needed = lives_.at(old);
    bool is_dead = !needed.is_result;
    for (const std::size_t user : needed.last_steps) {
      if (user == step && in_place) {
        overwritten_ = old;
      } else {
        is_dead = is_dead && order_->precedes(user, step);
      }
    }
    require(is_dead, "the memory plan puts value ", newcomer.id, " over value ", old,
            ", which may still be needed");
  }

  const code::listing* listing_;
  std::span<const value_origin> origins_;
  const code::function* function_;
  const step_order* order_;
  std::unordered_map<code::value_id, life> lives_;
  std::vector<tenant_map> tenants_;  ///< By buffer.
  code::value_id overwritten_ = code::no_value;
};

}  // namespace graft::detail
