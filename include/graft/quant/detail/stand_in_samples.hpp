#pragma once

#include <graft/core/detail/seeds.hpp>
#include <graft/core/progress.hpp>
#include <graft/ir/infer.hpp>
#include <graft/lower/runnable.hpp>
#include <graft/measure/compare_options.hpp>
#include <graft/measure/detail/task_meter.hpp>
#include <graft/ops/decoder_interface.hpp>
#include <graft/weights/standard_rules.hpp>
#include <graft/weights/survey.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

// A model that reads only tokens can be calibrated without the user's samples. A decoder writes its own text,
// as in Williams et al., "Self-calibration for Language Model Quantization and Pruning" (2025). Any other
// gets random tokens, which still show the inputs that are always loud.
namespace graft::quant::detail {

class token_writer {
 public:
  static constexpr std::int64_t usual_length = 96;

  token_writer(const model& m, const compare_options& options, std::int64_t rows)
      : model_{m}, ports_{interface_of(m)}, options_{options}, rows_{rows} {
    ir::infer_shapes(model_.graph());
    for (const weights::stored_tensor& stored : weights::survey(model_.graph(), weights::standard_rules)) {
      if (!stored.readings.empty() && stored.leading().rule->is_lookup)
        vocabulary_ = std::max(vocabulary_, stored.contents().shape()[0]);
    }
  }

  /// Nothing if the model needs more than tokens, or does not run on them.
  std::optional<std::vector<named_tensors>> write() try {
    const interface_port* ids = find_named(ports_.inputs, decoder::tokens);
    if (ids == nullptr || !ids->shape || ids->shape->size() != 2 || vocabulary_ < 2) return std::nullopt;
    const std::int64_t length = (*ids->shape)[1].is_number() ? (*ids->shape)[1].number() : usual_length;
    const progress_stage stage{"writing text to calibrate on"};
    running_ = compiled(model_, {}).launch(model_, {.pool = options_.pool, .seed = options_.seed});
    // A row of each length has to run, as a table of positions may be short.
    static_cast<void>(running_(completed(random_tokens(1, length)), 0));
    const bool generates =
        decoder::is_decoder(ports_.inputs, ports_.outputs) && ids->admits(extents{rows_, 1});
    const tensor text = generates ? generated(length, stage) : random_tokens(rows_, length);
    const ints all = text.to_vector<std::int64_t>();
    std::vector<named_tensors> samples;
    for (auto row = all.begin(); row != all.end(); row += length)
      samples.push_back(completed(tensor::of({1, length}, ints(row, row + length))));
    return samples;
  } catch (const error&) {
    return std::nullopt;
  }

 private:
  double draw() {
    return static_cast<double>(graft::detail::mix_seeds(options_.seed, draws_++) >> 11U) * 0x1p-53;
  }

  /// By Zipf's law, as tokenizers number the common tokens first.
  tensor random_tokens(std::int64_t count, std::int64_t length) {
    const double offset = static_cast<double>(vocabulary_) / 100;
    ints ids(to_size(count * length));
    for (std::int64_t& id : ids)
      id = std::min(static_cast<std::int64_t>(offset * (std::pow(101, draw()) - 1)), vocabulary_ - 1);
    return tensor::of({count, length}, ids);
  }

  named_tensors completed(const tensor& ids, named_tensors inputs = {}) const {
    inputs.push_back(
        {std::string{decoder::tokens}, ids.converted(find_named(ports_.inputs, decoder::tokens)->type)});
    decoder::implied_inputs{ports_}.add_to(inputs);
    for (const interface_port& port : ports_.inputs) {
      if (port.has_default || find_named(inputs, port.name) != nullptr) continue;
      ints values(ids.size(), port.name == decoder::mask ? 1 : 0);
      if (port.name == decoder::positions) std::iota(values.begin(), values.end(), 0);
      if (port.name == decoder::mask || port.name == decoder::positions || port.name == "token_type_ids")
        inputs.push_back({port.name, tensor::of(ids.shape(), values).converted(port.type)});
    }
    return inputs;
  }

  std::int64_t sampled(std::span<const float> logits) {
    const graft::detail::softmax_line next{logits};
    double left = draw();
    for (std::size_t i = 0; i < logits.size(); ++i) {
      left -= next.probability(i);
      if (left < 0) return to_int(i);
    }
    return 0;
  }

  tensor generated(std::int64_t length, const progress_stage& stage) {
    ints text(to_size(rows_ * length));
    ints last = random_tokens(rows_, 1).to_vector<std::int64_t>();
    named_tensors past;
    for (std::size_t position = 0; position < to_size(length); ++position) {
      stage.reach(position, to_size(length));
      const named_tensors outputs =
          running_(completed(tensor::of({rows_, 1}, last), std::exchange(past, {})), position);
      const elements<float> logits = find_named(outputs, decoder::logits)->value.values<float>();
      const std::size_t width = logits.size() / last.size();
      require(width > 0, "there are no logits");
      for (std::size_t row = 0; row < last.size(); ++row)
        text[row * to_size(length) + position] =
            std::exchange(last[row], sampled({&logits[row * width], width}));
      for (const auto& [name, value] : outputs) {
        if (decoder::is_present(name)) past.push_back({decoder::past_of(name), value});
      }
    }
    return tensor::of({rows_, length}, text);
  }

  model model_;
  model_interface ports_;
  const compare_options& options_;
  std::int64_t rows_;
  std::int64_t vocabulary_ = 0;
  run_function running_;
  std::size_t draws_ = 0;
};

/// `options`, with samples that the model implies and no carried state. Nothing if it implies none.
inline std::optional<compare_options> with_stand_in_samples(const model& m, compare_options options,
                                                            std::int64_t count) {
  std::optional<std::vector<named_tensors>> samples = token_writer{m, options, count}.write();
  if (!samples) return std::nullopt;
  options.samples = *std::move(samples);
  options.carries.clear();
  return options;
}

}  // namespace graft::quant::detail
