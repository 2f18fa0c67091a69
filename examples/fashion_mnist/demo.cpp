// Turns a small Fashion-MNIST classifier into integer arithmetic, calibrating on 1,600 training images, and
// measures what that cost on the 10,000 test images.
//
//     demo MODEL.onnx OUT.onnx DATASET_FOLDER

#include <graft/compile.hpp>
#include <graft/core/os/processors.hpp>
#include <graft/onnx/load.hpp>
#include <graft/onnx/save.hpp>
#include <graft/quantize.hpp>

#include <zlib.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

namespace {

constexpr std::size_t batch_size = 100;
constexpr std::int64_t side = 28;
constexpr std::size_t pixels = side * side;
constexpr std::size_t classes = 10;

/// The bytes of a gzipped IDX file, after its header.
std::vector<std::uint8_t> read_idx(const std::filesystem::path& path, int rank, std::size_t size) {
  const std::unique_ptr<gzFile_s, decltype(&gzclose)> file{gzopen(path.c_str(), "rb"), gzclose};
  graft::require(file != nullptr, "cannot open ", path.string());
  std::vector<std::uint8_t> bytes(size);
  graft::require(
      gzseek(file.get(), 4 + 4 * rank, SEEK_SET) > 0 && gzfread(bytes.data(), 1, size, file.get()) == size,
      path.string(), " is too short");
  return bytes;
}

struct image_set {
  std::vector<graft::named_tensors> batches;
  std::vector<std::uint8_t> labels;
};

image_set read_images(const std::filesystem::path& folder, const std::string& part, std::size_t count) {
  const std::vector<std::uint8_t> images =
      read_idx(folder / (part + "-images-idx3-ubyte.gz"), 3, count * pixels);
  image_set set{{}, read_idx(folder / (part + "-labels-idx1-ubyte.gz"), 1, count)};
  std::vector<float> batch(batch_size * pixels);
  for (std::size_t first = 0; first < images.size(); first += batch.size()) {
    for (std::size_t i = 0; i < batch.size(); ++i) batch[i] = static_cast<float>(images[first + i]) / 255;
    set.batches.push_back({{"image", graft::tensor::of({batch_size, 1, side, side}, batch)}});
  }
  return set;
}

/// In percent.
double accuracy(const graft::model& model, const image_set& set, graft::thread_pool& pool) {
  graft::session network{graft::compile(model), {.pool = &pool}};
  std::size_t seen = 0;
  std::size_t right = 0;
  for (const graft::named_tensors& batch : set.batches) {
    const graft::elements<float> logits = network.run(batch).at(0).value.values<float>();
    for (std::size_t first = 0; first < logits.size(); first += classes) {
      const std::span<const float> row = logits.subspan(first, classes);
      if (std::max_element(row.begin(), row.end()) - row.begin() == set.labels.at(seen++)) ++right;
    }
  }
  return 100.0 * static_cast<double>(right) / static_cast<double>(seen);
}

void demonstrate(const char* original_path, const char* quantized_path, const char* dataset_folder) {
  graft::thread_pool pool{graft::os::available_processors()};
  const image_set calibration = read_images(dataset_folder, "train", 1'600);
  const image_set set = read_images(dataset_folder, "t10k", 10'000);

  graft::model model = graft::load(original_path);
  const graft::quantize_report report =
      graft::quantize(model, calibration.batches, {.min_sqnr = 25, .pool = &pool});
  graft::save(model, quantized_path);
  std::printf("%s\n%-8s %10s %9s\n", to_string(report).c_str(), "", "size", "accuracy");

  for (const auto& [label, path] : {std::pair{"float32", original_path}, {"int8", quantized_path}}) {
    const graft::model saved = graft::load(path);
    std::printf("%-8s %10s %8.2f%%  %s\n", label, graft::readable_size(saved.source_bytes).c_str(),
                accuracy(saved, set, pool), path);
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) {
    std::fputs("usage: demo MODEL.onnx OUT.onnx DATASET_FOLDER\n", stderr);
    return 2;
  }
  try {
    demonstrate(argv[1], argv[2], argv[3]);
  } catch (const std::exception& e) {
    std::fprintf(stderr, "demo: %s\n", e.what());
    return 1;
  }
  return 0;
}
