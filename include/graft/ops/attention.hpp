#pragma once

#include <graft/ops/detail/disputed_values.hpp>
#include <graft/ops/detail/products.hpp>
#include <graft/ops/softmax.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>

namespace graft::ops {
namespace detail {

/// [batch, heads, sequence, head size] for an input of that shape, or of [batch, sequence, heads · head
/// size].
[[gnu::noinline]] inline symbolic_shape shape_by_heads(const node_inference& op, std::size_t index,
                                                       std::optional<std::int64_t> heads) {
  if (op.shape(index).size() != 3) return op.shape(index, 4);
  const symbolic_shape& packed = op.shape(index);
  require(heads.has_value(), "an input of rank 3 needs the number of heads");
  return {packed[0], heads.value_or(0), packed[1],
          equal_part(packed[2], heads.value_or(0), "features", "heads")};
}

/// Where such a tensor keeps the vector of each head and token.
struct head_layout {
  std::size_t heads;
  std::size_t length;
  std::size_t size;
  bool packed;

  head_layout(const extents& shape, std::int64_t packed_heads)
      : heads{to_size(shape.size() == 3 ? packed_heads : shape[1])},
        length{to_size(shape[shape.size() - 2])},
        size{to_size(shape.size() == 3 ? shape[2] / packed_heads : shape[3])},
        packed{shape.size() == 3} {}

  [[nodiscard]] std::size_t token_stride() const { return packed ? heads * size : size; }
  [[nodiscard]] std::size_t at(std::size_t batch, std::size_t head, std::size_t token = 0) const {
    return (batch * heads * length + head * (packed ? 1 : length)) * size + token * token_stride();
  }
};

}  // namespace detail

/// The softmax sums in double, whatever `softmax_precision` asks for.
struct attention {
  static constexpr auto signature =
      standard("Attention")
          .since(23)
          .inputs(port("Q", "T1"), port("K", "T1"), port("V", "T2"), port("attn_mask", "U").optional(),
                  port("past_key", "T1").optional(), port("past_value", "T2").optional(),
                  port("nonpad_kv_seqlen", types::int64).optional().since(24))
          .outputs(port("Y", "T1"), port("present_key", "T1").optional(),
                   port("present_value", "T2").optional(), port("qk_matmul_output", "T1").optional())
          .types(type_variable("T1", types::floats), type_variable("T2", types::floats),
                 type_variable("U", types::numbers | types::boolean))
          .attributes(attribute<bool>("is_causal", false), optional_attribute<std::int64_t>("kv_num_heads"),
                      optional_attribute<std::int64_t>("q_num_heads"),
                      attribute<std::int64_t>("qk_matmul_output_mode", 0), optional_attribute<float>("scale"),
                      attribute<float>("softcap", 0), optional_attribute<element_type>("softmax_precision"),
                      attribute<std::int64_t>("left_window_size", -1).since(25),
                      attribute<std::int64_t>("right_window_size", -1).since(25));

  static void infer(inference<attention> op) {
    const symbolic_shape q = detail::shape_by_heads(op, query, op[attr<"q_num_heads">]);
    const symbolic_shape k = detail::shape_by_heads(op, key, op[attr<"kv_num_heads">]);
    const symbolic_shape v = detail::shape_by_heads(op, value, op[attr<"kv_num_heads">]);
    require(!differ(q[0], k[0]) && !differ(q[3], k[3]) && !differ(k[0], v[0]) && !differ(k[1], v[1]) &&
                !differ(k[2], v[2]),
            "queries ", q, ", keys ", k, " and values ", v, " do not fit together");
    if (k[1].is_number())
      static_cast<void>(detail::equal_part(q[1], k[1].number(), "query heads", "key heads"));
    require(op.has_input(past_key) == op.has_input(past_value), "past_key and past_value must come together");
    require(!op.has_input(past_key) || !op.has_input(unpadded), "nonpad_kv_seqlen cannot come with past_key");
    for (const std::int64_t reach : {op[attr<"left_window_size">], op[attr<"right_window_size">]})
      require(reach >= -1, "a window size must be -1 or more, but is ", reach);
    const std::int64_t stage = op[attr<"qk_matmul_output_mode">];
    require(stage >= 0 && stage <= 3, "qk_matmul_output_mode must be 0 to 3, but is ", stage);

    const dim past = op.has_input(past_key) ? op.shape(past_key, 4)[2] : 0;
    const dim total = past + k[2];
    detail::expect_shape(op, past_key, {q[0], k[1], past, k[3]});
    detail::expect_shape(op, past_value, {q[0], k[1], past, v[3]});
    detail::expect_shape(op, unpadded, {q[0]});
    if (op.has_input(mask)) {
      const dim& covered = detail::shape_of_least_rank(op, mask, 1).back();
      const dim spare = total - covered;
      require(!spare.is_number() || spare.number() >= 0, "the mask covers ", covered, " keys of ", total);
      detail::expect_broadcast(op, mask, symbolic_shape{q[0], q[1], q[2], covered});
    }
    symbolic_shape& y = detail::set_shape(op.output(), {q[0], q[1], q[2], v[3]});
    if (op.shape(query).size() == 3) y = {q[0], q[2], q[1] * v[3]};
    detail::set_shape(op.output(1), {q[0], k[1], total, k[3]});
    detail::set_shape(op.output(2), {q[0], k[1], total, v[3]});
    detail::set_shape(op.output(3), {q[0], q[1], q[2], total});
  }

  /// ONNX Runtime hides a key with the lowest finite number, and so takes that for minus infinity.
  static std::optional<dispute> disputed(inference<attention> op) {
    if (!op.input(query).constant) return std::nullopt;
    const double lowest = op.input(query).type == element_type::float16 ? -65504 : -0x1.fep127;
    const bool shows_bias = op.output_count() > 3 && op[attr<"qk_matmul_output_mode">] == 2;
    if (shows_bias || detail::holds_float(op, mask, [&](double x) { return is_finite(x) && x <= lowest; }))
      return dispute{"the score of a hidden key"};
    return std::nullopt;
  }

  template <class T>
  static void compute(call<attention> op) {
    const detail::head_layout q{op.shape(query), op[attr<"q_num_heads">].value_or(1)};
    const detail::head_layout y{op.output_shape(), op[attr<"q_num_heads">].value_or(1)};
    const detail::head_layout k{op.output_shape(1), 1};
    const detail::head_layout v{op.output_shape(2), 1};
    const T* queries = op.read<T>(query).data();
    const T* keys = join_cache<T>(op, key, past_key, k);
    const T* values = join_cache<T>(op, value, past_value, v);
    const std::span<T> out = op.write<T>();
    T* shown = op.output_count() > 3 ? op.write<T>(3).data() : nullptr;
    const auto scale = static_cast<T>(op[attr<"scale">].value_or(0));
    const T factor = op[attr<"scale">] ? scale : 1 / std::sqrt(static_cast<T>(q.size));
    const T cap = op[attr<"softcap">];
    const score_bias bias{op, q.length, k.length};

    const tensor_buffer room{element_type_of<T>, {to_int(q.length), to_int(k.length)}};
    const std::span<T> scores = room.values<T>();
    const std::size_t lines = out.empty() && scores.empty() ? 0 : to_size(op.shape(query)[0]) * q.heads;
    for (std::size_t line = 0; line < lines; ++line) {
      const std::size_t b = line / q.heads;
      const std::size_t h = line % q.heads;
      const std::size_t shared = h / (q.heads / k.heads);
      const auto show = [&](std::int64_t stage) {
        if (shown != nullptr && stage == op[attr<"qk_matmul_output_mode">])
          std::copy(scores.begin(), scores.end(), shown + line * scores.size());
      };
      detail::multiply_matrices<T>(q.length, k.length, q.size, {queries + q.at(b, h), q.token_stride()},
                                   {keys + k.at(b, shared), 1, k.size}, scores.data(), k.length,
                                   op.host().pool());
      for (T& score : scores) score *= factor;
      show(0);
      for (std::size_t i = 0; cap > 0 && i < scores.size(); ++i) scores[i] = cap * std::tanh(scores[i] / cap);
      show(1);
      for (std::size_t i = 0; i < scores.size(); ++i)
        scores[i] += static_cast<T>(bias.at(b, h, i / k.length, i % k.length));
      show(2);
      detail::softmax_along(detail::softmax_kind::soft, {q.length, k.length, 1}, scores.data(),
                            scores.data());
      for (std::size_t row = 0; row < q.length; ++row) {
        if (bias.hides_all(b, h, row)) std::fill_n(scores.data() + row * k.length, k.length, T{0});
      }
      show(3);
      detail::multiply_matrices<T>(q.length, v.size, k.length, {scores.data(), k.length},
                                   {values + v.at(b, shared), v.size}, out.data() + y.at(b, h),
                                   y.token_stride(), op.host().pool());
    }
  }

 private:
  enum input : std::uint8_t { query, key, value, mask, past_key, past_value, unpadded };

  /// What the mask, causality, the window and padding add to a score.
  class score_bias {
   public:
    [[gnu::noinline]] score_bias(call<attention> op, std::size_t queries, std::size_t keys)
        : mask_{op.read<double>(mask)},
          lengths_{op.read<std::int64_t>(unpadded)},
          strides_{detail::broadcast_strides(op.has_input(mask) ? op.shape(mask) : extents{}, 4)},
          covered_{op.has_input(mask) ? to_size(op.shape(mask).back()) : keys},
          queries_{to_int(queries)},
          keys_{to_int(keys)},
          past_{op.has_input(past_key) ? op.shape(past_key)[2] : 0},
          left_{op[attr<"left_window_size">]},
          right_{op[attr<"is_causal">] ? 0 : op[attr<"right_window_size">]},
          boolean_{op.has_input(mask) && op.input(mask).type() == element_type::boolean} {
      for (const std::int64_t length : lengths_)
        require(length >= 0 && length <= keys_, "nonpad_kv_seqlen is ", length, ", but there are ", keys,
                " keys");
    }

    [[nodiscard]] double at(std::size_t batch, std::size_t head, std::size_t row, std::size_t column) const {
      constexpr double hidden = -std::numeric_limits<double>::infinity();
      const bool padding = column >= covered_ || (!lengths_.empty() && to_int(column) >= lengths_[batch]);
      // The queries stand for the last of the keys that a cache holds.
      const std::int64_t position = to_int(row) + (lengths_.empty() ? past_ : lengths_[batch] - queries_);
      const std::int64_t ahead = to_int(column) - position;
      if (padding || (right_ >= 0 && ahead > right_) || (left_ >= 0 && -ahead > left_)) return hidden;
      if (mask_.empty()) return 0;
      const double given = mask_[batch * to_size(strides_[0]) + head * to_size(strides_[1]) +
                                 row * to_size(strides_[2]) + column];
      return !boolean_ ? given : given != 0 ? 0 : hidden;
    }

    [[nodiscard]] bool hides_all(std::size_t batch, std::size_t head, std::size_t row) const {
      for (std::size_t column = 0; column < covered_; ++column) {
        const double added = at(batch, head, row, column);
        if (is_finite(added) || is_nan(added) || added > 0) return false;
      }
      return true;
    }

   private:
    std::span<const double> mask_;
    std::span<const std::int64_t> lengths_;
    ints strides_;
    std::size_t covered_;
    std::int64_t queries_;
    std::int64_t keys_;
    std::int64_t past_;
    std::int64_t left_;  ///< How far a query sees to either side, or -1 for no limit.
    std::int64_t right_;
    bool boolean_;
  };

  /// Writes the past followed by the new keys or values, to the output that has the same index as they do.
  template <class T>
  [[gnu::noinline]] static const T* join_cache(const node_call& op, input fresh, input past,
                                               const detail::head_layout& joined) {
    const detail::head_layout layout{op.shape(fresh), to_int(joined.heads)};
    const std::size_t before = joined.length - layout.length;
    const T* earlier = op.read<T>(past).data();
    const T* later = op.read<T>(fresh).data();
    const std::span<T> out = op.write<T>(fresh);
    for (std::size_t i = 0; i * joined.size < out.size(); ++i) {
      const std::size_t line = i / joined.length;
      const std::size_t token = i % joined.length;
      const T* from = token < before
                          ? earlier + (line * before + token) * joined.size
                          : later + layout.at(line / joined.heads, line % joined.heads, token - before);
      std::copy_n(from, joined.size, &out[i * joined.size]);
    }
    return out.data();
  }
};

struct rotary_embedding {
  static constexpr auto signature =
      standard("RotaryEmbedding")
          .since(23)
          .inputs(port("X", "T"), port("cos_cache", "T"), port("sin_cache", "T"),
                  port("position_ids", types::int64).optional())
          .outputs(port("Y", "T"))
          .types(type_variable("T", types::floats - types::float64))
          .attributes(attribute<bool>("interleaved", false), optional_attribute<std::int64_t>("num_heads"),
                      attribute<std::int64_t>("rotary_embedding_dim", 0));

  static void infer(inference<rotary_embedding> op) {
    const symbolic_shape x = detail::shape_by_heads(op, 0, op[attr<"num_heads">]);
    const std::int64_t given = op[attr<"rotary_embedding_dim">];
    require(given >= 0 && (!x[3].is_number() || given <= x[3].number()), "rotary_embedding_dim is ", given,
            ", but a head has ", x[3], " features");
    const dim pairs = detail::equal_part(given == 0 ? x[3] : given, 2, "rotated features", "halves");
    const std::size_t positions = op.has_input(3) ? 3 : 1;
    const symbolic_shape& tokens = op.shape(positions, op.has_input(3) ? 2 : 3);
    detail::expect_shape(
        op, 1, op.has_input(3) ? symbolic_shape{dim{}, pairs} : symbolic_shape{dim{}, dim{}, pairs});
    detail::expect_shape(op, 2, op.shape(1));
    require((same(tokens[0], 1) || !differ(tokens[0], x[0])) && !differ(tokens[1], x[2]), "input ", positions,
            " of shape ", tokens, " does not suit ", x[0], " sequences of length ", x[2]);
    op.output().shape = op.shape(0);
  }

  static void compute(call<rotary_embedding> op) {
    const detail::head_layout layout{op.shape(0), op[attr<"num_heads">].value_or(1)};
    const std::span<const float> x = op.read<float>(0);
    const std::span<const float> cosines = op.read<float>(1);
    const std::span<const float> sines = op.read<float>(2);
    const std::span<const std::int64_t> ids = op.read<std::int64_t>(3);
    const std::span<float> y = op.write<float>();
    std::copy(x.begin(), x.end(), y.begin());
    const std::size_t pairs = to_size(op.shape(1).back());
    const std::int64_t rows = to_int(cosines.size() / pairs);
    const bool interleaved = op[attr<"interleaved">];
    for (std::size_t token = 0; token < to_size(op.shape(0)[0]) * layout.length; ++token) {
      const std::int64_t row = ids.empty() ? to_int(token) % rows : ids[token % ids.size()];
      require(row >= 0 && row < rows, "the position ", row, " is out of range for a cache of ", rows);
      for (std::size_t h = 0; h < layout.heads; ++h) {
        const std::size_t start = layout.at(token / layout.length, h, token % layout.length);
        for (std::size_t i = 0; i < pairs; ++i) {
          const std::size_t first = start + (interleaved ? 2 * i : i);
          const std::size_t second = first + (interleaved ? 1 : pairs);
          const std::size_t angle = to_size(row) * pairs + i;
          y[first] = cosines[angle] * x[first] - sines[angle] * x[second];
          y[second] = sines[angle] * x[first] + cosines[angle] * x[second];
        }
      }
    }
  }
};

using attention_family = family<attention, rotary_embedding>;

}  // namespace graft::ops
