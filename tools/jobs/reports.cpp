#include "reports.hpp"

#include "job.hpp"

namespace graft::jobs {
namespace {

json describe(const output_error& output) {
  json worst;
  if (const std::optional<channel_error>& channel = output.worst_channel)
    worst = json::object({{"axis", channel->axis}, {"index", channel->index}, {"sqnr", channel->sqnr}});
  return json::object({{"name", output.name},
                       {"type", to_string(output.type)},
                       {"sqnr", output.sqnr},
                       {"noise_floor", output.noise_floor},
                       {"worst_channel", worst},
                       {"kl_divergence", output.task.divergence},
                       {"perplexity_before", output.task.perplexity_before},
                       {"perplexity_after", output.task.perplexity_after},
                       {"top1_agreement", output.task.top1_agreement},
                       {"cosine", output.task.cosine},
                       {"elements", output.elements},
                       {"equal_fraction", output.elements > 0 ? json{output.equal_fraction()} : json{}},
                       {"moved_non_finite", output.moved_non_finite},
                       {"mismatch", output.mismatch.empty() ? json{} : json{output.mismatch}}});
}

json describe(const std::vector<output_error>& outputs) {
  json all = json::array();
  for (const output_error& output : outputs) all.append(describe(output));
  return all;
}

}  // namespace

void add_runs(json& object, const run_tally& runs) {
  json shapes = json::array();
  for (const run_tally::group& group : runs.groups)
    shapes.append(json::object({{"inputs", group.inputs}, {"runs", group.runs}}));
  object.set("runs", runs.count);
  object.set("shapes", shapes);
}

json to_json(const comparison& found) {
  json object = json::object();
  add_runs(object, found.runs);
  object.set("made_up_runs", found.made_up_runs);
  object.set("worst_sqnr", found.worst_sqnr());
  object.set("outputs", describe(found.outputs));
  if (!found.decision_inputs.empty()) object.set("decision_inputs", describe(found.decision_inputs));
  if (!found.inner_values.empty()) object.set("inner_values", describe(found.inner_values));
  object.set("not_checked", found.unchecked());
  return object;
}

json to_json(const std::optional<comparison>& found, const verdict& judged) {
  json object = to_json(found ? *found : comparison{.why_not_run = joined(judged.unchecked)});
  object.set("status", to_string(judged));
  object.set("not_checked", judged.unchecked);
  object.set("failures", judged.failures);
  object.set("warnings", judged.warnings);
  return object;
}

json to_json(const weights::tensor_report& t) {
  json object = json::object({{"name", t.name},
                              {"reader", t.reader},
                              {"type", to_string(t.type)},
                              {"shape", t.shape},
                              {"outcome", to_string(t.what)},
                              {"bytes_before", t.bytes_before},
                              {"bytes_after", t.bytes_after},
                              {"axis", t.axis},
                              {"sqnr", t.sqnr}});
  if (!t.rule.empty()) object.set("rule", t.rule);
  if (t.bits) object.set("bits", t.bits);
  if (t.block != 0) object.set("block", t.block);
  if (t.what == weights::outcome::tied) object.set("tied_to", t.tied_to);
  return object;
}

std::string printable_lines(std::string_view lines) {
  std::string safe;
  for (std::size_t end = 0; (end = lines.find('\n')) != std::string_view::npos; lines.remove_prefix(end + 1))
    safe += printable(lines.substr(0, end)) + '\n';
  return safe + printable(lines);
}

std::string doubt_in(const verdict& judged) { return judged.passed() ? "" : judged.explained(); }

std::string joined(const std::vector<std::string>& reasons) {
  constexpr std::size_t most = 3;
  std::string all;
  for (std::size_t i = 0; i < reasons.size() && i < most; ++i) all += (i == 0 ? "" : "; ") + reasons[i];
  return reasons.size() > most ? text(all, "; and ", reasons.size() - most, " more") : all;
}

}  // namespace graft::jobs
