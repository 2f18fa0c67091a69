#include <graft/ir/builder.hpp>
#include <graft/ir/evaluator.hpp>
#include <graft/ops/math.hpp>
#include <graft/quant/detail/gradient_tape.hpp>

#include <doctest/doctest.h>

#include <cmath>
#include <random>
#include <vector>

namespace graft::quant::gradient_tape_test {
namespace {

tensor normal(const extents& shape, unsigned seed) {
  std::mt19937 bits{seed};
  std::normal_distribution<float> draw;
  std::vector<float> values(element_count(shape));
  for (float& x : values) x = draw(bits);
  return tensor::of(shape, values);
}

/// A weighted sum of some function of x, where x comes from a watched node.
class subject {
 public:
  subject(const extents& shape, function_ref<ir::value*(subject&, ir::value*)> function)
      : x_{normal(shape, 1)} {
    watched_ = add<ops::identity>({b_.input("x", element_type::float32, to_symbolic(shape))});
    ir::value* y = function(*this, watched_);
    b_.output("sum", add<ops::reduce_sum>({add<ops::mul>({y, random(y->info.fixed_shape().value())})}));
  }

  template <class Op, class... Attributes>
  ir::value* add(std::initializer_list<ir::value*> operands, Attributes... attributes) {
    return b_.add<Op>(operands, std::move(attributes)...);
  }
  ir::value* random(const extents& shape) { return b_.constant(normal(shape, ++seed_)); }
  ir::value* list(const ints& numbers) { return b_.constant(tensor::list(numbers)); }

  [[nodiscard]] tensor taped(std::size_t most_bytes = SIZE_MAX) const {
    std::vector<bool> watched(m_.graph().node_id_limit());
    watched[watched_->producer()->id()] = true;
    std::vector<tensor> seen;
    detail::gradient_tape tape{m_, watched, most_bytes, [&](const detail::node_run&, const tensor& gradient) {
                                 seen.push_back(gradient);
                               }};
    evaluator_options how;
    how.on_operands = [&](const ir::node& n, std::span<tensor> operands) { tape.note_operands(n, operands); };
    how.on_value = [&](const ir::value& v, const tensor& result) { tape.note_result(v, result); };
    evaluator{m_, how}.run({{"x", x_}});
    tape.rewind(0, thread_pool::serial());
    REQUIRE(seen.size() == 1);
    return seen[0];
  }

  /// Of the taped gradient, relative to central differences of the whole model.
  [[nodiscard]] double error() const {
    const tensor gradient = taped();
    REQUIRE(gradient.shape() == x_.shape());
    evaluator running{m_};
    const auto sum_at = [&](std::size_t i, float shift) {
      std::vector<float> x = x_.to_vector<float>();
      x[i] += shift;
      return running.run({{"x", tensor::of(x_.shape(), x)}})[0].value.item<double>();
    };
    constexpr float shift = 2e-3F;
    const double norm = std::abs(sum_at(0, 0));
    double energy = 0;
    double apart = 0;
    double opposed = 0;  // The tape draws the sign.
    for (std::size_t i = 0; i < x_.size(); ++i) {
      const double expected = (sum_at(i, shift) - sum_at(i, -shift)) / (2 * shift * norm);
      const double found = gradient.values<float>()[i];
      energy += expected * expected;
      apart += (expected - found) * (expected - found);
      opposed += (expected + found) * (expected + found);
    }
    return std::sqrt(std::min(apart, opposed) / energy);
  }

 private:
  tensor x_;
  model m_;
  ir::builder b_{m_.graph()};
  ir::value* watched_ = nullptr;
  unsigned seed_ = 1;
};

constexpr double tolerance = 0.01;

TEST_CASE("gradients pass through attention") {
  const subject attention{
      {2, 3, 4}, [](subject& s, ir::value* x) {
        ir::value* normed = s.add<ops::layer_normalization>({x, s.random({4}), s.random({4})});
        ir::value* keys = s.add<ops::transpose>({s.add<ops::matmul>({normed, s.random({4, 4})})},
                                                attr<"perm"> = ints{0, 2, 1});
        ir::value* shares = s.add<ops::softmax>({s.add<ops::matmul>({x, keys})});
        ir::value* mixed = s.add<ops::gelu>({s.add<ops::matmul>({shares, normed})});
        ir::value* turned =
            s.add<ops::transpose>({s.add<ops::sub>({x, mixed})}, attr<"perm"> = ints{1, 2, 0});
        return s.add<ops::log_softmax>({s.add<ops::rms_normalization>({turned, s.random({2})})},
                                       attr<"axis"> = 1);
      }};
  CHECK(attention.error() < tolerance);
}

TEST_CASE("gradients pass through convolutions and pooling") {
  const subject network{
      {1, 2, 6, 6}, [](subject& s, ir::value* x) {
        ir::value* image =
            s.add<ops::conv>({x, s.random({4, 1, 3, 3})}, attr<"group"> = 2, attr<"pads"> = ints{1, 0, 1, 2});
        image = s.add<ops::max_pool>({s.add<ops::relu>({image})}, attr<"kernel_shape"> = ints{2, 2});
        image = s.add<ops::average_pool>({image}, attr<"kernel_shape"> = ints{3, 3},
                                         attr<"strides"> = ints{2, 2}, attr<"pads"> = ints{1, 1, 1, 1});
        return s.add<ops::flatten>({s.add<ops::mul>({image, s.add<ops::global_average_pool>({image})})});
      }};
  CHECK(network.error() < tolerance);
}

TEST_CASE("gradients pass through movement, broadcasting and reductions") {
  const subject shuffled{
      {3, 4}, [](subject& s, ir::value* x) {
        ir::value* picked = s.add<ops::gather>({x, s.list({2, 0, 2})});
        ir::value* joined = s.add<ops::concat>({picked, s.random({3, 1}), x}, attr<"axis"> = 1);
        ir::value* part =
            s.add<ops::slice>({s.add<ops::pad>({joined, s.list({0, 1, 0, 0})}), s.list({1}), s.list({3})});
        ir::value* mean = s.add<ops::reduce_mean>({part, s.list({0})}, attr<"keepdims"> = false);
        return s.add<ops::div>({s.add<ops::add>({part, mean}), s.add<ops::exp>({mean})});
      }};
  CHECK(shuffled.error() < tolerance);
}

TEST_CASE("gradients reach each operand of a Gemm, however it is transposed") {
  for (const int turns : {0, 1, 2, 3}) {
    const subject product{{3, 3}, [&](subject& s, ir::value* x) {
                            return s.add<ops::gemm>({x, s.add<ops::tanh>({x}), x}, attr<"alpha"> = 2.0F,
                                                    attr<"beta"> = -0.5F, attr<"transA"> = turns % 2 == 1,
                                                    attr<"transB"> = turns / 2 == 1);
                          }};
    CAPTURE(turns);
    CHECK(product.error() < tolerance);
  }
}

TEST_CASE("there is no gradient rather than part of one") {
  const subject unknown{{3, 4}, [](subject& s, ir::value* x) {
                          return s.add<ops::add>({x, s.add<ops::lp_normalization>({x})});
                        }};
  CHECK(!unknown.taped());

  const subject deciding{{3, 4}, [](subject& s, ir::value* x) {
                           return s.add<ops::gather>({x, s.add<ops::arg_max>({x})});
                         }};
  CHECK(!deciding.taped());

  const subject stepped{{3, 4}, [](subject& s, ir::value* x) {
                          return s.add<ops::add>({x, s.add<ops::sign>({x})});
                        }};
  CHECK(!stepped.taped());

  const subject large{{3, 4}, [](subject& s, ir::value* x) { return s.add<ops::tanh>({x}); }};
  CHECK(large.taped());
  CHECK(!large.taped(60));
  CHECK(!large.taped(0));
}

}  // namespace
}  // namespace graft::quant::gradient_tape_test
