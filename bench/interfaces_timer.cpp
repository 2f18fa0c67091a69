// Times one job through the C++ API, file to file and on defaults, for bench/peers/interfaces.py.
#include <graft/compile.hpp>
#include <graft/compress.hpp>
#include <graft/core/os/processors.hpp>
#include <graft/data/samples.hpp>
#include <graft/lower/timing.hpp>
#include <graft/onnx/load.hpp>
#include <graft/onnx/save.hpp>
#include <graft/optimize.hpp>
#include <graft/quantize.hpp>

#include <exception>
#include <iostream>
#include <string_view>

int main(int argc, char** argv) try {
  using namespace graft;
  require(argc == 5, "usage: interfaces_timer JOB MODEL SAMPLES OUTPUT");
  const std::string_view job = argv[1];
  const stopwatch watch;
  thread_pool pool{os::available_processors()};
  model m = load(argv[2]);
  const compare_options how{
      .samples = data::open_samples(argv[3], interface_of(m), {.calibration = job == "quantize"}),
      .pool = &pool};
  const compile_options compiling{.passes = {.rules = {.pool = &pool}}};
  if (job == "optimize" || job == "quantize") {
    job == "optimize" ? static_cast<void>(optimize(m, {.rules = {.pool = &pool}, .checking = how}))
                      : static_cast<void>(quantize(m, {.checking = how, .pool = &pool}));
    save(m, argv[4]);
  } else if (job == "compress") {
    save(compress(m, {.compiling = compiling, .checking = how}).compressed, argv[4]);
  } else if (job == "compile") {
    const program made = compile(m, compiling);
    require(!check_program(m, made, {.samples = how.samples, .pool = &pool, .lossless = true}).check.failed(),
            "the check failed");
    save(made, argv[4]);
  } else {
    compare(compiled(m, {.optimize = false}), compiled(load(argv[2]), {.optimize = false}), how);
  }
  std::cout << watch.ms() << '\n';
  return 0;
} catch (const std::exception& e) {
  std::cerr << e.what() << '\n';
  return 1;
}
