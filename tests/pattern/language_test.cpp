// Ports, amendments, captured operators, repetition, chains and constraints.
#include <graft/ops/activation.hpp>
#include <graft/ops/convolution.hpp>
#include <graft/ops/math.hpp>
#include <graft/ops/matrix.hpp>
#include <graft/ops/movement.hpp>
#include <graft/ops/padding.hpp>
#include <graft/ops/reshaping.hpp>
#include <graft/ops/softmax.hpp>
#include <graft/pattern/check.hpp>
#include <graft/pattern/detail/decision_tree.hpp>

#include "support/allocations.hpp"
#include "support/errors.hpp"
#include "support/rewriting.hpp"

using namespace graft;
using namespace graft::pattern;

namespace language_test {
namespace {

constexpr auto x = value<"x">;
constexpr auto y = value<"y">;
constexpr auto p = value<"p">;
constexpr auto b = constant<"b">;
constexpr auto w = constant<"w">;
constexpr auto xs = values<"xs">;
constexpr auto ws = constants<"ws">;
constexpr auto others = other_attributes<"others">;

struct images : test::rewriting {
  ir::value * image = g.input("image", element_type::float32, {1, 2, 6, 6});

  ir::value * wavy(const extents& shape) {
    return g.constant(made_up_tensor(element_type::float32, shape, m.graph().value_id_limit()));
  }
  template <class... Attributes>
  ir::value * convolved(Attributes... attributes) {
    return g.add<ops::conv>({image, wavy({4, 2, 3, 3})}, attributes...);
  }
  [[nodiscard]] const ir::node& last() const { return *m.graph().outputs().back()->producer(); }
};

/// Conv, and then the operator that `activation` names.
struct activated_conv {
  static constexpr auto signature =
      define_like<ops::conv>("test", "ActivatedConv")
          .attributes(attribute<std::string>("activation", "Relu").among("Relu|Sigmoid"));

  static void compute(call<activated_conv> op) {
    const tensor sums = evaluate_base(op);
    op.set_output(
        0, op[attr<"activation">] == "Relu" ? evaluate<ops::relu>({sums}) : evaluate<ops::sigmoid>({sums}));
  }
};

constexpr auto take_bias =
    rule<"take_bias">(
        (p = conv(input<"W"> = w.shaped<"m", any, any, any>(), input<"B"> = none)) + b.shaped<"m", 1, 1>(),
        amend(p, input<"B"> = reshape(b, list<-1>)))
        .approximate();

constexpr auto act = one_of<"act", ops::relu, ops::sigmoid>;
constexpr auto take_activation = rule<"take_activation">(
    act(p = conv(x, w, optional(b))), amend<activated_conv>(p, attr<"activation"> = name_of(act)));

constexpr auto unary = with_trait<"unary", trait::elementwise>;
constexpr auto hoist = rule<"hoist">(concat(each(unary(xs)), others), unary(concat(xs, others)));

ints widths(std::span<ir::value * const> weights) {
  ints all;
  for (const ir::value * v : weights) all.push_back(v->constant().shape().back());
  return all;
}
constexpr auto columns = attr<"axis"> = lit<-1>;
constexpr auto merge_siblings =
    rule<"merge_siblings">(outputs(each(relu(matmul(x, ws.of_rank<2>())))),
                           split(relu(matmul(x, concat(ws, columns))), apply<widths>(ws), columns))
        .approximate();

constexpr auto moves = with_trait<"moves", trait::moves_data>;
constexpr auto relu_first = rule<"relu_first">(relu(through(moves, x)), through(moves, relu(x)));

}  // namespace

TEST_CASE("check derives the operands of each kind of term") {
  const check_report report =
      check(rules(take_bias, take_activation, hoist, merge_siblings, relu_first), {.trials = 400});
  CHECK(report);
  CHECK_FALSE(check(rules(rule<"wrong">(concat(each(softmax(xs)), others), softmax(concat(xs, others))))));
  CHECK_FALSE(check(rules(rule<"wrong">(softmax(through(moves, x)), through(moves, softmax(x))))));
  CHECK_FALSE(check(rules(rule<"wrong">(unary(-x), -unary(x)))));
}

TEST_CASE_FIXTURE(images, "amend keeps all that it does not name") {
  ir::value * sums = convolved(attr<"pads"> = ints{1, 0, 1, 0}, attr<"strides"> = ints{2, 1});
  g.output("out", g.add<ops::add>({wavy({4, 1, 1}), sums}));
  g.output("biased",
           g.add<ops::add>({g.add<ops::conv>({image, wavy({4, 2, 1, 1}), wavy({4})}), wavy({4, 1, 1})}));
  g.output("by_column", g.add<ops::add>({convolved(), wavy({1, 1, 4})}));
  CHECK(apply_checked(rules(take_bias)) == 1);
  CHECK(operators() == "Conv Conv Add Conv Add");
  CHECK(m.graph().nodes().front().attribute<ops::conv, "strides">() == ints{2, 1});
  CHECK(missed("where the pattern has none"));
  CHECK(missed("is float32[1, 1, 4], where the pattern has [m, 1, 1]"));
}

TEST_CASE_FIXTURE(images, "a port leaves no optional operand to be overlooked") {
  g.output("out", g.add<ops::neg>({g.add<ops::conv>({image, wavy({4, 2, 1, 1}), wavy({4})})}));
  CHECK(apply(rules(rule<"drops_bias">(-conv(input<"X"> = x, input<"W"> = w), conv(x, -w)))).rewrites == 0);
  CHECK(missed("the input 'B', which the pattern does not mention"));
}

TEST_CASE_FIXTURE(images,
                  "a captured operator gives its name, and an operator takes over another's attributes") {
  g.output("first", g.add<ops::relu>({convolved(attr<"dilations"> = ints{2, 1})}));
  g.output("other", g.add<ops::tanh>({convolved()}));
  g.output("second", g.add<ops::sigmoid>({convolved(attr<"kernel_shape"> = ints{3, 3})}));
  CHECK(apply_checked(rules(take_activation)) == 2);
  CHECK(operators() == "ActivatedConv Conv Tanh ActivatedConv");
  CHECK(last().attribute<activated_conv, "activation">() == "Sigmoid");
}

TEST_CASE_FIXTURE(images, "amend does not drop an attribute that the new operator lacks") {
  g.output("out", g.add<ops::leaky_relu>({image}, attr<"alpha"> = 0.5));
  CHECK(apply(rules(rule<"forget">(p = leaky_relu(x), amend<ops::relu>(p)))).rewrites == 0);
  CHECK(missed("Relu has no place for the attribute 'alpha'"));
}

TEST_CASE_FIXTURE(images, "an attribute that says nothing new does not block a match") {
  constexpr auto flip = rules(rule<"flip">(-conv(x, w), conv(x, -w)));
  g.output("pytorch",
           g.add<ops::neg>({convolved(attr<"kernel_shape"> = ints{3, 3}, attr<"pads"> = ints{0, 0, 0, 0},
                                      attr<"dilations"> = ints{1, 1}, attr<"group"> = 1)}));
  g.output("tensorflow", g.add<ops::neg>({convolved(attr<"auto_pad"> = "VALID")}));
  g.output("padded", g.add<ops::neg>({convolved(attr<"auto_pad"> = "SAME_UPPER")}));
  CHECK(apply_checked(flip) == 2);

  g.output("last", g.add<ops::log>({g.add<ops::softmax>({image}, attr<"axis"> = 3)}));
  g.output("channels", g.add<ops::log>({g.add<ops::softmax>({image}, attr<"axis"> = 1)}));
  CHECK(apply_checked(rules(rule<"log_softmax">(log(softmax(x)), log_softmax(x)))) == 1);
}

TEST_CASE_FIXTURE(images, "an amended node gets what its attributes meant, not how they were spelled") {
  SUBCASE("a kernel's shape, and VALID") {
    constexpr auto widen = rule<"widen">(
        p = conv(x, w.shaped<any, any, 1, 1>(), attr<"pads"> = none),
        amend(p, input<"W"> = pad(w, list<0, 0, 1, 1, 0, 0, 1, 1>), attr<"pads"> = list<1, 1, 1, 1>));
    g.output("out", g.add<ops::conv>({image, wavy({4, 2, 1, 1})}, attr<"kernel_shape"> = ints{1, 1},
                                     attr<"auto_pad"> = "VALID"));
    CHECK(apply_checked(rules(widen)) == 1);
    CHECK(last().attribute<ops::conv, "kernel_shape">() == ints{3, 3});
  }
  SUBCASE("an axis") {
    constexpr auto batched = rule<"batched">(p = softmax(x.of_rank<2>(), attr<"axis"> = lit<-1>),
                                             squeeze(amend(p, unsqueeze(x, list<0>)), list<0>));
    g.output("out", g.add<ops::softmax>({in}, attr<"axis"> = 1));
    CHECK(apply_checked(rules(batched)) == 1);
  }
  SUBCASE("the order of commutative operands, and those that are not listed") {
    g.output("sum", g.add<ops::add>({g.add<ops::add>({number(2), in}), number(3)}));
    g.output("biased", g.add<ops::conv>({g.add<ops::neg>({image}), wavy({4, 2, 1, 1}), wavy({4})}));
    CHECK(apply_checked(rules(rule<"shifts">((p = x + b) + w, amend(p, input<"B"> = b + w)),
                              rule<"sign">(p = conv(input<"X"> = -x, input<"W"> = w), amend(p, x, -w)))) ==
          2);
  }
  SUBCASE("in each repetition") {
    constexpr auto ys = values<"ys">;
    const auto strided = [&] {
      return g.add<ops::conv>({g.add<ops::neg>({image}), wavy({4, 2, 1, 1})}, attr<"strides"> = ints{2, 2});
    };
    g.output("out", g.add<ops::concat>({strided(), strided()}, attr<"axis"> = 1));
    CHECK(apply_checked(rules(rule<"signs">(concat(each(ys = conv(-xs, ws)), others),
                                            concat(each(amend(ys, xs, -ws)), others)))) == 1);
  }
}

TEST_CASE_FIXTURE(images, "pads that auto_pad decides are not zeros") {
  const node_filter unpadded = matching(conv(x, w, attr<"pads"> = list<0, 0, 0, 0>, others));
  CHECK(unpadded(*convolved()->producer()));
  CHECK_FALSE(unpadded(*convolved(attr<"auto_pad"> = "SAME_UPPER")->producer()));
}

TEST_CASE_FIXTURE(test::rewriting, "a literal that an integer cannot hold declines") {
  g.output("out", g.add<ops::div>({g.input("count", element_type::int32, {3}),
                                   g.constant(tensor::scalar(std::int32_t{2}))}));
  CHECK(apply(rules(rule<"halve">(x / lit<2>, x * lit<0.5>))).rewrites == 0);
  CHECK(missed("int32 cannot hold 0.5"));
}

TEST_CASE_FIXTURE(test::rewriting,
                  "siblings may share a constant, and a node may have thousands of operands") {
  ir::value * shift = number(2);
  g.output("sum", g.add<ops::add>({in, shift}));
  g.output("many", g.add<ops::max>({g.add<ops::sum>(std::vector(1200, in)), shift}));
  CHECK(apply_checked(rules(rule<"both">(outputs(x + b, max(y, b)), outputs(x - -b, -min(-y, -b))))) == 0);
  CHECK(missed("depends on what it replaces"));
  CHECK(rewrite(m, rules(rule<"pairs">(sum(x, y, xs), sum(x + y, xs)))).rewrites == 1199);
}

TEST_CASE_FIXTURE(images, "an absent attribute arrives as what it means") {
  constexpr auto dilations = attr_value<"dilations">;
  constexpr auto kernel = attr_value<"kernel">;
  constexpr auto flip = rule<"flip">(-conv(x, w, attr<"dilations"> = dilations, attr<"kernel_shape"> = kernel,
                                           attr<"pads"> = list<0, 0, 0, 0>),
                                     conv(x, -w))
                            .when(
                                [](const ints& spacing, const ints& taps) {
                                  return spacing == ints{1, 1} && taps == ints{3, 3};
                                },
                                dilations, kernel);
  g.output("out", g.add<ops::neg>({convolved()}));
  CHECK(apply_checked(rules(flip)) == 1);
}

TEST_CASE_FIXTURE(test::rewriting, "each takes any number of operands, all alike") {
  const auto joined = [&](const char * name, const floats& slopes) {
    std::vector<ir::value *> parts;
    parts.reserve(slopes.size());
    for (const float slope : slopes)
      parts.push_back(
          g.add<ops::leaky_relu>({g.add<ops::mul>({in, number(slope - 9)})}, attr<"alpha"> = slope));
    g.output(name, g.add<ops::concat>(parts, attr<"axis"> = 1));
  };
  joined("unlike", {0.5F, 0.25F});
  CHECK(apply(rules(hoist)).rewrites == 0);
  joined("alike", floats(300, 0.5F));
  CHECK(apply_checked(rules(hoist)) == 1);
  CHECK(ir::node_count(m.graph()) == 5 + 300 + 2);
}

TEST_CASE_FIXTURE(test::rewriting, "each takes all the siblings that fit, and leaves the others") {
  for (int i = 1; i <= 5; ++i) {
    ir::value * product = g.add<ops::matmul>({in, filled({3, i}, static_cast<float>(i) - 2.5F)});
    g.output(text("out", i), g.add<ops::relu>({product}));
    if (i == 2) g.output("escapes", product);
  }
  CHECK(apply_checked(rules(merge_siblings)) == 1);
  CHECK(operators() == "MatMul Relu Split MatMul Relu");
}

TEST_CASE_FIXTURE(test::rewriting, "a chain has any length, and stops where a value has another reader") {
  ir::value * last = g.add<ops::transpose>({g.add<ops::neg>({in})});
  g.output("tap", last);
  for (int i = 0; i < 20; ++i) last = g.add<ops::transpose>({g.add<ops::flatten>({last})});
  g.output("out", g.add<ops::relu>({last}));
  CHECK(apply_checked(rules(relu_first)) == 1);
  CHECK(operators().starts_with("Neg Transpose Relu Flatten Transpose"));
  CHECK(missed("is an output"));
}

TEST_CASE_FIXTURE(test::rewriting, "a named size is one size, and a number for the replacement") {
  constexpr auto square = x.of<types::floats>().shaped<any_axes, "n", "n">();
  constexpr auto by_size = rule<"by_size">(abs(square), abs(x) * extent<"n">);
  g.output("oblong", g.add<ops::abs>({in}));
  g.output("integers", g.add<ops::abs>({g.input("codes", element_type::int32, {4, 4})}));
  g.output("open", g.add<ops::abs>({g.input("free", element_type::float32, {"k", "k"})}));
  CHECK(apply(rules(by_size)).rewrites == 0);
  CHECK(missed("a named size is not fixed"));
  g.output("fixed", g.add<ops::abs>({g.input("stack", element_type::float32, {"batch", 5, 5})}));
  CHECK(apply(rules(by_size), {.rewrite_limit = 1}).rewrites == 1);
  CHECK(m.graph().outputs()[3]->producer()->input(1)->constant() == tensor::scalar(5.0F));
}

TEST_CASE_FIXTURE(test::rewriting, "new nodes inherit names and metadata") {
  ir::value * gate = g.add<ops::sigmoid>({in});
  gate->producer()->name = "block/gate";
  gate->producer()->annex = "notes";
  g.output("out", gate);
  apply(rules(rule<"lower">(sigmoid(x), reciprocal(exp(-x) + lit<1>)), rule<"negate">(-x, x * lit<-1>)));
  std::string names;
  for (const ir::node& n : m.graph().nodes()) names += text(n.name, '(', n.annex, ") ");
  CHECK(names == "block/gate/Neg(notes) block/gate/Exp(notes) block/gate/Add(notes) block/gate(notes) ");
}

TEST_CASE_FIXTURE(images, "a failed match allocates nothing") {
  ir::value * sums = convolved(attr<"kernel_shape"> = ints{3, 3}, attr<"pads"> = ints{1, 1, 1, 1});
  ir::value * scaled = g.add<ops::mul>({g.add<ops::neg>({sums}), filled({4, 6, 6}, 2)});
  g.output("out",
           g.add<ops::concat>({g.add<ops::relu>({scaled}), g.add<ops::exp>({scaled})}, attr<"axis"> = 1));
  constexpr auto set = rules(take_bias, take_activation, hoist, merge_siblings,
                             rule<"flip">(-conv(x, w), conv(x, -w)), rule<"unit">(x * lit<1>, x),
                             rule<"chained">(relu(through(moves, abs(x))), through(moves, abs(x))));
  const pattern::detail::decision_tree tree{set.infos, 0};
  pattern::detail::search search;
  std::size_t tried = 0;
  const auto try_all = [&] {
    for (ir::node& n : m.graph().nodes()) {
      for (const std::size_t i : tree.candidates(n))
        tried += search.find(*set.infos[i], n, [] { return true; }) ? 100U : 1U;
    }
  };
  try_all();  // A list's buffer grows once.
  CHECK(test::allocations_during(try_all) == 0);
  CHECK(tried == 2 * 6);
}

}  // namespace language_test
