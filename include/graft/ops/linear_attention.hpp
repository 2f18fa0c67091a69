#pragma once

#include <graft/ops/call.hpp>
#include <graft/ops/detail/products.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace graft::ops {

struct linear_attention {
  static constexpr auto signature =
      standard("LinearAttention")
          .since(27)
          .inputs(port("query", "T"), port("key", "T"), port("value", "T"),
                  port("past_state", "S").optional(), port("decay", "T").optional(),
                  port("beta", "T").optional())
          .outputs(port("output", "T"), port("present_state", "S"), port("states", "S").optional().since(29))
          .types(type_variable("T", types::floats - types::float64),
                 type_variable("S", types::floats - types::float64))
          .attributes(
              attribute<std::int64_t>("chunk_size", 64), required_attribute<std::int64_t>("kv_num_heads"),
              required_attribute<std::int64_t>("q_num_heads"), attribute<float>("scale", 0),
              attribute<std::string>("update_rule", "gated_delta").among("linear|gated|delta|gated_delta"),
              attribute<std::int64_t>("v_num_heads", 0).since(29))
          .traits(trait::unranked);

  static void infer(inference<linear_attention> op) {
    const std::string_view rule = op[attr<"update_rule">];
    require(op.has_input(decay) == rule.starts_with("gated") && op.has_input(beta) == rule.ends_with("delta"),
            "the gated rules take decay and the delta rules take beta, but the rule is '", rule, "'");
    if (!op.has_input(past)) op.output(1).type = op.output(2).type = op.output().type;
    for (std::size_t i = 0; i < op.input_count(); ++i) {
      if (op.has_input(i) && !op.input(i).shape) return;
    }

    const symbolic_shape& q = op.shape(query, 3);
    const std::int64_t query_heads = op[attr<"q_num_heads">];
    const std::int64_t key_heads = op[attr<"kv_num_heads">];
    const std::int64_t heads = op[attr<"v_num_heads">] != 0 ? op[attr<"v_num_heads">] : key_heads;
    static_cast<void>(detail::equal_part(query_heads, key_heads, "query heads", "key heads"));
    static_cast<void>(detail::equal_part(heads, key_heads, "value heads", "key heads"));
    require(op[attr<"v_num_heads">] == 0 || query_heads == key_heads,
            "v_num_heads needs as many query heads as key heads");
    const dim key_size = detail::equal_part(q[2], query_heads, "features", "heads");
    const dim value_size = detail::equal_part(op.shape(value, 3)[2], heads, "features", "heads");
    require(!same(key_size, 0) && !same(value_size, 0), "the heads are empty");
    detail::expect_shape(op, key, {q[0], q[1], key_size * key_heads});
    for (const input index : {value, decay, beta}) detail::expect_shape(op, index, {q[0], q[1], dim{}});
    const auto expect_width = [&](input index, const dim& other) {
      if (!op.has_input(index)) return;
      const dim& width = op.shape(index)[2];
      require(!differ(width, heads) || !differ(width, other), "input ", +index, " must end in ", heads,
              " or ", other, ", but has shape ", op.shape(index));
    };
    expect_width(decay, key_size * heads);
    expect_width(beta, 1);
    detail::set_shape(op.output(), {q[0], q[1], value_size * std::max(query_heads, heads)});
    detail::set_shape(op.output(2), {q[0], q[1], heads, key_size, value_size});
    detail::expect_shape(op, past, detail::set_shape(op.output(1), {q[0], heads, key_size, value_size}));
  }

  static void compute(call<linear_attention> op) {
    const extents shape = op.output_shape(1);
    const std::size_t heads = to_size(shape[1]);
    const std::size_t rows = to_size(shape[2]);
    const std::size_t columns = to_size(shape[3]);
    const std::size_t key_heads = to_size(op[attr<"kv_num_heads">]);
    const std::size_t sharing = to_size(op[attr<"q_num_heads">]) / key_heads;
    const std::size_t length = to_size(op.shape(query)[1]);
    const std::span<const float> q = op.read<float>(query);
    const std::span<const float> k = op.read<float>(key);
    const std::span<const float> v = op.read<float>(value);
    const std::span<const float> decays = op.read<float>(decay);
    const std::span<const float> rates = op.read<float>(beta);
    const std::span<const float> initial = op.read<float>(past);
    const std::span<float> y = op.write<float>();
    const std::span<float> states = op.write<float>(1);
    std::fill(std::copy(initial.begin(), initial.end(), states.begin()), states.end(), 0.0F);
    const std::span<float> history = op.output_count() > 2 ? op.write<float>(2) : std::span<float>{};

    std::vector<float> recalled(columns);
    for (std::size_t step = 0; step * columns < v.size(); ++step) {  // One value head of one token.
      const std::size_t key_step = step / (heads / key_heads);
      float* state = &states[(step / heads / length * heads + step % heads) * rows * columns];
      const float* key_row = &k[key_step * rows];
      for (std::size_t i = 0; !decays.empty() && i < rows; ++i) {
        const float kept = std::exp(decays[to_size(op.shape(decay)[2]) == heads ? step : step * rows + i]);
        for (std::size_t j = 0; j < columns; ++j) state[i * columns + j] *= kept;
      }
      float rate = 1;
      if (!rates.empty()) {
        rate = rates[op.shape(beta)[2] == 1 ? step / heads : step];
        detail::multiply_matrices<float>(1, columns, rows, {key_row, rows}, {state, columns}, recalled.data(),
                                         columns, op.host().pool());
      }
      for (std::size_t i = 0; i < rows; ++i) {
        for (std::size_t j = 0; j < columns; ++j)
          state[i * columns + j] += key_row[i] * (rate * (v[step * columns + j] - recalled[j]));
      }
      detail::multiply_matrices<float>(sharing, columns, rows, {&q[key_step * sharing * rows], rows},
                                       {state, columns}, &y[step * sharing * columns], columns,
                                       op.host().pool());
      if (!history.empty()) std::copy_n(state, rows * columns, &history[step * rows * columns]);
    }
    const float scale = op[attr<"scale">] != 0 ? op[attr<"scale">] : 1 / std::sqrt(static_cast<float>(rows));
    for (float& element : y) element *= scale;
  }

 private:
  enum input : std::uint8_t { query, key, value, past, decay, beta };
};

using linear_attention_family = family<linear_attention>;

}  // namespace graft::ops
