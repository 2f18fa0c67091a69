#include <graft/data/npz_writer.hpp>
#include <graft/data/samples.hpp>
#include <graft/ir/builder.hpp>
#include <graft/lower/compile.hpp>
#include <graft/onnx/load.hpp>
#include <graft/onnx/save.hpp>
#include <graft/ops/arithmetic.hpp>
#include <graft/quant/statistics_file.hpp>

#include "support/errors.hpp"
#include "support/scratch_folder.hpp"

using namespace graft;

namespace {

constexpr const char* destroys = "would destroy the input";

tensor many_ones() { return tensor::list(std::vector<float>(2000, 1.0F)); }

/// Writes m.onnx and m.onnx.data.
void save_adder(const test::scratch_folder& folder) {
  model m;
  ir::builder b{m.graph()};
  b.output("y", b.add<ops::add>({b.input("x", element_type::float32, {2000}), b.constant(many_ones(), "w")}));
  save(m, folder / "m.onnx", {.external_data = true});
}

}  // namespace

TEST_CASE("no writer replaces the files of a model, but a model may replace a model") {
  const test::scratch_folder folder;
  save_adder(folder);
  const model m = load(folder / "m.onnx", {.copy = true});
  const program p = compile(m);
  create_hard_link(folder / "m.onnx.data", folder / "twin");
  for (const std::string_view name : {"m.onnx", "m.onnx.data", "twin"}) {
    CHECK_FAILS(save(p, folder / name), destroys);
    CHECK_FAILS(quant::save(quant::statistics{}, folder / name), destroys);
    CHECK_FAILS(data::npz_writer{folder / name}, destroys);
    CHECK_FAILS(onnx::write_tensor({"t", many_ones()}, folder / name), destroys);
  }
  CHECK_FAILS(save(m, folder / "twin"), destroys);
  CHECK_NOTHROW(save(m, folder / "m.onnx"));
}

TEST_CASE("a claim passes to what is made from its holder, and ends with the last of them") {
  const test::scratch_folder folder;
  save_adder(folder);
  std::optional<program> p{compile(load(folder / "m.onnx"))};
  CHECK_FAILS(save(*p, folder / "m.onnx.data"), destroys);
  save(*p, folder / "p.graft");
  p = program::open(folder / "p.graft");
  CHECK_NOTHROW(save(*p, folder / "m.onnx.data"));
  CHECK_NOTHROW(save(*p, folder / "p.graft"));
  const model exported = export_model(*p);
  p.reset();
  CHECK_FAILS(save(exported, folder / "p.graft"), destroys);
}

TEST_CASE("samples and statistics are inputs too, also if they are opened after the output") {
  const test::scratch_folder folder;
  save_adder(folder);
  const model m = load(folder / "m.onnx");
  for (const std::string_view name : {"1.npz", "2.npz"}) {
    data::npz_writer first{folder / name};
    first.add({{"x", many_ones()}});
    first.commit();
  }
  data::npz_writer early{folder / "2.npz"};
  const sample_source samples = data::open_samples(folder.path(), interface_of(m));
  CHECK_FAILS(early.commit(), destroys);
  CHECK_FAILS(save(m, folder / "1.npz"), destroys);

  const std::vector paths{folder / "m.stats"};
  quant::save(quant::statistics{}, paths[0]);
  const quant::statistics seen = quant::load_statistics(paths);
  CHECK_FAILS(save(m, paths[0]), destroys);
}
