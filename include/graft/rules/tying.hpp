#pragma once

#include <graft/ir/detail/ties.hpp>
#include <graft/ir/traverse.hpp>
#include <graft/ops/indexing.hpp>
#include <graft/ops/matrix.hpp>
#include <graft/rules/detail/common.hpp>
#include <graft/rules/detail/twins.hpp>

#include <algorithm>
#include <cstdint>
#include <vector>

namespace graft::catalogue {
namespace detail {

/// A smaller one is not worth a node.
inline bool is_large_matrix(const ir::value& v) {
  constexpr std::size_t least_bytes = std::size_t{16} << 10U;
  return v.is_initializer() && v.constant().rank() == 2 && v.constant().bytes().size() > least_bytes &&
         (types::floats - types::float64).contains(v.info.type);
}

inline bool is_embedding(const ir::value& v) {
  return is_large_matrix(v) && std::ranges::any_of(v.uses(), [](const ir::use& use) {
           return use.user->is<ops::gather>() && use.index == 0;
         });
}

inline bool is_output_weight(const ir::value& v) {
  return is_large_matrix(v) && std::ranges::all_of(v.uses(), [](const ir::use& use) {
           return (use.user->is<ops::matmul>() || use.user->is<ops::gemm>()) && use.index == 1;
         });
}

/// The start of the diagonal, which a matrix shares with its transpose.
inline std::uint64_t diagonal_hash(const tensor& matrix) {
  constexpr std::int64_t most = 16;
  const std::size_t width = byte_size(matrix.type(), 1);
  const std::int64_t columns = matrix.shape()[1];
  std::uint64_t hash = matrix.size();
  for (std::int64_t i = 0; i < std::min({matrix.shape()[0], columns, most}); ++i)
    hash = hash_name(bytes_of(matrix).substr(to_size(i * columns + i) * width, width), hash);
  return hash;
}

inline std::size_t tie_embeddings(ir::graph& main) {
  earlier_twins embeddings;
  std::vector<ir::value *> candidates;
  ir::for_each_written_graph(main, [&](ir::graph& g) {
    for (ir::value& source : g.sources()) {
      if (is_embedding(source)) {
        embeddings.find_or_add(diagonal_hash(source.constant()), source,
                               [](const ir::value& u, const ir::value& v) { return &u == &v; });
      } else if (is_output_weight(source) && !source.uses().empty()) {
        candidates.push_back(&source);
      }
    }
  });
  const auto can_tie = [](const ir::value& table, const ir::value& copy) {
    return table.owner().encloses(copy.owner()) && ir::is_transpose_of(table.constant(), copy.constant());
  };
  std::size_t tied = 0;
  for (ir::value * copy : candidates) {
    ir::value * table = embeddings.find(diagonal_hash(copy->constant()), *copy, can_tie);
    if (table == nullptr) continue;
    ir::tie(*copy, *table);
    ++tied;
  }
  return tied;
}

/// The output layer reads the embedding through a Transpose, which runtimes compute once, as they load.
inline constexpr auto tie_transposed_embedding =
    graph_rule<"tie_transposed_embedding", whole_model<tie_embeddings>>;

inline constexpr auto tying_rules = rules(tie_transposed_embedding);

}  // namespace detail

using detail::tying_rules;

}  // namespace graft::catalogue
