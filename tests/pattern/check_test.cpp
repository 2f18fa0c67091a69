#include <graft/ir/builder.hpp>
#include <graft/ops/activation.hpp>
#include <graft/ops/conversion.hpp>
#include <graft/ops/convolution.hpp>
#include <graft/ops/math.hpp>
#include <graft/ops/matrix.hpp>
#include <graft/ops/movement.hpp>
#include <graft/ops/normalization.hpp>
#include <graft/ops/padding.hpp>
#include <graft/ops/pooling.hpp>
#include <graft/ops/random.hpp>
#include <graft/ops/reduction.hpp>
#include <graft/ops/reshaping.hpp>
#include <graft/ops/softmax.hpp>
#include <graft/pattern.hpp>
#include <graft/pattern/check.hpp>

#include "support/errors.hpp"

using namespace graft;
using namespace graft::pattern;
using doctest::Contains;

namespace {

constexpr auto x = value<"x">;
constexpr auto y = value<"y">;
constexpr auto z = value<"z">;
constexpr auto a = constant<"a">;
constexpr auto b = constant<"b">;
constexpr auto w = constant<"w">;
constexpr auto rest = values<"rest">;
constexpr auto p = attr_value<"p">;
constexpr auto q = attr_value<"q">;
constexpr auto others = other_attributes<"others">;

rule_check check_one(auto one, const check_options& options = {}) {
  return check(rules(one), options).rules.at(0);
}

doctest::String explanation(const rule_check& result) { return result.explanation.c_str(); }

bool is_floating(const value_info& v) { return is_float(v.type); }
bool is_float32(const value_info& v) { return v.type == element_type::float32; }
tensor as_scalar(const tensor& t) { return t.reshaped({}); }

std::optional<ints> spatial_pads(const ints& all) {
  if (all.size() != 6 || all != ints{0, 0, std::abs(all[2]), 0, 0, std::abs(all[5])}) return std::nullopt;
  return ints{all[2], all[5]};
}

ints compose(const ints& first, ints second) {
  require(first.size() == second.size(), "the permutations differ in length");
  for (std::int64_t& axis : second) axis = first[to_size(axis)];
  return second;
}

constexpr auto zero_padded = pad(x, a);
constexpr auto own_pads = attr<"pads"> = apply<spatial_pads>(a);
constexpr auto window = attr<"kernel_shape"> = p;
constexpr auto scalar_a = apply<as_scalar>(a);
constexpr auto two_transposes = transpose(transpose(x, attr<"perm"> = p), attr<"perm"> = q);

constexpr auto standardized(term auto power, term auto epsilon) {
  return x / sqrt(reduce_mean(pow(x, power), list<-1>) + epsilon);
}

// None of these has an example: chance has to find the case.
constexpr auto traps = rules(
    rule<"zero_pad_into_max_pool">(max_pool(zero_padded, window), max_pool(x, window, own_pads)),
    rule<"uncounted_pad_into_average_pool">(average_pool(zero_padded, window),
                                            average_pool(x, window, own_pads))
        .approximate(),
    rule<"any_pad_mode_into_conv">(conv(pad(x, a, others), w), conv(x, w, own_pads)).approximate(),
    rule<"any_transpose_into_gemm">(gemm(transpose(x, others), y), gemm(x, y, attr<"transA"> = lit<true>))
        .approximate(),
    rule<"forget_alpha">(gemm(x, y, attr<"alpha"> = p) + z, gemm(x, y, z)).approximate(),
    rule<"wrong_epsilon">(standardized(lit<2>, lit<1e-6>), rms_normalization(x, lit<1>))
        .when<is_float32>(x)
        .approximate(),
    rule<"any_exponent">(standardized(a, lit<1e-5>), rms_normalization(x, lit<1>))
        .when<is_float32>(x)
        .approximate(),
    rule<"channels_on_the_last_axis">(conv(x, w) + a, conv(x, w, a)).approximate(),
    rule<"shift_before_padded_conv">(
        conv(x + a, w, attr<"pads"> = list<1, 1>),
        conv(x, w, reduce_sum(w * scalar_a, list<1, 2>, attr<"keepdims"> = lit<false>),
             attr<"pads"> = list<1, 1>))
        .approximate(),
    rule<"any_scale_across_relu">(relu(x * a), relu(x) * a).when<is_floating>(x).approximate(),
    rule<"any_scale_across_max_pool">(max_pool(x * a, others), max_pool(x, others) * scalar_a).approximate(),
    rule<"times_zero">(x * lit<0>, expand(cast_like(lit<0>, x), shape_of(x))).approximate(),
    rule<"minus_itself">(x - x, expand(cast_like(lit<0>, x), shape_of(x))).approximate(),
    rule<"integer_reciprocal">(x / a, x *(lit<1> / a)).approximate(),
    rule<"reassociation_as_exact">((x + a) + b, x + (a + b)),
    rule<"through_half">(cast(cast(x, attr<"to"> = lit<10>), attr<"to"> = lit<1>), x),
    rule<"any_two_casts">(cast(cast(x, attr<"to"> = p), attr<"to"> = q), cast(x, attr<"to"> = q)),
    rule<"any_two_reshapes">(reshape(reshape(x, a), b), reshape(x, b)),
    rule<"transposes_in_the_wrong_order">(two_transposes, transpose(x, attr<"perm"> = apply<compose>(q, p))),
    rule<"any_slice_of_the_same_shape">(slice(x, a, b, rest), x),
    rule<"clip_from_above_first">(clip(x, a, b), max(min(x, b), a)),
    rule<"dropout_in_training">(op<ops::dropout>(x, rest), x),
    rule<"softmax_default_axis">(softmax(x, attr<"axis"> = lit<1>), softmax(x))
        .when<is_float32>(x)
        .approximate(),
    rule<"either_gelu">(gelu(x, attr<"approximate"> = word<"tanh">), gelu(x)).approximate());

}  // namespace

TEST_CASE("check catches wrong rules, with small counterexamples") {
  const check_report report = check(traps);
  CHECK_FALSE(report);
  CHECK(report.rules.size() == 24);
  for (const rule_check& result : report.rules) {
    INFO(doctest::String{text(result.rule, ": ", result.explanation).c_str()});
    CHECK((result.outcome == check_outcome::wrong_result || result.outcome == check_outcome::broken_graph));
    for (const named_tensor& input : result.inputs) CHECK(input.value.size() <= 12);
  }
}

TEST_CASE("a counterexample shows both graphs, the inputs and the results") {
  const rule_check result = check_one(rule<"relu_is_abs">(relu(x), abs(x)));
  CHECK(result.explanation == R"(element 0 of 't1' is 1 instead of 0
before, at opset 29: graph(%x: float32[]) {
  %t1: float32[] = Relu(%x)
  return %t1
}
after: graph(%x: float32[]) {
  %t1: float32[] = Abs(%x)
  return %t1
}
inputs:
  %x = float32[]{-1}
results before:
  %t1 = float32[]{0}
results after:
  %t1 = float32[]{1}
)");
}

TEST_CASE("cancellation and overflow raise no false alarm") {
  constexpr auto sound =
      rules(rule<"reassociate">((x + a) + b, x + (a + b)).approximate(),
            rule<"add_exponents">(exp(x) * exp(a), exp(x + a)).approximate(),

            rule<"right_epsilon">(standardized(lit<2>, lit<1e-5>), rms_normalization(x, lit<1>))
                .when<is_float32>(x)
                .approximate(),
            rule<"reciprocal">(x / sqrt(y), x * reciprocal(sqrt(y))).approximate(),
            rule<"transposes">(two_transposes, transpose(x, attr<"perm"> = apply<compose>(p, q))),
            rule<"unit_factor">(abs(maybe(neg(x))) * lit<1>, abs(x)));
  const check_report report = check(sound);
  CHECK(report);
  for (const rule_check& result : report.rules) CHECK(result.fired >= 50);
}

TEST_CASE("check reaches past the width of a vector") {
  constexpr auto last = list<-1>;
  constexpr auto one_vector = rule<"one_vector">(reduce_max(x.of<types::float32>(), last),
                                                 -reduce_min(-slice(x, list<0>, list<16>, last), last));
  const rule_check result = check_one(one_vector);
  CHECK(result.outcome == check_outcome::wrong_result);
  CHECK(result.inputs.at(0).value.shape().back() > 16);
}

TEST_CASE("a rule may state finite inputs or a tolerance") {
  constexpr auto zeros = rule<"zeros">(x.of<types::float32>() - x, expand(lit<0>, shape_of(x)));
  CHECK_FALSE(check(rules(zeros.approximate())));
  CHECK(check(rules(zeros.for_finite_inputs())));

  constexpr auto faster =
      rule<"faster">(gelu(x.of<types::float32>()), gelu(x, attr<"approximate"> = word<"tanh">));
  CHECK_FALSE(check(rules(faster.within<1e-5>())));
  CHECK(check(rules(faster.within<1e-3>())));
}

TEST_CASE("the seed decides the trials") {
  constexpr auto wrong =
      rules(rule<"reassociate">((x + a) + b, x + (a + b)), rule<"idle">(transpose(x, others), x));
  CHECK(to_string(check(wrong)) == to_string(check(wrong)));
  CHECK(to_string(check(wrong)) != to_string(check(wrong, {.seed = 1})));
}

namespace {
bool has_seventeen(const value_info& v) { return v.fixed_shape() == extents{17}; }
bool throws(const value_info& v) { return v.shape.value().at(9).is_number(); }
constexpr auto narrow = rule<"narrow">(-(-x), x).when<has_seventeen>(x);
}  // namespace

TEST_CASE("a rule has to fire, and so has each of its examples") {
  const rule_check unseen = check_one(narrow);
  CHECK(unseen.outcome == check_outcome::never_fired);
  CHECK(explanation(unseen) ==
        Contains("because the guard has_seventeen declined. Show a case with .example"));

  CHECK(check(rules(narrow.example(x = shaped<17>))));
  CHECK(check(rules(narrow.example(relu(-(-y)), y = typed<element_type::float64, 17>))));
  CHECK(explanation(check_one(narrow.example(x = shaped<17>).example(x = shaped<16>))) ==
        Contains("example 2 never fired"));
  CHECK(explanation(check_one(narrow.example(x = y + z, y = shaped<2>, z = shaped<3>))) ==
        Contains("no graph could be built"));
  CHECK(explanation(check_one(narrow.example(x = relu(x)))) == Contains("defines x by itself"));
}

TEST_CASE("a rule with an assumption runs only its examples") {
  constexpr auto positive = rule<"positive">(abs(x), x).assuming<"x is not negative">();
  CHECK(check(rules(positive.example(x = exp(y)))));
  CHECK(check_one(positive.example(x = -y)).outcome == check_outcome::wrong_result);
  CHECK(check_one(positive).outcome == check_outcome::never_fired);
}

TEST_CASE("a rule fails if it does not end, or throws") {
  CHECK(check_one(rule<"grow">(relu(x), relu(abs(x)))).outcome == check_outcome::endless);
  CHECK(check_one(rule<"throwing">(-(-x), x).when<throws>(x)).outcome == check_outcome::broken_graph);
}

namespace {
std::size_t bypass_every_relu(ir::graph& g) {
  for (ir::node& n : g.nodes()) {
    if (!n.is<ops::relu>()) continue;
    n.output().replace_uses_with(*n.input(0));
    g.erase(n);
    return 1;
  }
  return 0;
}
}  // namespace

TEST_CASE("whole models test the rules that have no pattern") {
  constexpr auto bypass = graph_rule<"bypass", bypass_every_relu>;
  model m;
  ir::builder build{m.graph()};
  ir::value * input = build.input("x", element_type::float32, {"batch", 3});
  build.output("y", build.add<ops::relu>({input}));
  CHECK(check_one(bypass).outcome == check_outcome::never_fired);
  CHECK(check_one(bypass, {.models = {m}}).outcome == check_outcome::wrong_result);
  CHECK(check_one(bypass.example(relu(x))).outcome == check_outcome::wrong_result);

  m.graph().add_input("unranked", {element_type::float32});
  CHECK_FAILS(check_one(bypass, {.models = {m}}), "unranked");
}
