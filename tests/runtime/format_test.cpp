#include <graft/runtime/detail/container.hpp>

#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <functional>
#include <string>
#include <vector>

#include "support/assembler.hpp"
#include "support/errors.hpp"
#include "support/scratch_folder.hpp"

namespace format_test {

using namespace graft;
using namespace graft::test;

namespace {

using enum element_type;
using id = assembler::id;
using file = std::vector<std::byte>;

/// Has some of everything that a file can hold. Its steps are Mul, Neg, Identity, LeakyRelu, If and
/// Transpose.
code::listing sample() {
  assembler a;
  a.into = &a.listing.load;
  const id weight = a.add("Neg", {a.constant(floats_of({1, -2}))});
  a.into = &a.listing.main;
  a.listing.main.buffers = {{128}, {}};
  const id x = a.input("x", {"n", 2});
  const id flag = a.input("flag", {}, boolean);
  a.listing.ports.inputs[1].has_default = true;
  a.listing.defaults = {{"flag", tensor::scalar(true)}};

  const id scaled = a.add("Mul", {x, weight}, planned({1, 2}, 0));
  a.last().name = "scale";
  const id negated = a.add("Neg", {x}, planned({1, 2}, 64));
  a.last().stream = 1;
  const id alias = a.add("Identity", {scaled}, view_value());
  const id leaky = a.add("LeakyRelu", {alias}, planned({"n", 2}, 0, 1), {{"alpha", 0.5F}});
  a.listing.values[leaky].name = "leaky";
  const std::uint32_t taken = a.body([&] {
    return std::vector{
        a.add("Clip", {a.add("Add", {leaky, negated}), code::no_value, a.constant(tensor::scalar(9.0F))})};
  });
  const std::uint32_t other = a.body([&] { return std::vector{scaled}; });
  const id chosen = a.add("If", {flag}, {float32}, {{"then_branch", body{0}}, {"else_branch", body{1}}});
  a.last().bodies = {taken, other};
  a.output("y", a.add("Transpose", {chosen}, {float32, symbolic_shape{2, "n"}}, {{"perm", ints{1, 0}}}));
  a.listing.source = {"the source", {floats_of({1, -2}), tensor::list(ints{7})}};
  return std::move(a.listing);
}

tensor answer(const program& p) {
  return session{p, {.max_subgraph_runs = 100}}.run({{"x", tensor::of<float>({1, 2}, {4, 20})}})[0].value;
}

const tensor& expected_answer() {
  static const tensor expected = tensor::of<float>({2, 1}, {-6, 9});
  return expected;
}

/// The file with its sections changed, and all checksums right.
file repacked(const file& original,
              const std::function<void(std::vector<detail::outgoing_section>&)>& change) {
  const auto found = detail::read_container({nullptr, original}, thread_pool::serial());
  std::vector<detail::outgoing_section> sections;
  sections.reserve(found.size());
  for (const detail::incoming_section& s : found)
    sections.push_back({s.name, s.is_essential ? 1U : 0U, {s.contents.bytes}});
  change(sections);
  file changed;
  detail::write_container(sections, [&](std::span<const std::byte> part) {
    changed.insert(changed.end(), part.begin(), part.end());
  });
  return changed;
}

template <class Change>
program altered(const Change& change) {
  code::listing listing = sample();
  change(listing, listing.main.steps);
  return program{std::move(listing)};
}

/// Checks that the sample is refused for this reason after a change to `l`, its listing, or `s`, its steps.
#define CHECK_REFUSED(change, reason) \
  CHECK_FAILS(altered([]([[maybe_unused]] code::listing& l, [[maybe_unused]] auto& s) { change; }), reason)

struct scale {
  static constexpr auto signature =
      define("com.example", "Scale")
          .inputs(port("X", types::float32))
          .outputs(port("Y", types::float32))
          .attributes(optional_attribute<floats>("reals"), optional_attribute<strings>("words"),
                      optional_attribute<std::string>("word"), optional_attribute<std::int64_t>("integer"),
                      optional_attribute<ints>("none"), optional_attribute<tensor>("one"),
                      optional_attribute<std::vector<tensor>>("many"));
  static void infer(inference<scale> op) { op.output().shape = op.shape(0); }
  static void compute(call<scale> op) { op.set_output(0, op.input(0)); }
};

struct later_scale : scale {
  static constexpr auto signature = scale::signature.since(2);
  static void infer(inference<later_scale> /*op*/) {}
  static void compute(call<later_scale> /*op*/) {}
};

}  // namespace

TEST_CASE("the checksum is built on XXH64") {
  const auto hash = [](std::string_view bytes) { return detail::xxh64(protobuf::as_bytes(bytes)); };
  CHECK(hash("") == 0xef46db3751d8e999U);
  CHECK(hash("abc") == 0x44bc2cf5ad770999U);
  CHECK(hash("Nobody inspects the spammish repetition") == 0xfbcea83c8a378bf1U);

  file bytes(2 * detail::checksum_chunk + 5);
  for (std::size_t i = 0; i < bytes.size(); i += 999) bytes[i] = static_cast<std::byte>(i);
  const std::span<const std::byte> all = bytes;
  thread_pool pool{2};
  CHECK(detail::checksum(all, pool) == detail::checksum(std::array{all.first(100), all.subspan(100)}));
}

TEST_CASE("a program comes back from its file as it was") {
  const program original{sample()};
  const scratch_folder folder;
  save(original, folder / "a.graft");
  const program opened = program::open(folder / "a.graft");
  CHECK(answer(original) == expected_answer());
  CHECK(answer(opened) == expected_answer());
  CHECK(to_bytes(opened) == to_bytes(original));
  CHECK(file_size(original) == std::filesystem::file_size(folder / "a.graft"));
  CHECK(to_string(opened.ports().outputs[0]) == "float32[2, n]");
  CHECK(opened.listing().main.steps[0].name == "scale");

  const code::source_graph& source = opened.listing().source;
  CHECK(source.graph == "the source");
  CHECK(source.weights.at(0).bytes().data() == opened.listing().values[0].constant.bytes().data());
  CHECK(source.weights.at(1) == tensor::list(ints{7}));

  save(opened, folder / "a.graft");  // Over the very file that it is mapped from.
  CHECK(answer(opened) == expected_answer());
  CHECK_FAILS(save(opened, folder / "missing/a.graft"), "cannot write");
  CHECK(folder.file_count() == 1);
  write_file(folder / "b.graft", "model");
  CHECK_FAILS(program::open(folder / "b.graft"), "b.graft: it is not a Graft program");
}

TEST_CASE("stripping drops the optional sections") {
  code::listing listing = sample();
  listing.strip();
  const file stripped = to_bytes(program{listing});
  CHECK(detail::read_container({nullptr, stripped}, thread_pool::serial()).size() == 2);
  CHECK(answer(program::from_bytes(stripped)) == expected_answer());
}

TEST_CASE("bytes are used in place at any alignment, or copied on request") {
  const file original = to_bytes(program{sample()});
  file shifted(original.size() + 1);
  std::copy(original.begin(), original.end(), shifted.begin() + 1);
  const std::span<const std::byte> bytes = std::span{shifted}.subspan(1);

  const program in_place = program::from_bytes(bytes);
  CHECK(to_size(in_place.listing().values[0].constant.bytes().data() - bytes.data()) < bytes.size());
  CHECK(answer(in_place) == expected_answer());
  const program copied = program::from_bytes(bytes, {.copy = true});
  std::fill(shifted.begin(), shifted.end(), std::byte{});
  CHECK(answer(copied) == expected_answer());
}

TEST_CASE("operators, their attributes and devices are found by name") {
  assembler a;
  const std::vector<attribute_value> attributes{floats{1.5F, -0.0F},
                                                strings{"", "b"},
                                                std::string{},
                                                std::int64_t{-3},
                                                ints{},
                                                floats_of({}),
                                                std::vector{tensor::scalar(1), floats_of({2})}};
  a.listing.main.steps = {
      {&descriptor_of<scale>(), attributes, {a.input("x", {1})}, {a.value()}, {}, "mine"}};
  a.output("y", a.last().outputs[0]);
  const std::vector<device> devices{{"mine"}};
  const file bytes = to_bytes(program{a.listing, {.devices = devices}});

  const program found = program::from_bytes(bytes, {operators<scale>(), devices});
  CHECK(found.listing().main.steps[0].attributes == attributes);
  CHECK_FAILS(program::from_bytes(bytes, {{}, devices}), "needs the operator com.example.Scale");
  CHECK_FAILS(program::from_bytes(bytes, {operators<scale>()}), "needs the device 'mine'");
  CHECK_FAILS(program::from_bytes(bytes, {operators<later_scale>(), devices}),
              "needs version 1 of the operator");
}

TEST_CASE("unknown sections are skipped unless they are essential, and newer versions are refused") {
  file bytes = to_bytes(program{sample()});
  const auto with = [&](std::string_view tag, std::uint32_t flags) {
    return repacked(bytes, [&](auto& sections) { sections.insert(sections.begin(), {tag, flags, {bytes}}); });
  };
  CHECK(answer(program::from_bytes(with("MORE", 0))) == expected_answer());
  CHECK_FAILS(program::from_bytes(with("MORE", 1)), "needs a newer Graft, which knows the section MORE");
  CHECK_FAILS(program::from_bytes(with("DATA", 1)), "the section DATA occurs twice");
  CHECK_FAILS(program::from_bytes(repacked(bytes, [](auto& sections) { sections.pop_back(); })),
              "DATA is missing");
  bytes[8] = std::byte{2};
  CHECK_FAILS(program::from_bytes(bytes), "format version 2, and is newer than this Graft");
}

TEST_CASE("a file that is cut short, made longer or altered anywhere is refused") {
  file bytes = to_bytes(program{sample()});
  CHECK_FAILS(program::from_bytes({}), "empty");
  for (std::size_t size = 1; size < bytes.size(); ++size)
    CHECK_FAILS(program::from_bytes(file(bytes.begin(), bytes.begin() + to_int(size))), "truncated");
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    const auto bit = static_cast<std::byte>(1U << (i % 8));
    bytes[i] ^= bit;
    CHECK_FAILS(program::from_bytes(bytes), (i < 8             ? "not a Graft program"
                                             : i > 8 && i < 12 ? "newer"
                                                               : "damaged"));
    bytes[i] ^= bit;
  }
  bytes.emplace_back();
  CHECK_FAILS(program::from_bytes(bytes), "1 bytes too many");
}

TEST_CASE("damage under good checksums is refused or harmless") {
  const file original = to_bytes(program{sample()});
  const auto sections = detail::read_container({nullptr, original}, thread_pool::serial());
  std::size_t refused = 0;
  std::size_t ran = 0;
  const auto attempt = [&](std::size_t section, std::span<const std::byte> contents) {
    const file bytes = repacked(original, [&](auto& all) { all[section].pieces = {contents}; });
    try {
      static_cast<void>(answer(program::from_bytes(bytes)));
      ++ran;
    } catch (const error&) {
      ++refused;
    }
  };
  for (std::size_t s = 0; s < sections.size(); ++s) {
    file contents{sections[s].contents.bytes.begin(), sections[s].contents.bytes.end()};
    for (std::size_t i = 0; i < contents.size(); ++i) {
      attempt(s, std::span{contents}.first(i));
      for (const int flipped : {0x01, 0x02, 0x04, 0x08, 0x40, 0x80, 0xff}) {
        contents[i] ^= static_cast<std::byte>(flipped);
        attempt(s, contents);
        contents[i] ^= static_cast<std::byte>(flipped);
      }
    }
  }
  CHECK(refused > ran);
  CHECK(ran > 0);
}

TEST_CASE("a listing that breaks a rule is refused with the rule") {
  CHECK_REFUSED(s[0].inputs[0] = 999, "Mul 'scale': there is no value 999");
  CHECK_REFUSED(s[0].inputs[0] = s[1].outputs[0], "is read where it is not defined");
  CHECK_REFUSED(s[0].inputs[0] = s[0].outputs[0], "is read where it is not defined");
  CHECK_REFUSED(s[5].inputs[0] = l.bodies[0].results[0], "is read where it is not defined");
  CHECK_REFUSED(l.load.steps[0].inputs[0] = l.main.parameters[0], "is read where it is not defined");
  CHECK_REFUSED(s[1].outputs = s[0].outputs, "is defined twice");
  CHECK_REFUSED(s[0].inputs.pop_back(), "is missing");
  CHECK_REFUSED(s[1].inputs[0] = l.main.parameters[1], "unsupported type bool");
  CHECK_REFUSED(l.values[s[0].outputs[0]].type = int32, "is float32, but is declared int32");
  CHECK_REFUSED(s[3].attributes[0] = std::int64_t{1}, "'alpha' is of the wrong kind");
  CHECK_REFUSED(s[4].attributes[0] = body{2}, "names a missing body");
  CHECK_REFUSED(s[4].bodies[1] = 0, "body 0 is used twice");
  CHECK_REFUSED(l.bodies.emplace_back(), "a body belongs to no step");
  CHECK_REFUSED(s[0].stream = code::max_streams, "at most 256 streams");
  CHECK_REFUSED(l.ports.outputs.clear(), "do not match those of the main function");
  CHECK_REFUSED(l.defaults.clear(), "the input 'flag' disagrees with the defaults");
  CHECK_REFUSED(l.values[l.main.parameters[0]].home = code::storage::planned, "cannot be planned");
}

TEST_CASE("a memory plan that could lose a value is refused") {
  CHECK_REFUSED(l.main.buffers[0].size = ~std::size_t{0}, "bytes is too large");
  CHECK_REFUSED(l.values[s[1].outputs[0]].buffer = 2, "there is no buffer 2");
  CHECK_REFUSED(l.values[s[1].outputs[0]].offset = 128, "reach past the end");
  CHECK_REFUSED(l.values[s[1].outputs[0]].offset = 32, "no multiple of 64");
  CHECK_REFUSED(l.values[s[3].outputs[0]].buffer = 0, "a value of unknown size");
  CHECK_REFUSED(l.values[s[3].outputs[0]] = planned({1, 2}, 0), "may still be needed");  // By a body.

  // Nothing reads the first value after the second step, but only a shared stream puts the third after that.
  const auto link = [](std::uint32_t third_stream, bool returns_view) {
    assembler a;
    a.listing.main.buffers = {{256}};
    const id x = a.input("x", {32});
    const id view = a.add("Identity", {a.add("Neg", {x}, planned({32}, 0))}, view_value());
    a.output("y", returns_view ? view : a.add("Abs", {view}));
    a.output("z", a.add("Neg", {x}, planned({32}, 64)));
    a.last().stream = third_stream;
    return program{a.listing};
  };
  CHECK_NOTHROW(link(0, false));
  CHECK_FAILS(link(1, false), "may still be needed");
  CHECK_FAILS(link(0, true), "may still be needed");
}

TEST_CASE("functions nest only so deep") {
  const auto nested = [](std::size_t depth) {
    assembler a;
    const id flag = a.input("flag", {}, boolean);
    const std::function<id(std::size_t)> level = [&](std::size_t left) {
      if (left == 0) return flag;
      const std::uint32_t inner = a.body([&] { return std::vector{level(left - 1)}; });
      const id result = a.add("If", {flag}, {boolean}, {{"then_branch", body{0}}, {"else_branch", body{0}}});
      a.last().bodies = {inner};
      return result;
    };
    a.output("y", level(depth));
    return program{a.listing};
  };
  CHECK(session{nested(limits::nesting)}.run({{"flag", tensor::scalar(true)}})[0].value.item<bool>());
  CHECK_FAILS(nested(limits::nesting + 1), "nest more than 64 deep");
}

}  // namespace format_test
