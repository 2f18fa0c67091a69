#pragma once

#include <graft/ir/graph.hpp>
#include <graft/ir/model.hpp>
#include <graft/onnx/detail/name_table.hpp>
#include <graft/onnx/detail/node_order.hpp>

#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace graft::onnx::detail {

class scope;

/// A serialized attribute or graph, and where its names and attribute references are looked up.
struct scoped_proto {
  std::string_view proto;
  const scope* origin;
};

/// What the nodes of a model's graph, or of one call of a function, have in common.
struct environment {
  std::vector<opset_import> opsets = {};
  name_map<scoped_proto> attributes = {};
  std::optional<opset_import> passed_over = std::nullopt;  ///< An import that gave way to a lower one.

  /// Of two imports of one domain the last counts, as it does for ONNX's checker and for ONNX Runtime.
  void add_opset(opset_import opset) {
    for (opset_import& earlier : opsets) {
      if (earlier.domain != opset.domain) continue;
      if (earlier.version > opset.version) passed_over = earlier;
      earlier.version = opset.version;
      return;
    }
    opsets.push_back(std::move(opset));
    limits::check_names(opsets.size(), "opsets");
  }

  [[nodiscard]] std::optional<int> opset_of(std::string_view domain) const {
    for (const opset_import& import : opsets) {
      if (import.domain == domain) return import.version;
    }
    return std::nullopt;
  }
};

inline opset_import read_opset_import(std::string_view proto) {
  const std::int64_t version = integer_field(proto, opset_proto::version);
  require(version >= 0 && version <= std::numeric_limits<int>::max(), "the opset ", version, " is invalid");
  return {std::string{normalize_domain(bytes_field(proto, opset_proto::domain))}, static_cast<int>(version)};
}

/// The names of one graph or function while it is being read.
class scope {
 public:
  /// `outer` is null for a model's graph and for a function, which see no names but their own.
  scope(ir::graph& target, const environment& shared, const scope* outer)
      : graph{&target}, env{&shared}, outer_{outer} {}

  ir::graph* graph;
  const environment* env;
  std::vector<std::string_view> nodes;         ///< NodeProtos.
  std::vector<std::string_view> output_names;  ///< Those of the graph.
  name_map<std::string_view> value_infos;

  /// Defines an input or an initializer, which may hide an outer name. Null stands for an omitted argument.
  void define(std::string_view name, ir::value* value) {
    require(!name.empty(), "an input or initializer has no name");
    require(names_.add(name, {value}), "the name '", name, "' is defined twice");
  }

  /// Claims the names of all the nodes' outputs, and returns the order in which to read the nodes.
  std::vector<std::size_t> plan() {
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      for_each_output(nodes[i], [&](std::string_view name) {
        const bool is_new =
            (outer_ == nullptr || outer_->find(name) == nullptr) && names_.add(name, {nullptr, i});
        require(is_new, "the name '", name, "' is defined twice");
      });
    }
    return running_order(nodes, [&](std::string_view name) {
      const entry* found = names_.find(name);
      return found != nullptr ? found->pending_node : std::nullopt;
    });
  }

  /// Gives a name that `plan` claimed its value.
  void fulfil(std::string_view name, ir::value& value) { names_[name] = {&value}; }

  /// Null for an omitted input.
  [[nodiscard]] ir::value* value_of(std::string_view name) const {
    if (name.empty()) return nullptr;
    const entry* found = find(name);
    require(found != nullptr, "the name '", name, "' is not defined");
    return found->value;
  }

  /// Whether a node or an output of this graph reads the name.
  bool is_read(std::string_view name) {
    if (!reads_) {
      name_table& reads = reads_.emplace();
      for (const std::string_view output : output_names) reads.add(output);
      for (const std::string_view node : nodes)
        for_each_read(node, 0, [&](std::string_view read) { reads.add(read); });
    }
    return reads_->contains(name);
  }

 private:
  struct entry {
    ir::value* value;
    std::optional<std::size_t> pending_node = std::nullopt;
  };

  [[nodiscard]] const entry* find(std::string_view name) const {
    const entry* found = names_.find(name);
    if (found != nullptr && !found->pending_node) return found;
    return outer_ != nullptr ? outer_->find(name) : nullptr;
  }

  const scope* outer_;
  name_map<entry> names_;
  std::optional<name_table> reads_;
};

}  // namespace graft::onnx::detail
