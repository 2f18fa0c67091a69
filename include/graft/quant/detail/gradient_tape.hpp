#pragma once

#include <graft/core/detail/seeds.hpp>
#include <graft/core/progress.hpp>
#include <graft/ir/interface.hpp>
#include <graft/ir/traverse.hpp>
#include <graft/measure/detail/task_meter.hpp>
#include <graft/ops/decoder_interface.hpp>
#include <graft/ops/logic.hpp>
#include <graft/quant/detail/adjoints.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace graft::quant::detail {

/// Backpropagation, to tell how sensitive a model's outputs are to each element of some nodes' results. It
/// records a run, and then goes back through it with the gradient of a random sum of the float outputs, each
/// over its norm. On average the square of that gradient is the noise over signal that a squared error makes.
/// For a language model it is the KL divergence of the predictions instead, and the cache does not count.
///
/// A node gets no gradient rather than part of one: none if it is in a subgraph, or if its result reaches a
/// subgraph, a decision such as TopK, or an operator that `adjoint` does not know. If the tape
/// `estimates`, the operands of those count as outputs instead, as the check treats those of decisions.
class gradient_tape {
 public:
  /// Sees each run of a watched node once, with the gradient of its first result or an empty tensor.
  using visitor = std::function<void(const node_run&, const tensor& gradient)>;

  /// `watched` goes by node id. A run whose values outgrow `most_bytes` gives no gradients.
  gradient_tape(const model& m, std::vector<bool> watched, std::size_t most_bytes, visitor visit,
                bool estimates = false)
      : main_{&m.graph()},
        ports_{interface_of(m)},
        watched_{std::move(watched)},
        most_bytes_{most_bytes},
        visit_{std::move(visit)},
        estimates_{estimates},
        flows_(main_->value_id_limit()) {}

  void note_operands(const ir::node& n, std::span<const tensor> operands) {
    node_run run{&n, {operands.begin(), operands.end()}};
    if (&n.owner() != main_ || bytes_ >= most_bytes_) return show(run, {});
    if (is_any_of<ops::shape_of, ops::size_of, ops::is_not_a_number, ops::is_infinite>(n)) return;
    const std::vector<ir::value*> sources = sources_of(n);
    if (watched_[n.id()] ||
        std::any_of(sources.begin(), sources.end(), [&](auto* v) { return is_followed(v); }))
      runs_.push_back(std::move(run));
  }

  void note_result(const ir::value& v, const tensor& result) {
    if (runs_.empty() || runs_.back().node != v.producer()) return;
    runs_.back().results.resize(v.producer()->output_count());
    runs_.back().results[v.index()] = result;
    if (is_float(result.type())) flows_[v.id()].value = result;
    flows_[v.id()].is_lost = !is_float(result.type()) && !v.uses().empty();
    bytes_ += result.bytes().size();
    if (bytes_ < most_bytes_) return;
    for (const node_run& run : std::exchange(runs_, {})) show(run, {});
    std::fill(flows_.begin(), flows_.end(), flow{});
  }

  /// Ends a run.
  void rewind(std::uint64_t seed, thread_pool& pool) {
    const bool is_decoder = decoder::is_decoder(ports_.inputs, ports_.outputs);
    for (std::size_t i = 0; i < ports_.outputs.size(); ++i) {
      flow& own = flows_[main_->outputs()[i]->id()];
      const std::string& name = ports_.outputs[i].name;
      seed = graft::detail::mix_seeds(seed, 0);
      if (!own.value || (is_decoder && decoder::is_present(name))) continue;
      own.add(decoder::predicts_tokens({name, own.value}, is_decoder) ? fisher_direction(own.value, seed)
                                                                      : random_direction(own.value, seed));
    }
    for (; !runs_.empty(); runs_.pop_back())
      step_back(runs_.back(), graft::detail::mix_seeds(seed, runs_.size()), pool);
    bytes_ = 0;
  }

 private:
  struct flow {
    tensor value;  ///< Empty unless it is of floats and comes from a watched node.
    tensor gradient;
    bool is_lost = false;

    void add(const tensor& part) {
      is_lost = is_lost || !part;
      if (is_lost) return;
      gradient = gradient ? evaluate<ops::add>({gradient, part}) : part;
    }
  };

  static std::vector<ir::value*> sources_of(const ir::node& n) {
    std::vector<ir::value*> sources{n.inputs().begin(), n.inputs().end()};
    for (ir::value* captured : ir::captures(n)) sources.push_back(captured);
    return sources;
  }

  [[nodiscard]] bool is_followed(const ir::value* v) const { return v != nullptr && flows_[v->id()].value; }

  void show(const node_run& run, const tensor& gradient) const {
    if (watched_[run.node->id()]) visit_(run, gradient);
  }

  static tensor random_direction(const tensor& output, std::uint64_t seed) {
    const elements<float> y = output.values<float>();
    double energy = 0;
    for (const double value : y) energy += is_finite(value) ? value * value : 0;
    const float size = energy > 0 ? static_cast<float>(1 / std::sqrt(energy)) : 0;
    const tensor_buffer direction{element_type::float32, output.shape()};
    const std::span<float> signs = direction.values<float>();
    for (std::size_t i = 0; i < y.size(); ++i)
      signs[i] = !is_finite(y[i]) ? 0 : graft::detail::mix_seeds(seed, i) % 2 == 0 ? size : -size;
    return direction.share();
  }

  /// Its covariance is diag(p) - p pᵀ, the Fisher information of each softmax, over twice the number of
  /// tokens.
  static tensor fisher_direction(const tensor& logits, std::uint64_t seed) {
    const elements<float> all = logits.values<float>();
    const std::size_t width = to_size(logits.shape().back());
    const float size = std::sqrt(static_cast<float>(width) / static_cast<float>(2 * all.size()));
    const tensor_buffer direction{element_type::float32, logits.shape()};
    for (std::size_t first = 0; first < all.size(); first += width) {
      const graft::detail::softmax_line p{{&all[first], width}};
      const std::span<float> line = direction.values<float>().subspan(first, width);
      float sum = 0;
      for (std::size_t i = 0; i < width; ++i) {
        const float root = std::sqrt(p.probability(i));
        sum += line[i] = root > 0 && graft::detail::mix_seeds(seed, first + i) % 2 == 0 ? -root : root;
      }
      for (float& root : line) root = is_finite(sum) ? size * (root - root * root * sum) : 0;
    }
    return direction.share();
  }

  void step_back(const node_run& run, std::uint64_t seed, thread_pool& pool) {
    allow_cancelling();
    const ir::node& n = *run.node;
    std::vector<tensor> gradients;
    bool is_lost = false;
    bool is_felt = false;
    for (std::size_t i = 0; i < n.output_count(); ++i) {
      const flow own = std::exchange(flows_[n.output(i).id()], {});
      gradients.push_back(own.gradient);
      is_lost = is_lost || own.is_lost;
      is_felt = is_felt || own.gradient;
    }
    show(run, is_lost ? tensor{} : gradients[0]);
    if (!is_lost && !is_felt) return;

    const std::vector<ir::value*> sources = sources_of(n);
    for (std::size_t i = 0; i < sources.size(); ++i) {
      if (!is_followed(sources[i])) continue;
      flow& source = flows_[sources[i]->id()];
      const bool is_known = !is_lost && !source.is_lost && n.bodies().empty();
      const tensor part = is_known ? adjoint{run, gradients, i, pool}.gradient() : tensor{};
      source.add(part || !estimates_ ? part : random_direction(source.value, seed + i));
    }
  }

  const ir::graph* main_;
  model_interface ports_;
  std::vector<bool> watched_;
  std::size_t most_bytes_;
  visitor visit_;
  bool estimates_;
  std::vector<flow> flows_;  ///< By value id.
  std::vector<node_run> runs_;
  std::size_t bytes_ = 0;
};

}  // namespace graft::quant::detail
