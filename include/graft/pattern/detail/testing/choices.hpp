#pragma once

#include <graft/core/detail/seeds.hpp>
#include <graft/ir/evaluator.hpp>

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <utility>
#include <vector>

namespace graft::pattern::detail::testing {

using graft::detail::mix_seeds;

/// All the choices that made one trial, in which 0 is always the simplest. Each place in the pattern has a
/// list of its own, so that changing one choice does not shift the meaning of all the others.
using tape = std::map<std::uint64_t, std::vector<std::size_t>>;

/// Makes the choices of one place, at random or as given, and records them.
class dice {
 public:
  dice(std::uint64_t seed, const std::vector<std::size_t>* given, std::vector<std::size_t>& made)
      : state_{seed}, given_{given}, made_{&made} {}

  /// A number below `count` that is not recorded, and so may only go into a `suggestion`.
  std::size_t unrecorded(std::size_t count) { return to_size((state_ = mix_seeds(state_, 1)) % count); }

  /// A choice below `count`, which is `suggestion` unless a tape is being replayed.
  [[gnu::noinline]] std::size_t pick(std::size_t count, std::size_t suggestion) {
    if (given_ != nullptr) suggestion = made_->size() < given_->size() ? (*given_)[made_->size()] : 0;
    return made_->emplace_back(suggestion < count ? suggestion : count - 1);
  }

  std::size_t below(std::size_t count) { return pick(count, unrecorded(count)); }
  bool one_in(std::size_t count) { return pick(2, unrecorded(count) == 0 ? 1 : 0) == 1; }

  /// Both ends are included. An empty range gives `low`.
  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + to_int(below(high > low ? to_size(high - low) + 1 : 1));
  }

  /// List the simplest first, and the likelier ones several times.
  template <class T = std::int64_t>
  T among(std::initializer_list<std::type_identity_t<T>> options) {
    return options.begin()[below(options.size())];
  }

 private:
  std::uint64_t state_;
  const std::vector<std::size_t>* given_;
  std::vector<std::size_t>* made_;
};

/// The source of one trial's choices.
class choices {
 public:
  explicit choices(std::uint64_t seed) : seed_{seed} {}
  explicit choices(const tape& replayed) : given_{&replayed} {}

  [[nodiscard]] bool is_replay() const { return given_ != nullptr; }
  [[nodiscard]] const tape& made() const { return made_; }

  /// Coming back to a place forgets what was chosen there, so a tape holds no failed attempts.
  [[gnu::noinline]] dice at(std::uint64_t place) {
    static const std::vector<std::size_t> all_simplest;
    const std::vector<std::size_t>* given = nullptr;
    if (is_replay()) given = given_->contains(place) ? &given_->at(place) : &all_simplest;
    std::vector<std::size_t>& made = made_[place];
    made.clear();
    return {mix_seeds(seed_, visits_++), given, made};
  }

 private:
  std::uint64_t seed_ = 0;
  std::uint64_t visits_ = 0;
  const tape* given_ = nullptr;
  tape made_;
};

}  // namespace graft::pattern::detail::testing
