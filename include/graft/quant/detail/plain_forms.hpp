#pragma once

#include <graft/core/os/allocation.hpp>
#include <graft/ir/traverse.hpp>
#include <graft/quant/detail/eligibility.hpp>

#include <span>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

// Canonical forms, which partitioning sets up and the later stages assume.
namespace graft::quant::detail {

/// Statistics and reports find tensors by name. A made-up name tells where the value comes from, not where it
/// stands, so that it stays the same when other parts of the graph change.
inline void name_values(ir::graph& main) {
  std::unordered_set<std::string> taken;
  std::unordered_map<std::string, int> last_copy;  // By stem.
  const auto name = [&](ir::value& v, const std::string& fallback) {
    const std::string stem = v.name.empty() ? fallback : v.name;
    v.name = stem;
    while (!taken.insert(v.name).second)
      v.name = text(stem, '_', ++last_copy.try_emplace(stem, 1).first->second);
  };
  for (const ir::value* input : main.inputs()) taken.insert(input->name);
  ir::for_each_graph(main, [&](ir::graph& g) {
    for (ir::value& source : g.sources()) {
      if (source.is_initializer() && is_float(source.info.type)) name(source, "weight");
    }
  });
  constexpr std::size_t longest_stem = 64;
  for (const ir::node& n : main.nodes()) {
    const std::string origin = !n.name.empty() || n.input(0) == nullptr ? n.name : n.input(0)->name;
    for (std::size_t i = 0; i < n.output_count(); ++i) {
      if (!n.output(i).uses().empty())
        name(n.output(i), text(origin.substr(0, longest_stem), '_', n.op().name));
    }
  }
}

/// Element (outer, channel, inner) of `t`, times `factors[channel]`.
inline tensor scaled(const tensor& t, axis_split split, std::span<const float> factors) {
  const elements<float> from = t.values<float>();
  const tensor_buffer result{element_type::float32, t.shape(), os::allocate_spilled};
  const std::span<float> to = result.values<float>();
  for (std::size_t i = 0; i < to.size();) {
    for (const float factor : factors) {
      for (const std::size_t end = i + split.inner; i < end; ++i) to[i] = from[i] * factor;
    }
  }
  return result.share();
}

inline tensor scaled(const tensor& t, float factor) { return scaled(t, {1, 1, t.size()}, {&factor, 1}); }

/// Integer kernels know neither alpha nor beta, and take a bias only as one number for each column.
inline void make_plain(ir::node& gemm) {
  const float alpha = gemm.attribute<ops::gemm, "alpha">();
  const float beta = gemm.attribute<ops::gemm, "beta">();
  const tensor weight = gemm.input(1)->constant();
  const std::size_t columns = to_size(weight.shape()[weight_axis(gemm)]);
  gemm.attributes = make_attributes<ops::gemm>(attr<"transB"> = gemm.attribute<ops::gemm, "transB">());
  if (alpha != 1) set_constant(gemm, 1, scaled(weight, alpha));

  ir::value* bias = gemm.input(2);
  if (bias == nullptr) return;
  const tensor stored = bias->constant();
  if (beta == 0) {
    set_operand(gemm, 2, nullptr);
  } else if (stored.size() == 1) {
    set_constant(gemm, 2, tensor::list(std::vector(columns, beta * stored.item<float>())));
  } else if (stored.size() == columns && to_size(stored.shape().back()) == columns) {
    if (beta != 1 || stored.rank() != 1)
      set_constant(gemm, 2, scaled(stored, beta).reshaped({to_int(columns)}));
  } else {
    ir::builder after = builder_after(gemm);
    if (beta != 1) bias = after.add<ops::mul>({bias, after.constant(tensor::scalar(beta))});
    interpose(gemm.output(), [&] { return after.add<ops::add>({&gemm.output(), bias}); });
    gemm.set_input(2, nullptr);
  }
}

inline void make_gemms_plain(ir::graph& main, const config& how) {
  for (ir::node& n : main.nodes()) {
    if (!n.is<ops::gemm>() || n.input(1)->constant().rank() != 2) continue;
    const std::string_view reason = why_float(n, how);
    if (reason.empty() || reason == "its bias is computed") make_plain(n);
  }
}

}  // namespace graft::quant::detail
