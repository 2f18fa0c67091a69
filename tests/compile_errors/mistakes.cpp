// Each mistake stands beside its twin, which differs only in being right. With TWINS defined, this file has
// to compile. With the macro of a mistake, it has to give exactly one error, which names what the comment has
// before the colon and says what it has after.
#include "prelude.hpp"

using namespace graft;
using namespace graft::pattern;

constexpr auto x = value<"x">;
constexpr auto y = value<"y">;
constexpr auto stray = value<"stray">;
constexpr auto order = attr_value<"order">;
constexpr auto a = constant<"a">;
constexpr auto b = constant<"b">;
constexpr auto xs = values<"xs">;
constexpr auto act = one_of<"act", ops::relu, ops::leaky_relu>;
[[maybe_unused]] constexpr auto others = other_attributes<"others">;

bool is_matrix(const value_info& v) { return v.rank() == 2; }
bool is_positive(float number) { return number > 0; }
bool is_first(std::int64_t axis) { return axis == 0; }
bool is_short(const ints& list) { return list.size() < 3; }
bool is_small(int number) { return number < 1; }
bool is_tiny(long double number) { return number < 1; }
ints reversed(const ints& list) { return {list.rbegin(), list.rend()}; }

// A mistake must not cause further errors where the rule is used.
void use(const rule_table& table);
void use_rule(auto one) { use(rules(one)); }

void cases() {
#ifdef UNBOUND_CAPTURE  // "stray": the replacement uses a capture that the pattern does not bind
  use_rule(rule<"r">(x + y, max(x, stray)));
#elif TWINS
  use_rule(rule<"r">(x + stray, max(x, stray)));
#endif

#ifdef CAPTURE_IN_ONE_ALTERNATIVE  // "stray": add it to the pattern, in every alternative
  use_rule(rule<"r">(either(x + stray, x * y), stray));
#elif TWINS
  use_rule(rule<"r">(either(x + stray, x * stray), abs(stray)));
#endif

#ifdef CAPTURE_OF_TWO_KINDS  // "stray": one capture is used as two kinds
  use_rule(rule<"r">(stray + constant<"stray">, stray));
#elif TWINS
  use_rule(rule<"r">(stray + constant<"shift">, abs(stray)));
#endif

#ifdef VALUE_AS_ATTRIBUTE  // "stray": one capture is used as two kinds
  use_rule(rule<"r">(transpose(x, attr<"perm"> = stray), x));
#elif TWINS
  use_rule(rule<"r">(transpose(x, attr<"perm"> = order), x));
#endif

#ifdef FAMILY_NOT_INCLUDED  // exp: the operator is only declared
  use_rule(rule<"r">(exp(x), x));
#elif TWINS
  use_rule(rule<"r">(softmax(x), x));
#endif

#ifdef TOO_MANY_OPERANDS  // "Neg": wrong number of operands
  use_rule(rule<"r">(neg(x, y), x));
#elif TWINS
  use_rule(rule<"r">(neg(neg(x)), x));
#endif

#ifdef TOO_FEW_OPERANDS  // "Pow": wrong number of operands
  use_rule(rule<"r">(neg(maybe(pow(x))), x).when<is_matrix>(x));
#elif TWINS
  use_rule(rule<"r">(neg(maybe(pow(x, y))), x).when<is_matrix>(x));
#endif

#ifdef UNKNOWN_ATTRIBUTE  // "axes": the operator has no such attribute
  use_rule(rule<"r">(output<1>(split(x, y, attr<"axes"> = order)), x).when<is_first>(order));
#elif TWINS
  use_rule(rule<"r">(output<1>(split(x, y, attr<"axis"> = order)), x).when<is_first>(order));
#endif

#ifdef LITERAL_OF_WRONG_TYPE  // "perm": an attribute has the wrong type
  use_rule(rule<"r">(transpose(x, attr<"perm"> = lit<0>), x));
#elif TWINS
  use_rule(rule<"r">(transpose(x, attr<"perm"> = list<0>), x));
#endif

#ifdef CAPTURE_OF_WRONG_TYPE  // "axis": an attribute has the wrong type
  use_rule(rule<"r">(transpose(x, attr<"perm"> = order), concat(x, attr<"axis"> = order)));
#elif TWINS
  use_rule(rule<"r">(softmax(x, attr<"axis"> = order), concat(x, attr<"axis"> = order)));
#endif

#ifdef PARAMETER_OF_WRONG_TYPE  // "order": an attribute has the wrong type
  use_rule(rule<"r">(transpose(x, attr<"perm"> = order), x).when<is_first>(order));
#elif TWINS
  use_rule(rule<"r">(transpose(x, attr<"perm"> = order), x).when<is_short>(order));
#endif

#ifdef GUARD_ON_UNKNOWN_CAPTURE  // "stray": the guard uses a capture that the pattern does not bind
  use_rule(rule<"r">(neg(x), x).when<is_matrix>(stray));
#elif TWINS
  use_rule(rule<"r">(neg(x), x).when<is_matrix>(x));
#endif

#ifdef REPEATED_NAME  // "twice": two rules have the same name
  use(rules(rule<"twice">(softmax(x), x), rules(rule<"twice">(abs(x), x))));
#elif TWINS
  use(rules(rule<"twice">(softmax(x), x), rules(rule<"once">(abs(x), x))));
#endif

#ifdef NO_CHANGE  // "idle": the replacement equals the pattern
  use_rule(rule<"idle">(neg(x), neg(x)));
#elif TWINS
  use_rule(rule<"idle">(neg(neg(x)), x));
#endif

#ifdef ONLY_COMMUTED  // "commute": the replacement equals the pattern
  use_rule(rule<"commute">(x + y, y + x));
#elif TWINS
  use_rule(rule<"commute">(x - y, neg(y - x)));
#endif

#ifdef NO_ROOT  // "rootless": the pattern has no operator at its root
  use_rule(rule<"rootless">(maybe(neg(x)), abs(x)));
#elif TWINS
  use_rule(rule<"rootless">(abs(maybe(abs(x))), abs(x)));
#endif

#ifdef FUNCTION_IN_PATTERN  // "backward": a term is on the wrong side
  use_rule(rule<"backward">(tile(x, apply<reversed>(y)), tile(x, y)));
#elif TWINS
  use_rule(rule<"backward">(tile(x, y), tile(x, apply<reversed>(y))));
#endif

#ifdef ALTERNATIVES_IN_REPLACEMENT  // "undecided": a term is on the wrong side
  use_rule(rule<"undecided">(x + y, either(x, y)));
#elif TWINS
  use_rule(rule<"undecided">(either(x + y, x - y), abs(x)));
#endif

#ifdef ATTRIBUTES_OF_ANOTHER_OPERATOR  // "others": other_attributes cannot move to a different operator
  use_rule(rule<"r">(neg(softmax(x, others)), log_softmax(x, others)));
#elif TWINS
  use_rule(rule<"r">(neg(softmax(x, attr<"axis"> = order)), log_softmax(x, attr<"axis"> = order)));
#endif

#ifdef PLAIN_ATTRIBUTE  // int: a rule cannot hold a plain C++ value
  use_rule(rule<"r">(neg(x), softmax(x, attr<"axis"> = 1)));
#elif TWINS
  use_rule(rule<"r">(neg(x), softmax(x, attr<"axis"> = lit<1>)));
#endif

#ifdef PLAIN_OPERAND  // double: a rule cannot hold a plain C++ value
  use_rule(rule<"r">(x * 1.0, x));
#elif TWINS
  use_rule(rule<"r">(x * lit<1.0>, x));
#endif

#ifdef WRONG_ARGUMENT_COUNT  // is_matrix: wrong number of arguments
  use_rule(rule<"r">(x + y, x).when<is_matrix>(x, y));
#elif TWINS
  use_rule(rule<"r">(x + y, x).when<is_matrix>(x).when<is_matrix>(y));
#endif

#ifdef UNSUPPORTED_PARAMETER  // long double: a rule's function cannot take this type
  use_rule(rule<"r">(softmax(x, attr<"axis"> = order), x).when<is_tiny>(order));
#elif TWINS
  use_rule(rule<"r">(softmax(x, attr<"axis"> = order), x).when<is_small>(order));
#endif

#ifdef GUARD_WITHOUT_VERDICT  // reversed: a guard decides yes or no
  use_rule(rule<"r">(tile(x, y), x).when<reversed>(y));
#elif TWINS
  use_rule(rule<"r">(tile(x, y), x).when<is_short>(y));
#endif

#ifdef WRONG_ALGEBRA  // "distribute": the two sides are not equal as algebra
  use_rule(rule<"distribute">((x + a) * b, x * b + a));
#elif TWINS
  use_rule(rule<"distribute">((x + a) * b, x * b + a * b));
#endif

#ifdef WRONG_ALGEBRA_IN_ONE_ALTERNATIVE  // "halve": the two sides are not equal as algebra
  use_rule(rule<"halve">(either(x / lit<2>, x - x / lit<4>), x * lit<0.5>));
#elif TWINS
  use_rule(rule<"halve">(either(x / lit<2>, x - x / lit<2>), x * lit<0.5>));
#endif

#ifdef WRONG_POWER  // "cube": the two sides are not equal as algebra
  use_rule(rule<"cube">(pow(x, lit<3>), x * x));
#elif TWINS
  use_rule(rule<"cube">(pow(x, lit<-2>), reciprocal(x * x)));
#endif

#ifdef WRONG_WITHOUT_A_GUARD  // "drop": or add the guard that makes them equal
  use_rule(rule<"drop">(x + y, x));
#elif TWINS
  use_rule(rule<"drop">(x + y, x).when<is_matrix>(y));
#endif

#ifdef RULES_UNDO_EACH_OTHER  // "there, back": two rules undo each other
  use(rules(rule<"there">(x - y, x + -y), rule<"back">(stray + -x, stray - x)));
#elif TWINS
  use(rules(rule<"there">(x - a, x + -a), rule<"back">(stray + -x, stray - x)));
#endif

#ifdef SHADOWED_RULE  // "wide, narrow": the second rule never fires
  use(rules(rule<"wide">(abs(-x), abs(x)), rule<"narrow">(abs(-(x * a)), abs(x) * abs(a))));
#elif TWINS
  use(rules(rule<"narrow">(abs(-(x * a)), abs(x) * abs(a)), rule<"wide">(abs(-x), abs(x))));
#endif

#ifdef VALUE_FOR_A_FLOAT  // "a": a value is passed where the function takes a number
  use_rule(rule<"r">(x * a, abs(x)).when<is_positive>(a));
#elif TWINS
  use_rule(rule<"r">(x * a, abs(x)).when<is_matrix>(a));
#endif

#ifdef MISSING_ATTRIBUTE  // "axis": the operator requires this attribute
  use_rule(rule<"r">(x + y, concat(x, y)));
#elif TWINS
  use_rule(rule<"r">(x + y, concat(x, y, attr<"axis"> = lit<0>)));
#endif

#ifdef MISSING_ATTRIBUTE_IN_PATTERN  // "axis": the operator requires this attribute
  use_rule(rule<"r">(concat(x, -y), x));
#elif TWINS
  use_rule(rule<"r">(stray = concat(x, -y), amend(stray, x, y)));
#endif

#ifdef TOO_FEW_RESULTS  // "both": differ in their number of roots
  use_rule(rule<"both">(outputs(abs(x), -x), outputs(x)));
#elif TWINS
  use_rule(rule<"both">(outputs(abs(x), -x), outputs(x, x)));
#endif

#ifdef ONE_RESULT_FOR_TWO_ROOTS  // "both": differ in their number of roots
  use_rule(rule<"both">(outputs(abs(x), -x), sqrt(x)));
#elif TWINS
  use_rule(rule<"both">(outputs(abs(x), -x), split(x)));
#endif

#ifdef UNCONNECTED_ROOTS  // "apart": the roots are not connected
  use_rule(rule<"apart">(outputs(abs(x), -y), outputs(x, y)));
#elif TWINS
  use_rule(rule<"apart">(outputs(abs(x), x - y), outputs(x, y)));
#endif

#ifdef MISSPELT_WORD  // "tahn": the attribute cannot be this word
  use_rule(rule<"r">(abs(x), gelu(x, attr<"approximate"> = word<"tahn">)));
#elif TWINS
  use_rule(rule<"r">(abs(x), gelu(x, attr<"approximate"> = word<"tanh">)));
#endif

#ifdef NO_SUCH_OUTPUT  // "Relu": the operator has no such output
  use_rule(rule<"r">(output<1>(relu(x)), x));
#elif TWINS
  use_rule(rule<"r">(output<1>(split(x)), x));
#endif

#ifdef NO_SUCH_INPUT  // "low": the operator has no such input
  use_rule(rule<"r">(clip(x, input<"low"> = none), x));
#elif TWINS
  use_rule(rule<"r">(clip(x, input<"min"> = none), x));
#endif

#ifdef AMENDMENT_OF_UNKNOWN_ATTRIBUTE  // "alpha": the operator has no such attribute
  use_rule(rule<"r">(-act(x), amend(act, attr<"alpha"> = lit<2>)));
#elif TWINS
  use_rule(rule<"r">(-act(x), amend<ops::leaky_relu>(act, attr<"alpha"> = lit<2>)));
#endif

#ifdef AMENDMENT_OF_A_LEAF  // "x": this capture is not a node
  use_rule(rule<"r">(y = relu(x), amend(x, -x)));
#elif TWINS
  use_rule(rule<"r">(y = relu(x), amend(y, -x)));
#endif

#ifdef NOTHING_TO_REPEAT  // "r": each has nothing to repeat for
  use_rule(rule<"r">(concat(each(-x), others), -x));
#elif TWINS
  use_rule(rule<"r">(concat(each(-xs), others), -concat(xs, others)));
#endif

#ifdef EXAMPLE_OF_UNKNOWN_CAPTURE  // "stray": the example pins a capture that the rule does not have
  use_rule(rule<"r">(abs(-x), abs(x)).example(stray = shaped<2>));
#elif TWINS
  use_rule(rule<"r">(abs(-x), abs(x)).example(x = -stray, stray = shaped<2>));
#endif

#ifdef AMENDMENT_WITHOUT_ATTRIBUTE  // "axis": the operator requires this attribute
  use_rule(rule<"r">(y = relu(x), amend<ops::concat>(y)));
#elif TWINS
  use_rule(rule<"r">(y = softmax(x), amend<ops::concat>(y)));
#endif

#ifdef INPUT_GIVEN_TWICE  // "min": given by its place and by its name
  use_rule(rule<"r">(clip(x, y, input<"min"> = a), x));
#elif TWINS
  use_rule(rule<"r">(clip(x, y, input<"max"> = a), x));
#endif

#ifdef TWO_OPEN_RUNS_OF_AXES  // shaped: any_axes only once
  use_rule(rule<"r">(abs(x.shaped<any_axes, 3, any_axes>()), x));
#elif TWINS
  use_rule(rule<"r">(abs(x.shaped<any_axes, 3, any>()), x));
#endif

#ifdef PLAIN_REPLACEMENT  // int: a rule cannot hold a plain C++ value
  use_rule(rule<"r">(x - x, 0));
#elif TWINS
  use_rule(rule<"r">(x - x, lit<0>));
#endif

#ifdef SHADOWED_BY_NAME  // "one, two": the second rule never fires
  use(rules(rule<"one">(y = relu(x), max(x, lit<0>)), rule<"two">(y = relu(x), abs(x))));
#elif TWINS
  use(rules(rule<"one">(y = relu(x), softmax(x)), rule<"two">(y = relu(x), abs(x))));
#endif

#ifdef PLAIN_LIMITS  // int: a rule cannot hold a plain C++ value
  use_rule(rule<"r">(clip(x, 0, 6), relu(x)));
#elif TWINS
  use_rule(rule<"r">(clip(x, lit<0>, lit<6>), relu(x)));
#endif

#ifdef GUARD_AS_AN_ARGUMENT  // bool (*): write when<f>(x)
  use_rule(rule<"r">(abs(x), x).when(is_matrix, x));
#elif TWINS
  use_rule(rule<"r">(abs(x), x).when([](const value_info& v) { return !v.shape; }, x));
#endif

#ifdef GENERIC_LAMBDA  // lambda: do not use auto
  use_rule(rule<"r">(abs(x), x).when([](const auto& v) { return !v.shape; }, x));
#elif TWINS
  use_rule(rule<"r">(abs(x), x).when<[](const value_info& v) { return !v.shape; }>(x));
#endif
}

struct counting_pass {
  using pending = int;
  void realize(ir::value& v, int work);
};
using counting_step = quant::forward_step<counting_pass>;

template <class... Ops>
struct passes_on {
  using operators = ops::family<Ops...>;
  static std::optional<int> apply(counting_step step) { return step.take(0); }
};

struct lacks_operators {
  static std::optional<int> apply(counting_step step) { return step.take(0); }
};

struct returns_a_value {
  using operators = ops::family<ops::add>;
  static ir::value* apply(counting_step step) { return step.node().input(0); }
};

void forward_cases([[maybe_unused]] ir::graph& g, [[maybe_unused]] counting_pass& pass) {
#ifdef FORWARD_RULE_WITHOUT_OPERATORS  // lacks_operators: a forward rule needs `using operators
  quant::forward_rewrite<lacks_operators>(g, pass);
#elif TWINS
  quant::forward_rewrite<passes_on<ops::add>>(g, pass);
#endif

#ifdef FORWARD_RULE_OF_WRONG_RESULT  // returns_a_value: `static std::optional<pending> apply
  quant::forward_rewrite<passes_on<ops::mul>, returns_a_value>(g, pass);
#elif TWINS
  quant::forward_rewrite<passes_on<ops::mul>, passes_on<ops::add>>(g, pass);
#endif

#ifdef TWO_FORWARD_RULES_FOR_ONE_OPERATOR  // passes_on: two forward rules name the same operator
  quant::forward_rewrite<passes_on<ops::add>, passes_on<ops::mul, ops::add>>(g, pass);
#elif TWINS
  quant::forward_rewrite<passes_on<ops::add>, passes_on<ops::mul, ops::sub>>(g, pass);
#endif
}
