#include <graft/ir/builder.hpp>
#include <graft/ir/evaluator.hpp>
#include <graft/lower/compile.hpp>
#include <graft/ops/attention.hpp>
#include <graft/ops/indexing.hpp>
#include <graft/runtime/decoder.hpp>

#include <algorithm>
#include <cmath>
#include <set>
#include <span>
#include <string>

#include "kernel_trial.hpp"
#include "support/errors.hpp"

namespace graft::test::decoders {

constexpr std::int64_t heads = 6;
constexpr std::int64_t groups = 2;
constexpr std::int64_t words = 16;

/// Attention on embeddings, whose result stands for the logits.
model one_layer(std::int64_t size) {
  model m{23};
  ir::builder at{m.graph()};
  kernel_trial random;
  ir::value* ids = at.input("input_ids", element_type::int64, {dim::symbol("batch"), dim::symbol("new")});
  const auto embedded = [&](std::int64_t count) {
    return at.add<ops::gather>({at.constant(random.noise({words, count * size})), ids});
  };
  const auto past = [&](const char* name) {
    return at.input(text("past_key_values.0.", name), element_type::float32,
                    {dim::symbol("batch"), groups, dim::symbol("old"), size});
  };
  const ir::node& layer = at.add_node<ops::attention>(
      3, {embedded(heads), embedded(groups), embedded(groups), nullptr, past("key"), past("value")},
      attr<"q_num_heads"> = heads, attr<"kv_num_heads"> = groups, attr<"is_causal"> = true,
      attr<"scale"> = 0.02F);
  at.output("logits", &layer.output(0));
  at.output("present.0.key", &layer.output(1));
  at.output("present.0.value", &layer.output(2));
  return m;
}

TEST_SUITE_BEGIN("kernels");

TEST_CASE("a decoder's session gives the logits of one whole run, however the tokens come") {
  ints tokens(300);
  for (std::size_t i = 0; i < tokens.size(); ++i) tokens[i] = to_int(i * i / 3) % words;
  thread_pool pool{3};
  for (const std::int64_t size : {7, 64}) {
    const model m = one_layer(size);
    const tensor empty = tensor::of({1, groups, 0, size}, floats{});
    const floats whole = evaluator{m}
                             .run({{"input_ids", tensor::of({1, 300}, tokens)},
                                   {"past_key_values.0.key", empty},
                                   {"past_key_values.0.value", empty}})[0]
                             .value.to_vector<float>();
    for (const bool half_cache : {false, true}) {
      INFO("heads of ", size, ", in halves: ", half_cache);
      std::set<std::string> kernels;
      decoder_session decoding{compile(m),
                               {.pool = &pool,
                                .max_length = 300,
                                .half_cache = half_cache,
                                .on_step = [&](const step_report& step) { kernels.emplace(step.kernel); }}};
      const auto feed = [&](std::size_t count, decoder_logits wanted) {
        const floats found =
            decoding.feed(std::span{tokens}.subspan(decoding.length(), count), wanted).to_vector<float>();
        REQUIRE(found.size() == (wanted == decoder_logits::all ? count : 1) * to_size(heads * size));
        const float* expected = &whole[decoding.length() * to_size(heads * size) - found.size()];
        float worst = 0;
        for (std::size_t i = 0; i < found.size(); ++i)
          worst = is_nan(found[i]) ? 1 : std::max(worst, std::abs(found[i] - expected[i]));
        CHECK(worst < (half_cache ? 3e-3 : 1e-5));
      };
      for (const std::size_t count : {1U, 2U, 60U, 1U, 1U, 70U}) feed(count, decoder_logits::all);
      decoding.rewind(20);
      feed(280, decoder_logits::last);
      CHECK_FAILS(decoding.feed(ints{1}), "the limit is 300");
      decoding.reset();
      CHECK_FAILS(decoding.feed(ints{1, words}), "decoding 2 tokens after 0");
      feed(3, decoder_logits::all);
      CHECK(kernels.contains("cache_attention"));
      CHECK(!kernels.contains("concat"));
    }
  }
}

TEST_SUITE_END();

}  // namespace graft::test::decoders
