#pragma once

#include <graft/lower/detail/walk.hpp>
#include <graft/lower/print.hpp>

#include <cstdint>
#include <span>
#include <string>

namespace graft::lower {
namespace detail {

inline std::string spell_ids(std::span<const code::value_id> ids) {
  std::string list;
  for (const code::value_id id : ids)
    list += text(list.empty() ? "" : ", ", id == code::no_value ? "_" : text('%', id));
  return list;
}

inline std::string spell_result(const code::value& v) {
  const std::string home = v.home == code::storage::planned ? text(" at ", v.buffer, '+', v.offset)
                           : v.home == code::storage::view  ? " as a view"
                                                            : "";
  return text(value_info{v.type, v.shape}, home);
}

inline std::string spell_function(const code::listing& listing, const code::function& function,
                                  const std::string& title, const std::string& indent) {
  std::string lines = text(indent, title, '(', spell_ids(function.parameters), ")\n");
  for (const code::step& s : function.steps) {
    lines += printable(text(indent, "  ", spell_ids(s.outputs), " = ", s.op->name, '(', spell_ids(s.inputs),
                            ") : ", spell_result(listing.values[s.outputs[0]]), ", on ", s.device,
                            ", stream ", s.stream)) +
             '\n';
    for (const std::uint32_t index : s.bodies)
      lines += spell_function(listing, listing.bodies[index], "body", indent + "    ");
  }
  return function.results.empty() ? lines
                                  : text(lines, indent, "  return ", spell_ids(function.results), '\n');
}

}  // namespace detail

template <class>
std::string to_string(const code::listing& listing) {
  return text(listing.load.steps.empty() ? "" : detail::spell_function(listing, listing.load, "load", ""),
              detail::spell_function(listing, listing.main, "main", ""));
}

}  // namespace graft::lower
