#pragma once

#include <graft/core/os/allocation.hpp>
#include <graft/ir/infer.hpp>
#include <graft/ir/prune.hpp>
#include <graft/ir/traverse.hpp>
#include <graft/onnx/detail/exporter_notes.hpp>
#include <graft/onnx/load.hpp>
#include <graft/onnx/save.hpp>
#include <graft/ops/internal.hpp>
#include <graft/ops/invoke.hpp>
#include <graft/runtime/code.hpp>

#include <array>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

/// A program's source graph is an ONNX model. Its last inputs stand for the weights, which lie beside it, and
/// Graft's own operators appear in a domain that ONNX files may have.
namespace graft::lower {
namespace detail {

inline constexpr std::string_view source_domain = "graft.source";
inline constexpr std::string_view weight_prefix = "graft.weight.";
/// Smaller constants stay in the graph, where older opsets need them as attributes.
inline constexpr std::size_t smallest_weight = 512;

inline const std::vector<op_descriptor>& source_operators() {
  static const std::vector<op_descriptor> all = [] {
    std::vector<op_descriptor> renamed;
    for (const op_descriptor* op : internal_operators().members()) {
      op_descriptor& twin = renamed.emplace_back(*op);
      twin.domain = source_domain;
      twin.id = hash_name(twin.name, hash_name(twin.domain));
      twin.since = 1;
    }
    return renamed;
  }();
  return all;
}

inline void move_to_source_domain(ir::node& n) {
  const op_descriptor& op = *find_named(source_operators(), n.op().name);
  ir::node& twin = n.owner().insert(&n, op, n.inputs(), n.attributes, n.output_count());
  twin.name = n.name;
  for (std::size_t i = 0; i < n.output_count(); ++i) {
    twin.output(i).name = n.output(i).name;
    n.output(i).replace_uses_with(twin.output(i));
  }
  n.owner().erase(n);
}

inline std::vector<ir::value*> weights_of(ir::graph& main) {
  std::vector<ir::value*> weights;
  const auto consider = [&](ir::value& v) {
    if (v.constant().bytes().size() >= smallest_weight && bit_width(v.info.type) != 0) weights.push_back(&v);
  };
  ir::for_each_graph(main, [&](ir::graph& g) {
    for (ir::value& source : g.sources()) consider(source);
    for (const ir::node& n : g.nodes()) consider(n.output());
  });
  return weights;
}

inline std::vector<ir::node*> nodes_in_domain(ir::graph& main, std::string_view domain) {
  std::vector<ir::node*> found;
  ir::for_each_node(main, [&](ir::node& n) {
    if (n.op().domain == domain) found.push_back(&n);
  });
  return found;
}

/// Temporary files take longer to fill than weights take to decode, so they start only past this.
inline constexpr std::size_t most_results_in_memory = std::size_t{1} << 30U;

/// Returns the bytes of the results.
inline std::size_t replace_by_results(ir::node& n, byte_allocator allocate, thread_pool& pool) {
  std::vector<tensor> operands;
  for (const ir::value* input : n.inputs()) {
    require(input == nullptr || input->constant(),
            "the operator is Graft's own, and ONNX has no way to say it");
    operands.push_back(input != nullptr ? input->constant() : tensor{});
  }
  require(n.op().compute != nullptr, "this version of Graft does not know the operator");
  graft::detail::lone_host host{pool};
  const std::vector<tensor> results =
      invoke(n.op(), n.attributes, operands, n.output_count(), host, allocate);
  std::size_t bytes = 0;
  for (std::size_t i = 0; i < results.size(); ++i) {
    bytes += results[i].bytes().size();
    n.output(i).replace_uses_with(n.owner().add_constant(results[i], n.output(i).name));
  }
  ir::erase_with_operands({&n}, [](const ir::node& /*erased*/) {});
  return bytes;
}

}  // namespace detail

/// A file holds equal tensors once, so the weights that the passes left alone cost nothing. Programs are
/// shipped, so the notes that tell of the exporter's machine are left out.
inline code::source_graph record_source(model m) {
  code::source_graph source;
  for (ir::node* n : detail::nodes_in_domain(m.graph(), internal_domain)) detail::move_to_source_domain(*n);
  for (ir::value* weight : detail::weights_of(m.graph())) {
    if (!weight->uses().empty()) {
      const std::string name = text(detail::weight_prefix, source.weights.size(), ':', weight->name);
      source.weights.push_back(weight->constant());
      weight->replace_uses_with(m.graph().add_input(name, {weight->info.type, weight->info.shape}));
    }
    weight->is_initializer() ? weight->owner().erase(*weight) : weight->owner().erase(*weight->producer());
  }
  ir::infer_shapes(m.graph());
  const shared_bytes serialized = onnx::serialize(m);
  onnx::detail::without_exporter_notes(onnx::detail::message_kind::model,
                                       protobuf::as_chars(serialized.bytes))
      .write_to([&](std::string_view piece) { source.graph += piece; });
  return source;
}

/// Constant-folds Graft's internal operators, which leaves standard ONNX.
inline model restore_source(const code::listing& listing, operator_set operators, thread_pool& pool) {
  const code::source_graph& source = listing.source;
  for (const op_descriptor& op : detail::source_operators()) operators.add(std::array{&op});
  const auto bytes = std::make_shared<const std::string>(source.graph);
  model m = load({bytes, std::as_bytes(std::span{*bytes})},
                 {.operators = std::move(operators), .keep_overridable_initializers = true});
  m.source_claim = listing.source_claim;
  m.frozen_inputs = listing.ports.frozen;
  std::erase_if(m.other_opsets,
                [](const opset_import& other) { return other.domain == detail::source_domain; });

  ir::graph& main = m.graph();
  require(source.weights.size() <= main.inputs().size(), "the source graph does not fit its weights");
  for (std::size_t i = source.weights.size(); i-- > 0;) {
    ir::value& input = *main.inputs().back();
    const std::string prefix = text(detail::weight_prefix, i, ':');
    require(input.name.starts_with(prefix), "the source graph does not fit its weights");
    input.name.erase(0, prefix.size());
    main.freeze_input(input, source.weights[i]);
  }
  std::size_t made = 0;
  for (ir::node* n : detail::nodes_in_domain(main, detail::source_domain)) {
    const std::string name = to_string(*n);
    try {
      made += detail::replace_by_results(
          *n, made < detail::most_results_in_memory ? os::allocate_huge_pages : os::allocate_spilled, pool);
    } catch (const error& e) {
      throw e.at_node(name);
    }
  }
  ir::infer_shapes(main);
  return m;
}

}  // namespace graft::lower
