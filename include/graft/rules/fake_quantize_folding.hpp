#pragma once

#include <graft/ops/activation.hpp>
#include <graft/ops/convolution.hpp>
#include <graft/ops/invoke.hpp>
#include <graft/ops/logic.hpp>
#include <graft/ops/matrix.hpp>
#include <graft/rules/batch_norm.hpp>
#include <graft/rules/fake_quantize.hpp>

#include <bit>
#include <cstdint>
#include <limits>
#include <numeric>
#include <vector>

/// Folds the operator in front of a FakeQuantize into its limits.
namespace graft::catalogue {
namespace detail {

inline constexpr auto from = constant<"from">;  ///< The input limits.
inline constexpr auto until = constant<"until">;
inline constexpr auto bottom = constant<"bottom">;  ///< The output limits.
inline constexpr auto top = constant<"top">;
inline constexpr auto level_count = attr_value<"levels">;
inline constexpr auto any_levels = attr<"levels"> = level_count;

/// Asks, of all thresholds at once, whether a monotone node takes an input above them.
class threshold_probe {
 public:
  threshold_probe(const ir::node& step, const ir::value& input, const tensor& thresholds)
      : step_{&step}, input_{&input}, thresholds_{thresholds} {
    for (const ir::value * operand : step.inputs()) {
      if (operand == nullptr || operand == &input || step.is<ops::clip>()) continue;
      extents shape = operand->constant().shape();
      if (step.is<ops::batch_normalization>()) {
        require(input.info.rank() >= 2U, "the channels' axis is unknown");
        shape.insert(shape.begin(), 1);
        shape.resize(input.info.shape->size(), 1);
      }
      thresholds_ = evaluate<ops::expand>({thresholds_, tensor::list(shape)});
    }
  }

  [[nodiscard]] std::size_t size() const { return thresholds_.size(); }

  /// The floats at these places in their order.
  [[nodiscard]] tensor floats_at(std::vector<std::int32_t> places) const {
    for (std::int32_t& place : places) place = in_order(place);
    return {element_type::float32, thresholds_.shape(), tensor::list(places).storage()};
  }

  [[nodiscard]] tensor passes(const std::vector<std::int32_t>& places) const {
    std::vector<tensor> operands;
    for (const ir::value * v : step_->inputs())
      operands.push_back(v == input_ ? floats_at(places) : v != nullptr ? v->constant() : tensor{});
    graft::detail::lone_host host{thread_pool::serial()};
    const tensor stepped = invoke(step_->op(), step_->attributes, operands, 1, host)[0];
    const auto is_number = [](double e) { return !is_nan(e); };
    require(every(stepped, is_number) && every(thresholds_, is_number), "a number becomes NaN");
    return evaluate<ops::greater>({stepped, thresholds_});
  }

 private:
  const ir::node * step_;
  const ir::value * input_;
  tensor thresholds_;
};

/// f(x) > t is x > t' if f rises, and its opposite if f falls. Dividing t by a factor would be wrong for the
/// few inputs next to it, so t' is found by bisecting over the floats with the operator's own kernel.
inline ir::value * compared_before(rewriter& builder, const ir::value& stepped, ir::value& input,
                                   const tensor& thresholds, const tensor& if_below, const tensor& if_above) {
  if (!is_float32(input.info) || input.constant()) return nullptr;
  constexpr float infinity = std::numeric_limits<float>::infinity();
  const threshold_probe probe{*stepped.producer(), input, thresholds};
  std::vector<std::int32_t> below(probe.size(), in_order(std::bit_cast<std::int32_t>(-infinity)));
  std::vector<std::int32_t> above(probe.size(), in_order(std::bit_cast<std::int32_t>(infinity)));
  const tensor falls = probe.passes(below);
  const auto narrow_down = [&](const std::vector<std::int32_t>& tried) {
    const elements<bool> is_like_lowest = evaluate<ops::equal>({probe.passes(tried), falls}).values<bool>();
    for (std::size_t i = 0; i < tried.size(); ++i) (is_like_lowest[i] ? below : above)[i] = tried[i];
  };
  narrow_down(std::vector{above});  // Where no input changes the level, this leaves a threshold of infinity.
  for (int bit = 0; bit < 32; ++bit) {
    std::vector<std::int32_t> middle(probe.size());
    for (std::size_t i = 0; i < middle.size(); ++i) middle[i] = std::midpoint(below[i], above[i]);
    narrow_down(middle);
  }

  const bool all_rise = every(falls, [](double e) { return e == 0; });
  const auto limit = [&](const tensor& rising, const tensor& falling) {
    return builder.constant(all_rise ? rising : evaluate<ops::where>({falls, falling, rising}));
  };
  ir::value * moved = builder.constant(probe.floats_at(below));
  return builder.add<ops::fake_quantize>(
      {&input, moved, moved, limit(if_below, if_above), limit(if_above, if_below)}, attr<"levels"> = 2);
}

constexpr auto compared(term auto step) {
  return fake_quantize(y = step, from, from, bottom, top, two_levels);
}
inline constexpr auto compared_earlier = apply<compared_before>(y, x, from, bottom, top);
inline constexpr auto rows = typed<element_type::float32, 4, 3>;

inline constexpr auto fold_into_binary_threshold = rule<"fold_into_binary_threshold">(
    compared(either(x * c, x / c, x + c, x - c, c - x, -x, relu(x), clip(x, optional(a), optional(b)))),
    compared_earlier);

/// Approximate only because other runtimes round a BatchNormalization in other ways.
inline constexpr auto fold_batch_norm_into_binary_threshold =
    rule<"fold_batch_norm_into_binary_threshold">(compared(normalized(x)), compared_earlier).approximate();

inline bool all_hold(const tensor& tests) {
  return every(tests, [](double e) { return e != 0; });
}

constexpr auto stepped(term auto input) { return fake_quantize(input, from, until, y, z, any_levels); }
inline constexpr auto eight_bits = level_count = lit<256>;

inline bool starts_at_or_above(const tensor& limits, const tensor& bound) {
  return all_hold(evaluate<ops::greater_or_equal>(
      {limits,
       bound ? bound : tensor::scalar(std::numeric_limits<float>::lowest()).converted(limits.type())}));
}

inline bool ends_at_or_below(const tensor& limits, const tensor& bound) {
  return all_hold(evaluate<ops::less_or_equal>(
      {limits, bound ? bound : tensor::scalar(std::numeric_limits<float>::max()).converted(limits.type())}));
}

/// With equal limits the upper one itself gives the lower level, and with infinite ones no level at all.
inline bool rise(const tensor& lower, const tensor& upper) {
  return every(evaluate<ops::sub>({upper, lower}), [](double span) { return span > 0 && is_finite(span); });
}

inline bool is_not_negative(const tensor& t) {
  return every(t, [](double e) { return e >= 0; });
}

inline constexpr auto remove_relu_before_fake_quantize =
    rule<"remove_relu_before_fake_quantize">(stepped(relu(x)), stepped(x))
        .when<is_not_negative>(from)
        .when<is_not_negative>(until);

inline constexpr auto remove_clip_before_fake_quantize =
    rule<"remove_clip_before_fake_quantize">(stepped(clip(x, optional(a), optional(b))), stepped(x))
        .when<is_float32>(x)
        .when<rise>(from, until)
        .when<starts_at_or_above>(from, a)
        .when<ends_at_or_below>(until, b)
        .example(x = rows, a = lit<0>, b = lit<6>, from = lit<0>, until = lit<6>, y = lit<0>, z = lit<6>,
                 eight_bits);

// With more levels no limits are exact for every step. An input next to one may move by a whole level, so
// these are opt-in.

inline bool is_all_positive(const tensor& t) {
  return is_ordinary(t) && every(t, [](double e) { return e > 0; });
}

inline bool has_negatives_but_no_zero(const tensor& t) {
  return is_ordinary(t) && every(t, [](double e) { return e != 0; }) && !is_not_negative(t);
}

/// A shift behind a product is its bias, which its kernel adds for nothing.
inline bool is_no_product(const ir::value& v) {
  const ir::node * maker = v.producer();
  return maker == nullptr || !(maker->is<ops::conv>() || maker->is<ops::matmul>() || maker->is<ops::gemm>());
}

inline constexpr auto fold_scale_into_fake_quantize =
    rule<"fold_scale_into_fake_quantize">(stepped(x * c),
                                          fake_quantize(x, from / c, until / c, y, z, any_levels))
        .when<is_all_positive>(c)
        .when<rise>(from, until)
        .approximate()
        .opt_in()
        .example(x = rows, c = lit<0.3>, from = lit<-1>, until = lit<2>, y = lit<0>, z = lit<1>, eight_bits);

constexpr auto unless_turned(term auto usual, term auto turned) {
  return where(less(c, lit<0>), turned, usual);
}

/// A negative factor turns the staircase round: the input limits swap, and so do the output limits.
inline constexpr auto fold_negative_scale_into_fake_quantize =
    rule<"fold_negative_scale_into_fake_quantize">(
        fake_quantize(x * c, from, until, bottom, top, any_levels),
        fake_quantize(x, unless_turned(from, until) / c, unless_turned(until, from) / c,
                      unless_turned(bottom, top), unless_turned(top, bottom), any_levels))
        .when<has_negatives_but_no_zero>(c)
        .when<rise>(from, until)
        .approximate()
        .opt_in()
        .example(x = rows, c = shaped<3>, from = lit<-1>, until = lit<2>, bottom = lit<0>, top = lit<1>,
                 eight_bits);

inline constexpr auto fold_shift_into_fake_quantize =
    rule<"fold_shift_into_fake_quantize">(stepped(x + c),
                                          fake_quantize(x, from - c, until - c, y, z, any_levels))
        .when<is_moderate>(c)
        .when<is_no_product>(x)
        .when<rise>(from, until)
        .when<rise>(from - c, until - c)
        .approximate()
        .opt_in()
        .example(x = rows, c = shaped<3>, from = lit<-1>, until = lit<2>, y = lit<0>, z = lit<1>, eight_bits);

inline constexpr auto fake_quantize_folding_rules =
    rules(fold_into_binary_threshold, fold_batch_norm_into_binary_threshold, remove_relu_before_fake_quantize,
          remove_clip_before_fake_quantize, fold_scale_into_fake_quantize,
          fold_negative_scale_into_fake_quantize, fold_shift_into_fake_quantize);

}  // namespace detail

using detail::fake_quantize_folding_rules;

}  // namespace graft::catalogue
