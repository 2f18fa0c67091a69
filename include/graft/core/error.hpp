#pragma once

#include <graft/core/text.hpp>

#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace graft {

/// Graft's one exception. Code deep down states the cause; callers add the node and stage as it passes.
class error : public std::runtime_error {
 public:
  explicit error(std::string cause) : error{{}, {}, std::move(cause)} {}

  error(std::string stage, std::string node, std::string cause)
      : std::runtime_error{text(stage, stage.empty() ? "" : ": ", node, node.empty() ? "" : ": ", cause)},
        stage_{std::move(stage)},
        node_{std::move(node)},
        cause_{std::move(cause)} {}

  /// What Graft was doing, such as "reading model.onnx". May be empty.
  [[nodiscard]] const std::string& stage() const noexcept { return stage_; }
  /// The node at fault, such as "Conv 'stem'". May be empty.
  [[nodiscard]] const std::string& node() const noexcept { return node_; }
  [[nodiscard]] const std::string& cause() const noexcept { return cause_; }

  /// This error with the stage replaced: the outermost caller knows best what the user asked for.
  [[nodiscard]] error in_stage(std::string stage) const { return {std::move(stage), node_, cause_}; }

  /// This error with the node filled in, unless a node further in has claimed it.
  [[nodiscard]] error at_node(const std::string& node) const {
    return {stage_, node_.empty() ? node : node_, cause_};
  }

 private:
  std::string stage_;
  std::string node_;
  std::string cause_;
};

namespace detail {
[[noreturn, gnu::cold, gnu::noinline]] inline void throw_error(std::initializer_list<text_part> cause) {
  throw error{join_parts(cause)};
}
}  // namespace detail

/// Throws an `error` whose cause is `text(cause...)`.
template <class... Parts>
[[noreturn]] void fail(const Parts&... cause) {
  detail::throw_error({detail::text_part{cause}...});
}

/// Fails unless `condition` holds. The cause is formatted only on failure.
template <class... Parts>
void require(bool condition, const Parts&... cause) {
  if (!condition) detail::throw_error({detail::text_part{cause}...});
}

}  // namespace graft
