#include <graft/core/detail/protobuf.hpp>
#include <graft/data/detail/zip.hpp>
#include <graft/data/npy.hpp>
#include <graft/data/samples.hpp>

#include <cstdint>
#include <cstring>
#include <fstream>
#include <optional>

#include "support/scratch_folder.hpp"
#include "target.hpp"

namespace graft::fuzz {
namespace {

/// The header is text, in which libFuzzer would seldom find a large number.
void mutate_array(std::string& file, mutator& change) {
  const std::size_t digit = file.find_first_of("0123456789", change.below(file.size() + 1));
  const std::size_t padding = file.find("  ", digit);
  if (padding == std::string::npos || !change.one_in(4)) return change.bytes(file);
  const std::string number = text(std::uint64_t{1} << change.below(64));
  file.erase(padding, number.size() - 1).replace(digit, 1, number);
}

void consume_array(const shared_bytes& file) {
  static_cast<void>(data::read_npy(file).converted(element_type::float32));
}

/// Also cuts and converts the arrays, for a model of one input and for a model of two.
void consume_archive(const shared_bytes& file) {
  const data::detail::zip_reader archive{file};
  for (const data::detail::zip_reader::entry& member : archive.entries())
    consume_array(archive.contents(member, data::detail::available_codec));

  static const test::scratch_folder folder;
  const std::filesystem::path path = folder / "samples.npz";
  std::ofstream{path, std::ios::binary} << protobuf::as_chars(file.bytes);
  model_interface ports{{{"x", element_type::float32, symbolic_shape{"batch", 2, 3}}}, {}};
  if (archive.entries().size() > 1)
    ports.inputs.push_back({"n", element_type::int64, symbolic_shape{"batch"}});
  const sample_source::reader read = data::open_samples(path, ports, {.calibration = true}).read();
  for (int left = 20; left > 0 && read();) --left;
}

/// Sets the checksums of the members that are not compressed.
void reseal_archive(std::string& file) {
  const std::span<const std::byte> bytes = protobuf::as_bytes(file);
  const data::detail::zip_reader archive{{nullptr, bytes}};
  std::size_t record = 0;
  for (const data::detail::zip_reader::entry& member : archive.entries()) {
    record = file.find("PK\1\2", record + 1);
    const auto field = [&](std::size_t offset) {
      return data::detail::little_endian(bytes, member.offset + offset, 2);
    };
    const shared_bytes stored =
        shared_bytes{nullptr, bytes}.slice(member.offset + 30 + field(26) + field(28), member.stored_size);
    const std::uint32_t sum = data::detail::zip_checksum(stored.bytes, 0);
    if (member.method == 0 && record < file.size() - 20) std::memcpy(&file[record + 16], &sum, sizeof sum);
  }
}

void mutate_archive(std::string& file, mutator& change) {
  mutate_array(file, change);
  try {
    reseal_archive(file);
  } catch (const error&) {
    return;  // The damage is in front of the checksums.
  }
}

}  // namespace

const target npy_target{"npy", consume_array, mutate_array};
const target npz_target{"npz", consume_archive, mutate_archive};

}  // namespace graft::fuzz
