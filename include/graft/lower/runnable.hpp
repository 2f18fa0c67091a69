#pragma once

#include <graft/lower/compile.hpp>
#include <graft/measure/runnable.hpp>
#include <graft/runtime/session.hpp>

#include <functional>

/// The executor behind the interface that comparisons take.
namespace graft {

/// A session as a function. Its copies share that session.
template <class = void>
run_function as_function(program p, session_options options = {});

/// A model that is compiled when it is started: `compare(compiled(a), compiled(b))`. By default it computes
/// in the types that it declares, so that 16-bit overflow shows.
template <class = void>
runnable compiled(model m, compile_options options = {.passes = {.widen_halves = false}});

/// A program, beside a model that has its interface, its size and nothing else.
template <class = void>
runnable as_runnable(program p, std::function<void(const step_report&)> on_step = {});

}  // namespace graft

#ifndef GRAFT_COMPILED
#include <graft/lower/detail/launchers.hpp>
#endif
