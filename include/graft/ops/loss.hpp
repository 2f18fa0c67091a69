#pragma once

#include <graft/ops/detail/type_history.hpp>
#include <graft/ops/softmax.hpp>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace graft::ops {
namespace detail {

constexpr auto loss_signature(std::string_view name, int bfloat16_since) {
  return standard(name)
      .since(12)
      .types(any_float(bfloat16_since), type_variable("Tind", types::indices))
      .attributes(optional_attribute<std::int64_t>("ignore_index"),
                  attribute<std::string>("reduction", "mean").among("none|sum|mean"));
}

[[gnu::noinline]] inline void infer_loss(const node_inference& op, std::string_view reduction) {
  symbolic_shape targets = shape_of_least_rank(op, 0, 2);
  expect_shape(op, 2, {targets[1]});
  targets.erase(targets.begin() + 1);
  expect_shape(op, 1, targets);
  op.output().shape = reduction == "none" ? targets : symbolic_shape{};
}

[[gnu::noinline]] inline void write_loss(const node_call& op, std::span<const double> log_probabilities,
                                         std::string_view reduction, std::optional<std::int64_t> ignored) {
  const axis_split classes = split_at(op.shape(0), 1);
  const std::span<const std::int64_t> targets = op.read<std::int64_t>(1);
  const std::span<const double> weights = op.read<double>(2);
  const std::span<double> y = op.write<double>();
  const bool reduces = reduction != "none";
  double total = 0;
  double total_weight = 0;
  for (std::size_t i = 0; i < targets.size(); ++i) {
    double loss = 0;
    if (targets[i] != ignored) {
      const std::size_t c = to_size(targets[i]);
      require(c < classes.extent, "the target ", targets[i], " is out of range for ", classes.extent,
              " classes");
      const double weight = weights.empty() ? 1 : weights[c];
      loss = -weight *
             log_probabilities[(i / classes.inner * classes.extent + c) * classes.inner + i % classes.inner];
      total_weight += weight;
    }
    total += loss;
    if (!reduces) y[i] = loss;
  }
  if (reduces) y[0] = reduction == "mean" ? total / total_weight : total;
}

}  // namespace detail

struct negative_log_likelihood_loss {
  static constexpr auto signature =
      detail::loss_signature("NegativeLogLikelihoodLoss", 22)
          .inputs(port("input", "T"), port("target", "Tind"), port("weight", "T").optional())
          .outputs(port("loss", "T"));

  static void infer(inference<negative_log_likelihood_loss> op) {
    detail::infer_loss(op, op[attr<"reduction">]);
  }

  static void compute(call<negative_log_likelihood_loss> op) {
    detail::write_loss(op, op.read<double>(0), op[attr<"reduction">], op[attr<"ignore_index">]);
  }
};

struct softmax_cross_entropy_loss {
  static constexpr auto signature =
      detail::loss_signature("SoftmaxCrossEntropyLoss", 13)
          .inputs(port("scores", "T"), port("labels", "Tind"), port("weights", "T").optional())
          .outputs(port("output", "T"), port("log_prob", "T").optional());

  static void infer(inference<softmax_cross_entropy_loss> op) {
    detail::infer_loss(op, op[attr<"reduction">]);
    op.output(1).shape = op.shape(0);
  }

  static void compute(call<softmax_cross_entropy_loss> op) {
    const std::span<double> logarithms = op.write<double>(1);
    detail::softmax_along(detail::softmax_kind::logarithmic, split_at(op.shape(0), 1),
                          op.read<double>(0).data(), logarithms.data());
    detail::write_loss(op, logarithms, op[attr<"reduction">], op[attr<"ignore_index">]);
  }
};

using loss_family = family<negative_log_likelihood_loss, softmax_cross_entropy_loss>;

}  // namespace graft::ops
