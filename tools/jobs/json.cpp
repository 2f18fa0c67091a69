#include "json.hpp"

#include <nlohmann/json.hpp>

#include <cmath>

namespace graft::jobs {

using nlohmann::ordered_json;

json::json() : value_{std::make_shared<ordered_json>()} {}
json::json(bool value) : json{} { *value_ = value; }
json::json(std::int64_t value) : json{} { *value_ = value; }
json::json(std::string_view value) : json{} { *value_ = std::string{value}; }

json::json(double value) : json{} {
  *value_ = std::isinf(value) ? ordered_json(value > 0 ? "inf" : "-inf") : ordered_json(value);
}

json json::array() {
  json empty;
  *empty.value_ = ordered_json::array();
  return empty;
}

json json::object(std::initializer_list<member> members) {
  json result;
  *result.value_ = ordered_json::object();
  for (const auto& [key, value] : members) result.set(key, value);
  return result;
}

void json::append(const json& element) { unshared().push_back(*element.value_); }

void json::set(std::string_view key, const json& value) { unshared()[std::string{key}] = *value.value_; }

std::string json::dump() const { return value_->dump(-1, ' ', true, ordered_json::error_handler_t::replace); }

ordered_json& json::unshared() {
  if (value_.use_count() > 1) value_ = std::make_shared<ordered_json>(*value_);
  return *value_;
}

}  // namespace graft::jobs
