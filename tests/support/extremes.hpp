#pragma once

#include <cstdint>
#include <limits>

namespace graft::test {

inline constexpr std::int64_t highest = std::numeric_limits<std::int64_t>::max();
inline constexpr std::int64_t lowest = std::numeric_limits<std::int64_t>::min();
inline constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

}  // namespace graft::test
