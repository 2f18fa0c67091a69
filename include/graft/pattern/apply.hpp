#pragma once

#include <graft/ir/graph.hpp>
#include <graft/pattern/rewriter.hpp>
#include <graft/pattern/terms.hpp>

#include <array>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace graft::pattern {
namespace detail {

/// What a term stands for once a pattern has matched. All of it is empty for an omitted input.
struct argument {
  ir::value* value = nullptr;
  ir::node* node = nullptr;
  std::vector<ir::value*> values = {};
  attribute_value attribute = {};
  const dim* extent = nullptr;
  bool is_list = false;     ///< `values` holds it, even if that is empty.
  bool is_literal = false;  ///< `attribute` holds a double that has yet to get its type.
  bool is_implied = false;  ///< `attribute` is optional and absent, and holds what the operands imply.
};

/// How a function receives an argument as a `T`. If `fits` says no, the rule declines.
template <class T>
struct parameter {
  using stored = graft::detail::stored_attribute<
      std::conditional_t<std::is_same_v<T, std::string_view>, std::string, T>>;
  static constexpr attribute_kind kind = attribute_kind_of<stored>;

  static bool fits(const argument& a) { return kind_of(a.attribute) == kind; }
  static T from(const argument& a) { return static_cast<T>(*std::get_if<stored>(&a.attribute)); }
};

template <>
struct parameter<ints> {
  static constexpr attribute_kind kind = attribute_kind::integers;
  [[gnu::noinline]] static bool fits(const argument& a) {
    return a.value != nullptr ? a.value->info.integers().has_value() : kind_of(a.attribute) == kind;
  }
  [[gnu::noinline]] static ints from(const argument& a) {
    return a.value != nullptr ? a.value->info.integers().value_or(ints{}) : *std::get_if<ints>(&a.attribute);
  }
};

template <>
struct parameter<tensor> {
  static constexpr attribute_kind kind = attribute_kind::tensor;
  static bool fits(const argument& a) { return a.value == nullptr || a.value->constant(); }
  [[gnu::noinline]] static tensor from(const argument& a) {
    const auto* attribute = std::get_if<tensor>(&a.attribute);
    return a.value != nullptr ? a.value->constant() : attribute != nullptr ? *attribute : tensor{};
  }
};

template <class T>
struct parameter<std::optional<T>> {
  static constexpr attribute_kind kind = parameter<T>::kind;
  static bool is_absent(const argument& a) {
    return a.is_implied ||
           (a.value == nullptr && a.extent == nullptr && kind_of(a.attribute) == attribute_kind::absent);
  }
  static bool fits(const argument& a) { return is_absent(a) || parameter<T>::fits(a); }
  static std::optional<T> from(const argument& a) {
    return is_absent(a) ? std::nullopt : std::optional<T>{parameter<T>::from(a)};
  }
};

struct graph_parameter {
  static constexpr attribute_kind kind = attribute_kind::absent;
  static bool fits(const argument& /*a*/) { return true; }
};

template <>
struct parameter<ir::value*> : graph_parameter {
  static ir::value* from(const argument& a) { return a.value; }
};

template <>
struct parameter<const ir::value*> : parameter<ir::value*> {};

template <>
struct parameter<ir::value> : graph_parameter {
  static bool fits(const argument& a) { return a.value != nullptr; }
  static ir::value& from(const argument& a) { return *a.value; }
};

template <>
struct parameter<value_info> : parameter<ir::value> {
  static const value_info& from(const argument& a) { return a.value->info; }
};

template <>
struct parameter<dim> : graph_parameter {
  static bool fits(const argument& a) { return a.extent != nullptr; }
  static const dim& from(const argument& a) { return *a.extent; }
};

template <>
struct parameter<ir::node> : graph_parameter {
  static bool fits(const argument& a) { return a.node != nullptr; }
  static const ir::node& from(const argument& a) { return *a.node; }
};

template <>
struct parameter<std::span<ir::value* const>> : graph_parameter {
  static std::span<ir::value* const> from(const argument& a) { return a.values; }
};

/// Takes over what a function returned. A null value, an empty list of values or an empty optional declines.
template <class T>
[[gnu::noinline]] bool store(argument& result, T returned) {
  if constexpr (std::is_same_v<T, ir::value*>) {
    return (result.value = returned) != nullptr;
  } else if constexpr (std::is_same_v<T, std::vector<ir::value*>>) {
    return !(result.values = std::move(returned)).empty();
  } else if constexpr (requires { returned.has_value(); }) {
    return returned && store(result, *std::move(returned));
  } else {
    result.attribute = to_attribute(std::move(returned));
    return true;
  }
}

template <class T>
inline constexpr attribute_kind result_kind = attribute_kind_of<T>;
template <class T>
inline constexpr attribute_kind result_kind<std::optional<T>> = result_kind<T>;

template <class T>
inline constexpr bool is_parameter_type = parameter<T>::kind <= attribute_kind::verbatim;

/// Not in `parameter`: clang would discard that class, and report each use of it as well.
template <class T>
constexpr void report_parameter_type() {
  static_assert(is_parameter_type<T>,
                "a rule's function cannot take this type: see the table in docs/writing-rules.md");
}

/// Functions of one signature share this, so that a guard adds no code to compile.
template <bool Builds, class Result, class... Parameters>
struct typed_call {
  using pointer = std::conditional_t<Builds, Result (*)(rewriter&, Parameters...), Result (*)(Parameters...)>;
  static constexpr attribute_kind returns = result_kind<Result>;
  static constexpr std::array<attribute_kind, sizeof...(Parameters)> takes{
      parameter<std::remove_cvref_t<Parameters>>::kind...};
  static constexpr bool is_callable = (is_parameter_type<std::remove_cvref_t<Parameters>> && ...);

  static constexpr void report_parameters() {
    (report_parameter_type<std::remove_cvref_t<Parameters>>(), ...);
  }

  /// `function` is the address of a `pointer`.
  static bool call(const void* function, rewriter& builder, std::span<const argument> arguments,
                   argument& result) {
    return call_with(*static_cast<const pointer*>(function), builder, arguments, result,
                     std::index_sequence_for<Parameters...>{});
  }

  template <std::size_t... I>
  static bool call_with(pointer function, [[maybe_unused]] rewriter& builder,
                        [[maybe_unused]] std::span<const argument> arguments, argument& result,
                        std::index_sequence<I...> /*indices*/) {
    if (!(parameter<std::remove_cvref_t<Parameters>>::fits(arguments[I]) && ...)) return false;
    if constexpr (Builds) {
      return store(result,
                   function(builder, parameter<std::remove_cvref_t<Parameters>>::from(arguments[I])...));
    } else {
      return store(result, function(parameter<std::remove_cvref_t<Parameters>>::from(arguments[I])...));
    }
  }
};

template <class Result, class... Parameters>
typed_call<false, Result, Parameters...> call_of(Result (*)(Parameters...));
template <class Result, class... Parameters>
typed_call<true, Result, Parameters...> call_of(Result (*)(rewriter&, Parameters...));

/// A function's name without its namespace, for explanations and the catalogue page.
template <auto Function>
constexpr std::string_view function_name() {
  std::string_view name = __PRETTY_FUNCTION__;
  name.remove_prefix(name.find("Function = ") + std::string_view{"Function = "}.size());
  name = name.substr(0, name.find_first_of(";]"));
  if (name.find("lambda") != std::string_view::npos) return "lambda";
  name = name.substr(0, name.find('<'));
  return name.substr(name.find_last_of(":& ") + 1);
}

template <auto Function, bool Fits>
constexpr void report_argument_count() {
  static_assert(Fits, "wrong number of arguments: give the function one term for each of its parameters");
}

template <auto Function, class... Arguments>
struct function_call {
  using typed = decltype(call_of(+Function));
  static constexpr typename typed::pointer address = +Function;
  static constexpr outline form{.kind = term_kind::function,
                                .name = function_name<Function>(),
                                .children = forms<Arguments...>,
                                .call = &typed::call,
                                .function = &address,
                                .parameter_kinds = typed::takes,
                                .result_kind = typed::returns};
};

template <auto Function, bool IsPlain>
constexpr void report_generic() {
  static_assert(IsPlain,
                "a rule's function says by its parameter types how it wants its terms: do not use auto");
}

template <class Callable>
inline constexpr bool is_stateless = std::is_empty_v<Callable> && std::is_default_constructible_v<Callable>;

template <class Callable>
constexpr void report_state() {
  static_assert(
      is_stateless<Callable>,
      "a rule holds no pointer or state: write when<f>(x) or apply<f>(x), or use a lambda without captures");
}

template <auto Function>
using typed_call_of = decltype(call_of(+Function));

template <auto Function, class... Arguments>
constexpr auto checked_call() {
  constexpr bool is_plain = requires { +Function; };
  if constexpr (!is_plain) {
    report_generic<Function, false>();
    return broken{};
  } else if constexpr (!typed_call_of<Function>::is_callable) {
    typed_call_of<Function>::report_parameters();
    return broken{};
  } else if constexpr (typed_call_of<Function>::takes.size() != sizeof...(Arguments)) {
    report_argument_count<Function, false>();
    return broken{};
  } else {
    return function_call<Function, Arguments...>{};
  }
}

}  // namespace detail

/// In a replacement: what a function, or a lambda without captures, makes of some terms. Its parameter types
/// say how it wants them. If it takes a `rewriter&` first, it can build nodes.
template <auto Function, term... Arguments>
constexpr auto apply(Arguments... /*arguments*/) {
  return detail::checked_call<Function, Arguments...>();
}

/// The same, for a lambda without captures.
template <class Function, term... Arguments>
  requires(!term<Function> && sizeof...(Arguments) > 0)
constexpr auto apply(Function /*lambda*/, Arguments... /*arguments*/) {
  if constexpr (detail::is_stateless<Function>) {
    return detail::checked_call<Function{}, Arguments...>();
  } else {
    detail::report_state<Function>();
    return detail::broken{};
  }
}

}  // namespace graft::pattern
