#pragma once

#include <graft/lower/compile.hpp>
#include <graft/measure/runnable.hpp>
#include <graft/runtime/session.hpp>

#include <cstdint>
#include <memory>
#include <utility>

/// The executor behind the interface that comparisons take.
namespace graft {

/// A session as a function. Its copies share that session.
inline run_function as_function(program p, session_options options = {}) {
  return
      [running = std::make_shared<session>(std::move(p), std::move(options))](
          const named_tensors& inputs, std::uint64_t run_number) { return running->run(inputs, run_number); };
}

/// A model that is compiled when it is started: `compare(compiled(a), compiled(b))`.
inline runnable compiled(model m, compile_options options = {}) {
  options.keep = debug_info::names;
  return {std::move(m),
          [options = std::move(options)](const model& source, thread_pool* pool, std::uint64_t seed) {
            compile_options pooled = options;
            pooled.passes.rules.pool = pool;
            return as_function(compile(source, pooled), {.pool = pool, .seed = seed});
          }};
}

/// A program, beside a model that has its interface and nothing else.
inline runnable as_runnable(program p, std::function<void(const step_report&)> on_step = {}) {
  model shell;
  for (const interface_port& port : p.ports().inputs) {
    const named_tensor* fallback = find_named(p.listing().defaults, port.name);
    shell.graph().add_input(port.name,
                            {port.type, port.shape, fallback != nullptr ? fallback->value : tensor{}});
  }
  ir::value& placeholder = shell.graph().add_constant(tensor::scalar(false));
  for (const interface_port& port : p.ports().outputs)
    shell.graph().add_output(placeholder, {port.name, {port.type, port.shape}});
  return {std::move(shell), [p = std::move(p), on_step = std::move(on_step)](
                                const model& /*shell*/, thread_pool* pool, std::uint64_t seed) {
            return as_function(p, {.pool = pool, .seed = seed, .on_step = on_step});
          }};
}

}  // namespace graft
