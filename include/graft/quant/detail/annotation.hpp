#pragma once

#include <graft/quant/annotate.hpp>
#include <graft/quant/detail/eligibility.hpp>

#include <limits>
#include <unordered_map>
#include <vector>

namespace graft::quant {
namespace detail {

inline ir::value* add_free_quantizer(ir::builder at, ir::value& hinted, std::int64_t levels) {
  const tensor free = tensor::scalar(std::numeric_limits<float>::quiet_NaN());
  ir::value* low = at.constant(free, hinted.producer()->name + "_low");
  ir::value* high = at.constant(free, hinted.producer()->name + "_high");
  return at.add<ops::fake_quantize>({&hinted, low, high, low, high}, attr<"levels"> = levels);
}

}  // namespace detail

template <class>
void annotate(model& m, const config& how) {
  ir::infer_shapes(m.graph());
  std::vector<ir::node*> layers;
  for (ir::node& n : m.graph().nodes()) {
    if (detail::is_among<detail::products>(&n) && quantizer::of(n.input(0)) && n.input(1)->constant() &&
        detail::why_float(n, how).empty())
      layers.push_back(&n);
  }

  for (const quantizer& marked : quantizer::all_in(m.graph())) {
    if (marked.fake() != nullptr) continue;
    ir::value& hinted = marked.hint().output();
    detail::interpose(hinted, [&] {
      return detail::add_free_quantizer(detail::builder_after(marked.hint()), hinted,
                                        how.activations.levels());
    });
  }

  std::unordered_map<const ir::value*, ir::value*> rounded;
  for (ir::node* layer : layers) {
    ir::value* weight = layer->input(1);
    ir::value*& shared = rounded[weight];
    if (shared == nullptr) {
      const int bits = detail::bits_asked_for(*weight, how.bits_for).value_or(how.weights.bits);
      require(bits >= 2 && bits <= 8, "weights take from 2 to 8 bits, not ", bits);
      ir::builder before{*layer};
      ir::value* hinted = before.add<ops::cast_hint>({weight}, attr<"to"> = element_type::int8);
      hinted->producer()->name = weight->name;
      shared = detail::add_free_quantizer(before, *hinted, (1 << bits) - 1);
    }
    layer->set_input(1, shared);
  }
}

}  // namespace graft::quant
