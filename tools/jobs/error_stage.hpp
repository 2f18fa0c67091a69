#pragma once

#include <graft/core/error.hpp>
#include <graft/core/text.hpp>

#include <string>
#include <type_traits>

// The library does not know which file a model came from, so the command adds that to its errors.
namespace graft::jobs {

/// Does `work`, and gives any error of it this stage, such as "running m.onnx".
template <class Work>
std::invoke_result_t<Work> with_stage(const std::string& stage, const Work& work) {
  try {
    return work();
  } catch (const error& e) {
    throw e.in_stage(stage);
  }
}

/// An error of the compiler, whose stage is kept behind the file's name.
inline error while_compiling(const std::string& path, const error& e) {
  return e.in_stage(text("compiling ", path, e.stage().empty() ? "" : ": ", e.stage()));
}

}  // namespace graft::jobs
