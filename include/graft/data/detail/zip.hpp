#pragma once

#include <graft/core/function_ref.hpp>
#include <graft/core/limits.hpp>
#include <graft/core/os/allocation.hpp>
#include <graft/core/os/output_file.hpp>
#include <graft/data/detail/npy_format.hpp>
#include <graft/data/detail/zip_codec.hpp>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// As much of the ZIP format as .npz files use. Offsets are those of PKWARE's APPNOTE, section 4.3.
namespace graft::data::detail {

inline constexpr std::uint32_t zip_local_signature = 0x04034b50;
inline constexpr std::uint32_t zip_central_signature = 0x02014b50;
inline constexpr std::uint32_t zip_end_signature = 0x06054b50;
inline constexpr std::uint32_t zip64_end_signature = 0x06064b50;
inline constexpr std::uint32_t zip64_locator_signature = 0x07064b50;
inline constexpr std::uint32_t see_zip64 = 0xffffffff;  ///< The real number is in the ZIP64 record.

class zip_reader {
 public:
  struct entry {
    std::string name;
    bool encrypted;
    std::uint64_t method, checksum, stored_size, size, offset;
  };

  explicit zip_reader(shared_bytes file) : file_{std::move(file)} {
    const std::size_t end = find_end_record();
    std::uint64_t count = field(end + 10, 2);
    std::size_t place = field(end + 16, 4);
    if (end >= 20 && field(end - 20, 4) == zip64_locator_signature) {
      const std::size_t end64 = field(end - 12, 8);
      require(field(end64, 4) == zip64_end_signature, "the archive's directory is damaged");
      count = field(end64 + 32, 8);
      place = field(end64 + 48, 8);
    }
    for (; count > 0; --count) place = read_entry(place);
  }

  [[nodiscard]] const std::vector<entry>& entries() const { return entries_; }

  /// A view of the file if the entry is stored as it is.
  [[nodiscard]] shared_bytes contents(const entry& member, zip_codec codec) const {
    constexpr std::uint64_t stored = 0;
    constexpr std::uint64_t deflated = 8;
    constexpr std::uint64_t best_deflate_ratio = 1032;
    require(!member.encrypted, "it is encrypted");
    require(field(member.offset, 4) == zip_local_signature, "the archive's directory is damaged");
    const std::size_t start =
        member.offset + 30 + field(member.offset + 26, 2) + field(member.offset + 28, 2);
    shared_bytes found = file_.slice(start, member.stored_size);
    if (member.method != stored) {
      require(member.method == deflated, "compression method ", member.method, " is not supported");
      require(codec.inflate != nullptr,
              "it is compressed: save it with numpy.savez, or define GRAFT_WITH_ZLIB and link zlib");
      require(member.size / best_deflate_ratio <= member.stored_size, "its size is damaged");
      require_within_limit(member.size <= limits::archive_expansion ||
                               member.size / limits::archive_ratio <= member.stored_size,
                           "it expands from ", member.stored_size, " to ", member.size,
                           " bytes, and past 4 GiB the limit is ", limits::archive_ratio,
                           " times; save it with numpy.savez, or in several files");
      const writable_bytes room = os::allocate_spilled(member.size);
      codec.inflate(found.bytes, room.bytes);
      found = {room.owner, room.bytes};
    }
    require(codec.checksum(found.bytes, 0) == member.checksum, "it is damaged: the checksum does not match");
    return found;
  }

 private:
  [[nodiscard]] std::uint64_t field(std::size_t offset, std::size_t width) const {
    return little_endian(file_.bytes, offset, width);
  }

  [[nodiscard]] std::size_t find_end_record() const {
    constexpr std::size_t record_size = 22;
    constexpr std::size_t longest_comment = 0xffff;
    const std::size_t size = file_.bytes.size();
    require(size > 0, "the file is empty");
    for (std::size_t comment = 0; comment <= longest_comment && record_size + comment <= size; ++comment) {
      const std::size_t place = size - record_size - comment;
      if (field(place, 4) == zip_end_signature && field(place + 20, 2) == comment) return place;
    }
    fail(as_text(file_.bytes).starts_with("PK") ? "the file is truncated" : "not a NumPy .npz file");
  }

  /// Returns the place of the next.
  std::size_t read_entry(std::size_t place) {
    require(field(place, 4) == zip_central_signature, "the archive's directory is damaged");
    const std::size_t name_size = field(place + 28, 2);
    entry found{std::string{as_text(file_.slice(place + 46, name_size).bytes)},
                (field(place + 8, 2) & 1U) != 0,
                field(place + 10, 2),
                field(place + 16, 4),
                field(place + 20, 4),
                field(place + 24, 4),
                field(place + 42, 4)};
    const std::size_t extras_end = place + 46 + name_size + field(place + 30, 2);
    for (std::size_t extra = place + 46 + name_size; extra + 4 <= extras_end;
         extra += 4 + field(extra + 2, 2)) {
      if (field(extra, 2) != 1) continue;
      std::size_t next = extra + 4;
      for (std::uint64_t* number : {&found.size, &found.stored_size, &found.offset}) {
        if (*number == see_zip64) *number = field(std::exchange(next, next + 8), 8);
      }
    }
    entries_.push_back(std::move(found));
    return extras_end + field(place + 32, 2);
  }

  shared_bytes file_;
  std::vector<entry> entries_;
};

/// Writes entries uncompressed, always as ZIP64 and always with the same date.
class zip_writer {
 public:
  using byte_sink = function_ref<void(std::span<const std::byte>)>;

  zip_writer(const std::filesystem::path& path, zip_codec codec) : file_{path}, codec_{codec} {}

  /// `produce` is called twice, because the checksum comes before the contents.
  void add(std::string_view name, function_ref<void(byte_sink)> produce) {
    require(name.size() <= 0xffffU, "an array's name is too long");
    std::uint32_t checksum = 0;
    std::uint64_t size = 0;
    produce([&](std::span<const std::byte> piece) {
      checksum = codec_.checksum(piece, checksum);
      size += piece.size();
    });
    constexpr std::uint64_t utf8_names = 0x800;
    constexpr std::uint64_t first_of_1980 = 0x21;
    const std::string common = record({{version, 2},
                                       {utf8_names, 2},
                                       {0, 4},
                                       {first_of_1980, 2},
                                       {checksum, 4},
                                       {see_zip64, 4},
                                       {see_zip64, 4},
                                       {name.size(), 2}});
    directory_ += text(record({{zip_central_signature, 4}, {version, 2}}), common,
                       record({{28, 2}, {0, 6}, {0, 4}, {see_zip64, 4}}), name,
                       record({{1, 2}, {24, 2}, {size, 8}, {size, 8}, {file_.size(), 8}}));
    file_.write(text(record({{zip_local_signature, 4}}), common, record({{20, 2}}), name,
                     record({{1, 2}, {16, 2}, {size, 8}, {size, 8}})));
    produce([&](std::span<const std::byte> piece) { file_.write(piece); });
    ++count_;
  }

  void commit() {
    const std::uint64_t start = file_.size();
    file_.write(directory_);
    const std::uint64_t end64 = file_.size();
    file_.write(record({{zip64_end_signature, 4},
                        {44, 8},
                        {version, 2},
                        {version, 2},
                        {0, 8},
                        {count_, 8},
                        {count_, 8},
                        {directory_.size(), 8},
                        {start, 8}}));
    file_.write(record({{zip64_locator_signature, 4}, {0, 4}, {end64, 8}, {1, 4}}));
    file_.write(
        record({{zip_end_signature, 4}, {0, 4}, {see_zip64, 4}, {see_zip64, 4}, {see_zip64, 4}, {0, 2}}));
    file_.commit();
  }

 private:
  static constexpr std::uint64_t version = 45;

  /// Each field is a number and its width in bytes.
  static std::string record(std::initializer_list<std::pair<std::uint64_t, std::size_t>> fields) {
    std::string bytes;
    for (const auto& [number, width] : fields) append_little_endian(bytes, number, width);
    return bytes;
  }

  os::output_file file_;
  zip_codec codec_;
  std::string directory_;
  std::uint64_t count_ = 0;
};

}  // namespace graft::data::detail
