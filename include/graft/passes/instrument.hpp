#pragma once

#include <graft/ir/model.hpp>

#include <string_view>

namespace graft {

/// Watches the passes and the stages of lowering. Before-hooks run in the order in which instruments are
/// listed, and after-hooks in reverse. A pass may run others, so hooks nest. After an error, none follows.
class instrument {
 public:
  virtual ~instrument() = default;

  virtual void before_all(const model& /*m*/) {}
  virtual void before_pass(std::string_view /*name*/, const model& /*m*/) {}
  virtual void after_pass(std::string_view /*name*/, const model& /*m*/) {}
  virtual void after_all(const model& /*m*/) {}
};

}  // namespace graft
