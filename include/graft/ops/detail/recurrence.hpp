#pragma once

#include <graft/ops/call.hpp>
#include <graft/ops/detail/gate_activation.hpp>
#include <graft/ops/detail/products.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace graft::ops::detail {

enum class cell_kind : std::uint8_t { plain, gru, lstm };
enum class time_direction : std::uint8_t { forward, reverse, both };

/// Where a layer's tensors keep each row, in either layout.
struct recurrence_rows {
  bool batch_first;
  std::size_t steps;
  std::size_t batch;
  std::size_t directions;

  [[nodiscard]] std::size_t input(std::size_t t, std::size_t b) const {
    return batch_first ? b * steps + t : t * batch + b;
  }
  [[nodiscard]] std::size_t state(std::size_t d, std::size_t b) const {
    return batch_first ? b * directions + d : d * batch + b;
  }
  [[nodiscard]] std::size_t output(std::size_t t, std::size_t d, std::size_t b) const {
    return batch_first ? input(t, b) * directions + d : t * directions * batch + state(d, b);
  }

  void check_length(std::int64_t length) const {
    require(length >= 0 && to_size(length) <= steps, "the sequence length ", length, " is not between 0 and ",
            steps);
  }
};

struct recurrence_options {
  enum input : std::uint8_t { x, w, r, bias, lengths, initial_h, initial_c, peepholes };

  cell_kind kind;
  time_direction direction;
  bool batch_first;
  std::optional<std::int64_t> hidden_size;
  std::optional<float> clip;
  bool linear_before_reset = false;
  bool input_forget = false;
  std::vector<gate_activation> activations = {};  ///< Those of each direction in turn.

  [[nodiscard]] std::size_t directions() const { return direction == time_direction::both ? 2 : 1; }
  [[nodiscard]] std::size_t gates() const {
    return kind == cell_kind::lstm ? 4 : kind == cell_kind::gru ? 3 : 1;
  }
  [[nodiscard]] std::size_t activations_per_direction() const {
    return kind == cell_kind::plain ? 1 : gates() - 1;
  }

  [[nodiscard]] recurrence_rows rows_of(std::span<const std::int64_t> input) const {
    return {batch_first, to_size(input[batch_first ? 1 : 0]), to_size(input[batch_first ? 0 : 1]),
            directions()};
  }

  /// Each activation that takes an alpha or a beta uses up the next one in the list.
  [[gnu::noinline]] void set_activations(const std::optional<strings>& names,
                                         const std::optional<floats>& alphas,
                                         const std::optional<floats>& betas) {
    const std::size_t each = activations_per_direction();
    const bool named = names && !names->empty();
    require(
        !named || names->size() == directions() * each || (kind == cell_kind::plain && names->size() == 2),
        "expected ", directions() * each, " activations, found ", named ? names->size() : 0);
    std::size_t next_alpha = 0;
    std::size_t next_beta = 0;
    for (std::size_t i = 0; i < directions() * each; ++i) {
      const std::string_view usual = each > 1 && i % each == 0 ? "Sigmoid" : "Tanh";
      gate_activation& f = activations.emplace_back(find_gate_activation(named ? (*names)[i] : usual));
      if (f.alpha && alphas && next_alpha < alphas->size()) f.alpha = (*alphas)[next_alpha++];
      if (f.beta && betas && next_beta < betas->size()) f.beta = (*betas)[next_beta++];
    }
  }
};

[[gnu::noinline]] inline void infer_recurrence(const node_inference& op, const recurrence_options& how) {
  using enum recurrence_options::input;
  const symbolic_shape& input = op.shape(x, 3);
  const dim& steps = input[how.batch_first ? 1 : 0];
  const dim& batch = input[how.batch_first ? 0 : 1];
  const dim hidden = how.hidden_size ? dim{*how.hidden_size} : op.shape(r, 3)[2];
  const dim directions = how.directions();
  const dim width = hidden * how.gates();
  require(!hidden.is_number() || hidden.number() > 0, "hidden_size must be positive, but is ", hidden);
  require(!how.clip || *how.clip > 0, "clip must be positive, but is ", how.clip.value_or(0));
  expect_shape(op, r, {directions, width, hidden});
  expect_shape(op, w, {directions, width, input[2]});
  expect_shape(op, bias, {directions, width * 2});
  expect_shape(op, lengths, {batch});
  expect_shape(op, peepholes, {directions, hidden * 3});

  const symbolic_shape state{how.batch_first ? batch : directions, how.batch_first ? directions : batch,
                             hidden};
  expect_shape(op, initial_h, state);
  expect_shape(op, initial_c, state);
  symbolic_shape& y = op.output().shape.emplace(state);
  y.insert(y.begin() + (how.batch_first ? 1 : 0), steps);
  op.output(1).shape = state;
  if (how.kind == cell_kind::lstm) op.output(2).shape = state;
}

/// One direction of a recurrent layer, with the state of the whole batch.
template <class T>
class recurrent_cell {
 public:
  std::vector<T> h;
  std::vector<T> c;

  recurrent_cell(const node_call& op, const recurrence_options& how, std::size_t direction, std::size_t batch)
      : how_{&how},
        pool_{&op.host().pool()},
        f_{&how.activations[direction * how.activations_per_direction()]},
        batch_{batch},
        hidden_{to_size(op.shape(recurrence_options::r)[2])},
        width_{hidden_ * how.gates()},
        r_{op.read<T>(recurrence_options::r).data() + direction * width_ * hidden_},
        bias_{share(op.read<T>(recurrence_options::bias), direction, 2 * width_)},
        peepholes_{share(op.read<T>(recurrence_options::peepholes), direction, 3 * hidden_)},
        recurrent_(batch * width_) {
    h.resize(batch * hidden_);
    c.resize(batch * hidden_);
  }

  /// `projected` holds, for each sequence, its input times W.
  void step(const std::vector<T>& projected) {
    const bool resets_first = how_->kind == cell_kind::gru && !how_->linear_before_reset;
    multiply(h, 0, resets_first ? 2 * hidden_ : width_);
    if (resets_first) {  // A GRU has no cell state, so `c` is free to hold the state after the reset.
      for (std::size_t i = 0; i < h.size(); ++i)
        c[i] = static_cast<T>(activate(0, gate(projected, i, 1))) * h[i];
      multiply(c, 2 * hidden_, hidden_);
    }
    for (std::size_t i = 0; i < h.size(); ++i) {
      switch (how_->kind) {
        case cell_kind::plain: h[i] = static_cast<T>(activate(0, gate(projected, i, 0))); break;
        case cell_kind::gru: step_gru(projected, i); break;
        case cell_kind::lstm: step_lstm(projected, i); break;
      }
    }
  }

 private:
  static std::vector<T> share(std::span<const T> all, std::size_t direction, std::size_t size) {
    std::vector<T> part(size);
    if (!all.empty()) std::copy_n(&all[direction * size], size, part.data());
    return part;
  }

  void multiply(const std::vector<T>& state, std::size_t first, std::size_t count) {
    multiply_matrices<T>(batch_, count, hidden_, {state.data(), hidden_}, {r_ + first * hidden_, 1, hidden_},
                         &recurrent_[first], width_, *pool_);
  }

  /// What goes into gate `which` of element `i` of the state.
  [[nodiscard, gnu::noinline]] double gate(const std::vector<T>& projected, std::size_t i, std::size_t which,
                                           double reset = 1) const {
    const std::size_t unit = which * hidden_ + i % hidden_;
    const std::size_t at = i / hidden_ * width_ + unit;
    return projected[at] + bias_[unit] + reset * (recurrent_[at] + bias_[width_ + unit]);
  }

  [[nodiscard, gnu::noinline]] double activate(std::size_t which, double x) const {
    return f_[which](how_->clip ? std::clamp<double>(x, -*how_->clip, *how_->clip) : x);
  }

  void step_gru(const std::vector<T>& projected, std::size_t i) {
    const double update = activate(0, gate(projected, i, 0));
    const double reset = how_->linear_before_reset ? activate(0, gate(projected, i, 1)) : 1;
    h[i] = static_cast<T>((1 - update) * activate(1, gate(projected, i, 2, reset)) + update * h[i]);
  }

  void step_lstm(const std::vector<T>& projected, std::size_t i) {
    const auto open = [&](std::size_t which) {
      return activate(0, gate(projected, i, which) + peepholes_[which * hidden_ + i % hidden_] * c[i]);
    };
    const double input = open(0);
    const double forget = how_->input_forget ? 1 - input : open(2);
    c[i] = static_cast<T>(forget * c[i] + input * activate(1, gate(projected, i, 3)));
    h[i] = static_cast<T>(open(1) * f_[2](c[i]));
  }

  const recurrence_options* how_;
  thread_pool* pool_;
  const gate_activation* f_;
  std::size_t batch_;
  std::size_t hidden_;
  std::size_t width_;
  const T* r_;
  std::vector<T> bias_;
  std::vector<T> peepholes_;
  std::vector<T> recurrent_;
};

/// Past the end of a sequence the output is 0, and so is the last state of an empty one.
template <class T>
[[gnu::noinline]] void run_recurrence(const node_call& op, const recurrence_options& how) {
  using enum recurrence_options::input;
  const extents& shape = op.shape(x);
  const recurrence_rows rows = how.rows_of(shape);
  const auto zeros = [&](std::size_t index) {
    const std::span<T> all = op.write<T>(index);
    std::fill(all.begin(), all.end(), T{0});
    return all.data();
  };
  T* y = zeros(0);
  T* last_h = zeros(1);
  T* last_c = how.kind == cell_kind::lstm ? zeros(2) : nullptr;
  const ints length = op.has_input(lengths) ? op.input(lengths).to_vector<std::int64_t>()
                                            : ints(rows.batch, to_int(rows.steps));
  for (const std::int64_t n : length) rows.check_length(n);

  const std::size_t features = to_size(shape[2]);
  const std::size_t hidden = to_size(op.shape(r)[2]);
  const std::size_t width = hidden * how.gates();
  const std::span<const T> first_h = op.read<T>(initial_h);
  const std::span<const T> first_c = op.read<T>(initial_c);
  std::vector<T> projected(rows.steps * rows.batch * width);
  std::vector<T> current(rows.batch * width);
  for (std::size_t d = 0; d < rows.directions; ++d) {
    multiply_matrices<T>(rows.steps * rows.batch, width, features, {op.read<T>(x).data(), features},
                         {op.read<T>(w).data() + d * width * features, 1, features}, projected.data(), width,
                         op.host().pool());
    recurrent_cell<T> cell{op, how, d, rows.batch};
    for (std::size_t b = 0; b < rows.batch; ++b) {
      if (!first_h.empty()) std::copy_n(&first_h[rows.state(d, b) * hidden], hidden, &cell.h[b * hidden]);
      if (!first_c.empty()) std::copy_n(&first_c[rows.state(d, b) * hidden], hidden, &cell.c[b * hidden]);
    }
    const bool backwards = d == 1 || how.direction == time_direction::reverse;
    for (std::size_t step = 0; step < rows.steps; ++step) {
      const auto time = [&](std::size_t b) { return backwards ? to_size(length[b]) - 1 - step : step; };
      for (std::size_t b = 0; b < rows.batch; ++b) {
        if (to_int(step) < length[b])
          std::copy_n(&projected[rows.input(time(b), b) * width], width, &current[b * width]);
      }
      cell.step(current);
      for (std::size_t b = 0; b < rows.batch; ++b) {
        if (to_int(step) >= length[b]) continue;
        std::copy_n(&cell.h[b * hidden], hidden, y + rows.output(time(b), d, b) * hidden);
        std::copy_n(&cell.h[b * hidden], hidden, last_h + rows.state(d, b) * hidden);
        if (last_c != nullptr) std::copy_n(&cell.c[b * hidden], hidden, last_c + rows.state(d, b) * hidden);
      }
    }
  }
}

}  // namespace graft::ops::detail
