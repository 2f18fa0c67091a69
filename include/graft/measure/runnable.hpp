#pragma once

#include <graft/ir/evaluator.hpp>
#include <graft/ir/model.hpp>

#include <cstdint>
#include <functional>
#include <optional>
#include <utility>

namespace graft {

/// Gives the outputs for some inputs. Random operators draw by the number of the run.
using run_function = std::function<named_tensors(const named_tensors& inputs, std::uint64_t run_number)>;

/// Makes a model ready to run, with the pool, the seed and the limit in the options.
using launcher = std::function<run_function(const model&, const evaluator_options&)>;

/// A model, and the way to run it. See `compiled` and `as_runnable` for the executor.
struct runnable {
  model source;
  launcher launch;  ///< Empty for the evaluator.

  /// Where `source` is only an interface: gives the graph behind it, if that was kept.
  std::function<std::optional<model>()> recover = {};

  runnable(model m, launcher how = {}) : source{std::move(m)}, launch{std::move(how)} {}

  [[nodiscard]] std::optional<runnable> on_evaluator() const {
    if (!recover) return source;
    std::optional<model> whole = recover();
    return whole ? std::optional<runnable>{*std::move(whole)} : std::nullopt;
  }

  /// The result may refer to `source`. Only the evaluator calls the observers in `options`.
  [[nodiscard]] run_function start(evaluator_options options) const {
    if (launch) return launch(source, options);
    return [running = evaluator{source, std::move(options)}](
               const named_tensors& inputs, std::uint64_t number) { return running.run(inputs, number); };
  }
};

}  // namespace graft
