#pragma once

#include <graft/ops/arithmetic.hpp>
#include <graft/ops/attention.hpp>
#include <graft/ops/generator.hpp>
#include <graft/ops/indexing.hpp>
#include <graft/ops/internal/fused_attention.hpp>
#include <graft/ops/logic.hpp>
#include <graft/ops/movement.hpp>
#include <graft/ops/reshaping.hpp>
#include <graft/pattern/rewriter.hpp>

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

namespace graft::passes::detail {

/// ONNX's Attention as a FusedAttention, with a Concat for each part of the cache.
class standard_attention {
  using op = ops::attention;

 public:
  standard_attention(pattern::rewriter& builder, const ir::node& layer) : add_{builder}, n_{layer} {
    const auto is_float32 = [](const ir::value * v) {
      return v->info.type == element_type::float32 && v->info.shape;
    };
    require(is_float32(n_.input(0)) && is_float32(n_.input(1)) && is_float32(n_.input(2)) &&
                n_.output_count() <= 3 && n_.input(unpadded) == nullptr && n_.attribute<op, "softcap">() == 0,
            "the kernel has no such form");
  }

  std::vector<ir::value *> results() {
    ir::value * q = by_heads(n_.input(0), n_.attribute<op, "q_num_heads">());
    ir::value * k = after(n_.input(past_key), by_heads(n_.input(1), n_.attribute<op, "kv_num_heads">()));
    ir::value * v = after(n_.input(past_value), by_heads(n_.input(2), n_.attribute<op, "kv_num_heads">()));
    const bool is_packed = n_.input(0)->info.rank() == 3;
    const float usual_scale = 1 / std::sqrt(static_cast<float>(number(*q, 3)));
    ir::value * y = add_.add<ops::fused_attention>(
        {q, k, v, bias(q, k)}, attr<"query_view"> = ints{0, 0, 0, 0, 1, 2, 3},
        attr<"key_view"> = ints{0, 0, 0, 0, 1, 3, 2}, attr<"value_view"> = ints{0, 0, 0, 0, 1, 2, 3},
        attr<"perm"> = is_packed ? ints{0, 2, 1, 3} : ints{0, 1, 2, 3},
        attr<"scale"> = n_.attribute<op, "scale">().value_or(usual_scale),
        attr<"group"> = number(*q, 1) / number(*k, 1), attr<"nan_to_zero"> = true,
        attr<"trimmed"> = n_.input(mask) != nullptr ? "keys" : "none");
    if (is_packed) y = add_.add<ops::reshape>({y, list({0, 0, number(*q, 1) * number(*v, 3)})});
    std::vector<ir::value *> all{y, k, v};
    all.resize(n_.output_count());
    return all;
  }

 private:
  enum input : std::uint8_t { mask = 3, past_key, past_value, unpadded };

  static std::int64_t number(const ir::value& v, std::size_t axis) {
    require(v.info.rank() > axis && (*v.info.shape)[axis].is_number() && (*v.info.shape)[axis].number() > 0,
            "the heads have no fixed size");
    return (*v.info.shape)[axis].number();
  }

  ir::value * list(const ints& numbers) { return add_.constant(tensor::list(numbers)); }
  ir::value * scalar(auto value) { return add_.constant(tensor::scalar(value)); }
  ir::value * size(ir::value * v, std::int64_t axis) {
    return add_.add<ops::gather>({add_.add<ops::shape_of>({v}), scalar(axis)});
  }

  ir::value * by_heads(ir::value * x, std::optional<std::int64_t> heads) {
    if (x->info.rank() != 3) return x;
    ir::value * cut =
        add_.add<ops::reshape>({x, list({0, 0, heads.value_or(1), number(*x, 2) / heads.value_or(1)})});
    return add_.add<ops::transpose>({cut}, attr<"perm"> = ints{0, 2, 1, 3});
  }

  ir::value * after(ir::value * past, ir::value * fresh) {
    return past != nullptr ? add_.add<ops::concat>({past, fresh}, attr<"axis"> = 2) : fresh;
  }

  /// Null if nothing is added. The keys beyond a mask are hidden.
  ir::value * bias(ir::value * q, ir::value * k) {
    add_.allow_infinities();
    ir::value * hidden = scalar(-std::numeric_limits<float>::infinity());
    ir::value * added = n_.input(mask);
    if (added != nullptr && added->info.type == element_type::boolean)
      added = add_.add<ops::where>({added, scalar(0.0F), hidden});
    const std::int64_t left = n_.attribute<op, "left_window_size">();
    const std::int64_t right = n_.attribute<op, "is_causal">() ? 0 : n_.attribute<op, "right_window_size">();
    if (left < 0 && right < 0) return added;

    const auto up_to = [&](ir::value * end) {
      return add_.add<ops::range>({scalar(std::int64_t{0}), end, scalar(std::int64_t{1})});
    };
    ir::value * positions = add_.add<ops::unsqueeze>({up_to(size(q, 2)), list({1})});
    if (n_.input(past_key) != nullptr)
      positions = add_.add<ops::add>({positions, size(n_.input(past_key), 2)});
    ir::value * ahead =
        add_.add<ops::sub>({up_to(added != nullptr ? size(added, -1) : size(k, 2)), positions});
    if (added == nullptr) added = scalar(0.0F);
    if (right >= 0)
      added = add_.add<ops::where>({add_.add<ops::greater>({ahead, scalar(right)}), hidden, added});
    if (left >= 0) added = add_.add<ops::where>({add_.add<ops::less>({ahead, scalar(-left)}), hidden, added});
    return added;
  }

  pattern::rewriter& add_;
  const ir::node& n_;
};

inline std::vector<ir::value *> as_fused_attention(pattern::rewriter& builder, const ir::node& layer) {
  return standard_attention{builder, layer}.results();
}

}  // namespace graft::passes::detail
