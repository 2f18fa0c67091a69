#include "mutator.hpp"

#include <graft/core/detail/protobuf.hpp>

#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>

#include <algorithm>
#include <cstring>

namespace graft::fuzz {
namespace {

std::string varint(std::uint64_t number) {
  std::string digits;
  protozero::add_varint_to_buffer(&digits, number);
  return digits;
}

/// None if the bytes are no message.
std::vector<protobuf::field> fields_of(std::string_view proto) {
  std::vector<protobuf::field> found;
  try {
    for (const protobuf::field& f : protobuf::fields{proto}) found.push_back(f);
  } catch (const error&) {
    found.clear();
  }
  return found;
}

}  // namespace

std::uint64_t mutator::awkward_number(std::uint64_t old) {
  const std::uint64_t nudge = below(3) - 1;
  switch (below(6)) {
    case 0: return old + nudge;
    case 1: return nudge;
    case 2: return below(30);
    case 3: return 0 - below(5);
    case 4: return (std::uint64_t{1} << (61 + below(3))) + nudge;
    default: return (std::uint64_t{1} << below(64)) + nudge;
  }
}

void mutator::word(std::string& part) {
  const std::size_t width = one_in(3) ? 4 : 8;
  if (part.size() < width) return;
  char* start = &part[below(part.size() / width) * width];
  std::uint64_t number = 0;
  std::memcpy(&number, start, width);
  number = awkward_number(number);
  std::memcpy(start, &number, width);
}

/// A string, raw data or a run of varints: only the schema knows which.
void mutator::leaf(std::string& part) {
  if (part.empty() || one_in(4)) return bytes(part);
  if (part.size() % 4 == 0 && !one_in(4)) return word(part);
  const std::size_t start = below(part.size());
  part.replace(start, below(4) == 0 ? 0 : 1,
               one_in(6) ? "" : varint(awkward_number(static_cast<std::uint8_t>(part[start]))));
}

std::string mutator::swap_for_spare(std::string_view field, std::size_t place) {
  constexpr std::size_t most_spares = 256;
  constexpr std::size_t longest_spare = 512;
  std::vector<std::string>& spares = spares_[place];
  std::string spare{spares.empty() ? field : spares[below(spares.size())]};
  if (field.size() <= longest_spare)
    (spares.size() < most_spares ? spares.emplace_back() : spares[below(most_spares)]) = field;
  return spare;
}

void mutator::message(std::string& proto, std::size_t place) {
  constexpr std::size_t places = 509;
  const std::vector<protobuf::field> fields = fields_of(proto);
  if (fields.empty() || one_in(40)) return leaf(proto);

  const auto weight = [](const protobuf::field& f) { return 4 + std::min<std::size_t>(f.whole.size(), 100); };
  const protobuf::field* chosen = nullptr;
  std::size_t total = 0;
  for (const protobuf::field& f : fields) {
    total += weight(f);
    if (below(total) < weight(f)) chosen = &f;
  }

  const std::size_t inner_place = (place * 31 + chosen->number) % places;
  const std::string spare = swap_for_spare(chosen->whole, inner_place);
  std::string changed = varint(chosen->number << 3U | static_cast<std::uint32_t>(chosen->wire));
  if (one_in(place == 0 ? 20 : 6)) {
    changed = one_in(3) ? "" : one_in(2) ? spare : std::string{chosen->whole} + spare;
  } else if (chosen->wire == protobuf::field::wire_type::varint) {
    changed += varint(awkward_number(chosen->varint));
  } else if (std::string payload{chosen->payload};
             chosen->wire == protobuf::field::wire_type::length_delimited) {
    message(payload, inner_place);
    changed += varint(payload.size()) + payload;
  } else {
    word(payload);
    changed += payload;
  }
  proto.replace(to_size(chosen->whole.data() - proto.data()), chosen->whole.size(), changed);
}

}  // namespace graft::fuzz
