#pragma once

#include <graft/core/error.hpp>
#include <graft/core/os.hpp>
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

/// A file that appears whole or not at all. Until `commit` it has no name, so that even a killed process
/// leaves nothing behind. Where the system cannot do that, it is a hidden file beside its target.
class output_file {
 public:
  explicit output_file(const std::filesystem::path& target)
      : target_{target}, purpose_{text("write '", target.string(), '\'')} {
    std::error_code ignored;
    if (std::filesystem::is_symlink(target, ignored))
      target_ = std::filesystem::weakly_canonical(target, ignored);
    const std::filesystem::file_status existing = std::filesystem::status(target_, ignored);
    if (exists(existing) && !is_regular_file(existing)) {  // Renaming would replace a device or pipe itself.
      file_ = detail::file::open_to_write(target_, purpose_);
      return;
    }
    file_ = detail::file::create_nameless(target_.parent_path() / ".", purpose_);
    is_nameless_ = file_.has_value();
    if (!is_nameless_)
      claim_partial(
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
    if (!is_nameless_) file_->close();
    is_finished_ = true;
  }

  void commit() {
    finish();
    // A link cannot replace a file, but a rename can.
    if (std::exchange(is_nameless_, false) && !file_->link(target_))
      claim_partial([&](const auto& name) { return file_->link(name); });
    file_->close();
    if (partial_.empty()) return;
    std::error_code failure;
    std::filesystem::rename(partial_, target_, failure);
    require(!failure, "cannot ", purpose_, ": ", failure.message());
    partial_.clear();
  }

 private:
  /// Offers hidden names beside the target until `take` finds one free.
  template <class Take>
  void claim_partial(const Take& take) {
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
  std::optional<detail::file> file_;
  bool is_nameless_ = false;
  bool is_finished_ = false;
  std::filesystem::path partial_;
  std::string pending_;
  std::size_t size_ = 0;
};

}  // namespace graft::os
