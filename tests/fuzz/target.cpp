#include "target.hpp"

#include <graft/core/memory_limit.hpp>
#include <graft/ops/interface.hpp>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <span>
#include <vector>

namespace graft::fuzz {

bool target::accepts(std::string_view file) const {
  // In a block of its own size, where AddressSanitizer sees a read past either end.
  const auto copy = std::make_shared<const std::vector<char>>(file.begin(), file.end());
  const memory_limit little{std::size_t{1} << 20U};
  try {
    consume({copy, std::as_bytes(std::span{*copy})});
    return true;
  } catch (const error&) {
    return false;
  }
}

const target& target_named(std::string_view name) {
  static const std::array all{onnx_target,    program_target, statistics_target,
                              entropy_target, npy_target,     npz_target};
  const target* found = find_named(all, name);
  if (found == nullptr) fail("no target is called '", name, "'; there are ", quoted_names(all));
  return *found;
}

void insist(bool holds, std::string_view claim) {
  if (holds) return;
  static_cast<void>(std::fputs(text("Not so: ", claim, '\n').c_str(), stderr));
  std::abort();
}

}  // namespace graft::fuzz
