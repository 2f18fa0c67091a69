#pragma once

#include <array>
#include <cstddef>

namespace graft::pattern::detail {

/// The way taken through a pattern: an option at each place that has several, such as an `either`, or an Add
/// whose operands fit both ways round. A matcher is straight-line code that asks here, so backtracking is
/// calling it again, and nothing has to be undone.
// NOLINTNEXTLINE(*-member-init): only the places before `size_` are read
class choices {
 public:
  /// The first option at the next place that has not yet failed.
  [[nodiscard]] std::size_t first_untried() const { return next_ < size_ ? places_[next_].option : 0; }

  void take(std::size_t option, bool is_last) {
    places_.at(next_++) = {option, is_last};
    if (size_ < next_) size_ = next_;
  }

  /// After a failure, moves on like an odometer. False once every way has been tried.
  bool advance() {
    size_ = next_;
    next_ = 0;
    while (size_ > 0 && places_[size_ - 1].is_last) --size_;
    if (size_ > 0) ++places_[size_ - 1].option;
    return size_ > 0;
  }

 private:
  struct place {
    std::size_t option;
    bool is_last;
  };

  std::size_t size_ = 0;
  std::size_t next_ = 0;
  std::array<place, 128> places_;  // A pattern has at most one for each of its terms.
};

}  // namespace graft::pattern::detail
