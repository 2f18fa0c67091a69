#pragma once

#include <graft/core/readable_size.hpp>
#include <graft/report/detail/figures.hpp>
#include <graft/report/detail/findings.hpp>
#include <graft/report/detail/html.hpp>
#include <graft/report/detail/widgets.hpp>

#include <algorithm>
#include <cstddef>
#include <vector>

namespace graft::page::detail {

inline html tensor_table(const std::vector<tensor_row>& tensors) {
  const bool has_sqnr =
      std::any_of(tensors.begin(), tensors.end(), [](const tensor_row& t) { return t.sqnr.has_value(); });
  double most_bits = 0;
  for (const tensor_row& t : tensors) most_bits = std::max(most_bits, t.bits());
  html rows;
  for (const tensor_row& t : tensors) {
    html cells{element("td.name", name_of(t.name)),
               element("td.wide.shape", text(t.shape)),
               element("td.wide.remark", t.storage),
               element("td.number", readable_size(t.bytes)),
               element("td.number", with_places(t.bits(), 2)),
               element("td.wide", bar(t.bits(), most_bits, "after"))};
    // A weight's error is no output's, so none is marked as low.
    if (has_sqnr) cells += element("td.number", t.sqnr ? as_decibels(*t.sqnr) : "");
    rows += element("tr", cells);
  }
  return table_of(
      {element("th", "Tensor"), element("th.wide", "Shape"), element("th.wide.remark", "Stored as"),
       element("th.number", "Size"), element("th.number", "Bits"), element("th.wide"),
       has_sqnr ? element("th.number", "SQNR") : html{}},
      rows);
}

inline html tensor_section(const findings& found) {
  constexpr std::size_t most_unfolded = 24;
  constexpr std::size_t largest_shown = 12;
  const auto section = [](const html& content) {
    return titled_section("tensors", "Bits per tensor", content);
  };
  const std::vector<tensor_row>& all = found.tensors;
  if (all.empty()) return section(element("p", {name_of(found.after.path), " stores no weights."}));

  tensor_row whole{.name = {}, .shape = {0}};
  for (const tensor_row& t : all) {
    whole.shape[0] += to_int(element_count(t.shape));
    whole.bytes += t.bytes;
  }
  const html overview{text(counted(to_size(whole.shape[0]), "weight"), " in ", counted(all.size(), "tensor"),
                           " take ", readable_size(whole.bytes), ": "),
                      element("b", with_places(whole.bits(), 2) + " bits each"),
                      ", with their scales and tables."};
  if (all.size() <= most_unfolded) return section({element("p", overview), tensor_table(all)});

  std::vector<tensor_row> largest = all;
  std::stable_sort(largest.begin(), largest.end(),
                   [](const tensor_row& a, const tensor_row& b) { return a.bytes > b.bytes; });
  largest.erase(largest.begin() + largest_shown, largest.end());
  return section({element("p", {overview, " These are the largest."}), tensor_table(largest),
                  folded(text("Table of ", counted(all.size(), "tensor")), tensor_table(all))});
}

}  // namespace graft::page::detail
