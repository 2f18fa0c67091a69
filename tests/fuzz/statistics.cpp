#include <graft/core/detail/protobuf.hpp>
#include <graft/quant/calibrators.hpp>
#include <graft/quant/statistics_file.hpp>
#include <graft/runtime/detail/checksum.hpp>

#include <algorithm>
#include <cstring>
#include <initializer_list>

#include "target.hpp"

namespace graft::fuzz {
namespace {

void consume_statistics(const shared_bytes& file) {
  const quant::statistics read = quant::statistics_from(file.bytes);
  const std::string written = to_bytes(read);
  insist(to_bytes(quant::statistics_from(protobuf::as_bytes(written))) == written,
         "statistics survive a file");
  for (const auto& [name, seen] : read.tensors) {
    for (const quant::calibrator& choose : std::initializer_list<quant::calibrator>{
             quant::min_max{}, quant::percentile{}, quant::entropy{}, quant::least_error{}})
      static_cast<void>(choose(seen.values, {}));
  }
  quant::statistics merged = read;
  merged.merge(read);
}

/// Most of a file is empty bins, so this prefers its two ends.
void mutate_statistics(std::string& file, mutator& change) {
  const std::size_t size = std::min<std::size_t>(file.size(), 64);
  const std::size_t last = file.size() - size;
  const std::size_t start = change.one_in(3) ? 0 : change.one_in(2) ? last : change.below(last + 1);
  std::string part = file.substr(start, size);
  change.bytes(part);
  if (!change.one_in(4)) part.resize(size);
  file.replace(start, size, part);

  if (file.size() < sizeof(std::uint64_t) || change.one_in(100)) return;
  const std::size_t sealed = file.size() - sizeof(std::uint64_t);
  const std::uint64_t seal = detail::xxh64(protobuf::as_bytes(file).first(sealed));
  std::memcpy(&file[sealed], &seal, sizeof seal);
}

}  // namespace

const target statistics_target{"statistics", consume_statistics, mutate_statistics};

}  // namespace graft::fuzz
