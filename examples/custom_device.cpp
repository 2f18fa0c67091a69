// Adds a device from outside the library, compiles a model for it, and runs that from a file's bytes.
#include <graft/ir/builder.hpp>
#include <graft/lower/compile.hpp>
#include <graft/ops/arithmetic.hpp>
#include <graft/ops/reduction.hpp>
#include <graft/runtime/session.hpp>

#include <cstdio>
#include <string>
#include <vector>

namespace {

// [kernel]
/// Running sums along a constant axis.
struct running_sum {
  using op = graft::ops::cum_sum;
  static constexpr std::string_view name = "running_sum";
  static constexpr graft::aliasing aliases = graft::aliasing::in_place;

  static bool accepts(graft::request<op> node) {
    return node.input(0).type == graft::element_type::float32 && node.input(1).invariant &&
           !node[graft::attr<"exclusive">] && !node[graft::attr<"reverse">];
  }

  // Once for all sessions. This is the place to pack weights.
  explicit running_sum(graft::request<op> node) : axis{node.input(1).value.item<std::int64_t>()} {}

  // Whenever the shapes change.
  [[nodiscard]] graft::axis_split prepare(const graft::kernel_call& call) const {
    return graft::split_at(call.input(0).shape, graft::normalize_axis(axis, call.input(0).rank()));
  }

  static void run(const graft::axis_split& split, const graft::kernel_call& call) {
    const std::size_t block = split.extent * split.inner;
    call.pool->for_each(split.outer, [&](std::size_t outer) {
      const float* x = call.input(0).as<float>() + outer * block;
      float* y = call.output().as<float>() + outer * block;
      for (std::size_t i = 0; i < block; ++i) y[i] = i < split.inner ? x[i] : x[i] + y[i - split.inner];
    });
  }

  std::int64_t axis;
};
// [kernel]

/// The running sums of the square roots of each row.
graft::model make_model() {
  graft::model m;
  graft::ir::builder b{m.graph()};
  graft::ir::value* roots = b.add<graft::ops::sqrt>({b.input("x", graft::element_type::float32, {"n", 3})});
  b.output("y", b.add<graft::ops::cum_sum>({roots, b.constant(graft::tensor::scalar(std::int64_t{-1}))}));
  return m;
}

}  // namespace

int main() try {
  const graft::model model = make_model();

  // [device]
  const graft::device mine{"mine", {graft::kernels<running_sum>()}};
  const std::vector<std::byte> file = to_bytes(graft::compile(model, {.lowering = {.devices = {mine}}}));

  // The file names the device, so whoever opens it has to bring it.
  const graft::program program = graft::program::from_bytes(file, {.devices = {mine}});
  // [device]

  bool used_mine = false;
  const auto print = [&](const graft::step_report& step) {
    std::puts(graft::text(*step.step, " ran on ", step.device, ", as ", step.kernel).c_str());
    used_mine = used_mine || step.device == mine.name;
  };
  graft::session session{program, {.on_step = print}};
  const graft::tensor y =
      session.run({{"x", graft::tensor::of<float>({2, 3}, {1, 4, 9, 16, 25, 36})}})[0].value;
  return used_mine && y == graft::tensor::of<float>({2, 3}, {1, 3, 6, 4, 9, 15}) ? 0 : 1;
} catch (const std::exception& e) {
  std::fprintf(stderr, "%s\n", e.what());
  return 1;
}
