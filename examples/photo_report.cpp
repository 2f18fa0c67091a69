// Measures a quantized model on pictures, and writes the page: photo_report model.onnx photos
#include <graft/data/images.hpp>
#include <graft/graft.hpp>
#include <graft/report/page.hpp>

#include <fstream>

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const graft::model original = graft::load(argv[1]);
  graft::model quantized = original;
  graft::quantize(quantized);
  graft::save(quantized, "smaller.onnx");
  const graft::model smaller = graft::load("smaller.onnx");

  // [images]
  // From <graft/data/images.hpp>.
  const graft::sample_source photos =
      graft::data::open_images(graft::data::find_images(argv[2]), graft::interface_of(original),
                               {.filter = graft::data::resize_filter::bicubic, .range = 1});
  // [images]

  // [page]
  // From <graft/report/page.hpp>.
  const graft::compare_options how{.samples = photos};
  const graft::comparison moved = graft::compare(original, smaller, how);
  const graft::page::draft draft = graft::page::of_comparing({argv[1], original}, {"smaller.onnx", smaller},
                                                             moved, graft::judge_lossy(moved), how);
  std::ofstream{"report.html"} << graft::page::to_html(draft);
  // [page]
  return moved.runs.count > 0 ? 0 : 1;
}
