#pragma once

#include <graft/core/readable_size.hpp>
#include <graft/report/detail/figures.hpp>
#include <graft/report/detail/findings.hpp>
#include <graft/report/detail/html.hpp>
#include <graft/report/detail/widgets.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace graft::page::detail {

inline html listed(const std::vector<std::string>& reasons, std::string_view lead = {}) {
  constexpr std::size_t most = 5;
  html items;
  for (std::size_t i = 0; i < std::min(reasons.size(), most); ++i)
    items += element("li", {lead, shortened(reasons[i], 240)});
  if (reasons.size() > most) items += element("li", text("and ", reasons.size() - most, " more"));
  return items;
}

inline html verdict_banner(const findings& found) {
  const verdict& check = found.check;
  const auto banner = [&](std::string_view tag, std::string_view headline, std::string_view meaning = {}) {
    const html reasons{listed(check.failures), listed(check.warnings),
                       listed(check.unchecked, "not checked: ")};
    return element(tag,
                   {element("strong", headline), meaning.empty() ? html{} : element("p", meaning),
                    reasons.markup().empty() ? html{} : element("ul", reasons)},
                   {{"id", "verdict"}});
  };
  if (check.failed())
    return banner("section.verdict.failed", "Failed",
                  "The second model breaks, or misses the bound that was asked for.");
  if (check.degraded()) {
    return banner("section.verdict.doubtful", "Degraded",
                  "The model runs, but its answers moved enough to matter. Try it on your own task, or spare "
                  "the worst layers below.");
  }
  if (!check.passed()) {
    return banner("section.verdict.doubtful", "Not checked",
                  "Nothing was found wrong, but the runs do not show that the answers stayed close.");
  }
  const std::string bound =
      found.moved.divergence()
          ? text("the predictions stayed within a KL divergence of ", worrying_divergence)
          : text("the outputs stayed over ", worrying_sqnr, " dB, or over the bound that was asked for");
  return banner("section.verdict.passed", "Passed",
                text("In ", counted(found.moved.runs.count, "run"), ' ', bound,
                     ". No output changed its shape or gained a NaN or an infinity. That holds for inputs "
                     "like these samples."));
}

inline html tile(std::string_view id, std::string_view title, std::string_view headline, const html& detail) {
  return element("div.tile", {element("h2", title), element("p.headline", headline), detail},
                 {{"id", std::string{id}}});
}

inline html missing_tile(std::string_view id, std::string_view title, std::string_view reason) {
  return tile(id, title, "Not measured", element("p.quiet", {"Because ", reason, "."}));
}

/// Of figures for which less is better.
inline std::string change(double before, double after, std::string_view better, std::string_view worse) {
  constexpr double noticeable = 1.05;
  if (before <= 0 || after <= 0 || std::max(before, after) < noticeable * std::min(before, after))
    return "About the same";
  return text(with_places(std::max(before, after) / std::min(before, after), 2), "× ",
              after < before ? better : worse);
}

inline html paired_bars(const findings& found, double before, double after, std::string (*spell)(double)) {
  const auto row = [&](const model_file& side, double figure, std::string_view kind) {
    return html{element("span", side.role), bar(figure, std::max(before, after), kind),
                element("span.number", spell(figure))};
  };
  return element("div.pair", {row(found.before, before, "before"), row(found.after, after, "after")});
}

inline html size_tile(const findings& found) {
  const auto before = static_cast<double>(found.before.bytes);
  const auto after = static_cast<double>(found.after.bytes);
  return tile("size", "Size", change(before, after, "smaller", "larger"),
              paired_bars(found, before, after,
                          [](double bytes) { return readable_size(static_cast<std::size_t>(bytes)); }));
}

inline html speed_tile(const findings& found) {
  const speeds& speed = found.speed;
  if (!speed.why_not_run.empty()) return missing_tile("speed", "Speed", speed.why_not_run);
  return tile(
      "speed", "Speed", change(speed.before_ms, speed.after_ms, "faster", "slower"),
      {paired_bars(found, speed.before_ms, speed.after_ms, [](double ms) { return roughly(ms) + " ms"; }),
       element("p.quiet", speed.conditions)});
}

/// Rounded down, so that 100% means all.
inline std::string equal_share(const output_error& output) {
  return with_places(std::floor(output.equal_fraction() * 1e4) / 100, 2) + "% equal";
}

inline html accuracy_tile(const findings& found) {
  const auto missing = [](std::string_view reason) { return missing_tile("accuracy", "Accuracy", reason); };
  const auto figure = [&](std::string_view headline, std::string_view what, const output_error& output) {
    const std::string task = to_string(output.task);
    return tile("accuracy", "Accuracy", headline,
                element("p.quiet", {what, name_of(output.name),
                                    text(", over ", counted(found.moved.runs.count, "run"),
                                         task.empty() ? "" : "; ", task, ". "),
                                    found.samples_note}));
  };
  const comparison& moved = found.moved;
  if (!moved.breakdown.empty()) return missing("the second model fails");
  if (!moved.why_not_run.empty()) return missing(moved.why_not_run);
  if (moved.made_up_runs > 0) return missing("there were no samples, and the inputs were made up");

  const output_error* noisiest = nullptr;
  const output_error* least_equal = nullptr;
  for (const output_error& output : moved.outputs) {
    if (output.new_non_finite > 0) return figure("NaN or infinite", "There are new ones in ", output);
    if (output.reshaped_runs > 0) return missing("an output changed its shape");
    if (output.sqnr && !output.is_cache && (noisiest == nullptr || *output.sqnr < *noisiest->sqnr))
      noisiest = &output;
    if (!is_float(output.type) && output.elements > 0 &&
        (least_equal == nullptr || output.equal_fraction() < least_equal->equal_fraction()))
      least_equal = &output;
  }
  const bool floats_agree = noisiest == nullptr || (!is_finite(*noisiest->sqnr) && *noisiest->sqnr > 0);
  if (floats_agree && least_equal != nullptr)
    return figure(equal_share(*least_equal), "The elements of ", *least_equal);
  if (noisiest == nullptr) return missing("no output had a finite element");
  return figure(as_decibels(*noisiest->sqnr),
                moved.outputs.size() > 1 ? "The lowest SQNR, that of " : "The SQNR of ", *noisiest);
}

inline html output_row(const output_error& output) {
  std::string remarks = output.mismatch;
  const auto remark = [&](const std::string& more) { remarks += (remarks.empty() ? "" : "; ") + more; };
  if (output.moved_non_finite > 0)
    remark(text(counted(output.moved_non_finite, "element"),
                " NaN or infinite in only one model, and left out"));
  if (const std::string task = to_string(output.task); !task.empty()) remark(task);
  const std::optional<channel_error>& worst = output.worst_channel;
  const bool has_channel = worst && output.equal != output.elements;
  if (has_channel) {
    remark(text("worst channel ", as_decibels(worst->sqnr), " (", worst->index, " on ",
                worst->axis == 1 ? "axis 1" : "the last axis", ')'));
  }
  const bool counts_equals = output.elements > 0 && !is_float(output.type);
  return element("tr",
                 {element("td.name", name_of(output.name)), element("td.wide", to_string(output.type)),
                  output.sqnr ? sqnr_cell(*output.sqnr)
                              : element("td.number", counts_equals ? equal_share(output) : "not compared"),
                  element("td.remark", remarks)});
}

/// The verdict, and the size, speed and accuracy before and after.
inline html summary_sections(const findings& found) {
  return {verdict_banner(found),
          element("section.tiles", {size_tile(found), speed_tile(found), accuracy_tile(found)})};
}

inline html output_section(const findings& found) {
  const comparison& moved = found.moved;
  if (moved.outputs.empty())
    return titled_section("outputs", "Outputs",
                          absence(moved.breakdown.empty() ? moved.why_not_run : moved.breakdown));
  html rows;
  for (const output_error& output : moved.outputs) rows += output_row(output);
  const std::string inputs =
      moved.runs.groups.size() == 1 ? to_string(moved.runs) : counted(moved.runs.count, "run");
  return titled_section(
      "outputs", "Outputs",
      {moved.made_up_runs > 0 ? made_up_notice() : html{},
       element("p.quiet",
               {"SQNR is the ratio of signal to error: at 20 dB the error is 10% of the signal, and at "
                "40 dB it is 1%. These are pooled over ",
                inputs, "."}),
       table_of({element("th", "Output"), element("th.wide", "Type"), element("th.number", "SQNR"),
                 element("th.remark", "Remarks")},
                rows)});
}

}  // namespace graft::page::detail
