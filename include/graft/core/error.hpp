#pragma once

#include <graft/core/text.hpp>

#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>

namespace graft {

/// What an error is about.
enum class fault : std::uint8_t {
  other,
  file,     ///< A model, a program or statistics cannot be read.
  samples,  ///< They cannot be read, or do not suit the model.
  check,    ///< The result would be too far from the original.
};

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
  /// Whether the work was refused for its size, not for a fault. Trying it again is costly.
  [[nodiscard]] bool is_past_limit() const noexcept { return is_past_limit_; }

  [[nodiscard]] fault kind() const noexcept { return kind_; }

  static error past_limit(std::string cause) {
    error made{std::move(cause)};
    made.is_past_limit_ = true;
    return made;
  }

  /// This error with the stage replaced: the outermost caller knows best what the user asked for.
  [[nodiscard]] error in_stage(std::string stage) const { return relocated(std::move(stage), node_); }

  /// This error with the node filled in, unless a node further in has claimed it.
  [[nodiscard]] error at_node(const std::string& node) const {
    return relocated(stage_, node_.empty() ? node : node_);
  }

  /// This error with its kind filled in, unless code further in has done so.
  [[nodiscard]] error of_kind(fault kind) const {
    error known = *this;
    if (kind_ == fault::other) known.kind_ = kind;
    return known;
  }

 private:
  [[nodiscard, gnu::noinline]] error relocated(std::string stage, std::string node) const {
    error moved{std::move(stage), std::move(node), cause_};
    moved.is_past_limit_ = is_past_limit_;
    moved.kind_ = kind_;
    return moved;
  }

  std::string stage_;
  std::string node_;
  std::string cause_;
  bool is_past_limit_ = false;
  fault kind_ = fault::other;
};

namespace detail {
[[noreturn, gnu::cold, gnu::noinline]] inline void throw_error(std::initializer_list<text_part> cause) {
  throw error{join_parts(cause)};
}
[[noreturn, gnu::cold, gnu::noinline]] inline void throw_past_limit(std::initializer_list<text_part> cause) {
  throw error::past_limit(join_parts(cause));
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

/// Like `require`, for a bound on accuracy.
template <class... Parts>
void require_accurate(bool condition, const Parts&... cause) {
  if (!condition) throw error{text(cause...)}.of_kind(fault::check);
}

/// Like `require`, for a limit on size or work.
template <class... Parts>
void require_within_limit(bool condition, const Parts&... cause) {
  if (!condition) detail::throw_past_limit({detail::text_part{cause}...});
}

}  // namespace graft
