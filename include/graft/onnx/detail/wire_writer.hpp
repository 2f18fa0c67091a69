#pragma once

#include <graft/core/function_ref.hpp>
#include <graft/core/tensor.hpp>
#include <graft/onnx/detail/wire_reader.hpp>

#include <protozero/varint.hpp>

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace graft::onnx::detail {

/// A protobuf message in the making. It refers to large payloads instead of copying them, so its size
/// is known before a byte of the weights is touched.
class message {
 public:
  [[nodiscard]] std::size_t size() const { return text_.size() + shared_size_; }

  message& add_integer(std::uint32_t number, std::int64_t value) {
    add_key(number, field::wire_type::varint);
    add_varint(static_cast<std::uint64_t>(value));
    return *this;
  }

  message& add_real(std::uint32_t number, float value) {
    add_key(number, field::wire_type::fixed32);
    return append({reinterpret_cast<const char*>(&value), sizeof value});
  }

  message& add_bytes(std::uint32_t number, std::string_view bytes) {
    add_header(number, bytes.size());
    return append(bytes);
  }

  message& add_shared(std::uint32_t number, const shared_bytes& payload) {
    constexpr std::size_t worth_sharing = 256;
    if (payload.bytes.size() < worth_sharing) return add_bytes(number, as_chars(payload.bytes));
    add_header(number, payload.bytes.size());
    shared_.push_back({text_.size(), payload});
    shared_size_ += payload.bytes.size();
    return *this;
  }

  [[gnu::noinline]] message& add_message(std::uint32_t number, const message& inner) {
    add_header(number, inner.size());
    for (const insertion& part : inner.shared_) shared_.push_back({text_.size() + part.offset, part.payload});
    shared_size_ += inner.shared_size_;
    return append(inner.text_);
  }

  /// Adds fields that are serialized already.
  [[gnu::noinline]] message& append(std::string_view serialized) {
    text_ += serialized;
    return *this;
  }

  /// Hands out the serialized message piece by piece.
  void write_to(function_ref<void(std::string_view)> sink) const {
    std::size_t done = 0;
    for (const insertion& part : shared_) {
      sink(std::string_view{text_}.substr(done, part.offset - done));
      sink(as_chars(part.payload.bytes));
      done = part.offset;
    }
    sink(std::string_view{text_}.substr(done));
  }

  [[nodiscard]] shared_bytes serialized() const {
    const writable_bytes all = allocate_bytes(size());
    char* next = reinterpret_cast<char*>(all.bytes.data());
    write_to([&](std::string_view piece) { next += piece.copy(next, piece.size()); });
    return {all.owner, all.bytes};
  }

 private:
  struct insertion {
    std::size_t offset;  ///< In `text_`.
    shared_bytes payload;
  };

  [[gnu::noinline]] void add_varint(std::uint64_t value) {
    std::array<char, protozero::max_varint_length> digits{};
    text_.append(digits.data(), to_size(protozero::add_varint_to_buffer(digits.data(), value)));
  }
  void add_key(std::uint32_t number, field::wire_type wire) {
    add_varint(number << 3U | static_cast<std::uint32_t>(wire));
  }
  void add_header(std::uint32_t number, std::size_t size) {
    add_key(number, field::wire_type::length_delimited);
    add_varint(size);
  }

  std::string text_;
  std::vector<insertion> shared_;
  std::size_t shared_size_ = 0;
};

}  // namespace graft::onnx::detail
