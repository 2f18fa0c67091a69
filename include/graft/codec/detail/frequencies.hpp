#pragma once

#include <graft/codec/detail/bytes.hpp>
#include <graft/codec/detail/tokens.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

namespace graft::entropy::detail {

using histogram = std::array<std::uint64_t, token_count>;

/// For each context, the tokens' shares of 2^precision. A context that never occurs has none.
struct frequency_tables {
  static constexpr std::uint32_t least_precision = std::bit_width(token_count);
  static constexpr std::uint32_t most_precision = 18;

  std::uint32_t precision = least_precision;
  std::vector<std::vector<std::uint32_t>> contexts = {};

  void write(byte_writer& out) const {
    out.number(precision - least_precision);
    for (const std::vector<std::uint32_t>& shares : contexts) {
      out.number(shares.size());
      for (const std::uint32_t share : shares) out.number(share);
    }
  }

  static frequency_tables read(byte_reader& in, std::size_t context_count) {
    frequency_tables tables;
    tables.precision += static_cast<std::uint32_t>(in.number(most_precision - least_precision));
    tables.contexts.resize(context_count);
    const std::uint32_t whole = 1U << tables.precision;
    for (std::vector<std::uint32_t>& shares : tables.contexts) {
      shares.resize(in.number(token_count));
      for (std::uint32_t& share : shares) share = static_cast<std::uint32_t>(in.number(whole));
      require_intact(shares.empty() || std::accumulate(shares.begin(), shares.end(), 0U) == whole,
                     "its frequencies do not add up");
    }
    return tables;
  }
};

/// Serves the rarest tokens first, so that all the others pay in proportion for rounding those up to 1.
inline std::vector<std::uint32_t> share_out(const histogram& counts, std::uint32_t precision) {
  std::vector<std::pair<std::uint64_t, std::size_t>> present;
  double unserved = 0;
  for (std::size_t token = 0; token < token_count; ++token) {
    if (counts[token] > 0) present.emplace_back(counts[token], token);
    unserved += static_cast<double>(counts[token]);
  }
  std::vector<std::uint32_t> shares(present.empty() ? 0 : present.back().second + 1);
  std::sort(present.begin(), present.end());
  std::uint32_t left = 1U << precision;
  for (const auto& [count, token] : present) {
    const double fair = static_cast<double>(count) / unserved * left;
    shares[token] = std::max(1U, static_cast<std::uint32_t>(std::lround(fair)));
    left -= shares[token];
    unserved -= static_cast<double>(count);
  }
  return shares;
}

struct fitted_tables {
  frequency_tables tables;
  double bits = 0;  ///< What the tables take, and the codes with them.
};

inline fitted_tables fit_tables(std::span<const histogram> contexts, std::uint32_t precision) {
  fitted_tables fit{{precision}};
  for (const histogram& counts : contexts) {
    const std::vector<std::uint32_t>& shares = fit.tables.contexts.emplace_back(share_out(counts, precision));
    for (std::uint32_t token = 0; token < shares.size(); ++token) {
      if (shares[token] == 0) continue;
      const double each = precision + plain_bits_of(token) - std::log2(shares[token]);
      fit.bits += each * static_cast<double>(counts[token]);
    }
  }
  byte_writer written;
  fit.tables.write(written);
  fit.bits += 8 * static_cast<double>(written.size());
  return fit;
}

/// Coarser tables decode faster, so a finer one has to earn its place.
inline fitted_tables fit_tables(std::span<const histogram> contexts) {
  constexpr double worthwhile = 0.999;
  fitted_tables best = fit_tables(contexts, frequency_tables::least_precision);
  while (best.tables.precision < frequency_tables::most_precision) {
    fitted_tables finer = fit_tables(contexts, best.tables.precision + 1);
    if (finer.bits >= worthwhile * best.bits) break;
    best = std::move(finer);
  }
  return best;
}

}  // namespace graft::entropy::detail
