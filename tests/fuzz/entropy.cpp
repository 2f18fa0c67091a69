// A file is the number of values, in 4 bytes, and then a stream.
#include <graft/codec/weight_stream.hpp>
#include <graft/core/detail/protobuf.hpp>

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "target.hpp"

namespace graft::fuzz {
namespace {

constexpr std::size_t stream_start = sizeof(std::uint32_t);
constexpr std::size_t seal_size = sizeof(std::uint64_t);

std::size_t read_count(entropy::detail::byte_reader& file) {
  const auto count = entropy::detail::load<std::uint32_t>(file.take(stream_start).data());
  require(count <= 3 * entropy::detail::code_layout::chunk_size, "there are too many values");
  return count;
}

void consume_stream(const shared_bytes& file) {
  entropy::detail::byte_reader in{file.bytes};
  std::vector<float> values(read_count(in));
  entropy::decode_weight(file.bytes.subspan(stream_start), values, thread_pool::serial());
}

/// Sets the checksum of the stream that goes from `start` to the end.
void reseal_stream(std::string& bytes, std::size_t start) {
  if (bytes.size() < start + seal_size) return;
  const std::uint64_t sum = entropy::detail::checksum(protobuf::as_bytes(bytes).subspan(start + seal_size));
  std::memcpy(&bytes[start], &sum, sizeof sum);
}

/// The part of the file that is one side of the weight's thin product. Empty if it has none.
std::string_view factor_in(const std::string& file, bool left) try {
  entropy::detail::byte_reader in{protobuf::as_bytes(file)};
  const std::size_t count = read_count(in);
  in.take(seal_size);
  const entropy::thin_product added = entropy::detail::weight_header::read(in, count).added;
  if (added.rank == 0) return {};
  return protobuf::as_chars((left ? added.left : added.right).bytes());
} catch (const error&) {
  return {};
}

/// A factor is a stream within the stream, with a checksum of its own.
void mutate_stream(std::string& file, mutator& change) {
  const std::string_view factor = factor_in(file, change.one_in(2));
  if (factor.empty() || change.one_in(2)) {
    change.bytes(file);
  } else {
    std::string changed{factor};
    change.bytes(changed);
    changed.resize(factor.size());
    reseal_stream(changed, 0);
    file.replace(to_size(factor.data() - file.data()), factor.size(), changed);
  }
  if (!change.one_in(100)) reseal_stream(file, stream_start);
}

}  // namespace

const target entropy_target{"entropy", consume_stream, mutate_stream};

}  // namespace graft::fuzz
