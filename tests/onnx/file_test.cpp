#include <graft/ir/builder.hpp>
#include <graft/ir/verify.hpp>
#include <graft/onnx/detail/fields.hpp>
#include <graft/onnx/detail/wire_writer.hpp>
#include <graft/onnx/load.hpp>
#include <graft/onnx/opset.hpp>
#include <graft/onnx/save.hpp>
#include <graft/ops/arithmetic.hpp>
#include <graft/ops/reshaping.hpp>

#include <doctest/doctest.h>
#include <sys/resource.h>

#include <csignal>
#include <string>
#include <string_view>
#include <vector>

#include "support/errors.hpp"
#include "support/scratch_folder.hpp"

namespace {

using namespace graft;
using namespace graft::onnx::detail;
using enum element_type;

/// y = unsqueeze(x * w + b, 0), where `w` is long enough for external data.
model small_model(int opset = 12, std::int64_t width = 3) {
  model m{opset};
  ir::builder b{m.graph()};
  ir::value* x = b.input("x", float32, {"batch", width});
  ir::value* bias = b.input("b", float32, {1});
  ir::value* scaled = b.add<ops::mul>({x, b.constant(tensor::list(floats(to_size(width), 2)), "w")});
  b.output("y", b.add<ops::unsqueeze>(
                    {b.add<ops::add>({scaled, bias}), b.constant(tensor::list(ints{0}), "axes")}));
  return m;
}

std::string bytes_of(const model& m) { return std::string{as_chars(onnx::serialize(m).bytes)}; }

shared_bytes own(std::string_view bytes) { return message{}.append(bytes).serialized(); }

model round_trip(const model& m, const load_options& options = {}) {
  return load(onnx::serialize(m), options);
}

strings op_names(const model& m) {
  strings names;
  for (const ir::node& n : m.graph().nodes()) names.emplace_back(n.op().name);
  return names;
}

/// Makes writes beyond a size fail, as on a full disk.
class file_size_limit {
 public:
  explicit file_size_limit(rlim_t size) : handler_{std::signal(SIGXFSZ, SIG_IGN)} {
    ::getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limit{size, before_.rlim_max};
    ::setrlimit(RLIMIT_FSIZE, &limit);
  }
  file_size_limit(const file_size_limit&) = delete;
  file_size_limit& operator=(const file_size_limit&) = delete;
  ~file_size_limit() {
    ::setrlimit(RLIMIT_FSIZE, &before_);
    static_cast<void>(std::signal(SIGXFSZ, handler_));
  }

 private:
  void (*handler_)(int);
  rlimit before_{};
};

struct twice : ops::detail::binary<twice> {
  static constexpr auto signature = define("com.example", "Twice")
                                        .since(3)
                                        .inputs(port("A", "T"), port("B", "T"))
                                        .outputs(port("C", "T"))
                                        .types(type_variable("T", types::float32));
  template <class T>
  static T apply(T a, T b) {
    return 2 * (a + b);
  }
};

struct internal {
  static constexpr auto signature = define("graft", "Hint")
                                        .inputs(port("A", "T"))
                                        .outputs(port("C", "T"))
                                        .types(type_variable("T", types::float32));
  static void infer(inference<internal> /*op*/) {}
  static void compute(call<internal> /*op*/) {}
};

}  // namespace

TEST_CASE("a file that is no model is refused by its cause") {
  const test::scratch_folder folder;
  const auto load_contents = [&](std::string_view contents) {
    test::write_file(folder / "m.onnx", contents);
    return load(folder / "m.onnx");
  };
  CHECK_FAILS(load(folder / "absent.onnx"), "absent.onnx': No such file");
  CHECK_FAILS(load(folder.path()), "Is a directory");
  CHECK_FAILS(load_contents(""), "m.onnx: the file is empty");
  CHECK_FAILS(load_contents("version https://git-lfs.github.com/spec/v1\noid sha256:4d\n"),
              "Git LFS pointer");
  CHECK_FAILS(load_contents("<!DOCTYPE html><html>Not found</html>"), "not an ONNX model");
  CHECK_FAILS(load_contents("PK\3\4 a checkpoint"), "not an ONNX model");
}

TEST_CASE("every truncation is refused") {
  const std::string whole = bytes_of(small_model());
  for (std::size_t size = 1; size < whole.size(); ++size)
    CHECK_FAILS(load(own(whole.substr(0, size))), "truncated");
}

TEST_CASE("a damaged byte gives an error or a model that can be written") {
  const std::string whole = bytes_of(small_model());
  std::size_t refused = 0;
  for (std::size_t at = 0; at < whole.size(); ++at) {
    for (const int flip : {1, 2, 8, 32, 128, 255}) {
      std::string damaged = whole;
      damaged[at] = static_cast<char>(damaged[at] ^ flip);
      try {
        static_cast<void>(onnx::serialize(load(own(damaged))));
      } catch (const error&) {
        ++refused;
      }
    }
  }
  CHECK(refused > whole.size());
}

TEST_CASE("nesting is bounded") {
  message graph;
  for (int depth = 0; depth < 1000; ++depth) {
    const message attribute = message{}.add_message(attribute_proto::graph, graph);
    graph = message{}.add_message(graph_proto::node, message{}.add_message(node_proto::attribute, attribute));
  }
  message proto;
  proto.add_integer(model_proto::ir_version, 8).add_message(model_proto::graph, graph);
  proto.add_message(model_proto::opset_import, message{}.add_integer(opset_proto::version, 17));
  CHECK_FAILS(load(proto.serialized()), "nest more than 64 deep");
}

TEST_CASE("repeated numbers may be packed or not") {
  message reals;
  reals.add_bytes(tensor_proto::dims, "\1\2").add_integer(tensor_proto::data_type, 1);
  reals.add_real(tensor_proto::float_data, 1.5).add_real(tensor_proto::float_data, -2);
  CHECK(onnx::read_tensor(reals.serialized()).value == tensor::of<float>({1, 2}, {1.5, -2}));

  message integers;
  integers.add_integer(tensor_proto::dims, 3).add_integer(tensor_proto::data_type, 3);
  integers.add_integer(tensor_proto::int32_data, -5).add_bytes(tensor_proto::int32_data, "\6\7");
  CHECK(onnx::read_tensor(integers.serialized()).value == tensor::of<std::int8_t>({3}, {-5, 6, 7}));
}

TEST_CASE("a tensor file keeps its name and elements") {
  const test::scratch_folder folder;
  const named_tensor written{"ids", tensor::of<std::int64_t>({2, 1}, {-1, 7})};
  const std::size_t size = onnx::write_tensor(written, folder / "t.pb");
  CHECK(size == std::filesystem::file_size(folder / "t.pb"));
  CHECK(onnx::read_tensor(folder / "t.pb").name == "ids");
  CHECK(onnx::read_tensor(folder / "t.pb").value == written.value);
}

TEST_CASE("weights are views of the file unless a copy is asked for") {
  const shared_bytes file = onnx::serialize(small_model());
  const auto owner_of_weights = [](const model& m) {
    return m.graph().nodes().front().input(1)->constant().storage().owner;
  };
  CHECK(owner_of_weights(load(file)) == file.owner);
  CHECK(owner_of_weights(load(file, {.copy = true})) != file.owner);
  CHECK(load(file).source_bytes == file.bytes.size());
}

TEST_CASE("a former attribute is an input in memory and leaves no initializer behind") {
  CHECK(bytes_of(small_model(12)).size() < bytes_of(small_model(13)).size());
  model m = round_trip(small_model(12));
  ir::verify(m.graph());
  CHECK(m.graph().nodes().back().input(1)->constant() == tensor::list(ints{0}));
  CHECK(m.graph().sources().size() == 4);
  raise_opset(m, 13);
  raise_opset(m, 9);
  CHECK(round_trip(m).opset == 13);
  CHECK_FAILS(raise_opset(m, 30), "only up to 29");
}

TEST_CASE("a node that its opset lacks is refused by name") {
  model m{12};
  ir::builder b{m.graph()};
  b.output("y", b.add<ops::unsqueeze>({b.input("x", float32, {2}), b.input("axes", int64, {1})}));
  m.graph().nodes().front().name = "widen";
  CHECK_FAILS(onnx::serialize(m), "Unsqueeze 'widen': a computed 'axes' needs opset 13");
  m.opset = 13;
  b.output("z", b.add<internal>({m.graph().inputs()[0]}));
  CHECK_FAILS(onnx::serialize(m), "Hint");
}

TEST_CASE("an operator of the user's is imported, and known again if it is passed to load") {
  model m;
  ir::builder b{m.graph()};
  ir::value* x = b.input("x", float32, {2});
  b.output("y", b.add<twice>({x, x}));
  CHECK(round_trip(m).other_opsets.at(0).version == 3);
  CHECK(round_trip(m).graph().nodes().front().op().is(trait::foreign));
  CHECK(round_trip(m, {.operators = operators<twice>()}).graph().nodes().front().is<twice>());
}

TEST_CASE("names become unique, and outputs keep theirs") {
  model m;
  ir::builder b{m.graph()};
  ir::value* x = b.input("x", float32, {2});
  std::vector<ir::value*> sums{x};
  for (const char* wish : {"x", "y", "x_1", "", "kept"}) {
    sums.push_back(b.add<ops::add>({sums.back(), x}));
    sums.back()->name = wish;
    sums.back()->producer()->name = "same";
  }
  b.output("y", sums.back());
  b.output("again", sums.back());
  b.output("echo", x);

  const model read = round_trip(m);
  strings names;
  for (const ir::node& n : read.graph().nodes()) names.push_back(text(n.name, '>', n.output().name));
  CHECK(names ==
        strings{"same>x_2", "same_1>y_1", "same_2>x_1", "same_3>Add_1", "same_4>y", ">again", ">echo"});
  CHECK(op_names(read).back() == "Identity");
  CHECK(bytes_of(read) == bytes_of(m));

  b.output("x", sums.back());
  CHECK_FAILS(onnx::serialize(m), "named 'x'");
}

TEST_CASE("options fix an input's shape or value") {
  const model m = small_model();
  const model fixed =
      round_trip(m, {.input_shapes = {{"x", {5, 3}}}, .constants = {{"b", tensor::scalar(7)}}});
  REQUIRE(fixed.graph().inputs().size() == 1);
  CHECK(round_trip(fixed).graph().inputs()[0]->info.fixed_shape() == extents{5, 3});
  CHECK(fixed.graph().nodes().front().next()->input(1)->constant() == tensor::list(floats{7}));

  CHECK_FAILS(round_trip(m, {.input_shapes = {{"z", {1}}}}), "no input 'z'; its inputs are [x, b]");
  CHECK_FAILS(round_trip(m, {.input_shapes = {{"x", {5, 4}}}}), "[batch, 3], which contradicts [5, 4]");
  CHECK_FAILS(round_trip(m, {.constants = {{"b", tensor::list(floats{1, 2})}}}), "contradicts [2]");

  model counter;
  ir::builder b{counter.graph()};
  b.output("n", b.input("n", uint8, {}));
  CHECK_FAILS(round_trip(counter, {.constants = {{"n", tensor::scalar(256)}}}), "cannot hold");
}

TEST_CASE("freezing an input's default is reported") {
  model m;
  m.graph().add_output(m.graph().add_input("w", {float32, symbolic_shape{}, tensor::scalar(1.0F)}), {"w"});
  strings notes;
  const diagnostic_sink sink = [&](const diagnostic& d) { notes.push_back(d.message); };
  CHECK(round_trip(m, {.keep_overridable_initializers = true, .diagnostics = sink}).graph().inputs().size() ==
        1);
  CHECK(round_trip(m, {.diagnostics = sink}).graph().inputs().empty());
  CHECK(notes == strings{"froze 1 initializer that was also an input"});
}

TEST_CASE("saving over the input is safe, also when it fails") {
  const test::scratch_folder folder;
  const std::size_t size = save(small_model(12, 5000), folder / "m.onnx", {.external_data = true});
  const auto both_files = [&] {
    return test::read_file(folder / "m.onnx") + test::read_file(folder / "m.onnx.data");
  };
  const std::string before = both_files();
  model m = load(folder / "m.onnx");
  CHECK(size == before.size());
  CHECK(size == m.source_bytes);
  CHECK_FAILS(load(own(test::read_file(folder / "m.onnx"))), "model read from bytes");

  raise_opset(m, 13);
  {
    const file_size_limit room_for_the_model_alone{1000};
    CHECK_THROWS_AS(save(m, folder / "m.onnx", {.external_data = true}), error);
  }
  CHECK(both_files() == before);
  CHECK(folder.file_count() == 2);
  CHECK_FAILS(save(m, "/dev/full"), "No space left");

  save(m, folder / "m.onnx", {.external_data = true});
  CHECK(bytes_of(load(folder / "m.onnx")) == bytes_of(m));
  std::filesystem::remove(folder / "m.onnx.data");
  CHECK_FAILS(load(folder / "m.onnx"), "m.onnx.data' is missing");
}
