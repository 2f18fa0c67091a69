#pragma once

#include <array>
#include <charconv>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>

namespace graft {
namespace detail {

template <class T>
void append_text(std::string& out, const T& part) {
  if constexpr (std::is_convertible_v<const T&, std::string_view>) {
    out += std::string_view{part};
  } else if constexpr (std::is_same_v<T, char>) {
    out += part;
  } else if constexpr (std::is_same_v<T, bool>) {
    out += part ? "true" : "false";
  } else if constexpr (std::is_arithmetic_v<T>) {
    std::array<char, 32> digits{};
    out.append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), part).ptr);
  } else if constexpr (requires { to_string(part); }) {
    out += to_string(part);
  } else {
    std::string_view separator;
    out += '[';
    for (const auto& element : part) {
      out += separator;
      append_text(out, element);
      separator = ", ";
    }
    out += ']';
  }
}

/// One part of a message with its type erased, so that a call site costs two words a part to compile.
class text_part {
 public:
  explicit text_part(const char* part)
      : part_{part}, append_{[](std::string& out, const void* p) { out += static_cast<const char*>(p); }} {}

  template <class T>
  explicit text_part(const T& part)
      : part_{&part},
        append_{[](std::string& out, const void* p) { append_text(out, *static_cast<const T*>(p)); }} {}

  void append_to(std::string& out) const { append_(out, part_); }

 private:
  const void* part_;
  void (*append_)(std::string&, const void*);
};

[[gnu::noinline]] inline std::string join_parts(std::initializer_list<text_part> parts) {
  std::string out;
  for (const text_part& part : parts) part.append_to(out);
  return out;
}

}  // namespace detail

/// Concatenates strings, numbers, anything with a `to_string`, and ranges of those (as "[1, 2]").
template <class... Parts>
std::string text(const Parts&... parts) {
  return detail::join_parts({detail::text_part{parts}...});
}

}  // namespace graft
