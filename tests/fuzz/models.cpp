// ONNX files and programs, which are read and then run.
#include <graft/lower/detail/source_graph.hpp>
#include <graft/lower/runnable.hpp>
#include <graft/measure/made_up.hpp>
#include <graft/runtime/detail/container.hpp>
#include <graft/runtime/detail/schema.hpp>

#include <utility>
#include <vector>

#include "target.hpp"

namespace graft::fuzz {
namespace {

/// A valid file may hold what cannot be done, so a refusal from here on does not count against it.
void attempt(function_ref<void()> work) {
  try {
    work();
  } catch (const error&) {
    return;
  }
}

/// The second run finds whatever the first has prepared.
void run_twice(const runnable& subject) {
  const made_up_inputs maker{subject.source};
  const std::vector<made_up_inputs::shapes> candidates = maker.candidate_shapes();
  require(!candidates.empty(), "the inputs are too large");
  const run_function run = subject.start({.max_subgraph_runs = 20});
  for (std::size_t number = 0; number < 2; ++number) run(maker.make(candidates[0], number), number);
}

void write_back(const model& m) {
  const shared_bytes written = onnx::serialize(m);
  try {
    static_cast<void>(load(written));
  } catch (const error& e) {
    insist(e.is_past_limit(), text("Graft reads what it writes; ", e.what()));
  }
}

void consume_onnx(const shared_bytes& file) {
  model m = load(file);
  ir::infer_shapes(m.graph());
  attempt([&] { write_back(m); });
  attempt([&] { run_twice(std::move(m)); });
}

void mutate_onnx(std::string& file, mutator& change) { change.message(file); }

void consume_program(const shared_bytes& file) {
  const program p = program::from_bytes(file.bytes);
  attempt([&] { run_twice(as_runnable(p)); });
  attempt([&] { lower::restore_source(p.listing(), {}, thread_pool::serial()); });
}

void mutate_section(std::string& file, mutator& change) {
  const std::vector<detail::incoming_section> found =
      detail::read_container({nullptr, protobuf::as_bytes(file)}, thread_pool::serial());
  require(!found.empty(), "there is no section");
  const std::string_view tag =
      change.one_in(3) ? std::string_view{found[change.below(found.size())].name} : detail::schema::code_tag;
  std::vector<std::string> contents(found.size());
  std::vector<detail::outgoing_section> sections;
  for (std::size_t i = 0; i < found.size(); ++i) {
    contents[i] = protobuf::as_chars(found[i].contents.bytes);
    if (found[i].name == tag)
      tag == detail::schema::data_tag ? change.word(contents[i]) : change.message(contents[i]);
    sections.push_back({found[i].name,
                        found[i].is_essential ? detail::section_entry::essential : 0,
                        {protobuf::as_bytes(contents[i])}});
  }
  std::string written;
  detail::write_container(sections,
                          [&](std::span<const std::byte> part) { written += protobuf::as_chars(part); });
  file = std::move(written);
}

void mutate_table(std::string& file, mutator& change) {
  const std::size_t sealed =
      detail::end_of_table(detail::checked_header(protobuf::as_bytes(file)).section_count);
  std::string front = file.substr(0, sealed);
  change.word(front);
  const std::uint64_t seal = detail::xxh64(protobuf::as_bytes(front));
  front += protobuf::as_chars(std::as_bytes(std::span{&seal, 1}));
  file.replace(0, front.size(), front);
}

void mutate_program(std::string& file, mutator& change) {
  if (change.one_in(100)) return change.bytes(file);
  try {
    change.one_in(50) ? mutate_table(file, change) : mutate_section(file, change);
  } catch (const error&) {
    change.bytes(file);
  }
}

}  // namespace

const target onnx_target{"onnx", consume_onnx, mutate_onnx};
const target program_target{"graft", consume_program, mutate_program};

}  // namespace graft::fuzz
