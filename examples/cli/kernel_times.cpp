#include "kernel_times.hpp"

#include <graft/runtime/session.hpp>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <map>
#include <tuple>

#include "terminal.hpp"

namespace graft::cli {
namespace {

/// Right-aligned.
std::string fixed(double number, int width, int decimals) {
  std::array<char, 64> digits{};
  static_cast<void>(std::snprintf(digits.data(), digits.size(), "%*.*f", width, decimals, number));
  return digits.data();
}

std::string name_and_shapes(const step_report& report) {
  std::string line = text('\'', report.step->name, '\'');
  for (const tensor_view& input : report.inputs) {
    if (input) line += text(' ', input.type, input.shape);
  }
  return text(line, " -> ", report.outputs[0].type, report.outputs[0].shape);
}

}  // namespace

std::string milliseconds(double ms) { return fixed(ms, 0, 3) + " ms"; }

kernel_times::kernel_times(const program& p, const named_tensors& inputs, const compare_options& how,
                           std::size_t runs, bool by_step) {
  std::map<const code::step*, row> latest;
  const auto note = [&](const step_report& report) {
    row& own = latest[report.step];
    if (own.calls++ == 0) {
      own.op = report.step->op->name;
      own.device = report.device;
      own.kernel = report.kernel;
      if (by_step) own.step = name_and_shapes(report);
    }
    own.ms += std::chrono::duration<double, std::milli>{report.time}.count();
  };
  session watched{p, {.pool = how.pool, .seed = how.seed, .on_step = note}};
  std::map<const code::step*, row> fastest;
  for (std::size_t run = 0; run <= runs; ++run) {  // One more, as the first is cold.
    latest.clear();
    watched.run(inputs, 0);
    for (const auto& [step, timed] : latest) {
      row& best = fastest.try_emplace(step, timed).first->second;
      best.ms = std::min(best.ms, timed.ms);
    }
  }

  std::map<std::tuple<std::string, std::string, std::string, std::string>, row> grouped;
  for (const auto& [step, timed] : fastest) {
    const auto [group, is_new] =
        grouped.try_emplace({timed.op, timed.device, timed.kernel, timed.step}, timed);
    if (is_new) continue;
    group->second.calls += timed.calls;
    group->second.ms += timed.ms;
  }
  for (const auto& group : grouped) rows_.push_back(group.second);
  std::stable_sort(rows_.begin(), rows_.end(), [](const row& a, const row& b) { return a.ms > b.ms; });
}

std::string kernel_times::to_text() const {
  double total = 0;
  for (const row& each : rows_) total += each.ms;
  std::string lines = rows_.empty() ? "" : "        ms   share  calls  operator (device: kernel)\n";
  for (const row& each : rows_) {
    lines += text(fixed(each.ms, 10, 3), fixed(total > 0 ? 100 * each.ms / total : 0, 7, 1), '%',
                  fixed(static_cast<double>(each.calls), 7, 0), "  ", each.op, " (", each.device, ": ",
                  each.kernel, each.step.empty() ? ")" : ") ", printable(each.step), '\n');
  }
  return lines;
}

json kernel_times::to_json() const {
  json all = json::array();
  for (const row& each : rows_) {
    json object = json::object({{"operator", each.op},
                                {"device", each.device},
                                {"kernel", each.kernel},
                                {"calls", each.calls},
                                {"ms", each.ms}});
    if (!each.step.empty()) object.set("step", each.step);
    all.append(object);
  }
  return all;
}

}  // namespace graft::cli
