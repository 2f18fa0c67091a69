// A file is the number of values, in 4 bytes, and then a stream.
#include <graft/core/protobuf.hpp>
#include <graft/ops/entropy/weight_stream.hpp>

#include <cstdint>
#include <cstring>
#include <vector>

#include "target.hpp"

namespace graft::fuzz {
namespace {

constexpr std::size_t stream_start = sizeof(std::uint32_t);

void consume_stream(const shared_bytes& file) {
  const auto count = entropy::detail::load<std::uint32_t>(file.slice(0, stream_start).bytes.data());
  require(count <= 3 * entropy::detail::code_layout::chunk_size, "there are too many values");
  std::vector<float> values(count);
  entropy::decode_weight(file.bytes.subspan(stream_start), values, thread_pool::serial());
}

void mutate_stream(std::string& file, mutator& change) {
  constexpr std::size_t contents_start = stream_start + sizeof(std::uint64_t);
  change.bytes(file);
  if (file.size() < contents_start || change.one_in(100)) return;
  const std::uint64_t sum = entropy::detail::checksum(protobuf::as_bytes(file).subspan(contents_start));
  std::memcpy(&file[stream_start], &sum, sizeof sum);
}

}  // namespace

const target entropy_target{"entropy", consume_stream, mutate_stream};

}  // namespace graft::fuzz
