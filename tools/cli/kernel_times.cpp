#include "kernel_times.hpp"

#include <graft/lower/timing.hpp>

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

std::string percent(double share, int width) { return fixed(100 * share, width, 1) + '%'; }
std::string billions(double number) { return fixed(number / 1e9, 0, 1); }

std::string padded(std::string word, std::size_t width) {
  word.resize(width, ' ');
  return word;
}

json peaks_as_json(const simd::peak_rates& peaks) {
  json reads = json::array();
  for (const auto& [footprint, bytes] : peaks.reads)
    reads.append(json::object({{"footprint", footprint}, {"bytes_per_second", bytes}}));
  return json::object({{"float_multiply_adds_per_second", peaks.float_multiply_adds},
                       {"int8_multiply_adds_per_second", peaks.int8_multiply_adds},
                       {"reads", reads}});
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

void kernel_times::row::add_figures(const row& other) {
  calls += other.calls;
  ms += other.ms;
  multiply_adds += other.multiply_adds;
  bytes += other.bytes;
  arithmetic_limit_ms += other.arithmetic_limit_ms;
  memory_limit_ms += other.memory_limit_ms;
}

double kernel_times::row::share_of_limit() const {
  return ms > 0 ? (arithmetic_limit_ms + memory_limit_ms) / ms : 0;
}

const char* kernel_times::row::limit() const {
  return arithmetic_limit_ms > memory_limit_ms ? "arithmetic" : memory_limit_ms > 0 ? "memory" : "none";
}

kernel_times::kernel_times(const program& p, function_ref<std::function<void()>(observer)> start,
                           thread_pool& pool, settings wanted) {
  const work_counter counter{p.listing()};
  std::map<const code::step*, row> latest;
  std::map<const code::step*, std::vector<step_work>> work;  // Of each call in the latest run.
  stopwatch since_last_step;
  const auto note = [&](const step_report& report) {
    double ms = std::chrono::duration<double, std::milli>{report.time}.count();
    // A lone thread's processor time leaves out what other programs took, but is too coarse for a short step.
    constexpr double short_ms = 0.05;
    if (pool.size() == 1 && ms > short_ms) ms = std::min(ms, since_last_step.cpu_ms());
    row& own = latest[report.step];
    if (own.calls++ == 0) {
      own.op = report.step->op->name;
      own.device = report.device;
      own.kernel = report.kernel;
      if (wanted.by_step) own.step = name_and_shapes(report);
    }
    own.ms += ms;
    if (wanted.roofline) {
      if (own.calls == 1) work[report.step].clear();
      work[report.step].push_back(counter.work_of(report));
    }
    since_last_step = {};
  };
  const std::function<void()> run_once = start(note);
  std::map<const code::step*, row> fastest;
  for (std::size_t run = 0; run <= wanted.runs; ++run) {  // One more, as the first is cold.
    latest.clear();
    run_once();
    for (const auto& [step, timed] : latest) {
      row& best = fastest.try_emplace(step, timed).first->second;
      best.ms = std::min(best.ms, timed.ms);
    }
  }

  if (wanted.roofline) {
    peaks_ = simd::measure_peaks(pool);
    std::size_t weights_of_run = 0;
    for (const auto& [step, calls] : work) weights_of_run += calls.front().weight_bytes;
    for (const auto& [step, calls] : work) {
      for (const step_work& call : calls) fastest[step].add_figures(limits_of(call, weights_of_run));
    }
  }

  std::map<std::tuple<std::string, std::string, std::string, std::string>, row> grouped;
  for (const auto& [step, timed] : fastest) {
    const auto [group, is_new] =
        grouped.try_emplace({timed.op, timed.device, timed.kernel, timed.step}, timed);
    if (!is_new) group->second.add_figures(timed);
  }
  for (const auto& group : grouped) rows_.push_back(group.second);
  std::stable_sort(rows_.begin(), rows_.end(), [](const row& a, const row& b) { return a.ms > b.ms; });
}

kernel_times::row kernel_times::limits_of(const step_work& work, std::size_t weights_of_run) const {
  const least_time least = least_time_of(work, weights_of_run, *peaks_);
  row limits;
  limits.multiply_adds = work.multiply_adds;
  limits.bytes = work.weight_bytes + work.data_bytes;
  (least.arithmetic > least.memory ? limits.arithmetic_limit_ms : limits.memory_limit_ms) =
      1000 * least.seconds();
  return limits;
}

kernel_times::row kernel_times::total() const {
  row sum;
  for (const row& each : rows_) sum.add_figures(each);
  return sum;
}

std::string kernel_times::to_text() const {
  if (rows_.empty()) return "";
  const row all = total();
  std::string lines;
  if (peaks_) {
    lines = text("Peak: ", billions(peaks_->float_multiply_adds), " G multiply-adds a second in float, ",
                 billions(peaks_->int8_multiply_adds),
                 " G in int8\nReading: ", billions(peaks_->reads.back().bytes), " GB/s from memory, ",
                 billions(peaks_->reads.front().bytes),
                 " GB/s from the nearest cache\nAll kernels: ", percent(all.share_of_limit(), 0),
                 " of their limits\n");
  }
  lines += text("        ms   share  calls", peaks_ ? "  of limit  limited by" : "",
                "  operator (device: kernel)\n");
  for (const row& each : rows_) {
    lines += text(fixed(each.ms, 10, 3), percent(all.ms > 0 ? each.ms / all.ms : 0, 7),
                  fixed(static_cast<double>(each.calls), 7, 0));
    if (peaks_) lines += text(percent(each.share_of_limit(), 9), "  ", padded(each.limit(), 10));
    lines += text("  ", each.op, " (", each.device, ": ", each.kernel, each.step.empty() ? ")" : ") ",
                  printable(each.step), '\n');
  }
  return lines;
}

void kernel_times::add_to(json& object) const {
  json kernels = json::array();
  for (const row& each : rows_) {
    json kernel = json::object({{"operator", each.op},
                                {"device", each.device},
                                {"kernel", each.kernel},
                                {"calls", each.calls},
                                {"ms", each.ms}});
    if (!each.step.empty()) kernel.set("step", each.step);
    if (peaks_) {
      kernel.set("multiply_adds", each.multiply_adds);
      kernel.set("bytes", each.bytes);
      kernel.set("limited_by", each.limit());
      kernel.set("share_of_limit", each.share_of_limit());
    }
    kernels.append(kernel);
  }
  object.set("kernels", kernels);
  if (!peaks_) return;
  object.set("peaks", peaks_as_json(*peaks_));
  object.set("share_of_limit", total().share_of_limit());
}

}  // namespace graft::cli
