#pragma once

#include <graft/quant/compress_report.hpp>
#include <graft/quantize.hpp>
#include <graft/report/detail/figures.hpp>
#include <graft/report/detail/measurements.hpp>
#include <graft/report/detail/privacy.hpp>
#include <graft/report/detail/tensor_rows.hpp>
#include <graft/report/detail/whole_page.hpp>
#include <graft/report/page.hpp>

#include <filesystem>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace graft::page {
namespace detail {

/// What a page can say at once, and what it has to run for the rest.
struct material {
  findings found;
  model_or_program before;
  model_or_program after;
  model_or_program inner_reference;  ///< What the layers of `after` are compared with.
  compare_options how;
  layer_options layers = {};
  bool has_tensors = true;  ///< Otherwise they are read from `after`.
};

inline draft draft_of(material all) { return {std::make_shared<const material>(std::move(all))}; }

inline std::string file_name(const subject& side) {
  return shortened(std::filesystem::path{side.path}.filename().string(), 48);
}

/// That of the file that it was opened from, which another version may have written, or else of a new one.
inline std::size_t file_size_of(const program& p, const std::string& path) {
  std::error_code absent;
  const std::size_t size = std::filesystem::file_size(path, absent);
  return absent ? file_size(p) : size;
}

inline std::size_t bytes_of(const subject& side) {
  const model* onnx = std::get_if<model>(&side.contents);
  return onnx != nullptr ? onnx->source_bytes : file_size_of(std::get<program>(side.contents), side.path);
}

/// Makes the runs of the page, unless the check has shown that they cannot be made.
inline void measure(findings& found, const material& all, const extensions& own) {
  if (!found.moved.breakdown.empty() || found.moved.runs.count == 0) {
    found.speed.why_not_run = found.inside.why_not_run =
        found.moved.breakdown.empty() ? found.moved.why_not_run : "the second model fails";
    return;
  }
  found.speed = time_both(all.before, all.after, own, all.how);
  found.inside = look_inside(all.inner_reference, all.after, own, all.how, all.layers);
}

inline std::string method_of(const quantize_report& report) {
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
inline std::vector<tensor_row> quantized_rows(const quantize_report& report, const model& quantized) {
  std::vector<tensor_row> reported;
  std::set<std::string> names;
  for (const weights::tensor_report& t : report.tensors) {
    names.insert({t.name, t.name + "_codes"});
    reported.push_back(
        row_of(t, text(t.bits.value_or(report.bits), "-bit codes, ",
                       t.block != 0 ? text("blocks of ", t.block)
                                    : counted(t.axis ? to_size(t.shape[*t.axis]) : 1, "scale"))));
    if (const auto* table =
            t.what == weights::outcome::tied ? find_named(report.tensors, t.tied_to) : nullptr)
      reported.back().sqnr = table->sqnr;
  }
  std::vector<tensor_row> rows = report.activations ? rows_of(quantized) : std::vector<tensor_row>{};
  std::erase_if(rows, [&](const tensor_row& row) { return names.contains(row.name); });
  for (tensor_row& row : rows) {
    const auto known = report.layer_weight_sqnr.find(weight_behind(row.name));
    row.sqnr = known != report.layer_weight_sqnr.end() ? known->second : unrounded;
  }
  rows.insert(rows.end(), reported.begin(), reported.end());
  return rows;
}

}  // namespace detail

template <class>
draft of_quantizing(const subject& before, const subject& after, std::size_t bytes_written,
                    const quantize_report& report, const model& unrounded, const compare_options& how) {
  using namespace detail;
  findings found{.title = "Quantizing " + file_name(before),
                 .method = method_of(report),
                 .before = {"Before", before.path, bytes_of(before)},
                 .after = {"After", after.path, bytes_written},
                 .moved = report.moved.value_or(comparison{}),
                 .check = report.check,
                 .tensors = quantized_rows(report, std::get<model>(after.contents))};
  found.offers_exclusion = true;
  found.offers_more_bits = report.bits < 8;
  if (report.mode == quantize_mode::static_activations) {
    found.samples_note = report.activations->held_out ? "Calibration did not see these samples."
                                                      : "Calibration saw the same sample.";
  }
  return draft_of(
      {std::move(found), before.contents, after.contents, unrounded, how, {.allow_rescaling = false}});
}

template <class>
draft of_compressing(const subject& before, const subject& after, const compress_report& report,
                     const compare_options& how) {
  using namespace detail;
  findings found{.title = "Compressing " + file_name(before),
                 .method =
                     "The weights are rounded and entropy coded. They are decoded at load, and the "
                     "arithmetic is still in float.",
                 .before = {"Before", before.path, report.bytes_before},
                 .after = {"After", after.path, report.bytes_after},
                 .moved = report.moved.value_or(comparison{}),
                 .check = report.check};
  found.offers_exclusion = true;
  if (report.held_out_sqnr)
    found.samples_note = text("On the held-out samples alone: ", as_decibels(*report.held_out_sqnr), '.');
  for (const compressed_tensor& t : report.tensors)
    found.tensors.push_back(row_of(t, "steps of " + roughly(t.step.value_or(0))));
  return draft_of(
      {std::move(found), before.contents, after.contents, before.contents, how, {.allow_rescaling = false}});
}

template <class>
draft of_comparing(const subject& first, const subject& second, const comparison& moved, const verdict& check,
                   const compare_options& how) {
  using namespace detail;
  findings found{.title = text("Comparing ", file_name(first), " with ", file_name(second)),
                 .method = "B is measured against A.",
                 .before = {"A", first.path, bytes_of(first)},
                 .after = {"B", second.path, bytes_of(second)},
                 .moved = moved,
                 .check = check};
  return draft_of({std::move(found), first.contents, second.contents, first.contents, how, {}, false});
}

template <class>
std::string to_html(const draft& page, const options& chosen) {
  const detail::material& all = *page.material;
  detail::findings found = all.found;
  if (found.moved.runs.count == 0 && found.moved.why_not_run.empty() && found.moved.breakdown.empty())
    found.moved.why_not_run = chosen.why_no_check;
  if (!all.has_tensors) {
    const model* onnx = std::get_if<model>(&all.after);
    found.tensors = onnx != nullptr ? detail::rows_of(*onnx)
                                    : detail::rows_of(std::get<program>(all.after), chosen.own.operators);
  }
  detail::measure(found, all, chosen.own);
  found.transcript = chosen.transcript;
  found.maker = chosen.maker;
  std::vector<std::string> paths = chosen.private_paths;
  paths.insert(paths.end(), {found.before.path, found.after.path});
  detail::drop_folders(found, std::move(paths));
  return detail::whole_page(found);
}

}  // namespace graft::page
