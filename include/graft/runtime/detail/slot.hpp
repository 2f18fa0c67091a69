#pragma once

#include <graft/core/os/allocation.hpp>
#include <graft/runtime/code.hpp>
#include <graft/runtime/detail/linked_program.hpp>
#include <graft/runtime/view.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <utility>

namespace graft::detail {

/// At least `size` bytes of `block`, whose contents are lost if it has to grow.
inline std::byte* grown_to(writable_bytes& block, std::size_t size) {
  if (block.bytes.size() < size) [[unlikely]] {
    // With room to spare, or a cache that gains a token on each run would move on each run.
    const std::size_t generous = std::max(size, block.bytes.size() + block.bytes.size() / 4);
    block = {};
    block = os::allocate_huge_pages(generous);
  }
  return block.bytes.data();
}

inline void copy_bytes(std::span<const std::byte> from, std::byte* to) {
  if (!from.empty() && from.data() != to) std::memcpy(to, from.data(), from.size());
}

/// A session's state for one value: its present type and shape, and where its elements are.
///
/// A tensor without an owner borrows a slot's memory, and is good only until the step that made it has ended.
class slot {
 public:
  /// The memory that the plan gives to a value.
  struct place {
    writable_bytes* buffer = nullptr;
    std::size_t offset = 0;
    std::size_t room = 0;
  };

  /// For any value, on its way from one slot to another.
  slot() : slot{undeclared()} {}

  explicit slot(const code::value& declared) : declared_{&declared} {}

  slot(const code::value& declared, const invariant_value& fixed)
      : declared_{&declared}, invariant_{&fixed}, type_{fixed.type}, shape_{fixed.shape} {
    bytes_ = fixed.elements.bytes();
    size_ = bytes_.size();
  }

  [[nodiscard]] tensor_view view() const { return {type_, shape_, bytes_.data()}; }
  [[nodiscard]] std::span<const std::byte> bytes() const { return bytes_; }
  [[nodiscard]] const invariant_value* invariant() const { return invariant_; }
  [[nodiscard]] element_type declared_type() const { return declared_->type; }
  [[nodiscard]] bool is_view() const { return declared_->home == code::storage::view; }

  [[nodiscard]] bool has_form(element_type type, std::span<const std::int64_t> shape) const {
    return type == type_ && std::equal(shape.begin(), shape.end(), shape_.begin(), shape_.end());
  }

  /// These only count up, so a sum of them changes whenever one of its terms does.
  [[nodiscard]] std::uint64_t shape_changes() const { return shape_changes_; }
  [[nodiscard]] std::uint64_t recomputations() const { return recomputations_; }
  void note_recomputation() { ++recomputations_; }

  /// Kernels were chosen by the declared type and rank, so this holds the value to them.
  void set_form(element_type type, std::span<const std::int64_t> shape) {
    if (has_form(type, shape)) return;
    const bool typed = declared_->type == element_type::unknown || declared_->type == type;
    if (!typed || (declared_->shape && declared_->shape->size() != shape.size()))
      fail("a value that was compiled as ", value_info{declared_->type, declared_->shape}, " is ", type,
           shape);
    size_ = byte_size(type, element_count(shape));
    shape_.assign(shape.begin(), shape.end());
    type_ = type;
    ++shape_changes_;
  }

  void plan(place where) { place_ = where; }

  /// Keeps the value out of its planned place, where an input lies that its step cannot overwrite.
  void set_displaced(bool displaced) { displaced_ = displaced; }

  /// Offers the caller's own buffer, if it turns out to have the right size.
  void offer(std::span<std::byte> buffer) { offered_ = buffer; }

  /// Room for the elements of the present form.
  std::byte* reserve() {
    std::byte* start = nullptr;
    if (is_planned()) {
      start = grown_to(*place_.buffer, place_.offset + size_) + place_.offset;
    } else {
      start = offered_.size() == size_ ? offered_.data() : own_room();
    }
    bytes_ = {start, size_};
    return start;
  }

  /// Uses elements that lie elsewhere.
  void point_at(const std::byte* elements) { bytes_ = {elements, size_}; }

  /// Shares `value`, or a copy if it is not aligned.
  void hold(const tensor& value) {
    set_form(value.type(), value.shape());
    held_ = value.converted(value.type()).storage();
    bytes_ = held_.bytes;
  }

  /// Keeps what a reference kernel made.
  void store(const tensor& result) {
    set_form(result.type(), result.shape());
    if (result.storage().owner != nullptr && !is_planned()) return hold(result);
    copy_bytes(result.bytes(), reserve());
  }

  /// Takes another slot's value: its memory if `owner` keeps that alive, and otherwise a copy.
  void take(const slot& from, std::shared_ptr<const void> owner) {
    set_form(from.type_, from.shape_);
    if (owner != nullptr && !is_planned()) {
      held_ = {std::move(owner), from.bytes_};
      bytes_ = from.bytes_;
    } else if (from.bytes_.size() == size_) {
      copy_bytes(from.bytes_, reserve());
    } else {  // Strings.
      hold(copy_tensor(type_, shape_, from.bytes_));
    }
  }

  void pass_to(slot& other) {
    other.take(*this, sole_owner());
    disown();
  }

  /// Drops a share in another's memory, which that may then use again.
  void let_go() { held_ = {}; }

  /// What keeps the elements alive, if they share their memory with no other value.
  [[nodiscard]] std::shared_ptr<const void> sole_owner() const {
    if (bytes_.data() == held_.bytes.data()) return held_.owner;
    return bytes_.data() == own_.bytes.data() ? own_.owner : nullptr;
  }

  /// Lets go of that memory, which is not written again while anybody else has a share in it.
  void disown() {
    let_go();
    if (own_.owner == nullptr) return;
    if (lent_[0].owner != nullptr) lent_[1] = std::move(lent_[0]);
    lent_[0] = std::exchange(own_, {});
  }

  [[nodiscard]] tensor to_tensor(std::shared_ptr<const void> owner = nullptr) const {
    if (invariant_ == nullptr) return {type_, shape_, {std::move(owner), bytes_}};
    require(static_cast<bool>(invariant_->elements), "a weight is needed again after it was packed");
    return invariant_->elements;
  }

 private:
  static const code::value& undeclared() {
    static const code::value anything;
    return anything;
  }

  [[nodiscard]] bool is_planned() const {
    return place_.buffer != nullptr && size_ <= place_.room && !displaced_;
  }

  /// Takes back the memory of a result that has been dropped, since fresh pages can cost more than a run.
  std::byte* own_room() {
    for (writable_bytes& block : lent_) {
      if (own_.owner != nullptr || block.owner.use_count() != 1) continue;
      own_ = block;
      block = {};  // Unlike a move, this is ordered after the last reader's letting go on another thread.
    }
    return grown_to(own_, size_);
  }

  const code::value* declared_;
  const invariant_value* invariant_ = nullptr;
  std::span<const std::byte> bytes_;
  std::size_t size_ = 0;
  std::uint64_t shape_changes_ = 0;
  std::uint64_t recomputations_ = 0;
  place place_;
  bool displaced_ = false;
  element_type type_ = element_type::unknown;
  extents shape_;
  std::span<std::byte> offered_;
  writable_bytes own_;
  std::array<writable_bytes, 2> lent_;  ///< Two, as the latest result may be an input of the next run.
  shared_bytes held_;
};

}  // namespace graft::detail
