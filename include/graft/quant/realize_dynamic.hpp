#pragma once

#include <graft/core/os/allocation.hpp>
#include <graft/ops/conversion.hpp>
#include <graft/ops/integer_products.hpp>
#include <graft/quant/realize.hpp>

#include <map>
#include <string>
#include <vector>

namespace graft::quant {
namespace detail {

inline tensor transposed_codes(const tensor& codes) {
  const std::size_t rows = to_size(codes.shape()[0]);
  const std::size_t columns = to_size(codes.shape()[1]);
  const tensor_buffer result{codes.type(), {to_int(columns), to_int(rows)}, os::allocate_spilled};
  for (std::size_t row = 0; row < rows; ++row) {
    for (std::size_t column = 0; column < columns; ++column)
      result.bytes()[column * rows + row] = codes.bytes()[row * columns + column];
  }
  return result.share();
}

class dynamic_writer {
 public:
  explicit dynamic_writer(thread_pool& pool) : pool_{&pool} {}

  /// x · w = (codes of x - zero point) · codes of w * (scale of x * scales of w)
  void replace(ir::node& layer, const quantizer& data, const quantizer& weight) {
    ir::builder at{layer};
    ir::node*& x = activations_[data.name()];
    if (x == nullptr) x = &at.add_node<ops::dynamic_quantize_linear>(3, {&data.source()});
    const auto [w, is_new] = weights_.try_emplace(weight.name());
    if (is_new) w->second = store(at, weight, weight_axis(layer));

    ir::value* sums =
        at.add<ops::matmul_integer>({&x->output(0), w->second.codes, &x->output(2), w->second.zero_points});
    ir::value* result = at.add<ops::mul>({at.add<ops::cast>({sums}, attr<"to"> = element_type::float32),
                                          at.add<ops::mul>({&x->output(1), w->second.scales})});
    if (layer.input(2) != nullptr) result = at.add<ops::add>({result, layer.input(2)});
    sums->producer()->name = layer.name;
    result->name = layer.output().name;
    layer.output().replace_uses_with(*result);
    ir::erase_with_operands({&layer}, [](const ir::node&) {});
  }

 private:
  struct stored_weight {
    ir::value* codes;
    ir::value* scales;
    ir::value* zero_points;
  };

  stored_weight store(ir::builder at, const quantizer& weight, std::size_t axis) const {
    const weight_codes rounded = round_weight(weight, axis, scales_of(weight), *pool_);
    return {
        at.constant(axis == 0 ? transposed_codes(rounded.codes) : rounded.codes, weight.name() + "_codes"),
        at.constant(rounded.scales, weight.name() + "_scales"),
        at.constant(rounded.zero_points, weight.name() + "_zero_points")};
  }

  thread_pool* pool_;
  std::map<std::string, ir::node*> activations_;
  std::map<std::string, stored_weight> weights_;
};

}  // namespace detail

/// Like `realize`, for a model that was partitioned with `config::dynamic`. Only its weights need limits.
inline void realize_dynamic(model& m, thread_pool& pool = thread_pool::serial()) {
  ir::infer_shapes(m.graph());
  std::vector<ir::node*> layers;
  for (ir::node& n : m.graph().nodes()) {
    if (!n.is<ops::conv>() && detail::weight_of(n) && quantizer::of(n.input(0))) layers.push_back(&n);
  }
  detail::dynamic_writer writer{pool};
  for (ir::node* layer : layers)
    writer.replace(*layer, *quantizer::of(layer->input(0)), *detail::weight_of(*layer));
  for (const quantizer& q : quantizer::all_in(m.graph())) {
    if (!q.is_weight()) q.remove();
  }
  realize(m, pool);
  if (!layers.empty()) raise_opset(m, 11);
}

}  // namespace graft::quant
