#pragma once

#include <graft/core/limits.hpp>
#include <graft/core/samples.hpp>
#include <graft/core/thread_pool.hpp>
#include <graft/runtime/code.hpp>
#include <graft/runtime/device.hpp>
#include <graft/runtime/view.hpp>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

namespace graft {

/// For opening a `program`.
struct program_options {
  operator_set operators = {};       ///< Your own, besides Graft's.
  std::vector<device> devices = {};  ///< Your own, besides `cpu` and `reference`.
  bool copy = false;                 ///< Copies the bytes, so that the file or the memory may then change.
  thread_pool* pool = nullptr;       ///< For the checksums. Null uses the caller's thread.
};

/// A step that has just run.
struct step_report {
  const code::step* step = nullptr;
  std::string_view device;
  std::string_view kernel;               ///< On `reference`, the operator's name.
  std::chrono::nanoseconds time{};       ///< Without the time of the steps in its bodies.
  std::span<const tensor_view> inputs;   ///< Types and shapes only: the elements may be gone.
  std::span<const tensor_view> outputs;  ///< Valid during the call.
};

/// For a `session`.
struct session_options {
  thread_pool* pool = nullptr;  ///< Null runs everything on the caller's thread.
  std::uint64_t seed = 0;
  /// How often one run may enter subgraphs, so that no loop is endless.
  std::size_t max_subgraph_runs = limits::subgraph_runs;
  /// Sees every step of every run, one at a time, on any of the pool's threads.
  std::function<void(const step_report&)> on_step = {};
  /// Outputs that the session keeps, for the runs that leave out these inputs. It starts from zeros.
  std::vector<carry> carries = {};
  /// If the session gets the only copy of a program, it copies what it needs of a mapped file, which may then
  /// change.
  bool copy_weights = false;
};

/// For a `decoder_session`.
struct decoder_options {
  thread_pool* pool = nullptr;  ///< Null runs everything on the caller's thread.
  /// The most tokens that a sequence may have. Memory is taken only as it grows.
  std::size_t max_length = std::size_t{1} << 17U;
  /// Rounds the keys and values to float16, which halves their memory and the time to read them.
  bool half_cache = false;
  std::function<void(const step_report&)> on_step = {};  ///< As for a session.
  bool copy_weights = false;                             ///< Likewise.
};

/// Which of the tokens that are fed get logits.
enum class decoder_logits : std::uint8_t { last, all };

}  // namespace graft
