#pragma once

#include <graft/measure/compare_options.hpp>
#include <graft/runtime/session.hpp>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <ctime>
#include <vector>

// What timing a program takes.
namespace graft {

/// Tells the time since it was made.
class stopwatch {
 public:
  [[nodiscard]] double ms() const {
    return std::chrono::duration<double, std::milli>{std::chrono::steady_clock::now() - start_}.count();
  }
  /// Of all threads together.
  [[nodiscard]] double cpu_ms() const {
    return static_cast<double>(std::clock() - cpu_start_) * 1000 / CLOCKS_PER_SEC;
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::clock_t cpu_start_ = std::clock();
};

/// There must be at least one figure.
inline double median(std::vector<double> figures) {
  std::sort(figures.begin(), figures.end());
  return (figures[(figures.size() - 1) / 2] + figures[figures.size() / 2]) / 2;
}

/// The first sample, or without samples the first made-up inputs that the program takes.
template <class = void>
named_tensors inputs_to_time(const program& p, session& running, const compare_options& how);

/// What a decoder needs besides its tokens, such as an encoder's states: from the first sample, or made up.
template <class = void>
named_tensors constant_inputs_to_time(const model_interface& ports, const compare_options& how);

/// Tokens that any vocabulary has.
inline ints tokens_to_time(std::size_t count) {
  ints tokens(count);
  for (std::size_t i = 0; i < count; ++i) tokens[i] = to_int(i * 7 % 16);
  return tokens;
}

}  // namespace graft

#ifndef GRAFT_COMPILED
#include <graft/lower/detail/timed_inputs.hpp>
#endif
