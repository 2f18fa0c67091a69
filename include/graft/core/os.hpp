#pragma once

#include <graft/core/error.hpp>
#include <graft/core/tensor.hpp>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

/// Every call that Graft makes to the operating system.
namespace graft::os {
namespace detail {

[[noreturn]] inline void fail_with(int code, std::string_view action, const std::filesystem::path& path) {
  fail("cannot ", action, " '", path.string(), "': ", std::generic_category().message(code));
}

class descriptor {
 public:
  explicit descriptor(int number = -1) : number_{number} {}
  descriptor(descriptor&& other) noexcept : number_{std::exchange(other.number_, -1)} {}
  descriptor& operator=(descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~descriptor() { close(); }

  [[nodiscard]] int get() const noexcept { return number_; }
  bool close() noexcept { return number_ < 0 || ::close(std::exchange(number_, -1)) == 0; }

 private:
  int number_;
};

/// A hint about the whole pages within `bytes`. It only saves page faults, so a refusal does not matter.
inline void advise(std::span<const std::byte> bytes, int advice) {
  const std::size_t page = to_size(::sysconf(_SC_PAGESIZE));
  const std::size_t skipped = (page - reinterpret_cast<std::uintptr_t>(bytes.data()) % page) % page;
  if (bytes.size() >= skipped + page)
    ::madvise(const_cast<std::byte*>(bytes.data()) + skipped, (bytes.size() - skipped) / page * page, advice);
}

inline writable_bytes map(const descriptor& file, std::size_t size, int protection,
                          const std::filesystem::path& path) {
  void* start = ::mmap(nullptr, size, protection, MAP_SHARED, file.get(), 0);
  if (start == MAP_FAILED) fail_with(errno, "map", path);
  return {{start, [size](void* p) { ::munmap(p, size); }}, {static_cast<std::byte*>(start), size}};
}

inline descriptor nameless_file(const std::filesystem::path& folder) {
  std::string name = (folder / "graft-XXXXXX").string();
  descriptor file{::mkostemp(name.data(), O_CLOEXEC)};
  if (file.get() < 0) fail_with(errno, "create a temporary file in", folder);
  ::unlink(name.c_str());
  return file;
}

}  // namespace detail

inline std::optional<std::string> environment_variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): Graft never sets one
  return value != nullptr ? std::optional<std::string>{value} : std::nullopt;
}

inline std::filesystem::path temporary_folder() { return environment_variable("TMPDIR").value_or("/tmp"); }

/// A whole file, read-only. The mapping outlives a rename or removal of the file.
inline shared_bytes map_file(const std::filesystem::path& path) {
  const detail::descriptor file{::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
  struct stat status {};
  if (file.get() < 0 || ::fstat(file.get(), &status) != 0) detail::fail_with(errno, "open", path);
  if (S_ISDIR(status.st_mode)) detail::fail_with(EISDIR, "open", path);
  require(S_ISREG(status.st_mode), "cannot open '", path.string(), "': not a regular file");
  if (status.st_size == 0) return {};
  writable_bytes mapping = detail::map(file, to_size(status.st_size), PROT_READ, path);
  return {std::move(mapping.owner), mapping.bytes};
}

namespace detail {

/// A deleter by whose type the owner of some bytes is known to be a mapped file.
struct mapping_holder {
  std::shared_ptr<const void> mapping;
  void operator()(const void* /*start*/) { mapping.reset(); }
};

}  // namespace detail

/// Like `map_file`, for a file of weights, most of which are read only once.
inline shared_bytes map_releasable_file(const std::filesystem::path& path) {
  const shared_bytes file = map_file(path);
  return {{file.bytes.data(), detail::mapping_holder{file.owner}}, file.bytes};
}

/// If these bytes are part of such a file, gives their pages back to the system. Reading them fetches them
/// again.
inline void release_pages([[maybe_unused]] const shared_bytes& part) {
#ifdef MADV_DONTNEED
  if (std::get_deleter<detail::mapping_holder>(part.owner) != nullptr)
    detail::advise(part.bytes, MADV_DONTNEED);
#endif
}

/// Uninitialized memory that will be filled at once and read on every run. As much as fills whole huge pages
/// asks for them: they take a fraction of the time to fault in, and to find again.
inline writable_bytes allocate_huge_pages(std::size_t size) {
  constexpr std::size_t huge_page = std::size_t{2} << 20U;
  if (size < huge_page) return allocate_bytes(size);
  writable_bytes block = allocate_bytes(size + huge_page);  // The part that is skipped is never touched.
  void* start = block.bytes.data();
  std::size_t space = block.bytes.size();
  block.bytes = {static_cast<std::byte*>(std::align(huge_page, size, start, space)), size};
#ifdef MADV_HUGEPAGE
  detail::advise(block.bytes, MADV_HUGEPAGE);
#endif
  return block;
}

/// `allocate_spilled` leaves smaller blocks to the heap, and larger ones too while they total under the
/// allowance.
inline constexpr std::size_t spill_threshold = std::size_t{1} << 20U;
inline constexpr std::size_t heap_allowance = std::size_t{128} << 20U;

namespace detail {
/// A block that counts against the heap allowance while it lives, or none if that is used up.
inline std::optional<writable_bytes> allocate_within_allowance(std::size_t size) {
  static std::atomic<std::size_t> in_use = 0;
  if (size > heap_allowance || in_use + size > heap_allowance) return std::nullopt;
  const writable_bytes block = allocate_bytes(size);
#ifdef MADV_HUGEPAGE
  advise(block.bytes, MADV_HUGEPAGE);
#endif
  in_use += size;
  return writable_bytes{{block.bytes.data(), [block](void* /*start*/) { in_use -= block.bytes.size(); }},
                        block.bytes};
}
}  // namespace detail

/// Memory for a result that stays around. Past the heap allowance it lives in a nameless temporary file,
/// which the system can page out, so a model need not fit in memory.
inline writable_bytes allocate_spilled(std::size_t size) {
  if (size < spill_threshold) return allocate_bytes(size);
  if (std::optional<writable_bytes> block = detail::allocate_within_allowance(size)) return *std::move(block);
  const std::filesystem::path folder = temporary_folder();
  const detail::descriptor file = detail::nameless_file(folder);
  // Reserving the blocks turns a full disk into an error here, instead of a SIGBUS on first write.
  if (const int code = ::posix_fallocate(file.get(), 0, static_cast<off_t>(size)); code != 0) {
    detail::fail_with(code, "write a temporary file in", folder);
  }
  return detail::map(file, size, PROT_READ | PROT_WRITE, folder);
}

/// A nameless temporary file, to append to and read back without holding it in memory.
class spool_file {
 public:
  void append(std::span<const std::byte> bytes) {
    while (!bytes.empty()) {
      const ssize_t written = ::write(file_.get(), bytes.data(), bytes.size());
      if (written < 0 && errno != EINTR) detail::fail_with(errno, "write a temporary file in", folder_);
      if (written > 0) bytes = bytes.subspan(to_size(written));
    }
  }

  void read(std::size_t offset, std::span<std::byte> into) const {
    for (std::size_t done = 0; done < into.size();) {
      const ssize_t count =
          ::pread(file_.get(), &into[done], into.size() - done, static_cast<off_t>(offset + done));
      if (count == 0 || (count < 0 && errno != EINTR))
        detail::fail_with(count == 0 ? EIO : errno, "read a temporary file in", folder_);
      if (count > 0) done += to_size(count);
    }
  }

 private:
  std::filesystem::path folder_ = temporary_folder();
  detail::descriptor file_ = detail::nameless_file(folder_);
};

/// A file that appears whole or not at all: it is written beside its target, and renamed by `commit`.
class output_file {
 public:
  explicit output_file(const std::filesystem::path& target) : target_{target} {
    std::error_code ignored;
    if (std::filesystem::is_symlink(target, ignored))
      target_ = std::filesystem::weakly_canonical(target, ignored);
    struct stat existing {};
    const bool replaces = ::stat(target_.c_str(), &existing) == 0;
    if (replaces && S_ISDIR(existing.st_mode)) detail::fail_with(EISDIR, "write", target);
    if (replaces && !S_ISREG(existing.st_mode)) {  // Renaming would replace the device or pipe itself.
      file_ = detail::descriptor{::open(target_.c_str(), O_WRONLY | O_CLOEXEC)};
    } else {
      open_partial();
    }
    if (file_.get() < 0) detail::fail_with(errno, "write", target);
    if (replaces && !partial_.empty()) ::fchmod(file_.get(), existing.st_mode & 0777U);
  }
  output_file(const output_file&) = delete;
  output_file& operator=(const output_file&) = delete;
  ~output_file() {
    if (!partial_.empty()) ::unlink(partial_.c_str());
  }

  /// Says how much is coming, which makes writing it quicker. A lack of room shows when it is written.
  void expect([[maybe_unused]] std::size_t size) const {
#ifdef FALLOC_FL_KEEP_SIZE
    ::fallocate(file_.get(), FALLOC_FL_KEEP_SIZE, 0, static_cast<off_t>(size));
#endif
  }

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
  /// together, finish them all before committing any.
  void finish() {
    flush();
    if (!file_.close()) detail::fail_with(errno, "write", target_);
  }

  void commit() {
    finish();
    if (!partial_.empty() && ::rename(partial_.c_str(), target_.c_str()) != 0)
      detail::fail_with(errno, "write", target_);
    partial_.clear();
  }

 private:
  void open_partial() {
    for (int attempt = 0; file_.get() < 0 && (attempt == 0 || errno == EEXIST); ++attempt) {
      std::filesystem::path name =
          target_.parent_path() / text(".graft-", ::getpid(), '-', attempt, ".partial");
      file_ = detail::descriptor{::open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)};
      if (file_.get() >= 0) partial_ = std::move(name);
    }
  }

  void flush() {
    write_through(std::as_bytes(std::span{pending_}));
    pending_.clear();
  }

  void write_through(std::span<const std::byte> bytes) {
    constexpr std::size_t largest_write = std::size_t{8} << 20U;
    while (!bytes.empty()) {
      const std::span<const std::byte> part =
          bytes.first(bytes.size() < largest_write ? bytes.size() : largest_write);
#ifdef MADV_POPULATE_READ
      detail::advise(part, MADV_POPULATE_READ);
#endif
      const ssize_t written = ::write(file_.get(), part.data(), part.size());
      if (written < 0 && errno != EINTR) detail::fail_with(errno, "write", target_);
      if (written > 0) bytes = bytes.subspan(to_size(written));
    }
  }

  std::filesystem::path target_;
  std::filesystem::path partial_;
  detail::descriptor file_;
  std::string pending_;
  std::size_t size_ = 0;
};

}  // namespace graft::os
