#pragma once

#include <graft/passes/context.hpp>

#include <optional>
#include <string_view>

namespace graft {
namespace lower::detail {

template <class = void>
void resolve_variants(model& m, pass_context& context);
template <class = void>
void fuse(model& m, pass_context& context);

}  // namespace lower::detail

namespace passes {

/// Replaces operators by those that name an algorithm: the user's variants first, and then Graft's.
struct resolve_variants {
  static constexpr std::string_view name = "resolve_variants";
  void operator()(model& m, pass_context& context) const { lower::detail::resolve_variants(m, context); }
};

/// Applies the user's fusion rules, and then Graft's, stage by stage.
struct fuse {
  static constexpr std::string_view name = "fuse";
  void operator()(model& m, pass_context& context) const { lower::detail::fuse(m, context); }
};

}  // namespace passes

namespace lower {

/// Runs the user's passes and then the seven, which leave `m` at `internal_opset` with its shapes inferred.
/// If asked, it returns the model as ONNX can say it: with its precision and its weights' quantization, but
/// without layout, variants or fusion.
template <class = void>
std::optional<model> run_passes(model& m, pass_context& context, bool keep_portable = false);

#ifdef GRAFT_COMPILED
extern template void detail::resolve_variants<>(model&, pass_context&);
extern template void detail::fuse<>(model&, pass_context&);
extern template std::optional<model> run_passes<>(model&, pass_context&, bool);
#endif

}  // namespace lower
}  // namespace graft

#ifndef GRAFT_COMPILED
#include <graft/lower/pipeline.hpp>
#endif
