#pragma once

#include <graft/ir/graph.hpp>
#include <graft/rules/detail/common.hpp>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <string_view>
#include <unordered_map>

// Hash tables that find equal constants and equal nodes.
namespace graft::catalogue::detail {

constexpr std::uint64_t mix(std::uint64_t hash, std::uint64_t more) {
  return (hash ^ more ^ (hash >> 29U)) * 0x9e3779b97f4a7c15U;
}

/// Finds, for each value in turn, an earlier one that is its equal.
class earlier_twins {
 public:
  using equality = bool (*)(const ir::value&, const ir::value&);

  /// Null if there is none.
  [[nodiscard]] ir::value * find(std::uint64_t hash, const ir::value& v, equality are_twins) const {
    for (auto entry = seen_.find(hash); entry != seen_.end(); entry = seen_.find(++hash)) {
      if (are_twins(*entry->second, v)) return entry->second;
    }
    return nullptr;
  }

  ir::value * find_or_add(std::uint64_t hash, ir::value& v, equality are_twins) {
    for (;; ++hash) {
      const auto [entry, is_new] = seen_.try_emplace(hash, &v);
      if (is_new) return nullptr;
      if (are_twins(*entry->second, v)) return entry->second;
    }
  }

 private:
  std::unordered_map<std::uint64_t, ir::value *> seen_;
};

inline std::string_view bytes_of(const tensor& t) {
  return {reinterpret_cast<const char *>(t.bytes().data()), t.bytes().size()};
}

/// Reads a few places only: weights that differ at all nearly always differ there.
inline std::uint64_t sampled_hash(const tensor& t) {
  constexpr std::size_t sample = 256;
  const std::string_view bytes = bytes_of(t);
  std::uint64_t hash = static_cast<std::uint64_t>(t.type());
  for (const std::int64_t extent : t.shape()) hash = mix(hash, static_cast<std::uint64_t>(extent));
  for (std::size_t start = 0; start < bytes.size(); start += std::max(sample, bytes.size() / 4))
    hash = hash_name(bytes.substr(start, sample), hash);
  return hash;
}

inline std::uint64_t hash_of(const tensor& t) {
  return mix(sampled_hash(t), std::hash<std::string_view>{}(bytes_of(t)));
}

/// Reads a whole constant only if it looks like an earlier one at a glance.
class constant_twins {
 public:
  ir::value * find_or_add(ir::value& v) {
    const auto are_equal = [](const ir::value& p, const ir::value& q) {
      return p.constant() == q.constant();
    };
    const auto [first, is_new] = by_sample_.try_emplace(sampled_hash(v.constant()), &v);
    if (is_new) return nullptr;
    return are_equal(*first->second, v) ? first->second
                                        : lookalikes_.find_or_add(hash_of(v.constant()), v, are_equal);
  }

 private:
  std::unordered_map<std::uint64_t, ir::value *> by_sample_;
  earlier_twins lookalikes_;
};

/// Sizes, axes and their like. Each graph keeps its own, because ONNX's shape inference cannot read a
/// constant of an enclosing graph.
inline bool is_small_constant(const ir::value& v) {
  constexpr std::size_t largest = 256;
  return v.constant() && v.constant().bytes().size() <= largest;
}

inline std::uint64_t hash_of_operand(const ir::value * v) {
  if (v == nullptr) return 0;
  return is_small_constant(*v) ? hash_of(v->constant()) : v->id();
}

inline bool same_operand(const ir::value * u, const ir::value * v) {
  return u == v || (u != nullptr && v != nullptr && is_small_constant(*u) && u->constant() == v->constant());
}

inline bool swaps(const ir::node& node) {
  return node.op().is(trait::commutative) && node.inputs().size() == 2;
}

template <class Setting>
std::uint64_t hash_of_setting(const Setting& setting) {
  if constexpr (std::is_same_v<Setting, tensor>) {
    return hash_of(setting);
  } else if constexpr (requires { std::hash<Setting>{}(setting); }) {
    return std::hash<Setting>{}(setting);
  } else if constexpr (std::ranges::range<Setting>) {
    std::uint64_t hash = setting.size();
    for (const auto& item : setting) hash = mix(hash, hash_of_setting(item));
    return hash;
  } else {  // Subgraphs and foreign attributes, whose nodes are never merged.
    return 0;
  }
}

inline std::uint64_t hash_of(const ir::node& node) {
  std::uint64_t hash = mix(node.op().id, node.output_count());
  if (swaps(node)) {
    const std::uint64_t left = hash_of_operand(node.input(0));
    const std::uint64_t right = hash_of_operand(node.input(1));
    hash = mix(mix(hash, std::min(left, right)), std::max(left, right));
  } else {
    for (const ir::value * input : node.inputs()) hash = mix(hash, hash_of_operand(input));
  }
  for (std::size_t slot = 0; slot < node.attributes.size(); ++slot) {
    if (node.op().attributes[slot].is_default(node.attributes[slot])) continue;
    hash = mix(hash + slot,
               std::visit([](const auto& held) { return hash_of_setting(held); }, node.attributes[slot]));
  }
  return hash;
}

inline bool same_computation(const ir::value& u, const ir::value& v) {
  const ir::node& p = *u.producer();
  const ir::node& q = *v.producer();
  if (&p.op() != &q.op() || p.output_count() != q.output_count()) return false;
  for (std::size_t slot = 0; slot < p.attributes.size(); ++slot) {
    if (!p.op().attributes[slot].means_the_same(p.attributes[slot], q.attributes[slot])) return false;
  }
  return std::ranges::equal(p.inputs(), q.inputs(), same_operand) ||
         (swaps(p) && swaps(q) && same_operand(p.input(0), q.input(1)) &&
          same_operand(p.input(1), q.input(0)));
}

/// Whether inference knows a value in full, as a formula in the model's sizes.
inline bool is_known_size(const value_info& v) {
  return v.contents &&
         std::none_of(v.contents->begin(), v.contents->end(), [](const dim& d) { return d.is_unknown(); });
}

inline std::uint64_t hash_of(const value_info& size) {
  std::uint64_t hash = hash_name(to_string(size));
  for (const dim& d : *size.contents)
    hash =
        d.is_number() ? mix(hash, static_cast<std::uint64_t>(d.number())) : hash_name(d.formula()->key, hash);
  return hash;
}

inline bool same_size(const ir::value& u, const ir::value& v) {
  return u.info.type == v.info.type && same_shape(u.info, v.info) && same(*u.info.contents, *v.info.contents);
}

/// Random and foreign operators are never merged.
inline bool may_have_twin(const ir::node& node) {
  return node.op().is(trait::pure) && node.bodies().empty() && node.is_used();
}

/// Whether a node may serve another graph than its own. One that is about to be folded would leave a small
/// constant there. And runtimes fuse DequantizeLinear only with readers in its own graph.
inline bool may_serve_other_graphs(const ir::node& node) {
  const value_info& result = node.output().info;
  const bool is_known = result.constant || (result.contents && to_extents(*result.contents));
  return !is_known && !node.op().is(trait::never_folded);
}

inline bool makes_output(const ir::node& node) {
  for (std::size_t i = 0; i < node.output_count(); ++i) {
    if (node.output(i).is_output()) return true;
  }
  return false;
}

inline void replace_uses(const ir::node& node, const ir::node& twin) {
  for (std::size_t i = 0; i < node.output_count(); ++i) node.output(i).replace_uses_with(twin.output(i));
}

}  // namespace graft::catalogue::detail
