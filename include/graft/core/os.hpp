#pragma once

#include <graft/core/error.hpp>
#include <graft/core/tensor.hpp>

#ifndef _WIN32
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#endif

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <system_error>
#include <utility>

// Every call that Graft makes to the operating system: first what they do, then how on POSIX and on Windows.
// The headers in os/ build on them.
namespace graft::os {

inline std::optional<std::string> environment_variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): Graft never sets one
  return value != nullptr ? std::optional<std::string>{value} : std::nullopt;
}

namespace detail {

enum class advice : std::uint8_t { use_huge_pages, fetch_pages, drop_pages };

/// A hint about the whole pages within `bytes`. It only saves time or memory, so a system may ignore it.
inline void advise(std::span<const std::byte> bytes, advice what);

/// How many processors this thread may run on. Nothing if the system does not say.
inline std::optional<std::size_t> processors_in_mask();

/// Waits until the names in a folder are on the disk, where the system can be asked to.
inline void sync_folder(const std::filesystem::path& folder);

/// An open file. Its `purpose`, such as "write 'model.onnx'", goes into the message of every failure.
class file {
 public:
  /// The most that one call to the system reads or writes.
  static constexpr std::size_t largest_transfer = std::size_t{8} << 20U;

  static file open_to_read(const std::filesystem::path& path, std::string purpose);
  /// For a device or a pipe.
  static file open_to_write(const std::filesystem::path& path, std::string purpose);
  /// Nothing if the name is taken.
  static std::optional<file> create(const std::filesystem::path& path, std::string purpose);
  /// One that vanishes unless `link` names it. Nothing where the system cannot do that.
  static std::optional<file> create_nameless(const std::filesystem::path& folder, std::string purpose);
  /// One that vanishes with its last mapping, however the process ends.
  static file create_temporary();

  file(file&& other) noexcept
      : handle_{std::exchange(other.handle_, closed)}, purpose_{std::move(other.purpose_)} {}
  file& operator=(file&& other) noexcept {
    std::swap(handle_, other.handle_);
    std::swap(purpose_, other.purpose_);
    return *this;
  }
  ~file() { release(); }

  /// Fails unless it is a regular file.
  [[nodiscard]] std::size_t size() const;
  [[nodiscard]] shared_bytes map_to_read(std::size_t size) const;
  /// Claims the room first, so that a full disk is an error here and not a crash on the first write.
  [[nodiscard]] writable_bytes map_to_write(std::size_t size) const;

  void read(std::size_t offset, std::span<std::byte> into) const {
    for (std::size_t done = 0; done < into.size();) done += read_some(offset + done, into.subspan(done));
  }

  void append(std::span<const std::byte> bytes) const {
    while (!bytes.empty()) {
      const std::span<const std::byte> part = bytes.first(std::min(bytes.size(), largest_transfer));
      advise(part, advice::fetch_pages);
      bytes = bytes.subspan(append_some(part));
    }
  }

  /// Says how much is coming, which makes writing it quicker.
  void expect(std::size_t size) const;
  void permit(std::filesystem::perms permissions) const;
  /// Waits until its contents are on the disk.
  void sync() const;
  /// Names a nameless file, unless the name is taken.
  [[nodiscard]] bool link(const std::filesystem::path& path) const;

  /// Unlike the destructor, reports a write that failed late.
  void close() { check(release()); }

 private:
#ifdef _WIN32
  using handle = std::intptr_t;
#else
  using handle = int;
#endif
  static constexpr handle closed = -1;

  /// Takes the result of the call that was just made.
  file(handle opened, std::string&& purpose) : handle_{opened}, purpose_{std::move(purpose)} {
    check(opened != closed);
  }

  static std::error_code last_error();
  void check(bool succeeded) const {
    if (!succeeded) fail("cannot ", purpose_, ": ", last_error().message());
  }

  [[nodiscard]] std::size_t read_some(std::size_t offset, std::span<std::byte> into) const;
  [[nodiscard]] std::size_t append_some(std::span<const std::byte> bytes) const;
  [[nodiscard]] writable_bytes map(std::size_t size, bool writable) const;
  bool release() noexcept;

  handle handle_;
  std::string purpose_;
};

inline shared_bytes file::map_to_read(std::size_t size) const {
  writable_bytes mapping = map(size, false);
  return {std::move(mapping.owner), mapping.bytes};
}

#ifndef _WIN32

inline void advise([[maybe_unused]] std::span<const std::byte> bytes, [[maybe_unused]] advice what) {
#ifdef __linux__
  constexpr int populate_read = 22;  // MADV_POPULATE_READ, which glibc names only from 2.35.
  const int code = what == advice::use_huge_pages ? MADV_HUGEPAGE
                   : what == advice::fetch_pages  ? populate_read
                                                  : MADV_DONTNEED;
  const std::size_t page = to_size(::sysconf(_SC_PAGESIZE));
  const std::size_t skipped = (page - reinterpret_cast<std::uintptr_t>(bytes.data()) % page) % page;
  if (bytes.size() >= skipped + page)
    ::madvise(const_cast<std::byte*>(bytes.data()) + skipped, (bytes.size() - skipped) / page * page, code);
#endif
}

inline std::optional<std::size_t> processors_in_mask() {
#ifdef __linux__
  std::array<cpu_set_t, 8> mask{};  // One holds 1,024 processors, and Linux may have 8,192.
  if (::sched_getaffinity(0, sizeof mask, mask.data()) == 0)
    return to_size(CPU_COUNT_S(sizeof mask, mask.data()));
#endif
  return std::nullopt;
}

inline void sync_folder(const std::filesystem::path& folder) {
  if (const int opened = ::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC); opened >= 0) {
    ::fsync(opened);
    ::close(opened);
  }
}

/// The name by which Linux lets a process link a file that it has open.
inline std::string path_of_descriptor(int number) { return text("/proc/self/fd/", number); }

inline std::error_code file::last_error() { return {errno, std::generic_category()}; }

inline file file::open_to_read(const std::filesystem::path& path, std::string purpose) {
  // A pipe that nobody writes to would block, before `size` could refuse it.
  return {::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK), std::move(purpose)};
}

inline file file::open_to_write(const std::filesystem::path& path, std::string purpose) {
  return {::open(path.c_str(), O_WRONLY | O_CLOEXEC), std::move(purpose)};
}

inline std::optional<file> file::create(const std::filesystem::path& path, std::string purpose) {
  const handle made = ::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (made == closed && errno == EEXIST) return std::nullopt;
  return file{made, std::move(purpose)};
}

inline std::optional<file> file::create_nameless([[maybe_unused]] const std::filesystem::path& folder,
                                                 [[maybe_unused]] std::string purpose) {
#ifdef O_TMPFILE
  if (const handle made = ::open(folder.c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666); made != closed) {
    file nameless{made, std::move(purpose)};
    if (::access(path_of_descriptor(made).c_str(), F_OK) == 0) return nameless;
  }
#endif
  return std::nullopt;
}

inline file file::create_temporary() {
  const std::filesystem::path folder = environment_variable("TMPDIR").value_or("/tmp");
  std::string purpose = text("use a temporary file in '", folder.string(), '\'');
  std::string name = (folder / "graft-XXXXXX").string();
  file made{::mkostemp(name.data(), O_CLOEXEC), std::move(purpose)};
  ::unlink(name.c_str());
  return made;
}

inline std::size_t file::size() const {
  struct stat status {};
  check(::fstat(handle_, &status) == 0);
  require(S_ISREG(status.st_mode), "cannot ", purpose_, ": not a regular file");
  return to_size(status.st_size);
}

inline writable_bytes file::map(std::size_t size, bool writable) const {
  void* start = ::mmap(nullptr, size, writable ? PROT_READ | PROT_WRITE : PROT_READ, MAP_SHARED, handle_, 0);
  check(start != MAP_FAILED);
  return {{start, [size](void* p) { ::munmap(p, size); }}, {static_cast<std::byte*>(start), size}};
}

inline writable_bytes file::map_to_write(std::size_t size) const {
  errno = ::posix_fallocate(handle_, 0, static_cast<off_t>(size));
  check(errno == 0);
  return map(size, true);
}

inline std::size_t file::read_some(std::size_t offset, std::span<std::byte> into) const {
  const ssize_t count = ::pread(handle_, into.data(), into.size(), static_cast<off_t>(offset));
  check(count >= 0 || errno == EINTR);
  require(count != 0, "cannot ", purpose_, ": it ends early");
  return count < 0 ? 0 : to_size(count);
}

inline std::size_t file::append_some(std::span<const std::byte> bytes) const {
  const ssize_t count = ::write(handle_, bytes.data(), bytes.size());
  check(count >= 0 || errno == EINTR);
  return count < 0 ? 0 : to_size(count);
}

inline void file::expect([[maybe_unused]] std::size_t size) const {
#ifdef FALLOC_FL_KEEP_SIZE
  ::fallocate(handle_, FALLOC_FL_KEEP_SIZE, 0, static_cast<off_t>(size));
#endif
}

inline void file::permit(std::filesystem::perms permissions) const {
  ::fchmod(handle_, static_cast<mode_t>(permissions & std::filesystem::perms::all));
}

/// A file system that cannot sync says EINVAL.
inline void file::sync() const { check(::fsync(handle_) == 0 || errno == EINVAL); }

inline bool file::link(const std::filesystem::path& path) const {
  const std::string self = path_of_descriptor(handle_);
  const bool linked = ::linkat(AT_FDCWD, self.c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) == 0;
  check(linked || errno == EEXIST);
  return linked;
}

inline bool file::release() noexcept {
  return handle_ == closed || ::close(std::exchange(handle_, closed)) == 0;
}

#else

/// What Graft uses of kernel32, under names of its own. <windows.h> would give every includer thousands of
/// macros, `min`, `near` and `interface` among them; these declarations can stand beside it.
namespace win32 {

using handle = std::intptr_t;
using dword = std::uint32_t;

struct overlapped {
  std::uintptr_t status = 0;
  std::uintptr_t transferred = 0;
  std::uint64_t offset = 0;
  handle event = 0;
};

inline constexpr dword read_access = 0x8000'0000, write_access = 0x4000'0000, share_everything = 7;
inline constexpr dword create_new = 1, open_existing = 3;
inline constexpr dword keep_in_cache = 0x100, delete_on_close = 0x0400'0000;
inline constexpr dword read_only_pages = 2, writable_pages = 4, writable_view = 2, read_only_view = 4;
inline constexpr dword disk_file = 1, file_exists = 80;

handle create_file(const wchar_t* path, dword access, dword sharing, void* security, dword disposition,
                   dword flags, handle model) asm("CreateFileW");
int close_handle(handle) asm("CloseHandle");
dword file_type(handle) asm("GetFileType");
int file_size(handle, std::int64_t* size) asm("GetFileSizeEx");
int read_file(handle, void* into, dword size, dword* done, overlapped* where) asm("ReadFile");
int write_file(handle, const void* from, dword size, dword* done, overlapped* where) asm("WriteFile");
handle create_mapping(handle, void* security, dword protection, dword size_high, dword size_low,
                      const wchar_t* name) asm("CreateFileMappingW");
void* map_view(handle, dword access, dword offset_high, dword offset_low,
               std::size_t size) asm("MapViewOfFile");
int unmap_view(const void* start) asm("UnmapViewOfFile");
int flush_file(handle) asm("FlushFileBuffers");
int affinity_mask(handle process, std::uintptr_t* own, std::uintptr_t* all) asm("GetProcessAffinityMask");
dword last_error() asm("GetLastError");
dword process_id() asm("GetCurrentProcessId");

inline handle open(const std::filesystem::path& path, dword access, dword disposition, dword flags = 0) {
  return create_file(path.c_str(), access, share_everything, nullptr, disposition, flags, 0);
}

}  // namespace win32

inline void advise(std::span<const std::byte> /*bytes*/, advice /*what*/) {}

inline std::optional<std::size_t> processors_in_mask() {
  constexpr win32::handle this_process = -1;
  std::uintptr_t own = 0;
  std::uintptr_t all = 0;
  if (win32::affinity_mask(this_process, &own, &all) == 0 || own == 0) return std::nullopt;
  return to_size(std::popcount(own));
}

/// NTFS journals changes of names in order.
inline void sync_folder(const std::filesystem::path& /*folder*/) {}

inline std::error_code file::last_error() {
  return {static_cast<int>(win32::last_error()), std::system_category()};
}

inline file file::open_to_read(const std::filesystem::path& path, std::string purpose) {
  return {win32::open(path, win32::read_access, win32::open_existing), std::move(purpose)};
}

inline file file::open_to_write(const std::filesystem::path& path, std::string purpose) {
  return {win32::open(path, win32::write_access, win32::open_existing), std::move(purpose)};
}

inline std::optional<file> file::create(const std::filesystem::path& path, std::string purpose) {
  const handle made = win32::open(path, win32::write_access, win32::create_new);
  if (made == closed && win32::last_error() == win32::file_exists) return std::nullopt;
  return file{made, std::move(purpose)};
}

inline std::optional<file> file::create_nameless(const std::filesystem::path& /*folder*/,
                                                 std::string /*purpose*/) {
  return std::nullopt;
}

inline file file::create_temporary() {
  std::error_code failure;
  const std::filesystem::path folder = std::filesystem::temp_directory_path(failure);
  require(!failure, "cannot find the folder for temporary files: ", failure.message());
  std::string purpose = text("use a temporary file in '", folder.string(), '\'');
  // A name stays taken while its file is in use, so starting from 0 each time would take ever longer.
  static std::atomic<std::size_t> count = 0;
  for (;;) {
    const std::filesystem::path name = folder / text("graft-", win32::process_id(), '-', count++);
    const handle made = win32::open(name, win32::read_access | win32::write_access, win32::create_new,
                                    win32::keep_in_cache | win32::delete_on_close);
    if (made != closed || win32::last_error() != win32::file_exists) return {made, std::move(purpose)};
  }
}

inline std::size_t file::size() const {
  require(win32::file_type(handle_) == win32::disk_file, "cannot ", purpose_, ": not a regular file");
  std::int64_t bytes = 0;
  check(win32::file_size(handle_, &bytes) != 0);
  return to_size(bytes);
}

inline writable_bytes file::map(std::size_t size, bool writable) const {
  const handle mapping =
      win32::create_mapping(handle_, nullptr, writable ? win32::writable_pages : win32::read_only_pages,
                            static_cast<win32::dword>(size >> 32U), static_cast<win32::dword>(size), nullptr);
  check(mapping != 0);
  const file closer{mapping, {}};  // The view keeps the mapping alive.
  void* start = win32::map_view(mapping, writable ? win32::writable_view : win32::read_only_view, 0, 0, size);
  check(start != nullptr);
  return {{start, win32::unmap_view}, {static_cast<std::byte*>(start), size}};
}

/// A writable mapping grows its file by itself.
inline writable_bytes file::map_to_write(std::size_t size) const { return map(size, true); }

inline std::size_t file::read_some(std::size_t offset, std::span<std::byte> into) const {
  const auto wanted = static_cast<win32::dword>(std::min(into.size(), largest_transfer));
  win32::overlapped where{.offset = offset};
  win32::dword count = 0;
  check(win32::read_file(handle_, into.data(), wanted, &count, &where) != 0);
  return count;
}

inline std::size_t file::append_some(std::span<const std::byte> bytes) const {
  win32::overlapped at_end{.offset = ~std::uint64_t{0}};  // Reading has moved the file's own position.
  win32::dword count = 0;
  check(win32::write_file(handle_, bytes.data(), static_cast<win32::dword>(bytes.size()), &count, &at_end) !=
        0);
  return count;
}

inline void file::expect(std::size_t /*size*/) const {}

/// A new file takes its permissions from its folder.
inline void file::permit(std::filesystem::perms /*permissions*/) const {}

inline void file::sync() const { check(win32::flush_file(handle_) != 0); }

inline bool file::link(const std::filesystem::path& /*path*/) const {
  fail("cannot ", purpose_, ": Windows has no nameless files");
}

inline bool file::release() noexcept {
  return handle_ == closed || win32::close_handle(std::exchange(handle_, closed)) != 0;
}

#endif

}  // namespace detail
}  // namespace graft::os
