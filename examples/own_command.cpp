// What `graft_add_command` adds to the graft command. docs/extending.md quotes it.
#include <graft/extensions.hpp>
#include <graft/ops/activation.hpp>
#include <graft/ops/arithmetic.hpp>
#include <graft/ops/convolution.hpp>
#include <graft/ops/invoke.hpp>
#include <graft/ops/math.hpp>
#include <graft/pattern.hpp>
#include <graft/pattern/variants.hpp>

#include <algorithm>

namespace own_command {

// [define_like]
/// Relu under another name.
struct rectify {
  static constexpr auto signature = graft::define_like<graft::ops::relu>("com.example", "Rectify");
};

/// Conv, with one more attribute and a kernel of its own.
struct capped_conv {
  static constexpr auto signature = graft::define_like<graft::ops::conv>("com.example", "CappedConv")
                                        .attributes(graft::attribute<float>("cap", 6));

  template <class T>
  static void compute(graft::call<capped_conv> op) {
    const T cap = op[graft::attr<"cap">];
    const graft::tensor sums = graft::evaluate_base(op);
    std::ranges::transform(sums.values<T>(), op.write<T>().begin(),
                           [&](T sum) { return std::min(sum, cap); });
  }
};
// [define_like]

struct rectify_floats {
  using op = rectify;
  static constexpr std::string_view name = "rectify_floats";

  static bool accepts(graft::request<op> node) { return node.input(0).type == graft::element_type::float32; }

  explicit rectify_floats(graft::request<op> /*node*/) {}

  static std::size_t prepare(const graft::kernel_call& call) {
    return graft::element_count(call.input(0).shape);
  }

  static void run(std::size_t size, const graft::kernel_call& call) {
    const float* in = call.input(0).as<float>();
    std::transform(in, in + size, call.output().as<float>(), [](float v) { return std::max(v, 0.F); });
  }
};

using namespace graft::pattern;

constexpr auto x = value<"x">;

constexpr auto my_rules = rules(rule<"abs_of_relu">(op<graft::ops::abs>(relu(x)), relu(x)));
constexpr auto my_variants = variants(rule<"neg_as_product">(-x, (x * lit<-1>)).opt_in());
constexpr auto my_fusions = rules(rule<"relu_as_rectify">(relu(x), op<rectify>(x)));

}  // namespace own_command

// [extensions]
graft::extensions graft_extensions() {
  using namespace own_command;
  return {.operators = graft::operators<rectify, capped_conv>(),
          .rewrites = my_rules,
          .variants = my_variants,
          .fusions = my_fusions,
          .devices = {{"npu", {graft::kernels<rectify_floats>()}}}};
}
// [extensions]
