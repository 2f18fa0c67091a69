#pragma once

#include <graft/core/detail/seeds.hpp>
#include <graft/core/fixed_string.hpp>
#include <graft/ir/model.hpp>
#include <graft/ir/print.hpp>
#include <graft/ir/traverse.hpp>
#include <graft/runtime/detail/checksum.hpp>

#include <cstdint>
#include <variant>

// Hashes that tell models and samples apart. They are no defence against forgery.
namespace graft::quant::detail {

using graft::detail::mix_seeds;

inline std::uint64_t fingerprint(const tensor& t) {
  return mix_seeds(hash_name(to_string(t)), graft::detail::xxh64(t.bytes()));
}

/// The same in any order of the inputs.
inline std::uint64_t fingerprint(const named_tensors& inputs) {
  std::uint64_t hash = 0;
  for (const auto& [name, value] : inputs) hash += mix_seeds(hash_name(name), fingerprint(value));
  return hash;
}

inline std::uint64_t fingerprint(const model& m) {
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization)
  const model fresh = m;  // A copy has no inferred shapes, and numbers its values in order.
  std::uint64_t hash = hash_name(to_string(fresh.graph()));
  ir::for_each_graph(fresh.graph(), [&](const ir::graph& g) {
    for (const ir::value& source : g.sources()) hash = mix_seeds(hash, fingerprint(source.constant()));
    for (const ir::node& n : g.nodes()) {
      for (const attribute_value& attribute : n.attributes) {
        if (const auto* held = std::get_if<tensor>(&attribute)) hash = mix_seeds(hash, fingerprint(*held));
      }
    }
  });
  return hash;
}

}  // namespace graft::quant::detail
