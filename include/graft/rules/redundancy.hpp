#pragma once

#include <graft/ir/prune.hpp>
#include <graft/ops/activation.hpp>
#include <graft/ops/reshaping.hpp>
#include <graft/rules/common.hpp>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace graft::catalogue {
namespace detail {

inline std::size_t erase_dead_code(ir::graph& g) {
  std::vector<ir::node *> dead;
  for (ir::node& node : g.nodes()) {
    if (ir::is_dead(node)) dead.push_back(&node);
  }
  std::size_t erased = 0;
  ir::erase_with_operands(std::move(dead), [&](const ir::node& /*node*/) { ++erased; });
  for (auto next = g.sources().begin(); next != g.sources().end();) {
    ir::value& source = *next++;
    if (!source.is_initializer() || !source.uses().empty()) continue;
    g.erase(source);
    ++erased;
  }
  return erased;
}

inline constexpr auto remove_dead_code = graph_rule<"remove_dead_code", erase_dead_code>;

constexpr std::uint64_t mix(std::uint64_t hash, std::uint64_t more) {
  return (hash ^ more ^ (hash >> 29U)) * 0x9e3779b97f4a7c15U;
}

/// Finds, for each value in turn, an earlier one that is its equal.
class earlier_twins {
 public:
  /// Remembers `v` if there is none.
  ir::value * find(std::uint64_t hash, ir::value& v, bool (*are_twins)(const ir::value&, const ir::value&)) {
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
  ir::value * find(ir::value& v) {
    const auto are_equal = [](const ir::value& p, const ir::value& q) {
      return p.constant() == q.constant();
    };
    const auto [first, is_new] = by_sample_.try_emplace(sampled_hash(v.constant()), &v);
    if (is_new) return nullptr;
    return are_equal(*first->second, v) ? first->second
                                        : lookalikes_.find(hash_of(v.constant()), v, are_equal);
  }

 private:
  std::unordered_map<std::uint64_t, ir::value *> by_sample_;
  earlier_twins lookalikes_;
};

inline std::size_t merge_equal_constants(ir::graph& g) {
  constant_twins constants;
  std::size_t merged = 0;
  for (auto next = g.sources().begin(); next != g.sources().end();) {
    ir::value& source = *next++;
    if (!source.is_initializer() || source.is_output()) continue;
    ir::value * twin = constants.find(source);
    if (twin == nullptr) continue;
    // A nameless constant was in no file: it stands for an attribute of an old opset, or a rule just made it.
    if (!source.name.empty() && !twin->name.empty()) ++merged;
    if (twin->name.empty()) twin->name = source.name;
    source.replace_uses_with(*twin);
    g.erase(source);
  }
  return merged;
}

/// By type, shape and bits.
inline constexpr auto merge_duplicate_constants =
    graph_rule<"merge_duplicate_constants", merge_equal_constants>.example(
        reshape(x, a) + reshape(y, b), x = shaped<2, 3>, y = shaped<6>, a = list<-1>, b = list<-1>);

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
    hash = mix(mix(hash, std::min(node.input(0)->id(), node.input(1)->id())),
               std::max(node.input(0)->id(), node.input(1)->id()));
  } else {
    for (const ir::value * input : node.inputs()) hash = mix(hash, input != nullptr ? input->id() : 0);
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
  return std::equal(p.inputs().begin(), p.inputs().end(), q.inputs().begin(), q.inputs().end()) ||
         (swaps(p) && swaps(q) && p.input(0) == q.input(1) && p.input(1) == q.input(0));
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

/// Random and foreign operators are never merged. Neither is a node that makes an output, which needs its own
/// name.
inline std::size_t merge_equal_nodes(ir::graph& g) {
  earlier_twins computations;
  earlier_twins sizes;
  std::vector<ir::node *> merged;
  for (ir::node& node : g.nodes()) {
    if (!node.op().is(trait::pure) || !node.bodies().empty() || !node.is_used()) continue;
    if (std::count(node.inputs().begin(), node.inputs().end(), nullptr) > 0 && swaps(node)) continue;
    ir::value& first = node.output();
    ir::value * twin = computations.find(hash_of(node), first, same_computation);
    if (twin == nullptr && node.output_count() == 1 && is_known_size(first.info))
      twin = sizes.find(hash_of(first.info), first, same_size);
    bool makes_output = false;
    for (std::size_t i = 0; i < node.output_count(); ++i)
      makes_output = makes_output || node.output(i).is_output();
    if (twin == nullptr || makes_output) continue;
    for (std::size_t i = 0; i < node.output_count(); ++i)
      node.output(i).replace_uses_with(twin->producer()->output(i));
    merged.push_back(&node);
  }
  // A twin that was itself merged by size has readers again, for now.
  std::erase_if(merged, [](const ir::node * node) { return node->is_used(); });
  const std::size_t count = merged.size();
  ir::erase_with_operands(std::move(merged), [](const ir::node& /*node*/) {});
  return count;
}

/// Equal operators on equal operands, and any two ways to compute the same sizes.
inline constexpr auto merge_common_subexpressions =
    graph_rule<"merge_common_subexpressions", merge_equal_nodes>  //
        .example((x + y) * (y + x))
        .example(shape_of(x) + shape_of(relu(x)), x = shaped<-1, 3>);

inline constexpr auto redundancy_rules =
    rules(remove_dead_code, merge_duplicate_constants, merge_common_subexpressions);

}  // namespace detail

using detail::redundancy_rules;

}  // namespace graft::catalogue
