#pragma once

#include <graft/onnx/detail/contrib/node.hpp>
#include <graft/onnx/detail/contrib/quantized.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

// Attention becomes products around a Softmax, as exporters write it. That is the form which the compiler
// fuses into one kernel, and whose products the quantizer finds.
namespace graft::onnx::detail::contrib {

/// Tensors here are [batch, heads, tokens, head size], and scores [batch, heads, queries, keys].
class attention_writer {
 public:
  attention_writer(node& n, element_type type) : n_{&n}, type_{type}, scale_{n.real("scale", 0)} {}

  /// From [batch, tokens, heads · head size].
  [[nodiscard]] ir::value* heads(ir::value* x, std::int64_t count) const {
    return n_->transpose(n_->reshape(x, {0, 0, count, -1}), {0, 2, 1, 3});
  }

  /// The other way.
  [[nodiscard]] ir::value* merged(ir::value* x) const {
    return n_->reshape(n_->transpose(x, {0, 2, 1, 3}), {0, 0, -1});
  }

  /// `swapped` has the last two axes of the keys the other way round.
  [[nodiscard]] ir::value* scores(ir::value* q, ir::value* swapped) const {
    const node& n = *n_;
    ir::value* products = n("MatMul", {q, swapped});
    if (scale_ != 0) return n("Mul", {products, n.scalar(scale_, type_)});
    return n("Div", {products, n("Sqrt", {n.cast(n.size(q, -1), type_)})});
  }

  /// What to add to the scores: the lowest number where `is_hidden`, and otherwise `bias`, or 0.
  [[nodiscard]] ir::value* hiding(ir::value* is_hidden, ir::value* bias) const {
    const double lowest = type_ == element_type::float16 ? -65504 : -0x1.fep127;
    return (*n_)("Where",
                 {is_hidden, n_->scalar(lowest, type_), bias != nullptr ? bias : n_->scalar(0, type_)});
  }

  /// The attention of Attention, QAttention and MultiHeadAttention. The keys and values include the `past`.
  [[nodiscard]] ir::value* masked(ir::value* q, ir::value* k, ir::value* v, ir::value* past, std::size_t mask,
                                  ir::value* extra_bias) const {
    node& n = *n_;
    ir::value* keys = n.range(n.size(k, 2));
    ir::value* filter = n.scalar(n.real("mask_filter_value", -10000), type_);
    ir::value* bias = n.optional(mask) != nullptr
                          ? n("Where", {padding(mask, q, keys), filter, n.scalar(0, type_)})
                          : nullptr;
    if (n.flag("unidirectional")) {
      ir::value* queries = n.unsqueeze(n.range(n.size(q, 2)), {1});
      ir::value* is_ahead =
          n("Greater", {keys, n.plus(queries, past != nullptr ? n.size(past, 2) : nullptr)});
      // The last query sees every key, even where there are more keys than queries.
      bias = hiding(n("And", {is_ahead, n("Less", {n.plus(queries, n.scalar(1)), n.size(q, 2)})}), bias);
    }
    if (extra_bias != nullptr) bias = n.plus(extra_bias, bias);
    ir::value* weights = n("Softmax", {n.plus(scores(q, n.swap_last_axes(k, 4)), bias)});
    return merged(n("MatMul", {weights, v}));
  }

 private:
  /// Where a mask hides a key. A list holds the end of each sequence, and then perhaps the start of each.
  [[nodiscard]] ir::value* padding(std::size_t index, ir::value* q, ir::value* keys) const {
    node& n = *n_;
    const std::size_t rank = n.rank(index);
    require(rank >= 1 && rank <= 3, "its mask has rank ", rank);
    ir::value* mask = n.cast(n.input(index), element_type::int64);
    if (rank > 1) {
      ir::value* is_hidden = n("Less", {mask, n.scalar(1)});
      return rank == 2 ? n.unsqueeze(is_hidden, {1, 2}) : n.unsqueeze(is_hidden, {1});
    }
    ir::value* batch = n.size(q, 0);
    ir::value* twice = n("Add", {batch, batch});
    ir::value* ends = n("Gather", {mask, n.range(batch)});
    ir::value* has_starts = n.cast(n("Equal", {n.size(mask, 0), twice}), element_type::int64);
    ir::value* places = n("Add", {n.range(batch), n("Mul", {batch, has_starts})});
    ir::value* starts = n("Mul", {n("Gather", {mask, places}), has_starts});
    return n("Or", {n("Less", {keys, n.unsqueeze(starts, {1, 2, 3})}),
                    n("Not", {n("Less", {keys, n.unsqueeze(ends, {1, 2, 3})})})});
  }

  node* n_;
  element_type type_;
  float scale_;  ///< 0 for one over the root of the head size.
};

inline value_list split_columns(const node& n, ir::value* x, const ints& widths) {
  const std::array operands{x, n.constant(tensor::list(widths))};
  return outputs_of(
      n.body_writer::node("Split", operands, std::array{named_attribute{"axis", 2}}, widths.size()));
}

inline ir::value* after_past(const node& n, ir::value* past, ir::value* x) {
  return past != nullptr ? n.along(2, "Concat", {past, x}) : x;
}

/// What follows the projection in Attention and QAttention. Their past has the keys on top of the values.
inline value_list attend_to_self(node& n, ir::value* projected, element_type type, std::size_t mask,
                                 ir::value* past, ir::value* bias) {
  n.expect("do_rotary", 0);
  n.expect("rotary_embedding_dim", 0);
  n.expect("past_present_share_buffer", 0);
  const attention_writer write{n, type};
  const std::int64_t heads = n.count("num_heads");
  const ints widths = n.take<ints>("qkv_hidden_sizes").value_or(ints(3, n.width(1) / 3));
  require(widths.size() == 3, "it has ", widths.size(), " qkv_hidden_sizes");
  const value_list parts = split_columns(n, projected, widths);
  ir::value* past_keys = past != nullptr ? n("Gather", {past, n.scalar(0)}) : nullptr;
  ir::value* past_values = past != nullptr ? n("Gather", {past, n.scalar(1)}) : nullptr;
  ir::value* k = after_past(n, past_keys, write.heads(parts[1], heads));
  ir::value* v = after_past(n, past_values, write.heads(parts[2], heads));
  ir::value* y = write.masked(write.heads(parts[0], heads), k, v, past_keys, mask, bias);
  if (n.output_count() < 2) return {y};
  return {y, n.along(0, "Concat", {n.unsqueeze(k, {0}), n.unsqueeze(v, {0})})};
}

inline value_list attention(node& n) {
  ir::value* projected = n.plus(n("MatMul", {n.input(0), n.input(1)}), n.optional(2));
  return attend_to_self(n, projected, n.type(1), 3, n.optional(4), n.optional(5));
}

inline value_list qattention(node& n) {
  ir::value* product = integer_product(n, {n.input(0), n.input(3), n.optional(6)},
                                       {n.input(1), n.input(4), n.optional(7)}, n.type(2));
  return attend_to_self(n, n.plus(product, n.input(2)), n.type(2), 5, n.optional(8), nullptr);
}

inline value_list multi_head_attention(node& n) {
  require(n.rank(0) == 3 && n.optional(2) != nullptr, "its queries, keys or values are packed together");
  const attention_writer write{n, n.type(0)};
  const std::int64_t heads = n.count("num_heads");
  const auto operand = [&](std::size_t index) {
    ir::value* x = n.input(index);
    if (n.rank(index) == 4) return x;  // From a cache, so it has its heads and its bias.
    if (ir::value* biases = n.optional(3)) {
      ir::value* start = n("Mul", {n.size(n.input(0), 2), n.list({to_int(index)})});
      x = n.plus(x, n.slice(biases, start, n.plus(start, n.size(x, 2))));
    }
    return write.heads(x, heads);
  };
  ir::value* k = after_past(n, n.optional(6), operand(1));
  ir::value* v = after_past(n, n.optional(7), operand(2));
  ir::value* y = write.masked(operand(0), k, v, n.optional(6), 4, n.optional(5));
  return n.rank(1) == 4 ? value_list{y} : value_list{y, k, v};
}

/// The standard operator. `positions` broadcast to [batch, tokens].
inline ir::value* rotated(const node& n, ir::value* x, const std::array<ir::value*, 2>& tables,
                          ir::value* positions, std::int64_t heads, std::int64_t features, bool interleaved) {
  ir::value* shape = n.along(0, "Concat", {n.size(x, 0), n.size(x, -2)});
  return n("RotaryEmbedding", {x, tables[0], tables[1], n("Expand", {positions, shape})},
           {{"num_heads", heads}, {"rotary_embedding_dim", features}, {"interleaved", interleaved ? 1 : 0}});
}

inline value_list rotary_embedding(node& n) {
  n.expect("is_packed_batching", 0);
  n.expect("scale", 1.0F);
  ir::value* x = n.input(0);
  const std::int64_t features = n.integer("rotary_embedding_dim", 0);
  std::int64_t heads = n.integer("num_heads", 0);
  if (heads == 0 && n.rank(0) == 3) heads = n.width(0) / 2 / n.width(2);
  // A single position is that of the first token.
  ir::value* positions = n.rank(1) == 2 ? n.input(1) : n.plus(n.range(n.size(x, -2)), n.input(1));
  return {rotated(n, x, {n.input(2), n.input(3)}, positions, heads, features, n.flag("interleaved"))};
}

/// The cache of GroupQueryAttention, in which each sequence has its own length: its past, the new tokens, and
/// zeros up to the cache's size.
class ragged_cache {
 public:
  /// `starts` is [batch, 1], and `slots` counts the tokens that the cache has room for.
  ragged_cache(const node& n, ir::value* past, ir::value* fresh, ir::value* starts, ir::value* slots)
      : n_{&n} {
    ir::value* tokens = n.size(fresh, 2);
    ir::value* before = past != nullptr ? n.size(past, 2) : n.list({0});
    ir::value* offsets = n("Sub", {slots, starts});
    ir::value* later = n.plus(n("Min", {offsets, tokens}), before);
    ir::value* sources = n("Where", {n("Less", {slots, starts}), slots, later});

    ir::value* lines = n.along(0, "Concat", {n.size(fresh, 0), n.size(fresh, 1), n.list({1})});
    ir::value* line = n("Reshape", {n.range(n("Mul", {n.size(fresh, 0), n.size(fresh, 1)})), lines});
    ir::value* line_length = n.plus(n.plus(before, tokens), n.list({1}));
    rows_ = n.plus(n("Mul", {line, line_length}), n.unsqueeze(sources, {1}));
    lines_ = lines;
  }

  /// Picks rows, from the past and the new tokens with one row of zeros behind them.
  [[nodiscard]] ir::value* updated(ir::value* past, ir::value* fresh, element_type type) const {
    const node& n = *n_;
    ir::value* zeros = n("Expand", {n.scalar(0, type), n.along(0, "Concat", {lines_, n.size(fresh, 3)})});
    ir::value* all =
        past != nullptr ? n.along(2, "Concat", {past, fresh, zeros}) : n.along(2, "Concat", {fresh, zeros});
    return n("Gather", {n.along(3, "Flatten", {all}), rows_});
  }

 private:
  const node* n_;
  ir::value* lines_;  ///< batch, heads, 1
  ir::value* rows_;   ///< [batch, heads, slots]
};

inline value_list group_query_attention(node& n) {
  for (const std::string_view name : {"k_quant_type", "v_quant_type"}) n.expect(name, std::string{"NONE"});
  for (const std::string_view name : {"kv_cache_bit_width", "sliding_window_cache", "qk_output"})
    n.expect(name, 0);
  n.expect("causal", 1);
  n.take<float>("qk_norm_epsilon");  // For inputs that are refused.
  const element_type type = n.type(0);
  const attention_writer write{n, type};
  const std::int64_t heads = n.count("num_heads");
  const std::int64_t groups = n.count("kv_num_heads");
  require(heads % groups == 0, "its num_heads is not a multiple of its kv_num_heads");

  value_list parts{n.input(0), n.optional(1), n.optional(2)};
  require((parts[1] == nullptr) == (parts[2] == nullptr), "it has only one of keys and values");
  if (parts[1] == nullptr) {
    const std::int64_t size = n.width(0) / (heads + 2 * groups);
    parts = split_columns(n, parts[0], {heads * size, groups * size, groups * size});
  }

  // A prompt is padded at its end. Later tokens are the last ones of their sequence.
  ir::value* tokens = n.size(parts[0], 1);
  ir::value* total = n.reshape(n.cast(n.input(6), element_type::int64), {1});
  ir::value* lengths = n.plus(n.reshape(n.cast(n.input(5), element_type::int64), {-1, 1}), n.scalar(1));
  ir::value* is_prompt = n("Equal", {tokens, total});
  ir::value* starts = n("Where", {is_prompt, n.scalar(0), n("Sub", {lengths, tokens})});
  ir::value* positions = n.plus(starts, n.range(tokens));

  const bool interleaved = n.flag("rotary_interleaved");
  const std::array tables{n.optional(7), n.optional(8)};
  ir::value* ids = n.optional(9);
  if (n.flag("do_rotary")) {
    require(tables[0] != nullptr && tables[1] != nullptr, "it lacks the tables for do_rotary");
    if (ids != nullptr) {  // A prompt counts on from the very first.
      ir::value* first = n("Gather", {n.reshape(ids, {-1}), n.list({0})});
      ids = n("Where", {is_prompt, n.plus(positions, first), ids});
    }
    if (ids == nullptr) ids = positions;
    parts[0] = rotated(n, parts[0], tables, ids, heads, 2 * n.width(7), interleaved);
    parts[1] = rotated(n, parts[1], tables, ids, groups, 2 * n.width(7), interleaved);
  }

  ir::value* past = n.optional(3);
  require((past == nullptr) == (n.optional(4) == nullptr), "it has only one of past keys and past values");
  ir::value* slots = n.range(past != nullptr ? n("Max", {total, n.size(past, 2)}) : total);
  ir::value* fresh_keys = write.heads(parts[1], groups);
  const ragged_cache cache{n, past, fresh_keys, starts, slots};
  ir::value* k = cache.updated(past, fresh_keys, type);
  ir::value* v = cache.updated(n.optional(4), write.heads(parts[2], groups), type);

  // The heads of a group get an axis of their own, along which their keys and values broadcast.
  const auto by_groups = [&](ir::value* x) {
    return n("Reshape",
             {x, n.along(0, "Concat", {n.list({0, groups, heads / groups}), n.size(x, 2), n.size(x, 3)})});
  };
  ir::value* q = n.transpose(n.reshape(parts[0], {0, 0, groups, heads / groups, -1}), {0, 2, 3, 1, 4});
  ir::value* scores = write.scores(q, n.swap_last_axes(n.unsqueeze(k, {2}), 5));
  if (const float cap = n.real("softcap", 0); cap > 0)
    scores = n("Mul", {n("Tanh", {n("Div", {scores, n.scalar(cap, type)})}), n.scalar(cap, type)});

  ir::value* own = n.unsqueeze(positions, {1, 2, 4});
  ir::value* last = n("Min", {own, n.unsqueeze(n("Sub", {lengths, n.scalar(1)}), {1, 2, 4})});
  ir::value* is_hidden = n("Greater", {slots, last});
  const std::int64_t window = n.integer("local_window_size", -1);
  ir::value* before_window = window >= 0 ? n("Sub", {own, n.list({window})}) : nullptr;
  if (window >= 0) is_hidden = n("Or", {is_hidden, n("LessOrEqual", {slots, before_window})});
  ir::value* bias = n.optional(10);
  if (bias != nullptr) {  // It covers the longest sequence, and the cache may be longer.
    bias = n.along(3, "Gather", {bias, n("Min", {slots, n("Sub", {n.size(bias, 3), n.scalar(1)})})});
    bias = by_groups(n("Expand", {bias, n.list({heads, 1, 1})}));
  }
  scores = n.plus(scores, write.hiding(is_hidden, bias));
  ir::value* y = n("MatMul", {n("Softmax", {scores}), n.unsqueeze(v, {2})});

  // The window of a padding token may hold no key.
  if (window >= 0) y = n("Mul", {y, n.cast(n("Greater", {last, before_window}), type)});

  // A sink is the score of one more key, whose value is 0.
  ir::value* sinks = n.optional(11);
  if (n.integer("smooth_softmax", 0) == 1 || sinks != nullptr) {
    ir::value* mass = n("ReduceLogSumExp", {scores, n.list({-1})});
    if (sinks != nullptr) mass = n("Sub", {mass, n.reshape(sinks, {groups, -1, 1, 1})});
    y = n("Mul", {y, n("Sigmoid", {mass})});
  }
  return {n.reshape(n.transpose(y, {0, 3, 1, 2, 4}), {0, 0, -1}), k, v};
}

}  // namespace graft::onnx::detail::contrib
