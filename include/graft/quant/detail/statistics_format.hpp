#pragma once

#include <graft/core/os/mapped_file.hpp>
#include <graft/core/os/output_file.hpp>
#include <graft/quant/statistics_file.hpp>
#include <graft/runtime/detail/checksum.hpp>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

namespace graft::quant {
namespace detail {

inline constexpr std::string_view statistics_magic{"GRAFTSTA"};
inline constexpr std::uint64_t statistics_version = 1;

class statistics_writer {
 public:
  std::string write(const statistics& all) && {
    out_ = statistics_magic;
    fixed(statistics_version, 4);
    fixed(all.model, 8);
    number(all.samples);
    number(all.tensors.size());
    for (const auto& [name, seen] : all.tensors) {
      number(name.size());
      out_ += name;
      number(seen.non_finite_runs);
      put(seen.values);
      number(seen.channels.size());
      for (const channel_statistics& channel : seen.channels) {
        put(channel.extremes);
        put(channel.sum);
        put(channel.squares);
      }
    }
    fixed(graft::detail::xxh64(std::as_bytes(std::span{out_})), 8);
    return std::move(out_);
  }

 private:
  void fixed(std::uint64_t x, int bytes) {
    for (; bytes > 0; --bytes, x >>= 8U) out_ += static_cast<char>(x);
  }

  void number(std::uint64_t x) {
    for (; x >= 0x80U; x >>= 7U) out_ += static_cast<char>(x | 0x80U);
    out_ += static_cast<char>(x);
  }

  void put(range r) {
    for (const float end : {r.low, r.high}) fixed(std::bit_cast<std::uint32_t>(end), 4);
  }

  void put(const exact_sum& sum) {
    number(sum.is_negative() ? 1 : 0);
    for (const std::uint64_t word : sum.magnitude().words) number(word);
  }

  void put(const histogram& values) {
    put(values.extremes());
    number(values.zeros());
    for (const std::uint64_t count : values.counts()) number(count);
  }

  std::string out_;
};

class statistics_reader {
 public:
  explicit statistics_reader(std::span<const std::byte> file) : rest_{file} {
    require(
        rest_.size() >= statistics_magic.size() && characters(statistics_magic.size()) == statistics_magic,
        "this is not a file of statistics");
    const std::uint64_t version = fixed(4);
    require(version == statistics_version, "the statistics have version ", version,
            ", and this Graft reads version ", statistics_version);
    const std::span<const std::byte> body = take(rest_.size() - std::min<std::size_t>(rest_.size(), 8));
    require(fixed(8) == graft::detail::xxh64(file.first(file.size() - 8)),
            "the file is damaged: its checksum is wrong");
    rest_ = body;
  }

  statistics read() && {
    statistics all{.model = fixed(8), .samples = number()};
    for (std::uint64_t left = number(); left > 0; --left) {
      const auto [entry, is_new] = all.tensors.try_emplace(std::string{characters(number())});
      require(is_new, "the tensor '", entry->first, "' is there twice");
      tensor_statistics& seen = entry->second;
      seen.non_finite_runs = number();
      seen.values = read_histogram();
      for (std::uint64_t channels = number(); channels > 0; --channels)
        seen.channels.push_back({read_range(), read_sum(), read_sum()});
    }
    require(rest_.empty(), "the file goes on after its last tensor");
    return all;
  }

 private:
  std::span<const std::byte> take(std::size_t size) {
    require(size <= rest_.size(), "the file ends too early");
    return std::exchange(rest_, rest_.subspan(size)).first(size);
  }

  std::string_view characters(std::size_t size) {
    return {reinterpret_cast<const char*>(take(size).data()), size};
  }

  std::uint64_t fixed(std::size_t size) {
    const std::span<const std::byte> bytes = take(size);
    std::uint64_t x = 0;
    for (std::size_t i = 0; i < size; ++i) x |= std::to_integer<std::uint64_t>(bytes[i]) << (8 * i);
    return x;
  }

  std::uint64_t number() {
    std::uint64_t x = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const std::uint64_t byte = fixed(1);
      x |= (byte & 0x7fU) << shift;
      if (byte < 0x80U) return x;
    }
    fail("a number is too long");
  }

  range read_range() {
    const auto real = [&] { return std::bit_cast<float>(static_cast<std::uint32_t>(fixed(4))); };
    const range r{real(), real()};
    require(is_finite(r.low) && is_finite(r.high) && r.low <= 0 && r.high >= 0, "the range from ", r.low,
            " to ", r.high, " is impossible");
    return r;
  }

  exact_sum read_sum() {
    const bool negative = number() != 0;
    exact_sum sum;
    for (std::uint64_t& word : sum.words) word = number();
    return negative ? -sum : sum;
  }

  histogram read_histogram() {
    const range extremes = read_range();
    const std::uint64_t zeros = number();
    std::vector<std::uint64_t> counts(histogram::slots);
    for (std::uint64_t& count : counts) count = number();
    histogram values{extremes, zeros, std::span<const std::uint64_t, histogram::slots>{counts}};
    for (const histogram::bin& bin : values.bins())
      require(bin.low <= bin.high, "a bin lies outside its tensor's range");
    return values;
  }

  std::span<const std::byte> rest_;
};

}  // namespace detail

template <class>
std::string to_bytes(const statistics& all) {
  return detail::statistics_writer{}.write(all);
}

template <class>
statistics statistics_from(std::span<const std::byte> bytes) {
  return detail::statistics_reader{bytes}.read();
}

template <class>
std::size_t save(const statistics& all, const std::filesystem::path& path) {
  const std::string bytes = to_bytes(all);
  os::output_file file{path};
  file.write(std::as_bytes(std::span{bytes}));
  file.commit();
  return bytes.size();
}

template <class>
statistics load_statistics(std::span<const std::filesystem::path> paths) {
  statistics merged;
  std::vector<std::uint64_t> seen;
  for (const std::filesystem::path& path : paths) {
    try {
      const shared_bytes file = os::map_file(path);
      statistics part = statistics_from(file.bytes);
      const std::uint64_t hash = graft::detail::xxh64(file.bytes);
      require(part.samples == 0 || std::find(seen.begin(), seen.end(), hash) == seen.end(),
              "an earlier file has the same statistics");
      seen.empty() ? static_cast<void>(merged = std::move(part)) : merged.merge(part);
      seen.push_back(hash);
    } catch (const error& e) {
      throw e.in_stage("reading " + path.string()).of_kind(fault::file);
    }
  }
  merged.source_claim = os::claim_files({paths.begin(), paths.end()});
  return merged;
}

}  // namespace graft::quant
