#pragma once

#include <utility>

namespace graft {

/// Only defined for the types of functions.
template <class Signature>
class function_ref;

/// A reference to a function object, for parameters. It neither owns nor allocates.
template <class Result, class... Args>
class function_ref<Result(Args...)> {
 public:
  // Not std::is_invocable_r, which instantiates a dozen classes for each lambda.
  template <class F>
    requires requires(const F& f, Args... args) { static_cast<Result>(f(static_cast<Args&&>(args)...)); }
  function_ref(const F& callable) noexcept : callable_{&callable}, invoke_{&invoke<F>} {}

  Result operator()(Args... args) const { return invoke_(callable_, std::forward<Args>(args)...); }

 private:
  template <class F>
  static Result invoke(const void* callable, Args... args) {
    return (*static_cast<const F*>(callable))(std::forward<Args>(args)...);
  }

  const void* callable_;
  Result (*invoke_)(const void*, Args...);
};

}  // namespace graft
