#pragma once

#include <graft/core/tensor.hpp>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

namespace graft {

/// The inputs of one run.
struct sample {
  named_tensors inputs;
  bool continues = false;   ///< It follows the sample before it in one stream, so carried state goes on.
  std::string origin = {};  ///< Where it came from, for messages.
  bool stacked = false;     ///< It is one index of an extra leading axis.
  std::int64_t rows = 0;    ///< If it was cut from a longer axis 0, its length there.
  /// What part of its source comes before it, roughly, if that is known.
  std::optional<double> position = std::nullopt;
};

/// Feeds an output of one run to an input of the next.
struct carry {
  std::string output;
  std::string input;
};

/// Samples that are read one at a time, and can be read again from the start. Copies share them.
class sample_source {
 public:
  /// Returns the next sample, and nothing after the last.
  using reader = std::function<std::optional<sample>()>;

  /// No samples; false in a condition.
  sample_source() = default;

  /// `start` makes a reader that is at the first sample.
  explicit sample_source(std::function<reader()> start) : start_{std::move(start)} {}

  /// Any range of `named_tensors` that can be walked more than once, as one stream.
  template <class Range>
    requires std::is_convertible_v<decltype(*std::begin(std::declval<Range&>())), named_tensors>
  sample_source(Range runs)
      : start_{[all = std::make_shared<Range>(std::move(runs))]() -> reader {
          return [all, next = std::begin(*all), count = std::size_t{0}]() mutable -> std::optional<sample> {
            if (next == std::end(*all)) return std::nullopt;
            sample found{*next, count > 0, text("sample ", count)};
            if constexpr (requires { std::size(*all); })
              found.position = static_cast<double>(count) / static_cast<double>(std::size(*all));
            ++next;
            ++count;
            return found;
          };
        }} {}

  explicit operator bool() const noexcept { return static_cast<bool>(start_); }

  [[nodiscard]] reader read() const {
    return start_ ? start_() : reader{[] { return std::optional<sample>{}; }};
  }

 private:
  std::function<reader()> start_;
};

}  // namespace graft
