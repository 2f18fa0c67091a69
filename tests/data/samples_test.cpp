#include <graft/data/detail/convert.hpp>
#include <graft/data/file_names.hpp>
#include <graft/data/npz_writer.hpp>
#include <graft/data/samples.hpp>

#include <numeric>

#include "support/errors.hpp"
#include "support/scratch_folder.hpp"

using namespace graft;

namespace {

constexpr element_type f32 = element_type::float32;

tensor counting(const extents& shape) {
  std::vector<float> values(element_count(shape));
  std::iota(values.begin(), values.end(), 0.0F);
  return tensor::of(shape, values);
}

void save(const std::filesystem::path& path, const named_tensors& arrays) {
  data::npz_writer writer{path};
  writer.add(arrays);
  writer.commit();
}

std::vector<sample> read_all(const sample_source& source) {
  std::vector<sample> all;
  for (const sample_source::reader read = source.read(); std::optional<sample> next = read();)
    all.push_back(*next);
  return all;
}

/// The shapes of each run, for inputs "a" and "b" of these shapes.
std::string runs_of(const std::vector<extents>& arrays, const std::vector<symbolic_shape>& inputs,
                    const data::sample_options& options = {}) {
  const test::scratch_folder folder;
  named_tensors named;
  model_interface ports;
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    named.push_back({i == 0 ? "a" : "b", counting(arrays[i])});
    ports.inputs.push_back({named.back().name, f32, inputs[i]});
  }
  save(folder / "d.npz", named);
  std::string shapes;
  for (const sample& run : read_all(data::open_samples(folder / "d.npz", ports, options))) {
    for (const named_tensor& input : run.inputs) shapes += text(input.value.shape());
    shapes += ';';
  }
  return shapes;
}

shared_bytes bytes_of(const std::string& contents) {
  const auto copy = std::make_shared<const std::vector<char>>(contents.begin(), contents.end());
  return {copy, std::as_bytes(std::span{*copy})};
}

}  // namespace

TEST_CASE("an extra axis gives a run per index, and an array that fits goes whole") {
  CHECK(runs_of({{2, 1, 3}, {4}}, {{1, 3}, {4}}) == "[1, 3][4];[1, 3][4];");
  CHECK(runs_of({{2}}, {{}}) == "[];[];");
  CHECK(runs_of({{5, 3}}, {{"n", 3}}) == "[5, 3];");
  CHECK_FAILS(runs_of({{2, 3}, {4, 3}}, {{3}, {3}}), "differ in their number of samples");
  CHECK_FAILS(runs_of({{2, 3}, {2, 3}}, {{3}, {1, 3}}),
              "'b' must be float32[1, 3], but the array is float32[2, 3]");
  CHECK_FAILS(runs_of({{0, 3}}, {{3}}), "holds no samples");
}

TEST_CASE("axis 0 is cut in three cases") {
  CHECK(runs_of({{4, 3}, {4}}, {{2, 3}, {"n"}}) == "[2, 3][2];[2, 3][2];");
  CHECK(runs_of({{5, 3}, {3}}, {{"n", 3}, {3}}, {.batch = 2}) == "[2, 3][3];[2, 3][3];[1, 3][3];");
  CHECK(runs_of({{2, 3}, {2}}, {{"n", 3}, {"n"}}, {.calibration = true}) == "[1, 3][1];[1, 3][1];");
  CHECK(runs_of({{2, 3}, {2}}, {{dim::symbol("n", 1), 3}, {dim::symbol("n", 2)}}, {.calibration = true}) ==
        "[1, 3][1];[1, 3][1];");
  CHECK(runs_of({{2, 3}, {2}}, {{"n", 3}, {"m"}}, {.calibration = true}) == "[2, 3][2];");
  CHECK(runs_of({{2, 3}, {2, 3}}, {{1, 3}, {"n", 3}}, {.carries = {{"y", "b"}}}) ==
        "[1, 3][2, 3];[1, 3][2, 3];");
  CHECK_FAILS(runs_of({{5, 3}}, {{2, 3}}), "does not divide into batches of 2");
  CHECK_FAILS(runs_of({{4, 3}}, {{1, 3}}, {.batch = 2}), "cut into batches of 2");
  CHECK_FAILS(runs_of({{4, 3}, {6, 3}}, {{1, 3}, {1, 3}}), "differ in their number of samples");
}

TEST_CASE("a missing batch axis is added, unless another axis may be the one missing") {
  CHECK(runs_of({{3}, {}}, {{"n", 3}, {1}}) == "[1, 3][1];");
  CHECK(runs_of({{3}, {4}}, {{"n", 3}, {4}}) == "[1, 3][4];");
  CHECK(runs_of({{2, 1, 3}, {4}}, {{1, 3}, {1, 4}}) == "[1, 3][1, 4];[1, 3][1, 4];");
  CHECK_FAILS(runs_of({{2, 3}, {2}}, {{"n", 3}, {"m", "k"}}), "'b' must be float32[m, k]");
  CHECK_FAILS(runs_of({{3}}, {{2, 3}}), "but the array is float32[3]");
}

TEST_CASE("a folder is read in natural order, each file a stream, as often as asked") {
  const test::scratch_folder folder;
  for (const int length : {10, 2, 9})
    save(folder / text("s", length, ".npz"), {{"x", counting({2, length})}});
  test::write_file(folder / "notes.txt", "");
  test::write_file(folder / "._s1.npz", "");
  const sample_source source = data::open_samples(folder.path(), {{{"x", f32, symbolic_shape{"n"}}}, {}});
  for (int pass = 0; pass < 2; ++pass) {
    std::string seen;
    for (const sample& run : read_all(source))
      seen += text(run.continues ? '+' : ' ', run.inputs[0].value.values<float>().back());
    CHECK(seen == " 1+3 8+17 9+19");
  }
  CHECK(data::detail::naturally_before("a007", "a7"));
  CHECK(data::detail::naturally_before("a99999999999999999999998", "a100000000000000000000000"));
}

TEST_CASE("conversions are checked for loss") {
  CHECK(data::convert_checked(tensor::scalar(0.1), f32) == tensor::scalar(0.1F));
  CHECK(data::convert_checked(tensor::scalar(-1), element_type::int64) == tensor::scalar<std::int64_t>(-1));
  CHECK_FAILS(data::convert_checked(tensor::scalar(1e300), f32), "does not fit float32");
  CHECK_FAILS(data::convert_checked(tensor::scalar(std::int64_t{1} << 31), element_type::int32),
              "does not fit int32");
  CHECK_FAILS(data::convert_checked(tensor::scalar(-1), element_type::uint64), "does not fit uint64");
  CHECK_FAILS(data::convert_checked(tensor::scalar(2), element_type::boolean), "does not fit bool");
  CHECK_FAILS(data::convert_checked(tensor::scalar(1), f32), "expected float32, found int32");
}

TEST_CASE("a file that is cut short or damaged anywhere is an error, or reads the same") {
  const test::scratch_folder folder;
  const tensor array = counting({2, 3});
  save(folder / "d.npz", {{"x", array}});
  const std::string npz = test::read_file(folder / "d.npz");
  const auto member_of = [](const std::string& contents) {
    const data::detail::zip_reader archive{bytes_of(contents)};
    require(archive.entries().size() == 1, "expected one entry");
    return archive.contents(archive.entries()[0], data::detail::available_codec);
  };
  const std::string npy{data::detail::as_text(member_of(npz).bytes)};
  CHECK(data::read_npy(bytes_of(npy)) == array);
  for (std::size_t size = 0; size < npy.size(); ++size)
    CHECK_THROWS_AS(data::read_npy(bytes_of(npy.substr(0, size))), error);
  for (std::size_t size = 0; size < npz.size(); ++size)
    CHECK_THROWS_AS(member_of(npz.substr(0, size)), error);

  std::size_t refused = 0;
  for (std::size_t place = 0; place < npz.size(); ++place) {
    std::string damaged = npz;
    damaged[place] = static_cast<char>(~damaged[place]);
    try {
      const tensor found = data::read_npy(member_of(damaged));
      CHECK(found == array);
    } catch (const error&) {
      ++refused;
    }
  }
  CHECK(refused > npy.size());
}

TEST_CASE("the checksum is CRC-32") {
  const std::string_view digits = "123456789";
  CHECK(data::detail::zip_checksum(std::as_bytes(std::span{digits}), 0) == 0xcbf43926U);
}

TEST_CASE("a writer that is not committed leaves no file") {
  const test::scratch_folder folder;
  data::npz_writer{folder / "out.npz"}.add({{"y", counting({3})}});
  CHECK(folder.file_count() == 0);
}
