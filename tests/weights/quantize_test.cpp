#include <graft/ir/builder.hpp>
#include <graft/ir/verify.hpp>
#include <graft/ops/arithmetic.hpp>
#include <graft/ops/matrix.hpp>
#include <graft/pattern/vocabulary.hpp>
#include <graft/quantize.hpp>
#include <graft/weights/detail/glob.hpp>
#include <graft/weights/encode.hpp>

#include <cmath>
#include <limits>

#include "support/errors.hpp"

namespace graft::weights::test {
namespace {

constexpr element_type f32 = element_type::float32;

tensor wavy(const extents& shape, float size = 1, float phase = 0) {
  std::vector<float> values(element_count(shape));
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = size * std::sin(static_cast<float>(i * i % 1009) + phase);
  return tensor::of(shape, values);
}

model linear(const tensor& w) {
  model m;
  ir::builder b{m.graph()};
  ir::value* x = b.input("x", w.type(), {"n", w.shape()[0]});
  b.output("y", b.add<ops::matmul>({x, b.constant(w, "w")}));
  return m;
}

compare_options samples_for(std::int64_t width) {
  return {.samples =
              std::vector<named_tensors>{{{"x", wavy({4, width}, 1, 1)}}, {{"x", wavy({3, width}, 1, 2)}}}};
}

double sqnr_of(const tensor& w, const encoding& how) {
  return encode(w, 0, how, thread_pool::serial()).value().sqnr;
}

TEST_CASE("codes are symmetric, fill their range, and decode to the error that is reported") {
  const tensor w = wavy({6, 50});
  for (int bits = 2; bits <= 8; ++bits) {
    const encoded_weight encoded = encode(w, 0, {bits, scale_choice::min_max}, thread_pool::serial()).value();
    const std::vector<float> codes = encoded.codes.to_vector<float>();
    const std::vector<float> scales = encoded.scales.to_vector<float>();
    const std::vector<double> values = w.to_vector<double>();
    CHECK(*std::max_element(codes.begin(), codes.end()) == (1 << (bits - 1)) - 1);
    CHECK(*std::min_element(codes.begin(), codes.end()) == 1 - (1 << (bits - 1)));
    double signal = 0;
    double noise = 0;
    for (std::size_t i = 0; i < codes.size(); ++i) {
      signal += std::pow(values[i], 2);
      noise += std::pow(values[i] - codes[i] * scales[i / 50], 2);
    }
    CHECK(encoded.sqnr == doctest::Approx(10 * std::log10(signal / noise)).epsilon(1e-4));
  }
}

TEST_CASE("the search for scales is the default below 8 bits") {
  const tensor w = wavy({6, 50});
  CHECK(sqnr_of(w, {3, scale_choice::least_error}) > sqnr_of(w, {3, scale_choice::min_max}));
  CHECK(sqnr_of(w, {3}) == sqnr_of(w, {3, scale_choice::least_error}));
  CHECK(sqnr_of(w, {8}) == sqnr_of(w, {8, scale_choice::min_max}));
  CHECK_FAILS(sqnr_of(w, {9}), "from 2 to 8 bits");
}

TEST_CASE("scales of 16-bit weights neither vanish nor overflow") {
  const tensor w =
      tensor::of<float>({3, 2}, {0, 0, 6e-8F, -6e-8F, 65504, 1}).converted(element_type::float16);
  const encoded_weight encoded = encode(w, 0, {}, thread_pool::serial()).value();
  CHECK(encoded.scales.type() == element_type::float16);
  CHECK(encoded.codes.to_vector<int>() == std::vector{0, 0, 1, -1, 127, 0});
  for (const float scale : encoded.scales.to_vector<float>()) {
    CHECK(scale > 0);
    CHECK(is_finite(float16::from(scale * 127).widen()));
  }
}

TEST_CASE("globs") {
  using detail::matches_glob;
  static_assert(matches_glob("*", "") && matches_glob("a*b?d", "abxbcd") && matches_glob("*.w*", "/x/.w"));
  static_assert(!matches_glob("", "a") && !matches_glob("a", "ab") && !matches_glob("*a?", "ba"));
  CHECK(matches_glob("w[0]", "w[0]"));
}

TEST_CASE("a quantized model is valid, smaller and close, and a second pass leaves it alone") {
  for (const element_type type : {f32, element_type::float16, element_type::bfloat16}) {
    model m = linear(wavy({40, 24}).converted(type));
    const quantize_report report = quantize(m);
    ir::verify(m.graph());
    REQUIRE(report.tensors.size() == 1);
    CHECK(report.tensors[0].axis == 1);
    CHECK(report.bytes_after == 40 * 24 + byte_size(type, 24) + 24);
    CHECK(report.tensors[0].bytes_after == report.bytes_after);
    CHECK(m.opset == (type == f32 ? 17 : 19));
    CHECK(report.check.explained() == "not checked: accuracy was not measured, as there were no samples");
    CHECK(report.moved.value().worst_sqnr() > 38);
    CHECK(to_string(report).find("where reading the weights is the cost") != std::string::npos);
    CHECK(quantize(m).tensors.at(0).what == outcome::already_quantized);
  }
}

TEST_CASE("each tensor that is left alone has its reason") {
  const auto fate = [](model m, const quantize_options& options = {}) {
    const quantize_report report = quantize(m, options);
    CHECK(report.bytes_after == report.bytes_before);
    return report.tensors.at(0).what;
  };
  CHECK(fate(linear(wavy({15, 17}))) == outcome::too_small);
  CHECK(fate(linear(wavy({1, 300}))) == outcome::short_channels);
  CHECK(fate(linear(wavy({16, 16}).converted(element_type::float64))) == outcome::double_precision);
  CHECK(fate(linear(wavy({16, 16})), {.exclude = {"?"}}) == outcome::excluded);

  model shown = linear(wavy({16, 16}));
  ir::builder{shown.graph()}.output("w", &shown.graph().sources().back());
  CHECK(fate(shown) == outcome::output);

  model overridable;
  ir::builder b{overridable.graph()};
  ir::value& w = overridable.graph().add_input("w", {f32, symbolic_shape{16, 16}, wavy({16, 16})});
  b.output("y", b.add<ops::matmul>({b.input("x", f32, {2, 16}), &w}));
  CHECK(fate(overridable) == outcome::overridable);
}

TEST_CASE("a rule of your own makes a weight of what was none") {
  model m;
  ir::builder b{m.graph()};
  b.output("y", b.add<ops::mul>({b.input("x", f32, {12, 30}), b.constant(wavy({12, 30}), "gains")}));
  CHECK(quantize(m).tensors.at(0).what == outcome::not_a_weight);

  constexpr auto gains = rule<"gains">(pattern::value<"x"> * weight, 0);
  const quantize_report report = quantize(m, {.weight_rules = {gains}});
  CHECK(report.tensors.at(0).rule == "gains");
  CHECK(report.tensors.at(0).axis == 0);
  CHECK(report.moved.value().worst_sqnr() > 40);
}

TEST_CASE("a failure leaves the model as it was") {
  const auto check_refusal = [](const tensor& w, const quantize_options& options, const char* message) {
    model m = linear(w);
    m.opset = 11;
    CHECK_FAILS(quantize(m, options), message);
    CHECK(m.opset == 11);
    CHECK(m.graph().nodes().size() == 1);
    CHECK(m.graph().sources().back().constant() == w);
  };
  const tensor w = wavy({16, 16});
  constexpr quantize_mode mode = quantize_mode::weights;
  check_refusal(w, {.mode = mode, .min_sqnr = 70, .checking = samples_for(16)}, "reaches 70 dB");
  check_refusal(w, {.min_sqnr = 10}, "needs samples");
  check_refusal(w, {.mode = quantize_mode::static_activations}, "needs samples or statistics");
  check_refusal(w, {.encoding = {1}}, "from 2 to 8 bits");
  check_refusal(w, {.exclude = {"w", "v*"}}, "the exclusion 'v*' matches no weight");
  check_refusal(wavy({16, 16}, std::numeric_limits<float>::infinity(), 1), {},
                "its weight 'w' has NaN or infinite");
}

}  // namespace
}  // namespace graft::weights::test
