#pragma once

#include <graft/core/tensor.hpp>

#include <string>
#include <string_view>

#include "mutator.hpp"

namespace graft::fuzz {

/// One kind of file.
struct target {
  std::string_view name;
  /// Reads a file, and uses what it holds. It may refuse with a `graft::error`; anything else is a fault.
  void (*consume)(const shared_bytes& file);
  /// Changes a file, and then usually sets its checksums right, so that the code behind them is reached.
  void (*mutate)(std::string& file, mutator& change);

  /// Whether it takes the file, within little memory.
  [[nodiscard]] bool accepts(std::string_view file) const;
};

extern const target onnx_target;
extern const target program_target;
extern const target statistics_target;
extern const target entropy_target;
extern const target npy_target;
extern const target npz_target;

/// Fails, with the names that there are, if none has this one.
const target& target_named(std::string_view name);

/// Ends the process unless `holds`.
void insist(bool holds, std::string_view claim);

}  // namespace graft::fuzz
