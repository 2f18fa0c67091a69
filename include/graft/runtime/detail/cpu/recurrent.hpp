#pragma once

#include <graft/ops/recurrent.hpp>
#include <graft/runtime/detail/cpu/support/operands.hpp>
#include <graft/runtime/detail/cpu/support/recurrent_cell.hpp>
#include <graft/runtime/device.hpp>
#include <graft/simd/detail/dense/implicit_gemm.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace graft::cpu::detail {

/// RNN, GRU and LSTM. All steps' inputs meet W in one product. Then each direction, on a thread of its own,
/// multiplies the states of the whole batch by R, step by step.
class recurrent_layer {
  using options = ops::detail::recurrence_options;
  using cell_kind = ops::detail::cell_kind;
  using packed_matrix = simd::detail::packed_matrix;

 public:
  static constexpr std::string_view name = "recurrent";

  struct plan {
    ops::detail::recurrence_rows rows;
    std::optional<simd::detail::implicit_gemm> projection;  ///< Absent if there are no steps.
  };

  static bool absorbs(std::size_t input) {
    return input == options::w || input == options::r || input == options::bias;
  }

  [[nodiscard]] plan prepare(const kernel_call& call) const {
    const std::span<const std::int64_t> x = call.input(options::x).shape;
    plan planned{how_.rows_of(x), std::nullopt};
    if (const std::size_t count = planned.rows.steps * planned.rows.batch; count > 0)
      planned.projection.emplace(w_, simd::detail::image_window::of_matrix(count, to_size(x[2])),
                                 call.pool->size());
    return planned;
  }

  [[nodiscard]] scratch_size scratch(const plan& planned) const {
    return {.shared = planned.rows.steps * planned.rows.batch * w_.columns() * sizeof(float),
            .per_thread = planned.rows.batch * (width_ + 3 * hidden_) * sizeof(float)};
  }

  void run(const plan& planned, const kernel_call& call) const {
    const ops::detail::recurrence_rows& rows = planned.rows;
    if (const tensor_view lengths = call.input(options::lengths)) {
      for (std::size_t b = 0; b < rows.batch; ++b) rows.check_length(index_at(lengths, b));
      std::ranges::fill(call.output().bytes(), std::byte{0});
    }
    if (planned.projection) {
      planned.projection->run(call.input(options::x).data, {call.shared_scratch, w_.columns(), bias_.data()},
                              {call.pool, call.scratch_by_seat});
    }
    if (rows.steps * rows.batch * width_ * hidden_ < simd::detail::shares::least_work) {
      for (std::size_t d = 0; d < rows.directions; ++d) sweep(rows, d, call);
    } else {
      call.pool->for_each(rows.directions, [&](std::size_t d) { sweep(rows, d, call); });
    }
  }

 protected:
  static bool accepts(const node_request& node, const options& how) {
    const operand bias = node.input(options::bias);
    return node.input(options::x).type == element_type::float32 && node.input(options::w).invariant &&
           node.input(options::r).invariant && (!bias || bias.invariant) &&
           std::ranges::all_of(how.activations, [](const auto& f) { return gate_step::of(f).has_value(); }) &&
           (!node.input(options::w).value || node.input(options::w).value.size() > 0);
  }

  [[gnu::noinline]] recurrent_layer(const node_request& node, const options& how)
      : how_{how},
        hidden_{checked_hidden_size(node, how)},
        width_{hidden_ * how.gates()},
        first_width_{how.kind == cell_kind::gru ? 2 * hidden_ : width_},
        w_{pack(node, options::w, 0, how.directions() * width_)},
        bias_(w_.columns()),
        candidate_bias_(how.directions() * hidden_) {
    const tensor given = node.input(options::bias).value;
    const floats biases = given ? given.to_vector<float>() : floats(2 * bias_.size());
    for (std::size_t d = 0; d < how.directions(); ++d) {
      const std::size_t first = d * width_;
      directions_.push_back({{how, d, hidden_}, pack(node, options::r, first, first_width_), std::nullopt});
      if (first_width_ < width_)
        directions_.back().candidate.emplace(pack(node, options::r, first + first_width_, hidden_));
      for (std::size_t i = 0; i < width_; ++i) {
        const float recurrent = biases[2 * first + width_ + i];
        bias_[first + i] = biases[2 * first + i] + (i < first_width_ ? recurrent : 0);
        if (i >= first_width_) candidate_bias_[d * hidden_ + i - first_width_] = recurrent;
      }
    }
  }

 private:
  /// A GRU's candidate has a product of its own, since the reset gate comes before or after it.
  struct direction {
    cell_arithmetic cell;
    packed_matrix r;
    std::optional<packed_matrix> candidate;
  };

  /// The shape function will say the same, but only after the weights have been packed.
  static std::size_t checked_hidden_size(const node_request& node, const options& how) {
    const extents w = node.input(options::w).value.shape();
    const extents r = node.input(options::r).value.shape();
    const tensor bias = node.input(options::bias).value;
    require(w.size() == 3 && r.size() == 3 && to_size(r[0]) == how.directions() && w[0] == r[0] &&
                w[1] == r[1] && r[2] > 0 && r[1] == r[2] * to_int(how.gates()) &&
                (!bias || to_int(bias.size()) == 2 * r[0] * r[1]),
            "weights of shapes ", w, " and ", r, " do not suit the layer or its bias");
    return to_size(r[2]);
  }

  static packed_matrix pack(const node_request& node, std::size_t input, std::size_t first,
                            std::size_t count) {
    const tensor all = node.input(input).value;
    const std::size_t depth = to_size(all.shape()[2]);
    return simd::detail::pack_floats({all.bytes().data() + first * depth * sizeof(float), count, depth},
                                     *node.pool);
  }

  /// Going back and forth, a step starts on the panels that the last one left in the cache.
  void multiply(const packed_matrix& r, const float* states, std::size_t batch,
                const simd::detail::epilogue& finish, std::size_t step) const {
    const simd::detail::row_product& wide = simd::detail::active<simd::detail::dense_kernels>().row;
    const std::size_t groups =
        batch == 1 && r.words().lanes > 1 ? r.columns() / (wide.panels * r.words().panel_columns) : 0;
    for (std::size_t i = 0; i < groups; ++i) {
      const packed_matrix::panel first = r[(step % 2 == 0 ? i : groups - 1 - i) * wide.panels];
      wide.multiply(states, hidden_, first.data, finish, first.column);
    }
    const simd::detail::index_range rest{groups * wide.panels, r.panel_count()};
    for (std::size_t i = 0; i < rest.size(); ++i) {
      const packed_matrix::panel panel = r[step % 2 == 0 ? rest.first + i : rest.last - 1 - i];
      r.words().multiply({.left = simd::detail::row_source::matrix(states, hidden_ * sizeof(float), hidden_),
                          .panel = panel.data,
                          .depth = hidden_,
                          .finish = &finish,
                          .place = {0, panel.column, batch, panel.columns}});
    }
  }

  /// Past the end of a sequence the output is 0, and so is the last state of an empty one.
  void sweep(const ops::detail::recurrence_rows& rows, std::size_t d, const kernel_call& call) const {
    const direction& own = directions_[d];
    const std::size_t states = rows.batch * hidden_;
    auto* h = reinterpret_cast<float*>(call.thread_scratch());
    float* c = h + states;  // A GRU keeps its state after the reset here.
    float* candidates = c + states;
    float* gates = candidates + states;
    const tensor_view lengths = call.input(options::lengths);
    const auto length = [&](std::size_t b) { return lengths ? to_size(index_at(lengths, b)) : rows.steps; };
    const bool backwards = d == 1 || how_.direction == ops::detail::time_direction::reverse;
    const auto* projected = reinterpret_cast<const float*>(call.shared_scratch) + d * width_;
    const float* peepholes = call.input(options::peepholes).as<float>();
    if (peepholes != nullptr) peepholes += d * 3 * hidden_;

    for (std::size_t b = 0; b < rows.batch; ++b) {
      copy_or_zero(call.input(options::initial_h).as<float>(), rows.state(d, b), h + b * hidden_);
      copy_or_zero(call.input(options::initial_c).as<float>(), rows.state(d, b), c + b * hidden_);
    }
    for (std::size_t step = 0; step < rows.steps; ++step) {
      const auto for_each_running = [&](const auto& visit) {
        for (std::size_t b = 0; b < rows.batch; ++b) {
          if (step < length(b))
            visit(b, backwards ? length(b) - 1 - step : step, b * hidden_, gates + b * width_);
        }
      };
      if (lengths) std::fill_n(gates, rows.batch * width_, 0.0F);
      for_each_running([&](std::size_t b, std::size_t t, std::size_t /*at*/, float* sums) {
        std::copy_n(projected + rows.input(t, b) * w_.columns(), width_, sums);
      });
      multiply(own.r, h, rows.batch, {gates, width_, nullptr, gates}, step);
      if (own.candidate) {
        const auto multiply_candidate = [&](const float* by) {
          multiply(*own.candidate, by, rows.batch, {candidates, hidden_, &candidate_bias_[d * hidden_]},
                   step);
        };
        const bool resets_last = how_.linear_before_reset;
        if (resets_last) multiply_candidate(h);
        for_each_running([&](std::size_t /*b*/, std::size_t /*t*/, std::size_t at, float* sums) {
          own.cell.reset(sums, (resets_last ? candidates : h) + at, (resets_last ? candidates : c) + at);
        });
        if (!resets_last) multiply_candidate(c);
      }
      for_each_running([&](std::size_t b, std::size_t t, std::size_t at, float* sums) {
        switch (how_.kind) {
          case cell_kind::plain: own.cell.plain(sums, h + at); break;
          case cell_kind::gru: own.cell.update(sums, candidates + at, h + at); break;
          case cell_kind::lstm: own.cell.lstm(sums, peepholes, h + at, c + at); break;
        }
        std::copy_n(h + at, hidden_, call.output().as<float>() + rows.output(t, d, b) * hidden_);
      });
    }
    for (std::size_t output = 1; output < call.outputs.size(); ++output) {
      for (std::size_t b = 0; b < rows.batch; ++b) {
        copy_or_zero(length(b) == 0 ? nullptr
                     : output == 1  ? h
                                    : c,
                     b, call.output(output).as<float>() + rows.state(d, b) * hidden_);
      }
    }
  }

  void copy_or_zero(const float* states, std::size_t row, float* to) const {
    if (states != nullptr) {
      std::copy_n(states + row * hidden_, hidden_, to);
    } else {
      std::fill_n(to, hidden_, 0.0F);
    }
  }

  options how_;
  std::size_t hidden_;
  std::size_t width_;        ///< Of all the gates,
  std::size_t first_width_;  ///< and of those that the first product with R makes.
  packed_matrix w_;
  floats bias_;
  floats candidate_bias_;
  std::vector<direction> directions_;
};

template <class Op>
struct recurrent_kernel : recurrent_layer {
  using op = Op;

  static bool accepts(request<op> node) {
    return recurrent_layer::accepts(node, op::options(node.attributes));
  }
  explicit recurrent_kernel(request<op> node) : recurrent_layer{node, op::options(node.attributes)} {}
};

template <class = void>
kernel_set recurrent_kernels() {
  return kernels<recurrent_kernel<ops::rnn>, recurrent_kernel<ops::gru>, recurrent_kernel<ops::lstm>>();
}

}  // namespace graft::cpu::detail
