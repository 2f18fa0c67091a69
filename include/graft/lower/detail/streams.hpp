#pragma once

#include <graft/lower/detail/cost.hpp>
#include <graft/lower/detail/task.hpp>
#include <graft/lower/options.hpp>

#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <utility>
#include <vector>

namespace graft::lower {
namespace detail {

/// A spanning tree, in which the parent of a task is the producer that finishes last. Vertex 0 is the root,
/// and task i is vertex i + 1.
class critical_tree {
 public:
  struct link {
    std::size_t from;
    std::size_t to;
  };

  explicit critical_tree(std::span<const task> tasks) : vertices_(tasks.size() + 1) {
    for (std::size_t v = 1; v < vertices_.size(); ++v) {
      const task& own = tasks[v - 1];
      std::size_t parent = 0;
      for (const std::size_t producer : own.producers) {
        if (parent == 0 || vertices_[producer + 1].finish > vertices_[parent].finish) parent = producer + 1;
      }
      attach(v, parent, own.cost);
      for (const std::size_t producer : own.producers) {
        if (producer + 1 != parent) vertices_[fork_of(producer + 1, v)].links.push_back({producer + 1, v});
      }
    }
  }

  [[nodiscard]] std::span<const std::size_t> children(std::size_t v) const { return vertices_[v].children; }
  /// The dependencies outside the tree whose ends have `v` as their lowest common ancestor.
  [[nodiscard]] std::span<const link> links(std::size_t v) const { return vertices_[v].links; }

 private:
  struct vertex {
    std::size_t parent = 0;
    std::size_t leap = 0;  ///< An ancestor at a skew-binary distance, so that climbing takes log(depth).
    std::size_t depth = 0;
    std::uint64_t finish = 0;
    std::vector<std::size_t> children;
    std::vector<link> links;
  };

  void attach(std::size_t v, std::size_t parent, std::uint64_t cost) {
    vertex& above = vertices_[parent];
    const vertex& far = vertices_[above.leap];
    const bool doubles = above.depth - far.depth == far.depth - vertices_[far.leap].depth;
    vertices_[v] = {parent, doubles ? far.leap : parent, above.depth + 1, above.finish + cost, {}, {}};
    above.children.push_back(v);
  }

  [[nodiscard]] std::size_t fork_of(std::size_t a, std::size_t b) const {
    while (a != b) {
      if (vertices_[a].depth < vertices_[b].depth) std::swap(a, b);
      const vertex& deep = vertices_[a];
      const vertex& other = vertices_[b];
      if (deep.depth > other.depth) {
        a = vertices_[deep.leap].depth >= other.depth ? deep.leap : deep.parent;
      } else {
        const bool apart = deep.leap != other.leap;
        a = apart ? deep.leap : deep.parent;
        b = apart ? other.leap : other.parent;
      }
    }
    return a;
  }

  std::vector<vertex> vertices_;
};

/// Grows streams from the leaves of the tree to its root. A stream is a set of vertices, named by one of
/// them.
class stream_former {
 public:
  stream_former(std::span<const task> tasks, const stream_options& options)
      : options_{options}, tree_{tasks}, members_(tasks.size() + 1) {
    for (std::size_t v = members_.size(); v-- > 0;) {
      members_[v] = {v, v == 0 ? 0 : tasks[v - 1].cost, v};
      extend_to(v);
    }
  }

  std::size_t stream_of(std::size_t v) {
    while (members_[v].leader != v) v = members_[v].leader = members_[members_[v].leader].leader;
    return v;
  }

 private:
  struct member {
    std::size_t leader = 0;
    std::uint64_t cost = 0;  ///< Of the whole stream, in its leader.
    std::size_t fork = 0;    ///< In a leader, the last vertex that had this stream among its branches.
  };

  std::uint64_t cost_of(std::size_t v) { return members_[stream_of(v)].cost; }
  bool is_cheap(std::size_t v) { return cost_of(v) < options_.cost_threshold; }

  void merge(std::size_t into, std::size_t from) {
    into = stream_of(into);
    from = stream_of(from);
    if (into == from) return;
    members_[from].leader = into;
    members_[into].cost += members_[from].cost;
  }

  void extend_to(std::size_t v) {
    if (options_.merge_interdependent) merge_linked_branches(v);
    const std::size_t leftover = pack_cheap_branches(v);
    std::size_t costliest = v;
    for (const std::size_t child : tree_.children(v)) {
      if (cost_of(child) >= options_.upper_cost_threshold) continue;
      if (costliest == v || cost_of(child) > cost_of(costliest)) costliest = child;
    }
    merge(costliest, v);
    merge(v, leftover);
  }

  void merge_linked_branches(std::size_t v) {
    for (const std::size_t child : tree_.children(v)) members_[stream_of(child)].fork = v;
    const auto is_cheap_branch = [&](std::size_t end) {
      return end != v && members_[stream_of(end)].fork == v && is_cheap(end);
    };
    for (const auto& [from, to] : tree_.links(v)) {
      if (is_cheap_branch(from) && is_cheap_branch(to)) merge(from, to);
    }
  }

  /// Joins cheap branches in order until each group is worth a thread. Returns the last group if it is not,
  /// or else `v`.
  std::size_t pack_cheap_branches(std::size_t v) {
    std::size_t open = v;
    for (const std::size_t child : tree_.children(v)) {
      if (!is_cheap(child)) continue;
      if (open == v) open = child;
      merge(open, child);
      if (!is_cheap(open)) open = v;
    }
    return open;
  }

  stream_options options_;
  critical_tree tree_;
  std::vector<member> members_;
};

}  // namespace detail

/// The stream of each task, numbered in order of appearance. The tasks of a stream run on one thread, in
/// order.
inline std::vector<std::size_t> form_streams(std::span<const task> tasks, const stream_options& options) {
  constexpr std::size_t unnumbered = std::numeric_limits<std::size_t>::max();
  detail::stream_former former{tasks, options};
  std::vector<std::size_t> numbers(tasks.size() + 1, unnumbered);
  std::vector<std::size_t> streams(tasks.size());
  std::size_t count = 0;
  for (std::size_t i = 0; i < tasks.size(); ++i) {
    std::size_t& number = numbers[former.stream_of(i + 1)];
    if (number == unnumbered) number = count++;
    streams[i] = number;
  }
  return streams;
}

/// Beyond this many, streams are used again in turn, which keeps the planning of memory linear.
inline constexpr std::size_t most_streams = 64;

inline void form_streams(code::listing& listing, std::span<const aliasing> aliases,
                         const stream_options& options) {
  const cost_model costs{listing, aliases};
  for_each_function(listing, [&](code::function& function) {
    std::vector<task> tasks = tasks_of(listing, function);
    for (std::size_t i = 0; i < tasks.size(); ++i) tasks[i].cost = costs.cost_of(function.steps[i]);
    const std::vector<std::size_t> streams = form_streams(tasks, options);
    for (std::size_t i = 0; i < tasks.size(); ++i)
      function.steps[i].stream = static_cast<std::uint32_t>(streams[i] % most_streams);
  });
}

}  // namespace graft::lower
