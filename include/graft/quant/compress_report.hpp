#pragma once

#include <graft/core/readable_size.hpp>
#include <graft/measure/comparison.hpp>
#include <graft/measure/verdict.hpp>
#include <graft/pattern/rewrite_options.hpp>
#include <graft/weights/report.hpp>

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

namespace graft {

/// The step and the errors are those of a compressed tensor, whose outcome is `quantized`.
struct compressed_tensor : weights::tensor_report {
  std::optional<double> step = std::nullopt;  ///< The finest, if its inputs have their own.
  /// ‖error‖ / ‖weight‖, on average over the channels along `axis`.
  std::optional<double> error = std::nullopt;

  /// With its tables.
  [[nodiscard]] double bits_per_weight() const {
    return bytes_after == 0
               ? 0
               : 8 * static_cast<double>(bytes_after) / static_cast<double>(element_count(shape));
  }
};

/// What `compress` did to each weight, and what its check found.
struct compress_report {
  rewrite_report rewrites = {};
  std::vector<compressed_tensor> tensors = {};
  std::size_t bytes_before = 0;  ///< Of the model's files, or of its tensors if it came from none.
  std::size_t bytes_after = 0;   ///< Of the program's file.
  /// If the rounding was fitted to some samples: the worst output on the others, which alone `moved` is from.
  std::optional<double> held_out_sqnr = std::nullopt;
  /// Empty if the check was switched off.
  std::optional<comparison> moved = std::nullopt;
  /// Never a failure, which is an error instead. It may well be "not checked".
  verdict check = {.unchecked = {"the check was switched off"}};

  [[nodiscard]] double ratio() const {
    return static_cast<double>(bytes_before) / static_cast<double>(bytes_after);
  }

  /// Over the compressed tensors; 0 if there are none.
  [[nodiscard]] double bits_per_weight() const {
    double bits = 0;
    double count = 0;
    for (const compressed_tensor& t : tensors) {
      if (!t.step) continue;
      bits += 8 * static_cast<double>(t.bytes_after);
      count += static_cast<double>(element_count(t.shape));
    }
    return count > 0 ? bits / count : 0;
  }
};

/// Each line ends in a newline.
inline std::string to_string(const compress_report& report) {
  using detail::with_decimals;
  std::size_t compressed = 0;
  std::string lines;
  for (const compressed_tensor& t : report.tensors) {
    compressed += t.error ? 1U : 0U;
    lines += text(
        "  ", weights::label_of(t), ": ",
        t.error ? text(with_decimals(t.bits_per_weight(), 2), " bits, error ", with_decimals(*t.error, 4))
                : weights::why_not_rounded(t),
        '\n');
  }
  std::string out =
      text(report.rewrites, "Compressed ", compressed, " of ", report.tensors.size(), " tensors to ",
           with_decimals(report.bits_per_weight(), 2), " bits a weight\n", lines,
           "Size: ", readable_size(report.bytes_before), " -> ", readable_size(report.bytes_after), " (",
           with_decimals(report.ratio(), 2), " to 1)\n");
  if (report.held_out_sqnr)
    out += text("On the held-out samples: ", detail::decibels(*report.held_out_sqnr), '\n');
  if (!report.moved) return text(out, "not checked: ", report.check.unchecked[0], '\n');
  return text(out, *report.moved, "Check: ", report.check.explained(), '\n');
}

}  // namespace graft
