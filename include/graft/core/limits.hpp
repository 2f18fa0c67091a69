#pragma once

#include <graft/core/error.hpp>

#include <cstddef>

/// What keeps a few bytes of input from asking for any amount of memory or time. docs/limits.md explains
/// each.
namespace graft::limits {

/// Of subgraphs and function calls within each other. Whatever walks them is recursive.
inline constexpr std::size_t nesting = 64;

/// The axes of a tensor. NumPy allows as many.
inline constexpr std::size_t rank = 64;

/// The attributes of a node, and the opsets that a model or a function imports. Both are searched in turn.
inline constexpr std::size_t names = 1000;

/// The bytes that the reader of an ONNX model may add to those that its files hold.
inline constexpr std::size_t expansion = std::size_t{2} << 30U;

/// How often tensors may cover a file of external data before they count as such an addition.
inline constexpr std::size_t external_reuse = 16;

/// An array in a compressed .npz file may expand to this many bytes, since masks and padding shrink a
/// thousandfold, or beyond that to `archive_ratio` times its stored size.
inline constexpr std::size_t archive_expansion = std::size_t{4} << 30U;
inline constexpr std::size_t archive_ratio = 100;  ///< See `archive_expansion`.

/// How often one run may enter subgraphs, so that no loop is endless.
inline constexpr std::size_t subgraph_runs = 10'000'000;

/// The same for a check without samples, whose made-up inputs may well keep a loop from ending.
inline constexpr std::size_t made_up_subgraph_runs = 100'000;

/// In one file, if they have no elements.
inline constexpr std::size_t empty_samples = 10'000;

/// In all the made-up inputs of one run.
inline constexpr std::size_t made_up_elements = 1'000'000'000;

/// The memory for running a model, or one node, with this many bytes of weights, when nobody asked for a run.
constexpr std::size_t working_memory(std::size_t weights) { return (std::size_t{8} << 30U) + 64 * weights; }

/// Fails past `nesting`.
inline void check_nesting(std::size_t depth) {
  require_within_limit(depth <= nesting, "subgraphs and calls nest more than ", nesting, " deep");
}

/// Fails past `names`. `what` is a plural.
inline void check_names(std::size_t count, const char* what) {
  require_within_limit(count <= names, "there are more than ", names, ' ', what);
}

/// Fails past `rank`.
inline void check_rank(std::size_t axes) {
  require_within_limit(axes <= rank, "a rank of ", axes, " is past the limit of ", rank);
}

}  // namespace graft::limits
