#pragma once

#include <type_traits>
#include <utility>

namespace graft {

template <class Signature>
class function_ref;

/// A reference to a function object, for parameters. It neither owns nor allocates.
template <class Result, class... Args>
class function_ref<Result(Args...)> {
 public:
  template <class F>
    requires(!std::is_same_v<F, function_ref> && std::is_invocable_r_v<Result, const F&, Args...>)
  function_ref(const F& callable) noexcept
      : callable_{&callable}, invoke_{[](const void* f, Args... args) -> Result {
          return (*static_cast<const F*>(f))(std::forward<Args>(args)...);
        }} {}

  Result operator()(Args... args) const { return invoke_(callable_, std::forward<Args>(args)...); }

 private:
  const void* callable_;
  Result (*invoke_)(const void*, Args...);
};

}  // namespace graft
