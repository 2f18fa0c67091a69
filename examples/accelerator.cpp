// A back end for a small accelerator: accelerator IN.onnx SAMPLES OUT.onnx RESULTS.npz
//
// The device convolves with a built-in activation, multiplies matrices, pools, and does simple arithmetic in
// float32. Lookups, masks and sizes stay on the host. The guide quotes this.
#include <graft/data/npz_writer.hpp>
#include <graft/graft.hpp>
#include <graft/ops/generator.hpp>

#include <cstdio>
#include <numbers>

namespace accelerator {

namespace ops = graft::ops;
using namespace graft::pattern;

// [npu_conv]
struct npu_conv {
  static constexpr auto signature =
      graft::define_like<ops::conv>("com.example.npu", "Conv")
          .attributes(graft::attribute<std::string>("activation", "None").among("None|Relu|Sigmoid"));

  /// What the device computes, for checking. The shapes are Conv's.
  static void compute(graft::call<npu_conv> op) {
    const graft::tensor sums = graft::evaluate_base(op);
    const std::string_view activation = op[attr<"activation">];
    op.set_output(0, activation == "Relu"      ? graft::evaluate<ops::relu>({sums})
                     : activation == "Sigmoid" ? graft::evaluate<ops::sigmoid>({sums})
                                               : sums);
  }
};
// [npu_conv]

constexpr auto x = value<"x">.of<graft::types::float32>();
constexpr auto y = value<"y">;
constexpr auto z = value<"z">;
constexpr auto layer = value<"layer">;
constexpr auto rest = values<"rest">;
constexpr auto others = other_attributes<"others">;
constexpr auto epsilon = attr_value<"epsilon">;

// [lowerings]
constexpr auto act = one_of<"act", ops::relu, ops::sigmoid>;

constexpr auto fusions = rules(rule<"activate_conv">(
    act(layer = conv(x, rest)), amend<npu_conv>(layer, attr<"activation"> = name_of(act))));

constexpr auto centred = x - reduce_mean(x, list<-1>);
constexpr auto powers = exp(x - reduce_max(x, list<-1>));

constexpr auto lowerings = rules(
    rule<"lower_conv">(layer = conv(x, rest), amend<npu_conv>(layer)),
    rule<"lower_relu">(relu(x), max(x, lit<0>)),
    rule<"lower_gemm">(gemm(x, y, z), matmul(x, y) + z).approximate(),
    rule<"lower_linear">(gemm(x, y, z, attr<"transB"> = lit<true>), matmul(x, transpose(y)) + z)
        .approximate(),
    rule<"lower_global_pool">(global_average_pool(x.of_rank<4>()), reduce_mean(x, list<2, 3>)).approximate(),
    rule<"lower_gelu">(gelu(x), x*(erf(x / about<std::numbers::sqrt2>) + lit<1>)*lit<0.5>)
        .approximate()
        .for_finite_inputs(),
    rule<"lower_softmax">(softmax(x), powers / reduce_sum(powers, list<-1>)).approximate(),
    rule<"lower_norm">(layer_normalization(x, y, z, attr<"epsilon"> = epsilon),
                       centred / sqrt(reduce_mean(centred * centred, list<-1>) + epsilon) * y + z)
        .approximate());
// [lowerings]

// [supported]
constexpr auto arithmetic =
    one_of<"f", ops::add, ops::sub, ops::mul, ops::div, ops::max, ops::sqrt, ops::exp, ops::erf, ops::tanh>;
constexpr auto reduction = one_of<"f", ops::reduce_sum, ops::reduce_mean, ops::reduce_max>;
constexpr auto movement = one_of<"f", ops::transpose, ops::reshape, ops::flatten, ops::split>;

graft::node_filter on_device() {
  return matching(op<npu_conv>(rest, others), matmul(x, y), max_pool(x, others), arithmetic(x, rest),
                  reduction(x, constant<"axes">, others), movement(x, rest, others));
}

graft::node_filter on_host() {
  return matching(
      with_trait<"f", graft::trait::moves_data>,
      one_of<"f", ops::shape_of, ops::concat, ops::cast, ops::where, ops::range, ops::constant_of_shape>,
      with_trait<"f", graft::trait::elementwise>(y.of<graft::types::all - graft::types::floats>(), rest,
                                                 others));
}
// [supported]

void compile_for_device(graft::model& model) {
  // [back_end]
  graft::optimize(model, {}, fusions);
  graft::legalize(model, graft::either_of(on_device(), on_host()), lowerings);
  const graft::partition_report regions = graft::partition(model, on_device(), {.name = "npu"});
  // [back_end]
  std::fputs(to_string(regions).c_str(), stdout);
}

}  // namespace accelerator

int main(int argc, char** argv) try {
  if (argc == 1) {
    const auto tested = graft::check(rules(accelerator::fusions, accelerator::lowerings), {.trials = 300});
    std::fputs(to_string(tested).c_str(), stdout);
    return tested ? 0 : 1;
  }
  graft::require(argc == 5, "usage: accelerator [IN.onnx SAMPLES OUT.onnx RESULTS.npz]");
  graft::model model = graft::load(argv[1]);
  accelerator::compile_for_device(model);
  graft::save(model, argv[3]);

  const graft::model saved = graft::load(argv[3], {.operators = graft::operators<accelerator::npu_conv>()});
  graft::evaluator network{saved};
  graft::data::npz_writer results{argv[4]};
  const auto samples = graft::data::open_samples(argv[2], graft::interface_of(saved), {});
  for (auto read = samples.read(); auto sample = read();) results.add(network.run(sample->inputs), *sample);
  results.commit();
  return 0;
} catch (const std::exception& e) {
  std::fprintf(stderr, "%s\n", e.what());
  return 1;
}
