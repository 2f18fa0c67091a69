#pragma once

#include <graft/core/error.hpp>
#include <graft/simd/detail/tags.hpp>

#include <array>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

namespace graft::simd::detail {

template <class List>
struct set_ladder;

/// A set's place in the list is its level.
template <class... Sets>
struct set_ladder<set_list<Sets...>> {
  static constexpr std::array names{Sets::name...};

  template <class Set>
  static constexpr std::size_t level_of() {
    std::size_t level = 0;
    static_cast<void>(((std::is_same_v<Set, Sets> || (++level, false)) || ...));
    return level;
  }

  static std::size_t best_level() { return (std::size_t{Sets::is_present()} + ...) - 1; }
};

using ladder = set_ladder<all_sets>;
inline constexpr auto set_names = ladder::names;

inline std::size_t processor_level() { return ladder::best_level(); }

/// The level that GRAFT_ISA=`name` asks for, on a processor whose best is `best`.
inline std::size_t requested_level(std::string_view name, std::size_t best) {
  if (name.empty()) return best;
  std::size_t level = 0;
  while (level < set_names.size() && set_names[level] != name) ++level;
  require(level < set_names.size(), "GRAFT_ISA is '", name, "', which is not one of ", set_names);
  require(level <= best, "GRAFT_ISA is '", name, "', but this processor has only ",
          std::span{set_names}.first(best + 1));
  return level;
}

#ifdef GRAFT_COMPILED
std::size_t active_level();

/// A family's table of kernels for the instruction set in use.
template <class Table>
const Table& active();
#else
inline std::size_t active_level() { return ladder::level_of<flagged_set>(); }

template <class Table>
const Table& active() {
  return Table::template of<flagged_set>();
}
#endif

}  // namespace graft::simd::detail

namespace graft {

/// Which instruction set the kernels use.
struct isa_report {
  std::string_view name;    ///< The set in use, such as "avx2". docs/installing.md lists them.
  std::string_view better;  ///< The processor's best set if that is not the one in use, or else empty.
};

/// The instruction set that the kernels use. With graft::compiled, that is the processor's best or the one
/// that GRAFT_ISA names, and a name that is unknown or unsupported is an error. Header-only, it is the one
/// that the compiler's flags select.
inline isa_report isa() {
  const std::size_t used = simd::detail::active_level();
  const std::size_t best = simd::detail::processor_level();
  return {simd::detail::set_names[used], used < best ? simd::detail::set_names[best] : std::string_view{}};
}

/// Such as "avx2", or "sse2 (this processor has avx2)".
inline std::string to_string(const isa_report& report) {
  return report.better.empty() ? text(report.name)
                               : text(report.name, " (this processor has ", report.better, ")");
}

}  // namespace graft
