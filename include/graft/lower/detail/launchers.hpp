#pragma once

#include <graft/lower/runnable.hpp>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

namespace graft {
namespace detail {

inline session_options session_options_like(const evaluator_options& how) {
  return {.pool = how.pool, .seed = how.seed, .max_subgraph_runs = how.max_subgraph_runs};
}

}  // namespace detail

template <class>
run_function as_function(program p, session_options options) {
  return
      [running = std::make_shared<session>(std::move(p), std::move(options))](
          const named_tensors& inputs, std::uint64_t run_number) { return running->run(inputs, run_number); };
}

template <class>
runnable compiled(model m, compile_options options) {
  options.keep = debug_info::names;
  return {std::move(m), [options = std::move(options)](const model& source, const evaluator_options& how) {
            compile_options pooled = options;
            pooled.passes.rules.pool = how.pool;
            return as_function(compile(source, pooled), detail::session_options_like(how));
          }};
}

template <class>
runnable as_runnable(program p, std::function<void(const step_report&)> on_step) {
  model shell;
  shell.frozen_inputs = p.ports().frozen;
  for (const code::value& v : p.listing().values) shell.source_bytes += v.constant.bytes().size();
  for (const interface_port& port : p.ports().inputs) {
    const named_tensor* fallback = find_named(p.listing().defaults, port.name);
    shell.graph().add_input(port.name,
                            {port.type, port.shape, fallback != nullptr ? fallback->value : tensor{}});
  }
  ir::value& placeholder = shell.graph().add_constant(tensor::scalar(false));
  for (const interface_port& port : p.ports().outputs)
    shell.graph().add_output(placeholder, {port.name, {port.type, port.shape}});
  runnable made{std::move(shell),
                [p, on_step = std::move(on_step)](const model& /*shell*/, const evaluator_options& how) {
                  session_options options = detail::session_options_like(how);
                  options.on_step = on_step;
                  return as_function(p, std::move(options));
                }};
  made.recover = [p = std::move(p)] {
    return p.listing().source.graph.empty() ? std::nullopt : std::optional{export_model(p)};
  };
  return made;
}

}  // namespace graft
