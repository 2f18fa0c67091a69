#pragma once

#include <graft/ops/detail/recurrence.hpp>
#include <graft/ops/detail/type_history.hpp>

#include <cstdint>
#include <string>
#include <string_view>

namespace graft::ops {
namespace detail {

template <class... Ports>
constexpr auto recurrent_signature(std::string_view name, Ports... more_inputs) {
  return standard(name)
      .inputs(port("X", "T"), port("W", "T"), port("R", "T"), port("B", "T").optional(),
              port("sequence_lens", types::int32).optional(), port("initial_h", "T").optional(),
              more_inputs...)
      .outputs(port("Y", "T").optional(), port("Y_h", "T").optional())
      .types(any_float(22))
      .attributes(optional_attribute<floats>("activation_alpha"),
                  optional_attribute<floats>("activation_beta"), optional_attribute<strings>("activations"),
                  optional_attribute<float>("clip"),
                  attribute<std::string>("direction", "forward").among("forward|reverse|bidirectional"),
                  optional_attribute<std::int64_t>("hidden_size").implied(implied_by::hidden_size),
                  attribute<bool>("layout", false).since(14));
}

template <class Op, cell_kind Kind>
struct recurrent_layer {
  static void infer(const node_inference& op) { infer_recurrence(op, options(op.attributes())); }

  template <class T>
  static void compute(const node_call& op) {
    run_recurrence<T>(op, options(op.attributes()));
  }

  [[gnu::noinline]] static recurrence_options options(std::span<const attribute_value> slots) {
    recurrence_options all{.kind = Kind,
                           .direction = read_word<time_direction, Op, "direction">(slots),
                           .batch_first = read_attribute<Op, "layout">(slots),
                           .hidden_size = read_attribute<Op, "hidden_size">(slots),
                           .clip = read_attribute<Op, "clip">(slots)};
    all.set_activations(read_attribute<Op, "activations">(slots),
                        read_attribute<Op, "activation_alpha">(slots),
                        read_attribute<Op, "activation_beta">(slots));
    if constexpr (Kind == cell_kind::gru)
      all.linear_before_reset = read_attribute<Op, "linear_before_reset">(slots);
    if constexpr (Kind == cell_kind::lstm) all.input_forget = read_attribute<Op, "input_forget">(slots);
    return all;
  }
};

}  // namespace detail

struct rnn : detail::recurrent_layer<rnn, detail::cell_kind::plain> {
  static constexpr auto signature = detail::recurrent_signature("RNN");
};

struct gru : detail::recurrent_layer<gru, detail::cell_kind::gru> {
  static constexpr auto signature =
      detail::recurrent_signature("GRU").attributes(attribute<bool>("linear_before_reset", false));
};

struct lstm : detail::recurrent_layer<lstm, detail::cell_kind::lstm> {
  static constexpr auto signature =
      detail::recurrent_signature("LSTM", port("initial_c", "T").optional(), port("P", "T").optional())
          .outputs(port("Y", "T").optional(), port("Y_h", "T").optional(), port("Y_c", "T").optional())
          .attributes(attribute<bool>("input_forget", false));
};

using recurrent_family = family<rnn, gru, lstm>;

}  // namespace graft::ops
