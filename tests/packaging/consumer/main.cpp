// Graft's main job, as a user would write it: consumer examples/fashion_mnist/model.onnx
#include <graft/graft.hpp>

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <string_view>
#include <vector>

namespace {

using samples = std::vector<graft::named_tensors>;

/// A drawing of a pair of trousers, with `corner` as its first pixel.
graft::named_tensors trousers(float corner = 0) {
  std::vector<float> pixels(28 * 28);
  for (std::size_t y = 2; y < 26; ++y) {
    for (std::size_t x = 9; x < 19; ++x) pixels[y * 28 + x] = y < 8 || x < 13 || x >= 15 ? 0.8F : 0;
  }
  pixels[0] = corner;
  return {{"image", graft::tensor::of({1, 1, 28, 28}, pixels)}};
}

/// What ONNX Runtime, with its optimizer off, makes of that drawing.
constexpr std::array right_logits{-1.7342385F, 2.2890632F,  -1.3782656F, -0.902831F,  -1.4141308F,
                                  -2.1185815F, -1.1400716F, -1.9811361F, -1.4753991F, -2.23966F};

std::vector<float> logits_of(const graft::program& p, const graft::named_tensors& inputs) {
  const graft::elements<float> all = graft::session{p}.run(inputs).at(0).value.values<float>();
  return {all.begin(), all.end()};
}

void require_right(std::string_view what, const graft::program& p, float tolerance) {
  const std::vector<float> logits = logits_of(p, trousers());
  for (std::size_t i = 0; i < right_logits.size(); ++i) {
    graft::require(graft::is_finite(logits.at(i)) && std::abs(logits[i] - right_logits[i]) < tolerance, what,
                   " gave ", logits);
  }
}

template <class Work>
void require_refusal(std::string_view cause, const Work& work) {
  try {
    work();
  } catch (const graft::error& e) {
    return graft::require(e.cause().find(cause) != std::string::npos, "the wrong refusal: ", e.what());
  }
  graft::fail("nothing was refused for ", cause);
}

void do_main_job(graft::model model) {
  graft::optimize(model);
  require_right("the optimized model", graft::compile(model), 1e-4F);

  graft::quantize(model, samples{trousers()});
  const std::filesystem::path onnx = u8"modèle 模型.onnx";
  const std::filesystem::path program = u8"modèle 模型.graft";
  graft::save(model, onnx);
  graft::save(graft::compile(graft::load(onnx)), program);
  require_right("the quantized model", graft::program::open(program), 0.1F);
}

/// These hold under -ffast-math too.
void notice_non_finite_values(graft::model model) {
  const volatile std::uint32_t bits = 0x7fc00000;
  const graft::named_tensors spoilt = trousers(std::bit_cast<float>(std::uint32_t{bits}));
  require_refusal("NaN", [&] { graft::quantize(model, samples{spoilt}); });

  using namespace graft::pattern;
  constexpr auto x = value<"x">;
  constexpr auto unsound = rules(rule<"root_of_negatives">(relu(x), sqrt(x)));
  require_refusal("NaN", [&] { graft::optimize(model, {}, unsound); });
}

}  // namespace

int main(int argc, char** argv) try {
  graft::require(argc == 2, "usage: consumer MODEL.onnx");
  do_main_job(graft::load(argv[1]));
  notice_non_finite_values(graft::load(argv[1]));
  std::printf("consumer: right, with %s\n", to_string(graft::isa()).c_str());
  return 0;
} catch (const graft::error& e) {
  std::printf("consumer: %s\n", e.what());
  return 1;
}
