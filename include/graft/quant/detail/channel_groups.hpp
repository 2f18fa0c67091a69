#pragma once

#include <graft/ops/normalization.hpp>
#include <graft/quant/detail/plain_forms.hpp>
#include <graft/quant/detail/probes.hpp>
#include <graft/quant/detail/tied_weights.hpp>

#include <map>
#include <optional>
#include <set>
#include <span>
#include <tuple>
#include <unordered_set>
#include <vector>

namespace graft::quant::detail {

/// Activations whose channels can be divided by any positive factors without changing the answers, as every
/// constant that makes them can be divided and every weight that reads them multiplied.
struct channel_group {
  /// An operand of a node, which broadcasts to `rank` axes and has the channels along `axis` of those.
  struct constant {
    ir::node* reader;
    std::size_t index;
    std::size_t rank;
    std::size_t axis;
  };

  std::size_t channels = 0;
  std::vector<quantizer> activations = {};
  std::vector<constant> makers = {};
  std::vector<ir::node*> readers = {};  ///< Products.
  std::vector<ir::value*> tables = {};  ///< Embeddings that must stay equal to the weights of readers.
  bool is_made_by_layers = false;
  /// There is no constant to divide, so the only activation needs a Mul in front of it.
  bool needs_mul = false;

  void rescale(std::span<const float> factors) const {
    std::vector<float> inverses;
    for (const float factor : factors) inverses.push_back(1 / factor);
    for (const constant& maker : makers) scale(maker, inverses);
    for (ir::node* layer : readers) scale_inputs(*layer, factors);
    for (ir::value* table : tables) scale_columns(*table, factors, inverses);
    if (!needs_mul) return;

    const quantizer& only = activations[0];
    const bool last = layout_of(only).last;
    extents shape(last ? 1 : *only.source().info.rank() - 1, 1);
    shape[0] = to_int(channels);
    ir::builder before{only.hint()};
    ir::value* smoothed = before.add<ops::mul>(
        {&only.source(), before.constant(tensor::of(shape, inverses), only.name() + "_smoothing")});
    smoothed->name = only.name() + "_smoothed";
    only.hint().set_input(0, smoothed);
  }

 private:
  static void scale(const constant& c, std::span<const float> factors) {
    const tensor t = c.reader->input(c.index)->constant();
    set_constant(*c.reader, c.index, scaled(t, split_at(t.shape(), c.axis - (c.rank - t.rank())), factors));
  }

  /// A Mul after each lookup undoes it.
  static void scale_columns(ir::value& table, std::span<const float> factors,
                            const std::vector<float>& inverses) {
    table.info = value_info::of(scaled(table.constant(), split_at(table.constant().shape(), 1), factors));
    ir::value* undoing = &table.owner().add_constant(tensor::list(inverses), table.name + "_smoothing");
    for (const ir::use& use : table.uses()) {
      ir::value& rows = use.user->output();
      interpose(rows, [&] {
        return builder_after(*use.user).add<ops::mul>({&rows, undoing});
      }).name = rows.name + "_restored";
    }
  }

  static void scale_inputs(ir::node& layer, std::span<const float> factors) {
    ir::node& hint = weight_of(layer)->hint();
    const tensor w = hint.input(0)->constant();
    const std::size_t groups = layer.is<ops::conv>() ? to_size(layer.attribute<ops::conv, "group">()) : 1;
    if (groups == 1) return scale({&hint, 0, w.rank(), 1 - weight_axis(layer)}, factors);
    const auto [filters, depth, taps] = split_at(w.shape(), 1);
    std::vector<float> spread;
    for (std::size_t i = 0; i < filters * depth; ++i)
      spread.push_back(factors[i / depth / (filters / groups) * depth + i % depth]);
    set_constant(hint, 0, scaled(w, {1, spread.size(), taps}, spread));
  }
};

/// Floods an annotated graph from one activation, through the operators f with f(s·x) = s·f(x) for s > 0.
/// Clip, Gelu and Sigmoid are not among them.
class group_finder {
 public:
  /// The graph must not change while this is in use.
  group_finder(ir::graph& annotated, const config& how)
      : how_{&how}, tied_{find_tied_tables(annotated, how)} {}

  std::optional<channel_group> find(const quantizer& start) {
    const channel_layout layout = layout_of(start);
    if (layout.count < 2) return std::nullopt;
    const std::size_t axis = layout.axis(*start.source().info.rank());
    group_ = {layout.count};
    visited_ = std::unordered_set<const ir::value*>{};  // `clear` would go through every bucket.
    if (visit(start.result(), axis) && !group_.readers.empty()) return std::move(group_);

    // A Mul between integer kernels would cost a second rounding.
    if (is_made_as_codes(start.source())) return std::nullopt;
    group_ = {.channels = layout.count, .activations = {start}, .needs_mul = true};
    for (const ir::use& use : start.result().uses()) {
      if (!add_reader(use, axis)) return std::nullopt;
    }
    return std::move(group_);
  }

 private:
  using dead_end = std::tuple<std::size_t, std::size_t, std::size_t>;  ///< Value id, axis and channels.

  static bool is_made_as_codes(const ir::value& v) {
    const ir::node* n = v.producer();
    if (is_among<clamps>(n)) return is_made_as_codes(*n->input(0));
    return n != nullptr && (n->is<ops::conv>() || is_among<combiners>(n) || is_among<movers>(n)) &&
           quantizer::of(n->input(0));
  }

  static bool passes_factors(const ir::node& n, std::size_t axis) {
    if (n.is<ops::cast_hint>() || n.is<ops::barrier>() || n.is<ops::relu>() || n.is<ops::leaky_relu>())
      return true;
    if (n.is<ops::fake_quantize>()) return quantizer::of(&n.output()).has_value();
    if (axis != 1) return false;
    if (n.is<ops::flatten>() || n.is<ops::reshape>() || n.is<ops::squeeze>())
      return is_one_position(n.input(0)->info) && is_one_position(n.output().info);
    return n.is<ops::max_pool>() || n.is<ops::average_pool>() || n.is<ops::global_average_pool>();
  }

  static bool is_one_position(const value_info& v) {
    return v.rank() >= 2U &&
           std::all_of(v.shape->begin() + 2, v.shape->end(), [](const dim& d) { return same(d, 1); });
  }

  static bool owns_weight(const ir::node& layer) {
    const std::optional<quantizer> weight = weight_of(layer);
    return weight && weight->result().uses().size() == 1;
  }

  bool visit(ir::value& v, std::size_t axis) {
    if (!visited_.insert(&v).second) return true;
    const dead_end here{v.id(), axis, group_.channels};
    if (!dead_ends_.contains(here) && visit_neighbours(v, axis)) return true;
    dead_ends_.insert(here);
    return false;
  }

  bool visit_neighbours(ir::value& v, std::size_t axis) {
    if (v.producer() == nullptr || v.is_output() || v.index() != 0 || v.info.rank() <= axis ||
        !same((*v.info.shape)[axis], to_int(group_.channels)) || !visit_maker(*v.producer(), axis))
      return false;
    return std::all_of(v.uses().begin(), v.uses().end(), [&](const ir::use& use) {
      ir::node& n = *use.user;
      if (&n.owner() != &v.owner()) return false;
      if (n.is<ops::add>()) return n.output().info.rank() == v.info.rank() && visit(n.output(), axis);
      return use.index == 0 && passes_factors(n, axis) ? visit(n.output(), axis) : add_reader(use, axis);
    });
  }

  bool visit_maker(ir::node& n, std::size_t axis) {
    const std::size_t rank = *n.output().info.rank();
    if (n.is<ops::cast_hint>()) {
      const channel_layout layout = layout_of(group_.activations.emplace_back(n));
      if (layout.count != group_.channels || layout.axis(rank) != axis) return false;
    }
    if (passes_factors(n, axis)) return visit(*n.input(0), axis);
    if (is_skipped(n, *how_)) return false;
    const auto divides = [&](std::size_t index) { return add_maker({&n, index, rank, axis}); };
    if (n.is<ops::add>()) {
      const auto follows = [&](std::size_t i) {
        return n.input(i)->constant() ? divides(i)
                                      : n.input(i)->info.rank() == rank && visit(*n.input(i), axis);
      };
      return follows(0) && follows(1);
    }
    if (n.is<ops::mul>()) return divides(1) || divides(0);
    if (n.is<ops::layer_normalization>()) return divides(1) && (n.input(2) == nullptr || divides(2));

    if (!owns_weight(n) || channel_axis(n, rank) != axis || tied_.contains(weight_of(n)->name()))
      return false;
    group_.is_made_by_layers = true;
    const quantizer weight = *weight_of(n);
    return add_maker({&weight.hint(), 0, weight.source().constant().rank(), weight_axis(n)}) &&
           (n.input(2) == nullptr || add_maker({&n, 2, 1, 0}));
  }

  bool add_maker(const channel_group::constant& c) {
    const tensor& t = c.reader->input(c.index)->constant();
    const bool has_channels = t && t.rank() <= c.rank && t.rank() + c.axis >= c.rank &&
                              to_size(t.shape()[t.rank() + c.axis - c.rank]) == group_.channels;
    if (has_channels) group_.makers.push_back(c);
    return has_channels;
  }

  bool add_reader(const ir::use& use, std::size_t axis) {
    ir::node& n = *use.user;
    if (use.index != 0 || !owns_weight(n) || channel_axis(n, *n.input(0)->info.rank()) != axis) return false;
    if (const auto tie = tied_.find(weight_of(n)->name()); tie != tied_.end()) {
      if (!std::ranges::all_of(tie->second->uses(), picks_rows)) return false;
      group_.tables.push_back(tie->second);
    }
    group_.readers.push_back(&n);
    return true;
  }

  channel_group group_;
  const config* how_;
  std::map<std::string, ir::value*> tied_;
  std::unordered_set<const ir::value*> visited_;
  /// Where floods have failed. Without this, each activation on a residual path would walk all of it.
  std::set<dead_end> dead_ends_;
};

}  // namespace graft::quant::detail
