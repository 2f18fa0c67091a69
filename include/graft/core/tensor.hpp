#pragma once

#include <graft/core/detail/convert.hpp>
#include <graft/core/element_type.hpp>
#include <graft/core/error.hpp>
#include <graft/core/extents.hpp>
#include <graft/core/limits.hpp>
#include <graft/core/memory_limit.hpp>

#ifdef GRAFT_WITH_ASAN
#include <sanitizer/asan_interface.h>
#endif

#include <cassert>
#include <cstddef>
#include <cstring>
#include <initializer_list>
#include <memory>
#include <new>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace graft {

/// Immutable bytes and a share in whatever keeps them alive: an allocation or a mapped file.
struct shared_bytes {
  std::shared_ptr<const void> owner;
  std::span<const std::byte> bytes;

  [[nodiscard]] shared_bytes slice(std::size_t offset, std::size_t size) const {
    require(offset <= bytes.size() && size <= bytes.size() - offset, size, " bytes at offset ", offset,
            " reach past the end of ", bytes.size(), " bytes");
    return {owner, bytes.subspan(offset, size)};
  }
};

/// Writable memory, aligned for any vector register, and a share in what keeps it alive.
struct writable_bytes {
  std::shared_ptr<void> owner;
  std::span<std::byte> bytes;
};

/// Gives so many bytes, as `allocate_bytes` does.
using byte_allocator = writable_bytes (*)(std::size_t);

/// Uninitialized memory from the heap. It counts against the thread's `memory_limit`.
[[gnu::noinline]] inline writable_bytes allocate_bytes(std::size_t size) {
  constexpr std::size_t alignment = 64;
  constexpr std::size_t largest = std::size_t{1} << 46U;
  detail::memory_charge charge{size};
  void* block = size < largest ? ::operator new(size + alignment, std::nothrow) : nullptr;
  require_within_limit(block != nullptr, "not enough memory for ", size, " bytes");
  std::shared_ptr<void> owner{block, [charge = std::move(charge)](void* p) { ::operator delete(p); }};
  std::size_t space = size + alignment;
  auto* start = static_cast<std::byte*>(std::align(alignment, size, block, space));
#ifdef GRAFT_WITH_ASAN  // The room for aligning would hide a small overrun.
  __asan_poison_memory_region(owner.get(), size + alignment);
  __asan_unpoison_memory_region(start, size);
#endif
  return {std::move(owner), {start, size}};
}

/// The bytes that `count` elements take. Narrow elements are packed, the first in the lowest bits.
inline std::size_t byte_size(element_type type, std::size_t count) {
  return to_size(ceil_divide(checked_multiply(to_int(count), to_int(bit_width(type))), 8));
}

/// A tensor's elements as an aligned array of `T` that keeps itself alive.
template <class T>
class elements : public std::span<const T> {
 public:
  elements() = default;
  elements(std::shared_ptr<const void> owner, std::span<const T> values)
      : std::span<const T>{values}, owner_{std::move(owner)} {}

 private:
  std::shared_ptr<const void> owner_;
};

/// An immutable row-major array. Copies share the elements, which may lie unaligned in a mapped file.
class tensor {
 public:
  /// No tensor at all, as for an omitted input; false in a condition.
  tensor() = default;

  // Out of line, here and in `dim`: inlined at each use, they would be much of what Graft costs to compile.
  [[gnu::noinline]] tensor(const tensor&) = default;
  [[gnu::noinline]] tensor(tensor&&) noexcept = default;
  [[gnu::noinline]] tensor& operator=(const tensor&) = default;
  [[gnu::noinline]] tensor& operator=(tensor&&) noexcept = default;
  [[gnu::noinline]] ~tensor() = default;

  /// Views `data`. A type without a bit width (strings) may bring any number of bytes.
  [[gnu::noinline]] tensor(element_type type, extents shape, shared_bytes data)
      : type_{type}, shape_{std::move(shape)}, size_{element_count(shape_)}, data_{std::move(data)} {
    limits::check_rank(shape_.size());
    require(bit_width(type) == 0 || data_.bytes.size() == byte_size(type, size_), "a ", type,
            " tensor of shape ", shape_, " takes ", byte_size(type, size_), " bytes, but has ",
            data_.bytes.size());
  }

  /// Copies `values`.
  template <class T>
  static tensor of(extents shape, std::span<const T> values);
  template <class T>
  static tensor of(extents shape, const std::vector<T>& values) {
    return of(std::move(shape), std::span<const T>{values});
  }
  template <class T>
  static tensor of(extents shape, std::initializer_list<T> values) {
    return of(std::move(shape), std::span<const T>{values});
  }
  template <class T>
  static tensor list(const std::vector<T>& values) {
    return of({to_int(values.size())}, values);
  }
  template <class T>
  static tensor scalar(T value) {
    return of<T>({}, {value});
  }

  explicit operator bool() const noexcept { return type_ != element_type::unknown; }
  [[nodiscard]] element_type type() const noexcept { return type_; }
  [[nodiscard]] const extents& shape() const noexcept { return shape_; }
  [[nodiscard]] std::size_t rank() const noexcept { return shape_.size(); }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] std::span<const std::byte> bytes() const noexcept { return data_.bytes; }
  [[nodiscard]] const shared_bytes& storage() const noexcept { return data_; }

  /// The same elements, shared, under another shape.
  [[nodiscard]] tensor reshaped(extents shape) const {
    require(element_count(shape) == size_, "cannot reshape ", shape_, " to ", shape);
    return {type_, std::move(shape), data_};
  }

  /// Converted as by ONNX's Cast, and aligned for its type. Shares the elements if they already are.
  [[nodiscard]] tensor converted(element_type type, byte_allocator allocate = allocate_bytes) const;

  /// The elements as `T`; a copy only if they have another type or are unaligned.
  template <class T>
  [[nodiscard]] elements<T> values() const {
    tensor source = converted(element_type_of<T>);
    return {std::move(source.data_.owner), {reinterpret_cast<const T*>(source.bytes().data()), size_}};
  }

  template <class T>
  [[nodiscard]] std::vector<T> to_vector() const {
    const elements<T> all = values<T>();
    return {all.begin(), all.end()};
  }

  /// The only element.
  template <class T>
  [[nodiscard]] T item() const {
    require(size_ == 1, "expected a single element, found shape ", shape_);
    return values<T>()[0];
  }

  /// Same type, shape and bits: NaN equals itself, and 0 differs from -0.
  friend bool operator==(const tensor& a, const tensor& b) {
    return a.type_ == b.type_ && a.shape_ == b.shape_ && a.bytes().size() == b.bytes().size() &&
           (a.bytes().empty() || a.bytes().data() == b.bytes().data() ||
            std::memcmp(a.bytes().data(), b.bytes().data(), a.bytes().size()) == 0);
  }

  friend std::string to_string(const tensor& t) { return text(t.type_, t.shape_); }

 private:
  element_type type_ = element_type::unknown;
  extents shape_;
  std::size_t size_ = 0;
  shared_bytes data_;
};

/// A tensor in the making. Its elements start uninitialized.
class tensor_buffer {
 public:
  tensor_buffer(element_type type, extents shape, byte_allocator allocate = allocate_bytes)
      : type_{type}, shape_{std::move(shape)}, data_{allocate(byte_size(type, element_count(shape_)))} {}

  [[nodiscard]] std::span<std::byte> bytes() const noexcept { return data_.bytes; }

  template <class T>
  [[nodiscard]] std::span<T> values() const noexcept {
    assert(element_type_of<T> == type_);
    return {reinterpret_cast<T*>(data_.bytes.data()), data_.bytes.size() / sizeof(T)};
  }

  /// The tensor, which shares this memory: finish writing before anyone reads it.
  [[nodiscard]] tensor share() const { return {type_, shape_, {data_.owner, data_.bytes}}; }

 private:
  element_type type_;
  extents shape_;
  writable_bytes data_;
};

namespace detail {
[[gnu::noinline]] inline tensor copy_tensor(element_type type, extents shape,
                                            std::span<const std::byte> bytes,
                                            byte_allocator allocate = allocate_bytes) {
  const writable_bytes copy = allocate(bytes.size());
  if (!bytes.empty()) std::memcpy(copy.bytes.data(), bytes.data(), bytes.size());
  return {type, std::move(shape), {copy.owner, copy.bytes}};
}

/// A file's booleans may hold any byte, which a C++ bool may not.
inline bool are_bools(std::span<const std::byte> bytes) {
  std::byte seen{};
  for (const std::byte each : bytes) seen |= each;
  return seen <= std::byte{1};
}
}  // namespace detail

template <class T>
// NOLINTNEXTLINE(performance-unnecessary-value-param): it is moved from
tensor tensor::of(extents shape, std::span<const T> values) {
  return detail::copy_tensor(element_type_of<T>, std::move(shape), std::as_bytes(values));
}

[[gnu::noinline]] inline tensor tensor::converted(element_type type, byte_allocator allocate) const {
  if (type == type_ && (type != element_type::boolean || detail::are_bools(bytes()))) {
    const std::size_t width = bit_width(type) / 8;
    const bool aligned = width <= 1 || reinterpret_cast<std::uintptr_t>(bytes().data()) % width == 0;
    return aligned ? *this : detail::copy_tensor(type, shape_, bytes(), allocate);
  }
  require(types::all.contains(type_) && types::all.contains(type), "cannot convert ", type_, " to ", type);
  const tensor_buffer result{type, shape_, allocate};
  detail::convert_elements(type_, bytes().data(), type, result.bytes().data(), size_);
  return result.share();
}

/// A tensor with its name in a model's interface.
struct named_tensor {
  std::string name;
  tensor value;
};

/// The inputs or the outputs of one run of a model.
using named_tensors = std::vector<named_tensor>;

}  // namespace graft
