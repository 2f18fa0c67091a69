#pragma once

#include <graft/compile.hpp>
#include <graft/compress.hpp>
#include <graft/quant/detail/compressor.hpp>

#include <utility>

namespace graft {

template <class Lazy>
compress_result compress(const model& m, const compress_options& options) try {
  quant::detail::require_usable(options);
  auto [compressed, report] = quant::detail::compressor<Lazy>{m, options}.run(
      [&](const program& p, const compare_options& samples) { return check_program(m, p, samples).moved; });
  return {std::move(compressed), std::move(report)};
} catch (const error& e) {
  throw e.stage().empty() ? e.in_stage("compressing") : e;
}

}  // namespace graft
