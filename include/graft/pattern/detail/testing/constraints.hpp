#pragma once

#include <graft/pattern/detail/outline.hpp>
#include <graft/pattern/detail/testing/proposals.hpp>

#include <cstdint>
#include <map>

namespace graft::pattern::detail::testing {

/// Bends wishes to the types and shapes that captures ask for, and remembers the sizes that they name.
class constraints {
 public:
  [[nodiscard]] wish narrowed(wish wanted, const outline& capture, dice roll) const {
    for (const outline* constraint : capture.children) {
      if (constraint->kind == term_kind::of_type) wanted.types = wanted.types & constraint->types;
      if (constraint->kind == term_kind::of_shape) wanted.shape = fitted(*constraint, wanted.shape, roll);
    }
    return wanted;
  }

  void note(const outline& capture, const extents& shape) {
    for (const outline* constraint : capture.children) {
      for_each_axis(*constraint, shape.size(), [&](const outline& axis, std::size_t i) {
        if (axis.kind == term_kind::extent) sizes_.try_emplace(axis.id, shape[i]);
      });
    }
  }

 private:
  static bool allows_rank(const outline& shape, std::size_t rank) {
    return shape.has_part(term_kind::any_axes) ? rank + 1 >= shape.children.size()
                                               : rank == shape.children.size();
  }

  template <class Visit>
  static void for_each_axis(const outline& shape, std::size_t rank, const Visit& visit) {
    std::size_t i = 0;
    for (std::size_t k = 0; allows_rank(shape, rank) && k < shape.children.size(); ++k) {
      if (shape.child(k).kind == term_kind::any_axes) {
        i += rank + 1 - shape.children.size();
      } else {
        visit(shape.child(k), i++);
      }
    }
  }

  extents fitted(const outline& shape, const std::optional<extents>& wanted, dice& roll) const {
    const bool is_open = shape.has_part(term_kind::any_axes);
    const std::int64_t least = to_int(shape.children.size()) - (is_open ? 1 : 0);
    extents made = wanted && allows_rank(shape, wanted->size())
                       ? *wanted
                       : draw_shape(roll, least, is_open ? std::max<std::int64_t>(least, 4) : least);
    for_each_axis(shape, made.size(), [&](const outline& axis, std::size_t i) {
      if (axis.kind == term_kind::number) made[i] = static_cast<std::int64_t>(axis.number);
      if (axis.kind == term_kind::extent && sizes_.contains(axis.id)) made[i] = sizes_.at(axis.id);
    });
    return made;
  }

  std::map<std::uint64_t, std::int64_t> sizes_;
};

}  // namespace graft::pattern::detail::testing
