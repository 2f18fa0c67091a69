#pragma once

#include <nlohmann/json_fwd.hpp>

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace graft::jobs {

/// A JSON value. It keeps nlohmann-json, which is slow to compile, in one source file.
class json {
 public:
  using member = std::pair<std::string_view, json>;

  /// null.
  json();
  json(bool value);
  /// JSON has no infinities, so they are the strings "inf" and "-inf".
  json(double value);
  json(std::int64_t value);
  json(std::integral auto value) : json{static_cast<std::int64_t>(value)} {}
  json(std::string_view value);
  json(const std::string& value) : json{std::string_view{value}} {}
  json(const char* value) : json{std::string_view{value}} {}
  template <class T>
  json(const std::optional<T>& value) : json{value ? json{*value} : json{}} {}
  template <class T>
  json(const std::vector<T>& values) : json{array()} {
    for (const T& value : values) append(value);
  }

  static json array();
  static json object(std::initializer_list<member> members = {});

  void append(const json& element);
  void set(std::string_view key, const json& value);

  /// On one line, in ASCII. Bytes that are not UTF-8 become U+FFFD.
  [[nodiscard]] std::string dump() const;

 private:
  nlohmann::ordered_json& unshared();

  std::shared_ptr<nlohmann::ordered_json> value_;
};

}  // namespace graft::jobs
