#include "gather.hpp"

#include <graft/quant/compress_report.hpp>
#include <graft/quantize.hpp>

#include <filesystem>
#include <set>

#include "figures.hpp"
#include "html.hpp"
#include "tensor_rows.hpp"

namespace graft::cli::page {
namespace {

std::string file_name(const subject& side) {
  return shortened(std::filesystem::path{side.path}.filename().string(), 48);
}

std::size_t bytes_of(const subject& side) {
  const model* onnx = std::get_if<model>(&side.contents);
  return onnx != nullptr ? onnx->source_bytes : std::filesystem::file_size(side.path);
}

/// Makes the runs of the page, unless the check has shown that they cannot be made.
void measure(findings& found, const subject& before, const model_or_program& inner_reference,
             const subject& after, const compare_options& how, const layer_options& options) {
  if (!found.moved.breakdown.empty() || found.moved.runs.count == 0) {
    found.speed.obstacle = found.inside.obstacle =
        found.moved.breakdown.empty() ? found.moved.obstacle : "the second model fails";
    return;
  }
  found.speed = time_both(before.contents, after.contents, how);
  found.inside = look_inside(inner_reference, after.contents, how, options);
}

comparison or_switched_off(const std::optional<comparison>& moved) {
  return moved.value_or(comparison{.obstacle = "--no-check keeps the model from being run"});
}

std::string method_of(const quantize_report& report) {
  if (!report.activations)
    return text("The weights have ", report.bits, " bits, and the arithmetic is still in float.");
  const quant::report& done = *report.activations;
  const auto products = std::count_if(done.nodes.begin(), done.nodes.end(),
                                      [](const quant::node_report& n) { return n.is_product; });
  return text(done.integer_products(), " of ", products,
              " convolutions and matrix products run as integers, ",
              done.calibrator.empty() ? "and find their ranges on each run."
                                      : text("calibrated by ", done.calibrator, " on ",
                                             counted(done.calibration_samples, "sample"), '.'));
}

/// The report leaves out the weights of integer layers, so those come from the model.
std::vector<tensor_row> quantized_rows(const quantize_report& report, const model& quantized) {
  std::vector<tensor_row> reported;
  std::set<std::string> names;
  for (const weights::tensor_report& t : report.tensors) {
    names.insert({t.name, t.name + "_codes"});
    reported.push_back(
        row_of(t, text(t.bits.value_or(report.bits), "-bit codes, ",
                       t.block != 0 ? text("blocks of ", t.block)
                                    : counted(t.axis ? to_size(t.shape[*t.axis]) : 1, "scale"))));
  }
  std::vector<tensor_row> rows = report.activations ? rows_of(quantized) : std::vector<tensor_row>{};
  std::erase_if(rows, [&](const tensor_row& row) { return names.contains(row.name); });
  rows.insert(rows.end(), reported.begin(), reported.end());
  return rows;
}

}  // namespace

findings of_quantizing(const subject& before, const subject& after, std::size_t bytes_written,
                       const quantize_report& report, const model& unrounded, const compare_options& how) {
  findings found{.title = "Quantizing " + file_name(before),
                 .method = method_of(report),
                 .before = {"Before", before.path, bytes_of(before)},
                 .after = {"After", after.path, bytes_written},
                 .moved = or_switched_off(report.moved),
                 .check = report.check,
                 .tensors = quantized_rows(report, std::get<model>(after.contents))};
  if (report.mode == quantize_mode::static_activations) {
    found.samples_note = report.activations->held_out ? "Calibration did not see these samples."
                                                      : "Calibration saw the same sample.";
  }
  measure(found, before, unrounded, after, how, {.allow_rescaling = false});
  return found;
}

findings of_compressing(const subject& before, const subject& after, const compress_report& report,
                        const compare_options& how) {
  findings found{.title = "Compressing " + file_name(before),
                 .method =
                     "The weights are rounded and entropy coded. They are decoded at load, and the "
                     "arithmetic is still in float.",
                 .before = {"Before", before.path, report.bytes_before},
                 .after = {"After", after.path, report.bytes_after},
                 .moved = or_switched_off(report.moved),
                 .check = report.check};
  if (report.held_out_sqnr)
    found.samples_note = text("On the held-out samples alone: ", as_decibels(*report.held_out_sqnr), '.');
  for (const compressed_tensor& t : report.tensors)
    found.tensors.push_back(row_of(t, "steps of " + roughly(t.step.value_or(0))));
  measure(found, before, before.contents, after, how, {.allow_rescaling = false});
  return found;
}

findings of_comparing(const subject& first, const subject& second, const comparison& moved,
                      const verdict& check, const compare_options& how) {
  findings found{
      .title = text("Comparing ", file_name(first), " with ", file_name(second)),
      .method = "B is measured against A.",
      .before = {"A", first.path, bytes_of(first)},
      .after = {"B", second.path, bytes_of(second)},
      .moved = moved,
      .check = check,
      .tensors = std::visit([](const auto& contents) { return rows_of(contents); }, second.contents)};
  measure(found, first, first.contents, second, how, {});
  return found;
}

}  // namespace graft::cli::page
