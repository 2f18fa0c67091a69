// Adds one of everything from outside the library, and sees that each takes effect. docs/extending.md
// quotes it.
#include <graft/graft.hpp>
#include <graft/lower/passes.hpp>
#include <graft/ops/markers.hpp>
#include <graft/passes/instruments.hpp>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <string>
#include <vector>

namespace extending {

// [operator]
/// y = limit · tanh(x / limit), which keeps logits within ±limit.
struct soft_cap {
  static constexpr auto signature = graft::define("com.example", "SoftCap")
                                        .inputs(graft::port("X", "T"))
                                        .outputs(graft::port("Y", "T"))
                                        .types(graft::type_variable("T", graft::types::floats))
                                        .attributes(graft::attribute<float>("limit", 30))
                                        .traits(graft::trait::elementwise);

  static void infer(graft::inference<soft_cap> op) { op.output().shape = op.shape(0); }

  /// `T` is float or double; Graft converts 16-bit floats on the way in and out.
  template <class T>
  static void compute(graft::call<soft_cap> op) {
    const T limit = op[graft::attr<"limit">];
    const std::span<const T> x = op.read<T>(0);
    const std::span<T> y = op.write<T>();
    for (std::size_t i = 0; i < x.size(); ++i) y[i] = limit * std::tanh(x[i] / limit);
  }
};
// [operator]

// [own_rules]
using namespace graft::pattern;

constexpr auto x = value<"x">;
constexpr auto c = constant<"c">;
constexpr auto limit = attr<"limit"> = attr_value<"limit">;

constexpr auto my_rules = rules(rule<"cap_is_odd">(-op<soft_cap>(-x, limit), op<soft_cap>(x, limit)));

constexpr auto my_variants = variants(rule<"relu_as_max">(relu(x), max(x, lit<0>)));

bool is_one_float(const graft::tensor& t) {
  return t.rank() == 0 && t.type() == graft::element_type::float32;
}
float as_float(const graft::tensor& t) { return t.item<float>(); }

constexpr auto my_fusions =
    rules(rule<"fuse_cap">(tanh(x / c) * c, op<soft_cap>(x, attr<"limit"> = apply<as_float>(c)))
              .when<is_one_float>(c)
              .approximate());
// [own_rules]

// [pass]
/// Keeps each product from fusing with what follows it.
struct isolate_products {
  static constexpr std::string_view name = "isolate_products";

  void operator()(graft::model& model, graft::pass_context& context) const {
    for (graft::ir::node& n : model.graph().nodes()) {
      if (!n.is<graft::ops::matmul>() || n.next() == nullptr) continue;
      auto* barrier = graft::ir::builder{*n.next()}.add<graft::ops::barrier>({&n.output()});
      n.output().replace_uses_with(*barrier);
      barrier->producer()->set_input(0, &n.output());
      context.report(graft::severity::note, "isolated " + to_string(n));
    }
  }
};
// [pass]

// [kernel]
struct cap_in_place {
  using op = soft_cap;  // Or any of Graft's.
  static constexpr std::string_view name = "cap_in_place";
  static constexpr graft::aliasing aliases = graft::aliasing::in_place;

  static bool accepts(graft::request<op> node) { return node.input(0).type == graft::element_type::float32; }

  // Once for all sessions. This is the place to pack weights.
  explicit cap_in_place(graft::request<op> node) : cap{node[graft::attr<"limit">]} {}

  // Whenever the shapes change. `run` gets the result.
  static std::size_t prepare(const graft::kernel_call& call) {
    return graft::element_count(call.input(0).shape);
  }

  void run(std::size_t size, const graft::kernel_call& call) const {
    const float* in = call.input(0).as<float>();
    float* out = call.output().as<float>();
    for (std::size_t i = 0; i < size; ++i) out[i] = cap * std::tanh(in[i] / cap);
  }

  float cap;
};
// [kernel]

// [calibrator]
struct symmetric {
  static constexpr std::string_view name = "symmetric";

  static graft::quant::range choose(const graft::quant::histogram& seen,
                                    const graft::quant::activation_format&) {
    const float peak = std::max(-seen.extremes().low, seen.extremes().high);
    return {-peak, peak};
  }
};

// A pattern with the weight marked, and the axis of its channels.
constexpr auto gains = graft::weights::rule<"gains">(x * graft::weights::weight, 0);
// [calibrator]

// [instrument]
struct node_counter : graft::instrument {
  void after_pass(std::string_view name, const graft::model& model) override {
    std::puts(graft::text(name, " left ", graft::ir::node_count(model.graph()), " nodes").c_str());
  }
};
// [instrument]

constexpr std::int64_t width = 64;

graft::tensor random_matrix(std::uint64_t seed) {
  return graft::made_up_tensor(graft::element_type::float32, {width, width}, seed);
}

/// Stands in for an exporter. The model has something for each extension to find.
void export_to(const char* path) {
  namespace ops = graft::ops;
  graft::model m;
  m.other_opsets.push_back({"com.example", 1});
  graft::ir::builder b{m.graph()};
  graft::ir::value* v = b.input("x", graft::element_type::float32, {width, width});
  v = b.add<ops::matmul>({v, b.constant(random_matrix(0), "weight")});
  v = b.add<ops::relu>({b.add<ops::mul>({v, b.constant(random_matrix(1), "gain")})});
  v = b.add<ops::neg>({b.add<soft_cap>({b.add<ops::neg>({v})}, attr<"limit"> = 5.0F)});
  graft::ir::value* three = b.constant(graft::tensor::scalar(3.0F));
  b.output("y", b.add<ops::mul>({b.add<ops::tanh>({b.add<ops::div>({v, three})}), three}));
  graft::save(m, path);
}

void compile_with_them(const graft::model& model, const graft::operator_set& my_operators) {
  // [compile_with_own]
  const graft::device my_device{"mine", {graft::kernels<cap_in_place>()}};
  const graft::compile_options options{.passes = {.passes = {isolate_products{}},
                                                  .rewrites = my_rules,
                                                  .variants = my_variants,
                                                  .fusions = my_fusions},
                                       .lowering = {.devices = {my_device}}};
  graft::save(graft::compile(model, options), "capped.graft");

  // The file names the operator and the device, so whoever opens it has to bring them.
  const auto program =
      graft::program::open("capped.graft", {.operators = my_operators, .devices = {my_device}});
  // [compile_with_own]

  std::string steps;
  const auto note = [&](const graft::step_report& step) {
    if (step.device == my_device.name) steps += graft::text(step.kernel, ' ');
  };
  graft::session{program, {.on_step = note}}.run({{"x", random_matrix(2)}});
  graft::require(steps == "cap_in_place cap_in_place ", "the device ran: ", steps);
  graft::require(graft::check_program(model, program, {.lossless = true}).check.passed(),
                 "the program is wrong");
  const graft::model exported = graft::export_model(program, {.operators = my_operators});
  graft::require(graft::judge_lossless(graft::compare(model, exported)).passed(), "the export is wrong");

  graft::model passed = model;
  graft::pass_context context{options.passes};
  graft::lower::run_passes(passed, context);
  for (const char* name : {"cap_is_odd", "relu_as_max", "fuse_cap"})
    graft::require(context.fired(name) == 1, name, " fired ", context.fired(name), " times");
}

void watch_the_passes(graft::model model) {
  // [watch_passes]
  node_counter counter;
  graft::graph_saver saver{"graphs"};
  graft::pass_timer timer;
  graft::pass_context context{{.passes = {isolate_products{}}, .instruments = {&counter, &saver, &timer}}};
  graft::lower::run_passes(model, context);
  std::fputs(to_string(timer).c_str(), stdout);
  // [watch_passes]
  graft::require(timer.timings()[0].name == isolate_products::name, "another pass ran first");
}

void quantize_with_them(graft::model model) {
  std::vector<graft::named_tensors> samples;
  for (std::uint64_t seed = 10; seed < 26; ++seed) samples.push_back({{"x", random_matrix(seed)}});

  // [quantize_with_own]
  const graft::quantize_report report = graft::quantize(
      model, samples, {.activations = {.ranges = symmetric{}}, .weight_rules = {gains}}, my_rules);
  // [quantize_with_own]

  const graft::weights::tensor_report* gain = graft::find_named(report.tensors, "gain");
  graft::require(report.check.passed() && report.activations->integer_products() == 1 &&
                     report.activations->calibrator == symmetric::name && gain != nullptr &&
                     gain->rule == "gains",
                 report);
}

}  // namespace extending

int main() try {
  using namespace extending;
  const auto tested = graft::check(rules(my_rules, my_variants, my_fusions));
  graft::require(static_cast<bool>(tested), tested);
  export_to("capped.onnx");

  // [load_with_own]
  const graft::operator_set my_operators = graft::operators<soft_cap>();
  const graft::model model = graft::load("capped.onnx", {.operators = my_operators});
  // [load_with_own]

  compile_with_them(model, my_operators);
  watch_the_passes(model);
  quantize_with_them(model);
  graft::require(graft::compress(model).report.moved.has_value(), "the compressed model was not run");
  return 0;
} catch (const std::exception& e) {
  std::fprintf(stderr, "%s\n", e.what());
  return 1;
}
