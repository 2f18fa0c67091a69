#pragma once

#include <graft/ir/builder.hpp>
#include <graft/ir/prune.hpp>
#include <graft/ops/arithmetic.hpp>
#include <graft/ops/internal/fused_products.hpp>
#include <graft/ops/movement.hpp>

#include <cstddef>
#include <cstdint>
#include <vector>

namespace graft::passes::detail {

/// The biases that are added to parts of a product's columns after Splits, as when the projections of
/// queries, keys and values have been merged.
class split_biases {
 public:
  explicit split_biases(ir::value& product) : product_{&product} {
    if (const ir::node * reader = only_reader(product); reader != nullptr && reader->is<ops::split>())
      collect(product);
  }

  /// Adds them all before the first Split instead, where the product can take them in.
  bool move() && {
    if (additions_.empty()) return false;
    ir::node& split = *only_reader(*product_);
    ir::builder before{split};
    split.set_input(0, before.add<ops::add>({product_, before.constant(tensor::list(joined_))}));
    for (ir::node * addition : additions_)
      addition->output().replace_uses_with(*addition->input(addition->input(0)->constant() ? 1 : 0));
    ir::erase_with_operands(additions_, [](const ir::node& /*erased*/) {});
    return true;
  }

 private:
  static ir::node * only_reader(const ir::value& v) {
    return v.uses().size() == 1 && &v.uses()[0].user->owner() == &v.owner() ? v.uses()[0].user : nullptr;
  }

  /// Appends the bias of each column of `part`, which is 0 if it has none.
  void collect(const ir::value& part) {
    const std::size_t rank = part.info.rank().value_or(0);
    is_known_ = is_known_ && rank > 0 && part.info.type == element_type::float32 &&
                part.info.shape->back().is_number();
    if (!is_known_) return additions_.clear();
    const std::int64_t width = part.info.shape->back().number();
    ir::node * reader = only_reader(part);
    if (reader != nullptr && reader->is<ops::split>()) {
      if (const std::int64_t axis = reader->attribute<ops::split, "axis">();
          axis == -1 || axis + 1 == to_int(rank)) {
        for (std::size_t i = 0; i < reader->output_count(); ++i) collect(reader->output(i));
        return;
      }
    }
    floats bias(to_size(width));
    if (reader != nullptr && reader->is<ops::add>()) {
      if (const tensor& other = reader->input(1 - part.uses()[0].index)->constant();
          other && other.shape() == extents{width}) {
        bias = other.to_vector<float>();
        additions_.push_back(reader);
      }
    }
    joined_.insert(joined_.end(), bias.begin(), bias.end());
  }

  ir::value * product_;
  floats joined_;
  std::vector<ir::node *> additions_;
  bool is_known_ = true;
};

inline std::size_t add_biases_before_splits(ir::graph& g) {
  std::size_t moved = 0;
  for (const ir::node& n : g.nodes()) {
    if (n.is<ops::fused_matmul>() && split_biases{n.output()}.move()) ++moved;
  }
  return moved;
}

}  // namespace graft::passes::detail
