#pragma once

#include <graft/core/os/allocation.hpp>
#include <graft/core/os/mapped_file.hpp>
#include <graft/ir/copy.hpp>
#include <graft/ir/infer.hpp>
#include <graft/ops/invoke.hpp>
#include <graft/pattern/rewrite_options.hpp>
#include <graft/pattern/rewriter.hpp>

#include <algorithm>
#include <iterator>
#include <span>
#include <vector>

namespace graft::pattern::detail {

/// A replacement under construction, in front of the nodes that it is to replace. Unless it is kept, it takes
/// everything that it added out of the graph again.
template <class>
class draft final : public rewriter {
 public:
  draft(ir::node& successor, int opset, const rewrite_options& options)
      : graph_{&successor.owner()},
        successor_{&successor},
        first_node_id_{graph_->node_id_limit()},
        first_value_id_{graph_->value_id_limit()},
        opset_{opset},
        options_{&options} {}
  draft(const draft&) = delete;
  draft& operator=(const draft&) = delete;

  ~draft() override {
    if (kept_) return;
    while (successor_->previous() != nullptr && is_new(*successor_->previous()))
      graph_->erase(*successor_->previous());
    while (!graph_->sources().empty() && is_new(graph_->sources().back()))
      graph_->erase(graph_->sources().back());
  }

  void keep() { kept_ = true; }

  [[nodiscard]] ir::node& successor() const { return *successor_; }
  [[nodiscard]] std::size_t first_node_id() const { return first_node_id_; }
  [[nodiscard]] std::size_t first_value_id() const { return first_value_id_; }
  [[nodiscard]] bool is_new(const ir::node& n) const { return n.id() >= first_node_id_; }
  [[nodiscard]] bool is_new(const ir::value& v) const { return v.id() >= first_value_id_; }
  /// The constants that the rule computed, as opposed to those that came along with a subgraph.
  [[nodiscard]] std::span<ir::value* const> constants() const { return constants_; }

  /// Last first.
  [[nodiscard]] std::vector<ir::node*> nodes() const {
    std::vector<ir::node*> added;
    for (ir::node* n = successor_->previous(); n != nullptr && is_new(*n); n = n->previous())
      added.push_back(n);
    return added;
  }

  [[nodiscard]] int opset() const override { return opset_; }

  ir::value* constant(tensor contents) override {
    return constants_.emplace_back(&graph_->add_constant(std::move(contents)));
  }

  std::vector<ir::value*> add_node(const op_descriptor& op, std::span<ir::value* const> inputs,
                                   std::vector<attribute_value> attributes,
                                   std::size_t output_count) override {
    ir::node& added = graph_->insert(successor_, op, inputs, std::move(attributes), output_count);
    for (std::size_t slot = 0; slot < op.attributes.size(); ++slot) {
      require(op.attributes[slot].when_absent != presence::required ||
                  kind_of(added.attributes[slot]) != attribute_kind::absent,
              "the attribute '", op.attributes[slot].name, "' is missing");
    }
    if (const std::optional<error> refusal = ir::infer_shapes(added)) throw error{*refusal};
    if (const std::string dispute = ir::obstacle_to_rewriting(added, opset_); !dispute.empty()) fail(dispute);
    std::vector<ir::value*> results = fold(added);
    if (!results.empty()) {
      graph_->erase(added);
      return results;
    }
    for (std::size_t i = 0; i < output_count; ++i) results.push_back(&added.output(i));
    return results;
  }

  std::vector<ir::value*> fold(const ir::node& n) override {
    if (!is_foldable(n)) return {};
    std::vector<tensor> inputs;
    std::size_t input_bytes = 0;
    for (const ir::value* input : n.inputs())
      input_bytes += inputs.emplace_back(input != nullptr ? input->constant() : tensor{}).bytes().size();
    const memory_limit on_the_way{limits::working_memory(input_bytes)};
    graft::detail::lone_host host{options_->pool != nullptr ? *options_->pool : thread_pool::serial()};
    std::vector<ir::value*> results;
    for (tensor& result : invoke(n.op(), n.attributes, inputs, n.output_count(), host, allocate))
      results.push_back(constant(std::move(result)));
    for (const tensor& input : inputs) os::release_pages(input.storage());  // The results take their place.
    return results;
  }

  std::vector<ir::value*> inline_body(const ir::graph& body, std::span<ir::value* const> inputs) override {
    std::vector<ir::value*> results = ir::copier{}.copy_contents(body, inputs, *graph_, successor_);
    const std::vector<ir::node*> added = nodes();
    for (std::size_t i = added.size(); i-- > 0;) static_cast<void>(ir::infer_shapes(*added[i]));
    return results;
  }

 private:
  /// An error with a stage does not decline the rule but ends the work, as a full disk should.
  static writable_bytes allocate(std::size_t size) {
    try {
      return os::allocate_spilled(size);
    } catch (const error& e) {
      if (e.is_past_limit()) throw;
      throw e.in_stage("folding constants");
    }
  }

  static bool is_only_reader(const ir::node& n, const ir::value& v) {
    return std::all_of(v.uses().begin(), v.uses().end(), [&](const ir::use& use) { return use.user == &n; });
  }

  [[nodiscard]] bool is_foldable(const ir::node& n) const {
    if (!n.op().is(trait::pure) || n.op().is(trait::never_folded) || !n.bodies().empty() ||
        n.op().compute == nullptr)
      return false;
    // Whether the inputs really go is for the driver to see; this only keeps a huge result from being made.
    std::size_t room = options_->growth_limit;
    for (const ir::value* input : n.inputs()) {
      if (input != nullptr && !input->constant()) return false;
      if (input != nullptr && (is_new(n) || is_only_reader(n, *input)))
        room += input->constant().bytes().size();
    }
    for (std::size_t i = 0; i < n.output_count(); ++i) {
      const value_info& result = n.output(i).info;
      const std::optional<extents> shape = result.fixed_shape();
      if (!shape || result.constant) continue;
      const std::size_t size = byte_size(result.type, element_count(*shape));
      if (size > room) return false;
      room -= size;
    }
    return true;
  }

  ir::graph* graph_;
  ir::node* successor_;
  std::size_t first_node_id_;
  std::size_t first_value_id_;
  int opset_;
  const rewrite_options* options_;
  std::vector<ir::value*> constants_;
  bool kept_ = false;
};

}  // namespace graft::pattern::detail
