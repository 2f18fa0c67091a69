#include <graft/core/memory_limit.hpp>
#include <graft/ops/activation.hpp>
#include <graft/ops/arithmetic.hpp>
#include <graft/ops/conversion.hpp>
#include <graft/ops/generator.hpp>
#include <graft/ops/indexing.hpp>
#include <graft/ops/invoke.hpp>
#include <graft/ops/logic.hpp>
#include <graft/ops/movement.hpp>
#include <graft/ops/padding.hpp>
#include <graft/ops/random.hpp>
#include <graft/ops/rearrangement.hpp>
#include <graft/ops/reduction.hpp>
#include <graft/ops/reshaping.hpp>
#include <graft/ops/scatter.hpp>
#include <graft/ops/selection.hpp>
#include <graft/ops/standard.hpp>

#include <limits>

#include "support/errors.hpp"
#include "support/extremes.hpp"

using namespace graft;

namespace {

using graft::test::highest;
using graft::test::lowest;
constexpr float infinity = std::numeric_limits<float>::infinity();
using graft::test::not_a_number;

tensor list(const ints& entries) { return tensor::list(entries); }
tensor reals(const floats& entries) { return tensor::list(entries); }
tensor number(std::int64_t n) { return tensor::scalar(n); }
tensor matrix() { return list({0, 1, 2, 3, 4, 5}).reshaped({2, 3}); }
tensor nothing(element_type type, extents shape) { return tensor_buffer{type, std::move(shape)}.share(); }

}  // namespace

TEST_CASE("integer arithmetic wraps around, and refuses to divide by zero") {
  CHECK(evaluate<ops::div>({list({lowest, -7}), list({-1, 2})}) == list({lowest, -3}));
  CHECK(evaluate<ops::mod>({list({lowest, -7, 7}), list({-1, 2, -2})}) == list({0, 1, -1}));
  CHECK(evaluate<ops::abs>({list({lowest, -1})}) == list({lowest, 1}));
  CHECK(evaluate<ops::pow>({list({3, 2, -1, 2}), list({39, 64, -3, -1})}) ==
        list({4052555153018976267, 0, -1, 0}));
  CHECK(evaluate<ops::reduce_sum>({list({highest, 1})}) == list({lowest}));
  const tensor one = tensor::scalar(std::uint64_t{1});
  CHECK(evaluate<ops::bit_shift>({one, tensor::scalar(std::uint64_t{64})}, attr<"direction"> = "LEFT")
            .item<int>() == 0);
  CHECK_FAILS(evaluate<ops::div>({list({1}), list({0})}), "division by zero");
  CHECK_FAILS(evaluate<ops::mod>({list({1}), list({0})}), "division by zero");
  CHECK_FAILS(evaluate<ops::pow>({list({0}), list({-1})}), "division by zero");
}

TEST_CASE("NaN and infinity pass through as they should") {
  const tensor x = reals({1, not_a_number, 2});
  CHECK(is_nan(evaluate<ops::reduce_max>({x}).item<float>()));
  CHECK(is_nan(evaluate<ops::min>({reals({0}), x}).values<float>()[1]));
  CHECK(is_nan(evaluate<ops::relu>({x}).values<float>()[1]));
  CHECK(evaluate<ops::clip>({reals({-infinity, 9}), tensor::scalar(3.0F), tensor::scalar(2.0F)}) ==
        reals({2, 2}));
  CHECK(evaluate<ops::sigmoid>({reals({-infinity, infinity})}) == reals({0, 1}));
  CHECK(evaluate<ops::softplus>({reals({1e30F})}) == reals({1e30F}));
  CHECK(evaluate<ops::reduce_log_sum_exp>({reals({-infinity, -infinity})}) == reals({-infinity}));
  CHECK(evaluate<ops::reduce_sum>({reals({1e8F, 1, -1e8F})}) == reals({1}));
  CHECK(evaluate<ops::arg_max>({reals({-0.0F, 0, -1})}) == list({0}));
}

TEST_CASE("extreme bounds clamp") {
  const tensor x = list({0, 1, 2, 3});
  const auto slice = [&](std::int64_t start, std::int64_t end, std::int64_t step) {
    return evaluate<ops::slice>({x, list({start}), list({end}), {}, list({step})});
  };
  CHECK(slice(lowest, highest, 1) == x);
  CHECK(slice(highest, lowest, -1) == list({3, 2, 1, 0}));
  CHECK(slice(highest, lowest, lowest) == list({3}));
  CHECK(slice(1, highest, highest) == list({1}));
  CHECK(slice(3, 1, 1) == list({}));
  CHECK_FAILS(slice(0, 1, 0), "step is 0");
  CHECK(evaluate<ops::range>({number(lowest), number(highest), number(highest)}) ==
        list({lowest, -1, highest - 1}));
  CHECK(evaluate<ops::trilu>({matrix(), number(lowest)}) == matrix());
  CHECK(evaluate<ops::shape_of>({matrix()}, attr<"start"> = lowest, attr<"end"> = highest) == list({2, 3}));
}

TEST_CASE("empty tensors") {
  const tensor none = nothing(element_type::int32, {0, 2});
  CHECK(evaluate<ops::reduce_max>({none}).item<int>() == std::numeric_limits<int>::min());
  CHECK(evaluate<ops::reduce_prod>({none, list({0})}) == tensor::of<int>({1, 2}, {1, 1}));
  CHECK(evaluate<ops::concat>({list({}), list({4}), list({})}, attr<"axis"> = 0) == list({4}));
  CHECK(evaluate<ops::pad>({list({}), list({1, 1}), number(7)}) == list({7, 7}));
  CHECK(evaluate<ops::reshape>({none, list({-1, 1})}).shape() == extents{0, 1});
  CHECK(evaluate<ops::non_zero>({none}).shape() == extents{2, 0});
  CHECK(evaluate<ops::unique>({list({})}) == list({}));
  CHECK(evaluate<ops::scatter_elements>({list({4}), list({}), list({})}) == list({4}));
  CHECK_FAILS(evaluate<ops::reshape>({none, list({0, -1})}), "ambiguous");
  CHECK_FAILS(evaluate<ops::arg_max>({none}), "empty axis");
  CHECK_FAILS(evaluate<ops::reduce_mean>({none}), "division by zero");
  CHECK_FAILS(evaluate<ops::gather>({none, number(0)}), "out of range");
  CHECK_FAILS(evaluate<ops::pad>({list({}), list({1, 1})}, attr<"mode"> = "edge"), "no elements");
}

TEST_CASE("padding crops first, and mirrors as often as it takes") {
  const tensor x = list({1, 2, 3});
  CHECK(evaluate<ops::pad>({x, list({5, 0})}, attr<"mode"> = "reflect") == list({2, 1, 2, 3, 2, 1, 2, 3}));
  CHECK(evaluate<ops::pad>({x, list({-1, 3})}, attr<"mode"> = "wrap") == list({2, 3, 2, 3, 2}));
  CHECK(evaluate<ops::pad>({x, list({-4, 3})}) == list({0, 0}));
}

TEST_CASE("4-bit and unaligned tensors move like any other") {
  const tensor packed = matrix().converted(element_type::uint4);
  CHECK(evaluate<ops::transpose>({packed}).to_vector<std::int64_t>() == ints{0, 3, 1, 4, 2, 5});
  const tensor bytes = tensor::of<std::uint8_t>({5}, {9, 1, 0, 2, 0});
  const tensor odd{element_type::int16, {2}, bytes.storage().slice(1, 4)};
  CHECK(evaluate<ops::gather>({odd, list({1, 0})}) == tensor::of<std::int16_t>({2}, {2, 1}));
  CHECK(evaluate<ops::reshape>({odd, list({2, 1})}).bytes().data() == odd.bytes().data());
}

TEST_CASE("bad indices, axes and sizes are errors that say so") {
  const tensor x = matrix();
  CHECK_FAILS(evaluate<ops::gather>({x, number(lowest)}), "out of range");
  CHECK_FAILS(evaluate<ops::gather_elements>({x, x}, attr<"axis"> = 1), "index 3 is out of range");
  CHECK_FAILS(evaluate<ops::gather_nd>({x, list({0, 0, 0})}), "too many");
  CHECK_FAILS(evaluate<ops::scatter_nd>({x, list({2}), list({1, 2, 3})}), "index 2 is out of range");
  CHECK_FAILS(evaluate<ops::scatter_nd>({x, list({0}), list({1})}), "expected updates of shape [3]");
  CHECK_FAILS(evaluate<ops::transpose>({x}, attr<"perm"> = ints{0, 0}), "not a permutation");
  CHECK_FAILS(evaluate<ops::unsqueeze>({x, list({0, -4})}), "twice");
  CHECK_FAILS(evaluate<ops::squeeze>({x, list({0})}), "cannot squeeze axis 0");
  CHECK_FAILS(evaluate<ops::concat>({x, list({1})}, attr<"axis"> = 0), "cannot join");
  CHECK_FAILS(evaluate<ops::split>({x, list({3})}), "cannot split");
  CHECK_FAILS(evaluate<ops::reshape>({x, list({4, -1})}), "cannot reshape [2, 3] to [4, -1]");
  CHECK_FAILS(evaluate<ops::reshape>({x, list({highest, highest})}), "cannot reshape");
  CHECK_FAILS(evaluate<ops::top_k>({x, list({4})}), "top 4 of 3");
  CHECK_FAILS(evaluate<ops::expand>({x, list({-1, 1, 1})}), "negative");
  CHECK_FAILS(evaluate<ops::tile>({x, list({highest, 1})}), "overflows");
  CHECK_FAILS(evaluate<ops::constant_of_shape>({list({1 << 30, 1 << 20})}), "not enough memory");
  CHECK_FAILS(evaluate<ops::range>({number(0), number(1), number(0)}), "delta is 0");
  CHECK_FAILS(evaluate<ops::cast>({x}, attr<"to"> = element_type::string), "cannot convert");
}

TEST_CASE("random operators repeat for one seed and have the moments asked for") {
  const auto draw = [](float seed) {
    return evaluate<ops::random_normal>({}, attr<"shape"> = ints{10'000}, attr<"mean"> = 3.0F,
                                        attr<"scale"> = 2.0F, attr<"seed"> = seed);
  };
  const tensor x = draw(1);
  CHECK(x == draw(1));
  CHECK(x != draw(2));
  CHECK(evaluate<ops::reduce_mean>({x}).item<double>() == doctest::Approx(3).epsilon(0.02));
  CHECK(evaluate<ops::reduce_sum_square>({x}).item<double>() == doctest::Approx(130'000).epsilon(0.03));
  CHECK(evaluate<ops::dropout>({x}) == x);
  const tensor thinned = evaluate<ops::dropout>({x, tensor::scalar(0.25F), tensor::scalar(true)});
  CHECK(evaluate<ops::non_zero>({thinned}).size() == doctest::Approx(7500).epsilon(0.02));
  const tensor certain = reals({-infinity, 0, -infinity}).reshaped({1, 3});
  CHECK(evaluate<ops::multinomial>({certain}, attr<"sample_size"> = 3) == tensor::of<int>({1, 3}, {1, 1, 1}));
}

TEST_CASE("no operator crashes on arbitrary operands") {
  const std::vector<tensor> operands{number(0),
                                     number(1),
                                     number(lowest),
                                     list({}),
                                     list({0}),
                                     list({1}),
                                     list({-1}),
                                     list({highest}),
                                     list({lowest}),
                                     list({1, 0}),
                                     list({2, -1}),
                                     list({highest, lowest}),
                                     list({1, -2, 0, 3}),
                                     matrix(),
                                     list({1, 0}).reshaped({2, 1}),
                                     list({0, 1, 0, 1}).reshaped({1, 4, 1, 1}),
                                     nothing(element_type::int64, {2, 0}),
                                     nothing(element_type::int64, {0, highest}),
                                     nothing(element_type::int64, {0, 1, 1LL << 31, 1LL << 31})};
  std::uint64_t state = 1;
  const auto below = [&](std::size_t n) {
    return ((state = state * 6364136223846793005U + 1442695040888963407U) >> 33U) % n;
  };
  const ints integers{0, 1, -1, 2, highest, lowest};
  detail::lone_host host{thread_pool::serial()};
  int accepted = 0;
  for (const op_descriptor* op : standard_operators().members()) {
    for (int attempt = 0; attempt < 150; ++attempt) {
      const memory_limit modest{std::size_t{1} << 24U};  // A long axis of an empty operand may size a result.
      std::vector<tensor> inputs;
      for (const port& p : op->inputs) {
        const type_set allowed = op->types_of(p);
        const element_type type =
            allowed.contains(element_type::int64) ? element_type::int64 : allowed.front();
        for (std::size_t copies = p.repeats() ? 1 + below(2) : 1; copies > 0; --copies) {
          inputs.push_back(!p.is_required() && below(2) == 0
                               ? tensor{}
                               : operands[below(operands.size())].converted(type));
        }
      }
      std::vector<attribute_value> attributes;
      for (const attribute_spec& spec : op->attributes) {
        const bool given =
            spec.kind == attribute_kind::integer && (spec.when_absent == presence::required || below(3) == 0);
        attributes.push_back(given ? attribute_value{integers[below(integers.size())]} : attribute_value{});
      }
      try {
        invoke(*op, attributes, inputs, op->outputs.size() + (op->outputs.back().repeats() ? below(2) : 0),
               host);
        ++accepted;
      } catch (const error& refusal) {
        // A kernel that contradicts its shape function is a bug, not a refusal.
        const std::string& cause = refusal.cause();
        if (cause.starts_with("the kernel made") || cause.starts_with("the kernel did not"))
          FAIL(text(op->name, inputs, ": ", cause));
      }
    }
  }
  CHECK(accepted > 5000);
}
