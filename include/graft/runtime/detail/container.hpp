#pragma once

#include <graft/core/detail/protobuf.hpp>
#include <graft/core/function_ref.hpp>
#include <graft/runtime/code.hpp>
#include <graft/runtime/detail/checksum.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// The outside of a .graft file: a header, a table of sections, and the sections.
// docs/internals/format.md specifies it.
namespace graft::detail {

inline constexpr std::uint32_t format_version = 1;

struct file_header {
  std::array<char, 8> magic;
  std::uint32_t version;
  std::uint32_t section_count;
  std::uint64_t file_size;
};

struct section_entry {
  static constexpr std::uint32_t essential = 1;  ///< A reader that does not know the section must refuse.

  std::array<char, 4> tag;
  std::uint32_t flags;
  std::uint64_t offset;
  std::uint64_t size;
  std::uint64_t checksum;
};

static_assert(sizeof(file_header) == 24 && sizeof(section_entry) == 32, "these are the file's own bytes");

/// Where the checksum of the header and the table lies.
constexpr std::size_t end_of_table(std::size_t sections) {
  return sizeof(file_header) + sections * sizeof(section_entry);
}

/// The zeros that take `position` to a multiple of `alignment`, which is at most `code::alignment`.
inline std::span<const std::byte> padding(std::size_t position, std::size_t alignment = code::alignment) {
  static constexpr std::array<std::byte, code::alignment> zeros{};
  return std::span{zeros}.first((alignment - position % alignment) % alignment);
}

struct outgoing_section {
  std::string_view tag;
  std::uint32_t flags = 0;
  std::vector<std::span<const std::byte>> pieces;
};

inline void write_container(std::span<const outgoing_section> sections,
                            function_ref<void(std::span<const std::byte>)> write) {
  std::vector<section_entry> table;
  const std::size_t start = end_of_table(sections.size()) + sizeof(std::uint64_t);
  std::size_t end = start;
  for (const outgoing_section& section : sections) {
    section_entry entry{{}, section.flags, end + padding(end).size(), 0, checksum(section.pieces)};
    section.tag.copy(entry.tag.data(), entry.tag.size());
    for (const std::span<const std::byte> piece : section.pieces) entry.size += piece.size();
    end = entry.offset + entry.size;
    table.push_back(entry);
  }
  file_header header{{}, format_version, static_cast<std::uint32_t>(table.size()), end};
  code::file_magic.copy(header.magic.data(), header.magic.size());

  std::string front{protobuf::as_chars(std::as_bytes(std::span{&header, 1}))};
  front += protobuf::as_chars(std::as_bytes(std::span{table}));
  const std::uint64_t seal = xxh64(protobuf::as_bytes(front));
  write(protobuf::as_bytes(front));
  write(std::as_bytes(std::span{&seal, 1}));
  for (std::size_t i = 0; i < sections.size(); ++i) {
    write(padding(i == 0 ? start : table[i - 1].offset + table[i - 1].size));
    for (const std::span<const std::byte> piece : sections[i].pieces) write(piece);
  }
}

struct incoming_section {
  std::string name;  ///< Its tag, made printable.
  bool is_essential = false;
  shared_bytes contents;
};

inline file_header checked_header(std::span<const std::byte> file) {
  const std::string_view start = protobuf::as_chars(file).substr(0, code::file_magic.size());
  require(!file.empty(), "the file is empty");
  require(code::file_magic.starts_with(start), "it is not a Graft program");
  require(file.size() >= sizeof(file_header), "the file is truncated within its header");
  const auto header = read_number<file_header>(file, 0);
  require(header.version <= format_version, "the file has format version ", header.version,
          ", and is newer than this Graft, which reads version ", format_version);
  const std::size_t sealed = end_of_table(header.section_count);
  const bool has_table = file.size() >= sealed + sizeof(std::uint64_t);
  require(header.version != 0 &&
              (has_table ? read_number<std::uint64_t>(file, sealed) == xxh64(file.first(sealed))
                         : file.size() < header.file_size),
          "the file's header is damaged");
  require(file.size() >= header.file_size, "the file is truncated: it has ", file.size(), " of ",
          header.file_size, " bytes");
  require(file.size() == header.file_size, "the file has ", file.size() - header.file_size,
          " bytes too many");
  return header;
}

/// The sections, once every byte of the file has been accounted for.
inline std::vector<incoming_section> read_container(const shared_bytes& file, thread_pool& pool) {
  const file_header header = checked_header(file.bytes);
  std::vector<incoming_section> sections;
  std::size_t end = end_of_table(header.section_count) + sizeof(std::uint64_t);
  for (std::size_t i = 0; i < header.section_count; ++i) {
    const auto entry = read_number<section_entry>(file.bytes, end_of_table(i));
    std::string name;
    for (const char c : entry.tag) name += c >= ' ' && c <= '~' ? c : '?';
    const std::span<const std::byte> gap = padding(end);
    require(entry.offset == end + gap.size() && entry.offset <= file.bytes.size() &&
                entry.size <= file.bytes.size() - entry.offset,
            "the section ", name, " is out of place");
    require(std::equal(gap.begin(), gap.end(), file.bytes.data() + end), "the padding before the section ",
            name, " is damaged");
    sections.push_back(
        {name, (entry.flags & section_entry::essential) != 0, file.slice(entry.offset, entry.size)});
    require(checksum(sections.back().contents.bytes, pool) == entry.checksum, "the section ", name,
            " is damaged: its checksum does not match");
    end = entry.offset + entry.size;
  }
  require(end == file.bytes.size(), "the last ", file.bytes.size() - end, " bytes belong to no section");
  return sections;
}

}  // namespace graft::detail
