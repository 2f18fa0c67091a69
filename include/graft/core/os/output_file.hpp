#pragma once

#include <graft/core/error.hpp>
#include <graft/core/os.hpp>
#include <graft/core/os/file_claim.hpp>
#include <graft/core/progress.hpp>

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

namespace graft::os {

/// Where the symbolic links at `path` end, whether or not a file is there.
inline std::filesystem::path link_target(std::filesystem::path path) {
  constexpr int most_links = 40;  // As in Linux.
  std::error_code no_link;
  for (int i = 0; i < most_links; ++i) {
    const std::filesystem::path next = std::filesystem::read_symlink(path, no_link);
    if (no_link) return path;
    path = path.parent_path() / next;
  }
  fail("cannot write '", path.string(), "': Too many levels of symbolic links");
}

/// A file that appears whole or not at all. Until `commit` it has no name, so that even a killed process
/// leaves nothing behind. Where the system cannot do that, it is a hidden file beside its target.
///
/// It never replaces a claimed file (see `claim_files`), except a model or program if that is its own `kind`.
class output_file {
 public:
  explicit output_file(const std::filesystem::path& target, file_kind kind = file_kind::other)
      : purpose_{text("write '", target.string(), '\'')}, kind_{kind} {
    std::error_code ignored;
    const std::filesystem::file_status existing = std::filesystem::status(target, ignored);
    if (exists(existing) && !is_regular_file(existing)) {  // Renaming would replace a device or pipe itself.
      file_ = detail::file::open_to_write(target, purpose_);
      return;
    }
    target_ = link_target(target);
    require_unclaimed();
    must_sync_ = exists(existing);
    file_ = detail::file::create_nameless(target_.parent_path() / ".", purpose_);
    is_nameless_ = file_.has_value();
    if (!is_nameless_)
      take_partial_name(
          [&](const auto& name) { return (file_ = detail::file::create(name, purpose_)).has_value(); });
    if (exists(existing)) file_->permit(existing.permissions());
  }
  output_file(const output_file&) = delete;
  output_file& operator=(const output_file&) = delete;
  ~output_file() {
    file_.reset();
    std::error_code ignored;
    if (!partial_.empty()) std::filesystem::remove(partial_, ignored);
  }

  /// Whether it is a device or a pipe, which gets the bytes at once.
  [[nodiscard]] bool is_stream() const { return target_.empty(); }

  /// For a new file that takes over from one of another name: it gets these permissions, and is synced.
  void succeed(std::filesystem::perms permissions) {
    file_->permit(permissions);
    must_sync_ = true;
  }

  /// Says how much is coming, which makes writing it quicker. A lack of room shows when it is written.
  void expect(std::size_t size) const { file_->expect(size); }

  void write(std::span<const std::byte> bytes) {
    constexpr std::size_t buffer_size = std::size_t{1} << 16U;
    size_ += bytes.size();
    if (pending_.size() + bytes.size() > buffer_size) flush();
    if (bytes.size() > buffer_size) return write_through(bytes);
    pending_.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  }
  void write(std::string_view bytes) { write(std::as_bytes(std::span{bytes})); }

  [[nodiscard]] std::size_t size() const noexcept { return size_; }

  /// Ends writing, and reports any failure that is still to come. With several files that belong
  /// together, finish them all before committing any: from here on, nothing can be cancelled.
  void finish() {
    if (is_finished_) return;
    allow_cancelling();
    flush();
    require_unclaimed();
    if (must_sync_) file_->sync();  // Otherwise a crash could keep the new name and lose both contents.
    if (!is_nameless_) file_->close();
    is_finished_ = true;
  }

  void commit() {
    finish();
    // A link cannot replace a file, but a rename can.
    if (std::exchange(is_nameless_, false) && !file_->link(target_))
      take_partial_name([&](const auto& name) { return file_->link(name); });
    file_->close();
    if (partial_.empty()) return;
    std::error_code failure;
    std::filesystem::rename(partial_, target_, failure);
    require(!failure, "cannot ", purpose_, ": ", failure.message());
    partial_.clear();
    if (must_sync_) detail::sync_folder(target_.parent_path() / ".");
  }

 private:
  void require_unclaimed() const {
    if (const std::optional<std::filesystem::path> input = find_claimed(target_, target_, kind_))
      fail("cannot ", purpose_, ": it would destroy the input '", input->string(), '\'');
  }

  /// Offers hidden names beside the target until `take` finds one free.
  template <class Take>
  void take_partial_name(const Take& take) {
    for (int attempt = 0; partial_.empty(); ++attempt) {
      std::filesystem::path name = target_.parent_path() / text(".graft-", attempt, ".partial");
      if (take(name)) partial_ = std::move(name);
    }
  }

  void flush() {
    write_through(std::as_bytes(std::span{pending_}));
    pending_.clear();
  }

  void write_through(std::span<const std::byte> bytes) const {
    for (std::size_t done = 0; done < bytes.size(); done += detail::file::largest_transfer) {
      allow_cancelling();
      file_->append(bytes.subspan(done, std::min(bytes.size() - done, detail::file::largest_transfer)));
    }
  }

  std::filesystem::path target_;
  std::string purpose_;
  file_kind kind_;
  std::optional<detail::file> file_;
  bool must_sync_ = false;
  bool is_nameless_ = false;
  bool is_finished_ = false;
  std::filesystem::path partial_;
  std::string pending_;
  std::size_t size_ = 0;
};

}  // namespace graft::os
