// The cpu device's convolutions and products against their operators' reference kernels, on awkward sizes.
#include <graft/ops/fused_products.hpp>
#include <graft/ops/integer_products.hpp>
#include <graft/runtime/cpu.hpp>

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <random>
#include <string>
#include <vector>

namespace graft::dense_test {

/// What a node is made of. The weights and their zero points are invariant.
struct sample {
  const op_descriptor* op;
  std::vector<attribute_value> attributes = std::vector<attribute_value>(op->attributes.size());
  std::vector<tensor> inputs = {};

  template <class T>
  void set(std::string_view name, T value) {
    attributes.at(op->attribute_index(name)) = to_attribute(std::move(value));
  }

  [[nodiscard]] tensor reference() const {
    detail::lone_host host{thread_pool::serial()};
    return invoke(*op, attributes, inputs, 1, host)[0];
  }

  [[nodiscard]] tensor on_cpu(const tensor& like, thread_pool& pool) const {
    std::vector<operand> operands;
    std::vector<tensor_view> views;
    for (const tensor& t : inputs) {
      operands.push_back({t.type(), t.rank(), true, t});
      views.push_back({t.type(), t.shape(), t.bytes().data()});
    }
    const node_request node{op, attributes, operands, {}, &pool};
    const kernel_descriptor* found = cpu_device().find(node);
    REQUIRE(found != nullptr);
    const auto loaded = found->load(node);

    const auto soiled = [](std::span<std::byte> bytes) {
      std::ranges::fill(bytes, std::byte{0xFF});
      return bytes.data();
    };
    const tensor_buffer result{like.type(), like.shape()};
    const mutable_view output{like.type(), like.shape(), soiled(result.bytes())};
    kernel_call call{views, {&output, 1}, &pool};
    const auto prepared = loaded->prepare(call);
    std::vector<writable_bytes> memory{allocate_bytes(prepared->scratch().shared)};
    call.shared_scratch = soiled(memory[0].bytes);
    std::vector<std::byte*> seats(pool.size());
    for (std::byte*& seat : seats)
      seat = soiled(memory.emplace_back(allocate_bytes(prepared->scratch().per_thread)).bytes);
    call.scratch_by_seat = seats;
    prepared->run(call);
    return result.share();
  }

  /// No element is further from the reference than `budget` times the largest, or `codes` if it is a code.
  void check(double budget, double codes = 0) const {
    static thread_pool three{3};
    const tensor expected = reference();
    const tensor actual = on_cpu(expected, thread_pool::serial());
    CHECK((actual == on_cpu(expected, three)));
    const elements<double> wanted = expected.values<double>();
    const elements<double> got = actual.values<double>();
    double largest = 1;
    for (const double x : wanted) largest = std::max(largest, std::abs(x));
    const double allowed = is_float(expected.type()) ? budget * largest : codes;
    std::size_t wrong = 0;
    for (std::size_t i = 0; i < wanted.size(); ++i)
      wrong +=
          std::abs(wanted[i] - got[i]) <= allowed || (std::isnan(wanted[i]) && std::isnan(got[i])) ? 0U : 1U;
    CHECK_MESSAGE(wrong == 0, text(op->name, " of ", inputs[0], " and ", inputs[1], " to ", expected));
  }
};

constexpr double summing_budget = 2e-5;
constexpr double winograd_budget = 5e-5;

class dice {
 public:
  explicit dice(unsigned seed) : engine_{seed} {}

  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + to_int(engine_() % to_size(high - low + 1));
  }
  bool flip() { return between(0, 1) == 1; }

  template <class T = std::int64_t>
  T among(std::initializer_list<T> options) {
    return options.begin()[between(0, to_int(options.size()) - 1)];
  }

  /// Whole numbers from `low` to `high`, times `unit`.
  tensor numbers(element_type type, const extents& shape, std::int64_t low, std::int64_t high,
                 float unit = 1) {
    std::vector<float> values(element_count(shape));
    for (float& x : values) x = static_cast<float>(between(low, high)) * unit;
    return tensor::of(shape, values).converted(type);
  }
  tensor floats(const extents& shape) { return numbers(element_type::float32, shape, -999, 999, 1e-3F); }
  tensor codes(element_type type, const extents& shape) {
    return type == element_type::int8 ? numbers(type, shape, -128, 127) : numbers(type, shape, 0, 255);
  }
  element_type code_type() { return among({element_type::uint8, element_type::int8}); }

 private:
  std::mt19937 engine_;
};

/// Gives a sample its attributes, and returns the shapes of the data and the weights.
std::pair<extents, extents> draw_convolution(dice& roll, sample& s, const std::string& algorithm) {
  const bool is_winograd = algorithm.starts_with("winograd");
  const bool is_plain = is_winograd || algorithm == "pointwise";
  const bool is_depthwise = algorithm == "depthwise";
  const bool is_padded = algorithm != "direct" && algorithm != "pointwise";
  const std::int64_t groups = is_depthwise  ? roll.among({1, 5, 16, 37, 80})
                              : is_winograd ? 1
                                            : roll.among({1, 1, 3});
  const std::int64_t channels = is_depthwise ? 1 : roll.among({1, 3, 4, 18, groups == 1 ? 97 : 7});
  const std::int64_t filters = is_depthwise ? 1 : roll.among({1, 7, 16, 24, 45, groups == 1 ? 133 : 2});
  extents image{roll.among({1, 1, 2})};
  extents weights{filters * groups, channels};
  const std::size_t rank = is_winograd || roll.between(0, 3) > 0 ? 2 : 1;
  ints strides, dilations, pads(2 * rank);
  for (std::size_t axis = 0; axis < rank; ++axis) {
    weights.push_back(is_winograd ? 3 : is_plain ? 1 : roll.among({1, 2, 3, 3, 3, 5}));
    strides.push_back(is_plain ? 1 : roll.among({1, 1, 2, 3}));
    dilations.push_back(is_plain ? 1 : roll.among({1, 1, 1, 2}));
    for (const std::size_t end : {axis, rank + axis}) pads[end] = is_padded ? roll.among({0, 1, 1, 1, 4}) : 0;
    const std::int64_t least = (weights.back() - 1) * dilations.back() + 1 - pads[axis] - pads[rank + axis];
    image.push_back(std::max<std::int64_t>(least, 1) + roll.between(0, rank == 1      ? 70
                                                                       : is_depthwise ? 30
                                                                                      : 12));
  }
  image.push_back(channels * groups);
  s.set("algorithm", algorithm);
  s.set("group", groups);
  s.set("strides", strides);
  s.set("dilations", dilations);
  if (is_padded && roll.between(0, 4) == 0) {
    s.set("auto_pad", roll.among({"SAME_UPPER", "SAME_LOWER"}));
  } else {
    s.set("pads", pads);
  }
  return {image, weights};
}

std::pair<extents, extents> draw_product(dice& roll, sample& s, const std::string& algorithm) {
  const bool is_batched = algorithm == "batched";
  const std::int64_t depth = roll.among({is_batched ? 0 : 1, 2, 7, 64, 131, 1601});
  extents left{roll.among({1, 2, 3, 5, 13, 50}), depth};
  extents right{depth, roll.among({1, 9, 16, 31, 64, 100, 150})};
  const bool transposed = roll.flip();
  if (transposed) std::swap(right[0], right[1]);
  if (roll.flip()) left.insert(left.begin(), {2, 1});
  if (is_batched && roll.flip()) right.insert(right.begin(), 3);
  s.set("algorithm", algorithm);
  s.set("transB", transposed);
  return {left, right};
}

void draw_activation(dice& roll, sample& s, bool with_curves) {
  s.set("activation", with_curves && roll.flip()
                          ? roll.among({"gelu", "gelu_tanh", "silu", "hard_swish", "leaky_relu"})
                          : roll.among({"none", "relu", "clip"}));
  s.set("alpha", -0.75F);
  s.set("beta", 6.0F);
}

template <class Op, auto Draw>
void check_floats(const std::string& algorithm, double budget) {
  for (unsigned seed = 0; seed < 40; ++seed) {
    INFO(algorithm, " with seed ", seed);
    dice roll{seed};
    sample s{&descriptor_of<Op>()};
    const auto [data, weights] = Draw(roll, s, algorithm);
    s.inputs = {roll.floats(data), roll.floats(weights)};
    const extents shape = s.reference().shape();
    s.inputs.push_back(roll.flip() ? roll.floats({shape.back()}) : tensor{});
    s.inputs.push_back(roll.flip() ? roll.floats(shape) : tensor{});
    draw_activation(roll, s, true);
    s.check(budget);
  }
}

/// With scales that are powers of two the reference rounds nothing, so even ties must come out the same.
template <class Op, auto Draw>
void check_codes(const std::string& algorithm) {
  using in = ops::detail::fused_input;
  for (unsigned seed = 0; seed < 50; ++seed) {
    INFO(algorithm, " with seed ", seed);
    dice roll{seed};
    sample s{&descriptor_of<Op>()};
    const auto [data, weights] = Draw(roll, s, algorithm);
    const element_type data_type = roll.code_type();
    const element_type weight_type = roll.code_type();
    s.inputs = {roll.codes(data_type, data), roll.codes(weight_type, weights)};
    s.inputs.resize(in::output_zero + 1);
    s.inputs[in::data_scale] = s.inputs[in::weight_scale] = tensor::scalar(0x1p-6F);
    const extents shape = s.reference().shape();
    const bool is_exact = element_count(weights) / to_size(shape.back()) <= 64;
    const extents list = roll.flip() ? extents{shape.back()} : extents{};

    s.inputs[in::weight_scale] = roll.numbers(element_type::float32, list, 1, 2, is_exact ? 0x1p-7F : 0.003F);
    if (roll.flip()) s.inputs[in::data_zero] = roll.codes(data_type, {});
    if (roll.between(0, 2) == 0) s.inputs[in::weight_zero] = roll.codes(weight_type, list);
    if (roll.flip()) s.inputs[in::bias] = roll.numbers(element_type::float32, {shape.back()}, -9, 9, 0.125F);
    if (roll.flip()) s.inputs[in::residual] = roll.numbers(element_type::float32, shape, -99, 99, 0.125F);
    if (s.inputs[in::residual] && roll.flip()) {
      s.inputs[in::residual] = roll.codes(roll.code_type(), shape);
      s.inputs[in::residual_scale] = tensor::scalar(0x1p-4F);
      s.inputs[in::residual_zero] = roll.codes(s.inputs[in::residual].type(), {});
    }
    if (roll.between(0, 2) > 0) {
      s.inputs[in::output_scale] = tensor::scalar(roll.among({0x1p-5F, 0x1p-2F}));
      s.inputs[in::output_zero] = roll.codes(roll.code_type(), {});
    }
    draw_activation(roll, s, !is_exact);
    s.check(is_exact ? 0 : 10 * summing_budget, is_exact ? 0 : 1);
  }
}

TEST_CASE("float convolutions match the reference" * doctest::test_suite("large")) {
  for (const char* algorithm : {"gemm", "direct", "pointwise", "depthwise"})
    check_floats<ops::fused_conv, draw_convolution>(algorithm, summing_budget);
  for (const char* algorithm : {"winograd_2", "winograd_4"})
    check_floats<ops::fused_conv, draw_convolution>(algorithm, winograd_budget);
}

TEST_CASE("float products match the reference" * doctest::test_suite("large")) {
  for (const char* algorithm : {"packed", "batched"})
    check_floats<ops::fused_matmul, draw_product>(algorithm, summing_budget);
}

TEST_CASE("integer convolutions and products match the reference" * doctest::test_suite("large")) {
  for (const char* algorithm : {"gemm", "direct", "pointwise", "depthwise"})
    check_codes<ops::quantized_conv, draw_convolution>(algorithm);
  check_codes<ops::quantized_matmul, draw_product>("packed");
}

TEST_CASE("sums of extreme codes do not saturate") {
  dice roll{1};
  for (const std::int64_t weight : {-128, 127}) {
    for (const std::int64_t zero : {0, 127}) {
      const sample s{
          .op = &descriptor_of<ops::matmul_integer>(),
          .inputs = {roll.numbers(element_type::uint8, {7, 1001}, 254, 255),
                     roll.numbers(element_type::int8, {1001, 35}, weight, weight),
                     tensor::scalar(std::uint8_t{3}), roll.numbers(element_type::int8, {}, zero, zero)}};
      s.check(0);
    }
  }
}

TEST_CASE("products take vectors, and an activation keeps NaN") {
  dice roll{2};
  sample{.op = &descriptor_of<ops::matmul>(), .inputs = {roll.floats({2, 9, 5}), roll.floats({5})}}.check(
      summing_budget);
  sample{.op = &descriptor_of<ops::matmul>(), .inputs = {roll.floats({5}), roll.floats({2, 5, 9})}}.check(
      summing_budget);

  sample s{
      .op = &descriptor_of<ops::fused_matmul>(),
      .inputs = {tensor::of({2, 1}, {std::numeric_limits<float>::quiet_NaN(), 1.0F}), roll.floats({1, 20})}};
  s.set("activation", "relu");
  s.set("algorithm", "packed");
  s.check(summing_budget);
}

}  // namespace graft::dense_test
