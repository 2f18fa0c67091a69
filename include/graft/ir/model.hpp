#pragma once

#include <graft/ir/graph.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace graft {

/// The version of another domain's operators that a model uses.
struct opset_import {
  std::string domain;
  int version = 1;
};

/// A local function as its file spelled it. Each call also holds an instance of it as a subgraph.
struct local_function {
  std::string domain;
  std::string name;
  std::string overload;
  shared_bytes proto;
};

/// All of a model but its graph.
struct model_header {
  /// The opset of the standard domain at which the model will be written.
  int opset = 17;
  std::vector<opset_import> other_opsets = {};
  std::int64_t ir_version = 0;  ///< That of the file it came from, or 0.
  std::vector<local_function> functions = {};
  std::string annex = {};        ///< See `ir::node::annex`.
  std::size_t source_bytes = 0;  ///< The size of the files it came from, external data included.
  std::shared_ptr<const void> source_claim =
      {};                                       ///< Keeps outputs from replacing those: an `os::file_claim`.
  std::vector<std::string> frozen_inputs = {};  ///< Overridable inputs that loading made constants.
  /// Keeps alive the descriptors that were made up for foreign operators.
  std::vector<std::shared_ptr<const void>> foreign_operators = {};
  /// The opset that it was read at or last raised to, or 0. ONNX Runtime may read a node otherwise at
  /// another.
  int settled_opset = 0;
};

namespace detail {

template <class = void>
std::unique_ptr<ir::graph> copy_of(const ir::graph& original);

}  // namespace detail

/// A neural network. Whatever its opset, each node has its operator's one canonical form.
/// A copy has its own nodes and shares the weights.
class model : public model_header {
 public:
  explicit model(int standard_opset = 17) : model_header{.opset = standard_opset} {}
  model(const model& other) : model_header{other}, graph_{detail::copy_of(other.graph())} {}
  model(model&&) noexcept = default;
  model& operator=(const model& other) { return *this = model{other}; }
  model& operator=(model&&) noexcept = default;
  ~model() = default;

  [[nodiscard]] ir::graph& graph() { return *graph_; }
  [[nodiscard]] const ir::graph& graph() const { return *graph_; }

 private:
  std::unique_ptr<ir::graph> graph_ = std::make_unique<ir::graph>();
};

}  // namespace graft

#ifndef GRAFT_COMPILED
#include <graft/ir/detail/model_copy.hpp>
#endif
