#pragma once

#include <graft/core/progress.hpp>
#include <graft/ir/builder.hpp>
#include <graft/lower/compile.hpp>
#include <graft/ops/internal.hpp>
#include <graft/ops/internal/compressed.hpp>
#include <graft/weights/compress.hpp>
#include <graft/weights/detail/installer.hpp>
#include <graft/weights/survey.hpp>

#include <cstddef>
#include <span>
#include <utility>
#include <vector>

namespace graft::quant::detail {

/// A program, and the streams that it holds.
struct compressed_candidate {
  program compiled;
  std::vector<weights::compressed_weight> weights;
  std::size_t bytes;
};

/// Puts a DecodeWeight in the place of each weight of a model, and compiles it for one set of streams after
/// another. The weights' values then hold streams, not floats.
class compressed_model {
 public:
  compressed_model(model& m, std::span<const weights::stored_tensor> stored, const compile_options& options)
      : model_{&m}, options_{&options} {
    for (const weights::stored_tensor& weight : stored)
      streams_.push_back(&decode_for_readers(*weight.value));
  }

  [[nodiscard]] compressed_candidate compile(
      function_ref<weights::compressed_weight(std::size_t)> compress) const {
    std::vector<weights::compressed_weight> all;
    for (const progress_stage stage{"rounding weights"}; ir::value * stream : streams_) {
      stage.reach(all.size(), streams_.size());
      all.push_back(compress(all.size()));
      stream->info = value_info::of(all.back().stream);
    }
    program compiled = graft::compile(*model_, *options_);
    const std::size_t bytes = file_size(compiled);
    return {std::move(compiled), std::move(all), bytes};
  }

 private:
  static ir::value& decode_for_readers(ir::value& weight) {
    const std::vector<ir::use> uses{weight.uses().begin(), weight.uses().end()};
    const tensor floats = std::exchange(weight.info, {element_type::uint8, symbolic_shape(1)}).constant;
    ir::value* decoded =
        ir::builder{weights::detail::earliest_reader(weight.owner(), uses)}.add<ops::decode_weight>(
            {&weight}, attr<"shape"> = floats.shape(), attr<"to"> = floats.type());
    decoded->name = std::exchange(weight.name, {});
    decoded->declared = std::exchange(weight.declared, nullptr);
    for (const ir::use& use : uses) use.user->set_input(use.index, decoded);
    return weight;
  }

  model* model_;
  const compile_options* options_;
  std::vector<ir::value*> streams_;
};

}  // namespace graft::quant::detail
